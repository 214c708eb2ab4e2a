//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/trustgate/trustgate/internal/safetext"
)

const (
	self = "/proc/self/exe"
	// A copy of this program knows its part by the name that it is started under.
	keeperName   = "trust-sandbox"
	confinedName = "trust-sandbox-enter"
	// grace is how long a program has to end after it was asked to.
	grace = 2 * time.Second
)

// The files that both copies are given.
const (
	rulesetFD = 3 + iota
	orderFD
	// lineFD carries the filter's listener to the caller. Its end tells the keeper that the caller has gone.
	lineFD
)

// order is what the copies need to know.
type order struct {
	Path       string
	Args, Env  []string
	AnyHost    bool
	HasScoping bool
}

func init() {
	if len(os.Args) != 1 || os.Args[0] != keeperName && os.Args[0] != confinedName {
		return
	}
	// Restrictions, and the signal for a parent's death, belong to one thread.
	runtime.LockOSThread()
	part := keep
	if os.Args[0] == confinedName {
		part = enter
	}
	fmt.Fprintln(os.Stderr, "trust: cannot start the confined program: "+safetext.Line(part().Error()))
	os.Exit(2)
}

// keep runs the program and exits as it does, leaving none of its descendants. It returns only a failure to start.
func keep() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	program, err := syscall.ForkExec(self, []string{confinedName}, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2, rulesetFD, orderFD, lineFD},
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL},
	})
	if err != nil {
		return err
	}
	// A reader of the program's output waits for every copy of the pipe to close.
	_, _ = unix.Close(0), unix.Close(1)
	kill := func() { _ = unix.Kill(program, unix.SIGKILL) }
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lineFD, "line"))
		kill()
	}()
	go func() {
		for received := range signals {
			_ = unix.Kill(program, received.(syscall.Signal))
			if received == unix.SIGTERM {
				time.AfterFunc(grace, kill)
			}
		}
	}()
	var status unix.WaitStatus
	for pid := 0; pid != program; {
		if pid, err = unix.Wait4(-1, &status, 0, nil); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	endDescendants()
	if status.Signaled() {
		os.Exit(128 + int(status.Signal()))
	}
	os.Exit(status.ExitStatus())
	return nil
}

// endDescendants kills this process's children until it has none. Each that dies leaves its own to us.
func endDescendants() {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
		if pid > 0 {
			continue
		}
		processes, _ := os.ReadDir("/proc")
		for _, process := range processes {
			if pid, err := strconv.Atoi(process.Name()); err == nil && parentOf(pid) == os.Getpid() {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		time.Sleep(time.Millisecond)
	}
}

// parentOf returns 0 for a process that has gone.
func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The fields before this are the process's name, which it chooses.
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 {
		parent, _ = strconv.Atoi(string(fields[1]))
	}
	return parent
}

// enter restricts this thread, and replaces the process with the program. It returns only a failure.
func enter() error {
	var o order
	if err := json.NewDecoder(io.NewSectionReader(os.NewFile(orderFD, "order"), 0, math.MaxInt64)).Decode(&o); err != nil {
		return err
	}
	// With no new privileges, not even root gets its capabilities back by starting a program.
	var none [2]unix.CapUserData
	err := errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC),
		ll.LandlockRestrictSelf(rulesetFD, 0),
	)
	if err != nil {
		return err
	}
	program := filter(o, os.Getpid())
	// Without the second flag, a signal would repeat a call that the caller has already carried out.
	listener, err := seccomp(unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
		&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
	if errors.Is(err, unix.EBUSY) {
		return errors.New("something else already supervises this process's system calls, as under WSL 2 and some containers")
	}
	if err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	if err := unix.Sendmsg(lineFD, []byte(strconv.Itoa(os.Getppid())), unix.UnixRights(listener), nil, 0); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", o.Path, syscall.Exec(o.Path, o.Args, o.Env))
}
