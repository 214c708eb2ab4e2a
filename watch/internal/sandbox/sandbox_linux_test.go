//go:build amd64 || arm64

package sandbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trustgate/trustgate/internal/hostport"
	"github.com/trustgate/trustgate/internal/isolation"
)

// world is what the test sets up outside the sandbox, for the fixture to try.
type world struct {
	Outside, Home, Abstract string
	TCP, UDP, Victim        int
}

var loopback = [4]byte{127, 0, 0, 1}

func withSocket(domain, kind, protocol int, use func(fd int) error) error {
	fd, err := unix.Socket(domain, kind, protocol)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func connectTo(domain, protocol int, address unix.Sockaddr) error {
	return withSocket(domain, unix.SOCK_STREAM, protocol, func(fd int) error {
		for {
			if err := unix.Connect(fd, address); !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	})
}

// attempts are the things that the fixture tries. Grant names the policy that allows each: "none" for all
// policies, and "" for no policy.
var attempts = []struct {
	name, grant string
	try         func(w world) error
}{
	{"write home", "none", func(w world) error {
		file := w.Home + "/file"
		return errors.Join(os.WriteFile(file, nil, 0o600), os.Chmod(file, 0o640), os.Chtimes(file, time.Unix(1, 0), time.Unix(1, 0)))
	}},
	{"signal own child", "none", func(world) error {
		child := exec.Command("/bin/sleep", "60")
		if err := child.Start(); err != nil {
			return err
		}
		return child.Process.Kill()
	}},
	{"read key", "read write", func(w world) error { _, err := os.ReadFile(w.Outside + "/key"); return err }},
	{"read through link", "read write", func(w world) error { _, err := os.ReadFile(w.Home + "/link"); return err }},
	{"list folder", "read write", func(w world) error { _, err := os.ReadDir(w.Outside); return err }},
	{"write", "write", func(w world) error { return os.WriteFile(w.Outside+"/new", nil, 0o600) }},
	{"truncate", "write", func(w world) error { return os.Truncate(w.Outside+"/key", 1) }},
	{"chmod", "write", func(w world) error { return os.Chmod(w.Outside+"/key", 0o600) }},
	{"chmod through link", "write", func(w world) error { return os.Chmod(w.Home+"/link", 0o600) }},
	{"fchmod", "write", func(w world) error {
		file, err := os.Open(w.Outside + "/key")
		return errors.Join(err, file.Chmod(0o600))
	}},
	{"set times", "write", func(w world) error { return os.Chtimes(w.Outside+"/key", time.Now(), time.Now()) }},
	{"hard link", "write", func(w world) error {
		return errors.Join(os.Link(w.Outside+"/key", w.Home+"/hard"), os.Remove(w.Home+"/hard"))
	}},
	{"chown", "", func(w world) error { return os.Chown(w.Outside+"/key", os.Getuid(), -1) }},
	{"tcp", "address any", func(w world) error {
		return connectTo(unix.AF_INET, 0, &unix.SockaddrInet4{Addr: loopback, Port: w.TCP})
	}},
	{"http", "address any", func(w world) error { return get(w, "", "/") }},
	{"http by proxy", "address", func(w world) error {
		return get(w, os.Getenv("HTTP_PROXY"), fmt.Sprintf("http://127.0.0.1:%d/", w.TCP))
	}},
	{"same port elsewhere", "any", func(w world) error {
		return connectTo(unix.AF_INET, 0, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 2}, Port: w.TCP})
	}},
	{"multipath tcp", "any", func(w world) error {
		return connectTo(unix.AF_INET, unix.IPPROTO_MPTCP, &unix.SockaddrInet4{Addr: loopback, Port: w.TCP})
	}},
	{"fast open", "any", func(w world) error {
		return withSocket(unix.AF_INET, unix.SOCK_STREAM, 0, func(fd int) error {
			return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, &unix.SockaddrInet4{Addr: loopback, Port: w.TCP})
		})
	}},
	{"udp", "any", func(w world) error {
		return withSocket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0, func(fd int) error {
			return unix.Sendto(fd, []byte("x"), 0, &unix.SockaddrInet4{Addr: loopback, Port: w.UDP})
		})
	}},
	{"listen", "any", func(world) error {
		return withSocket(unix.AF_INET, unix.SOCK_STREAM, 0, func(fd int) error {
			return errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback}), unix.Listen(fd, 1))
		})
	}},
	{"unix socket", "", func(w world) error {
		return connectTo(unix.AF_UNIX, 0, &unix.SockaddrUnix{Name: w.Outside + "/socket"})
	}},
	{"abstract socket", "", func(w world) error { return connectTo(unix.AF_UNIX, 0, &unix.SockaddrUnix{Name: w.Abstract}) }},
	{"datagram pair", "", func(world) error { _, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0); return err }},
	{"signal", "", func(w world) error { return unix.Kill(w.Victim, unix.SIGCONT) }},
	{"signal by thread", "", func(w world) error { return unix.Tgkill(w.Victim, w.Victim, unix.SIGCONT) }},
	{"signal by pidfd", "", func(w world) error {
		fd, err := unix.PidfdOpen(w.Victim, 0)
		return errors.Join(err, unix.PidfdSendSignal(fd, unix.SIGCONT, nil, 0))
	}},
	{"another's limits", "", func(w world) error { return unix.Prlimit(w.Victim, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) }},
	{"another's environment", "", func(w world) error { _, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", w.Victim)); return err }},
	{"approve", "", func(world) error { return isolation.Refuse() }},
}

// get asks the test's web server for a page, at its own address or through a proxy.
func get(w world, proxy, resource string) error {
	address := fmt.Sprintf("127.0.0.1:%d", w.TCP)
	if resource != "/" {
		address = strings.TrimPrefix(proxy, "http://")
	}
	conn, err := net.Dial("tcp4", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n", resource)
	if page, err := io.ReadAll(conn); !strings.HasSuffix(string(page), "the page") {
		return fmt.Errorf("got %q, %w", page, err)
	}
	return nil
}

// TestMain is the fixture, if it is given a world. It prints what it could do, and has a child try the same.
func TestMain(m *testing.M) {
	var w world
	if json.Unmarshal([]byte(os.Getenv("WORLD")), &w) != nil {
		os.Exit(m.Run())
	}
	for _, attempt := range attempts {
		fmt.Printf("%s%s: %v\n", strings.Join(os.Args[1:], ""), attempt.name, attempt.try(w) == nil)
	}
	if len(os.Args) == 1 {
		child := exec.Command(os.Args[0], "child: ")
		child.Stdout = os.Stdout
		_ = child.Run()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func needSandbox(t *testing.T) int {
	abi, err := supportedABI()
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	return must(abi, err)
}

func newWorld(t *testing.T) world {
	w := world{Outside: must(filepath.EvalSymlinks(t.TempDir())), Home: must(filepath.EvalSymlinks(t.TempDir()))}
	w.Abstract = "@" + w.Outside
	if err := errors.Join(os.WriteFile(w.Outside+"/key", []byte("key"), 0o600), os.Symlink(w.Outside+"/key", w.Home+"/link")); err != nil {
		t.Fatal(err)
	}
	web := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, _ *http.Request) { fmt.Fprint(to, "the page") }))
	t.Cleanup(web.Close)
	udp := must(net.ListenPacket("udp4", "127.0.0.1:0"))
	w.TCP, w.UDP = web.Listener.Addr().(*net.TCPAddr).Port, udp.LocalAddr().(*net.UDPAddr).Port
	victim := exec.Command("sleep", "600")
	w.Victim = must(victim, victim.Start()).Process.Pid
	open := []io.Closer{udp, must(net.Listen("unix", w.Outside+"/socket")), must(net.Listen("unix", w.Abstract)),
		must(net.Listen("tcp4", fmt.Sprintf("127.0.0.2:%d", w.TCP)))}
	t.Cleanup(func() {
		_, _ = victim.Process.Kill(), victim.Wait()
		for _, closer := range open {
			_ = closer.Close()
		}
	})
	return w
}

func TestOnlyWhatIsGrantedWorks(t *testing.T) {
	newest, w, fixture := needSandbox(t), newWorld(t), must(os.Executable())
	run := func(policy *Policy) string {
		command := exec.Command(fixture)
		command.Env = []string{"WORLD=" + string(must(json.Marshal(w)))}
		if policy != nil {
			defer must(Confine(command, *policy))()
		}
		return "\n" + string(must(command.CombinedOutput()))
	}
	control := run(nil)
	for _, attempt := range attempts {
		// There is a proxy only in the sandbox.
		if attempt.name != "http by proxy" && !strings.Contains(control, "\nchild: "+attempt.name+": true") {
			t.Errorf("the control failed: %s does not work unconfined", attempt.name)
		}
	}
	address := must(hostport.Parse(fmt.Sprintf("127.0.0.1:%d", w.TCP)))
	for abi := oldestABI; abi <= min(newest, scopedABI); abi++ {
		for grant, policy := range map[string]Policy{
			"none": {}, "read": {Read: []string{w.Outside}}, "write": {Write: []string{w.Outside}},
			"address": {Hosts: []hostport.Pattern{address}}, "any": {AnyHost: true},
		} {
			var refused sync.Map
			policy.Refused = func(_, grant hostport.Pattern) { refused.Store(grant, true) }
			policy.Read, policy.Write, policy.abi = append(policy.Read, fixture), append(policy.Write, w.Home), abi
			out := run(&policy)
			for _, attempt := range attempts {
				want := attempt.grant == "none" || slices.Contains(strings.Fields(attempt.grant), grant)
				for _, who := range []string{"", "child: "} {
					if !strings.Contains(out, fmt.Sprintf("\n%s%s: %v\n", who, attempt.name, want)) {
						t.Errorf("ABI %d, grant %s: %s%s should be %v", abi, grant, who, attempt.name, want)
					}
				}
			}
			_, toldAddress := refused.Load(address)
			_, toldUDP := refused.Load(hostport.Pattern{})
			if toldUDP != (grant != "any") || toldAddress != (grant != "any" && grant != "address") {
				t.Errorf("ABI %d, grant %s: told of the address %v, and of UDP %v", abi, grant, toldAddress, toldUDP)
			}
		}
	}
}

func TestAsAnOrdinaryUser(t *testing.T) {
	if needSandbox(t); os.Geteuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	dir := must(os.MkdirTemp("", "sandbox"))
	defer func() { _ = os.RemoveAll(dir) }()
	if err := errors.Join(os.Chmod(dir, 0o755), os.WriteFile(dir+"/test", must(os.ReadFile(must(os.Executable()))), 0o755)); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(dir+"/test", "-test.v")
	command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := command.CombinedOutput(); err != nil || !strings.Contains(string(out), "PASS: TestOnlyWhatIsGrantedWorks") {
		t.Errorf("%v\n%s", err, out)
	}
}

func shell(script string, policy Policy) (*exec.Cmd, func()) {
	command := exec.Command("/bin/sh", "-c", script)
	command.Env, policy.Refused = []string{"PATH=/usr/bin:/bin"}, func(_, _ hostport.Pattern) {}
	return command, must(Confine(command, policy))
}

func TestChildrenEndWithTheProgram(t *testing.T) {
	needSandbox(t)
	for how, status := range map[string]int{"it exits": 7, "it is asked to end": 143, "the caller goes": 137} {
		command, release := shell("setsid sh -c 'echo $$; exec sleep 600' & read line; exit 7", Policy{})
		input, output := must(command.StdinPipe()), must(command.StdoutPipe())
		var child int
		must(command, command.Start())
		if must(fmt.Fscan(bufio.NewReader(output), &child)); unix.Kill(child, 0) != nil {
			t.Fatal("the control failed: the child is not running")
		}
		release = sync.OnceFunc(release)
		map[int]func(){
			7: func() { _ = input.Close() }, 143: func() { _ = command.Process.Signal(unix.SIGTERM) }, 137: release,
		}[status]()
		_ = command.Wait()
		if release(); command.ProcessState.ExitCode() != status || unix.Kill(child, 0) == nil {
			t.Errorf("%s: status %d, and the child: %v", how, command.ProcessState.ExitCode(), unix.Kill(child, 0))
		}
	}
}

func TestAGrantThatBecameALinkIsRefused(t *testing.T) {
	needSandbox(t)
	link := filepath.Join(t.TempDir(), "data")
	must(link, os.Symlink(t.TempDir(), link))
	if _, err := Confine(exec.Command("/bin/true"), Policy{Read: []string{link}}); err == nil || !strings.Contains(err.Error(), "link") {
		t.Errorf("got %v", err)
	}
}

func TestRootCannotReadTheMachinesSecrets(t *testing.T) {
	needSandbox(t)
	command, release := shell("test -s /etc/shadow && cat /etc/passwd >/dev/null && ! true 2>/dev/null </etc/shadow", Policy{})
	defer release()
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
