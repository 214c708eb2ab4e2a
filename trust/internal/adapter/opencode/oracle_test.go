//go:build oracle

package opencode

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed of the generated config")
	users    = flag.Int("users", 12, "how many user configs to try, each with a server of its own")
	projects = flag.Int("projects", 26, "how many projects to try with each user config")
	isolated = flag.Bool("isolated", false, "set by the test once it has no network")
	versions = map[fork]*string{
		openCode: flag.String("opencode", "", "the OpenCode release to install; by default the one on PATH, or else 1.19.5"),
		kilo:     flag.String("kilo", "", "the Kilo release to install; by default the one on PATH, or else 7.7.9"),
	}
)

// TestMain installs the agents, and then runs the tests again where there is only a loopback network.
func TestMain(m *testing.M) {
	if flag.Parse(); *isolated {
		os.Exit(m.Run())
	}
	if err := isolate(); err != nil {
		fmt.Fprintln(os.Stderr, "oracle:", err)
		os.Exit(1)
	}
}

func isolate() error {
	if _, err := exec.LookPath("bwrap"); err != nil {
		return errors.New("install bubblewrap, which keeps the agents off the network")
	}
	scratch, err := os.MkdirTemp("", "oracle")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	path := os.Getenv("PATH")
	for f, version := range versions {
		if _, err := exec.LookPath(string(f)); err == nil && *version == "" {
			continue
		}
		dir, err := install(f, *version, filepath.Join(scratch, string(f)))
		if err != nil {
			return err
		}
		path = dir + string(os.PathListSeparator) + path
	}
	again := exec.Command("bwrap", slices.Concat([]string{"--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc",
		"--die-with-parent"}, os.Args, []string{"-isolated"})...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), "PATH="+path, "TMPDIR="+scratch), os.Stdout, os.Stderr
	return again.Run()
}

// install fetches an agent's package for this platform, which needs no install script, and returns its program's folder.
func install(f fork, version, prefix string) (string, error) {
	name, checked := "opencode", "1.19.5"
	if f == kilo {
		name, checked = "@kilocode/cli", "7.7.9"
	}
	if version == "" {
		version = checked
	}
	name += "-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	output, err := exec.Command("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", prefix, name+"@"+version).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("npm install %s@%s: %w\n%s", name, version, err, output)
	}
	return filepath.Join(prefix, "node_modules", name, "bin"), nil
}

func TestOracle(t *testing.T) {
	for _, f := range []fork{openCode, kilo} {
		t.Run(string(f), func(t *testing.T) {
			t.Parallel()
			var total tally
			for user := range *users {
				t.Run(fmt.Sprint("user", user), func(t *testing.T) {
					tryUser(t, generator{rand.New(rand.NewPCG(*seed, uint64(user))), f}, &total)
				})
			}
			t.Logf("%s %s: %d pairs, %d lists of rules, %d default agents, %d pairs in disagreement",
				f, total.version, total.pairs, total.lists, total.defaults, total.wrong)
		})
	}
}

type tally struct {
	version                       string
	pairs, lists, defaults, wrong int
}

func tryUser(t *testing.T, g generator, total *tally) {
	base := userdir.Canonical(t.TempDir())
	home := filepath.Join(base, "home")
	userFiles, env := g.user()
	write(t, home, userFiles)
	real := serve(t, g.fork, home, env)
	total.version = real.version
	for i := range *projects {
		files, start := g.project()
		root := filepath.Join(base, fmt.Sprint("project", i))
		write(t, root, files)
		git(t, root, "init", "-q")
		dir := filepath.Join(root, start)
		problems := real.disagreements(model(t, g.fork, home, env, dir), dir, total)
		if total.pairs++; len(problems) > 0 {
			total.wrong++
			t.Errorf("project %d, started in %s:\n%s\nuser: %v\n%sproject:\n%s", i, start, strings.Join(problems, "\n"), env, userFiles, files)
		}
	}
}

func (files tree) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&text, "-- %s --\n%s", name, files[name])
	}
	return text.String()
}

func write(t *testing.T, dir string, files tree) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(files[name]), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func git(t *testing.T, dir string, args ...string) {
	if output, err := exec.Command("git", append([]string{"-C", dir}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, output)
	}
}

func repeatsKey(text string) bool {
	document, err := parse.JSON([]byte(text))
	if err != nil {
		return false
	}
	_, repeats := document.First(parse.DuplicateKey)
	return repeats
}

// model reads the files through the adapter, and merges those that the current release loads.
func model(t *testing.T, f fork, home string, env map[string]string, dir string) *config {
	user, project := scan(t, f, home, env, dir)
	return f.load(user, loaded(slices.DeleteFunc(project, func(item adapter.Item) bool {
		return item.Table == "" || item.Doubt != 0 && item.Table != skippedTable
	})))
}

func scan(t *testing.T, f fork, home string, env map[string]string, dir string) (user, project []adapter.Item) {
	reader := map[fork]*adapter.Adapter{openCode: Adapter, kilo: Kilo}[f]
	place, err := snapshot.Locate(dir)
	if err != nil {
		t.Fatal(err)
	}
	workspace := adapter.NewWorkspace(snapshot.Open(t.Context(), place, reader.Nested, checking.Options{}),
		adapter.Env{Dirs: userdir.Below(home), Getenv: func(name string) string { return env[name] }}, []*adapter.Adapter{reader})
	project = workspace.ProjectItems(reader)
	if user, err = workspace.UserItems(reader, project); err != nil {
		t.Fatal(err)
	}
	return user, project
}

// realAgent is a running `serve`, which loads whichever folder a request names.
type realAgent struct{ address, version string }

func serve(t *testing.T, f fork, home string, env map[string]string) realAgent {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	real := realAgent{address: "http://" + listener.Addr().String()}
	port := listener.Addr().(*net.TCPAddr).Port
	_ = listener.Close()
	command := exec.CommandContext(t.Context(), string(f), "serve", "--hostname", "127.0.0.1", "--port", fmt.Sprint(port))
	command.Dir, command.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "npm_config_offline=true"}
	for name := range strings.FieldsSeq("DISABLE_MODELS_FETCH DISABLE_DEFAULT_PLUGINS DISABLE_AUTOUPDATE EXPERIMENTAL_DISABLE_FILEWATCHER NO_DAEMON") {
		command.Env = append(command.Env, f.variable(name)+"=1")
	}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	var health struct{ Version string }
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(time.Second) {
		// A request that arrives while the server starts is never answered.
		if err := real.call(5*time.Second, "/global/health", "", "", &health); err == nil {
			real.version = health.Version
			return real
		} else if time.Now().After(deadline) {
			t.Fatalf("%s serve did not start: %v", f, err)
		}
	}
}

// call posts a body, or gets if there is none.
func (r realAgent) call(timeout time.Duration, path, dir, body string, reply any) error {
	client, address := http.Client{Timeout: timeout}, r.address+path+"?directory="+url.QueryEscape(dir)
	send := func() (*http.Response, error) { return client.Get(address) }
	if body != "" {
		send = func() (*http.Response, error) {
			return client.Post(address, "application/json", strings.NewReader(body))
		}
	}
	response, err := send()
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(err, fmt.Errorf("%s: %s: %s", path, response.Status, data))
	}
	return json.Unmarshal(data, reply)
}

const patience = 3 * time.Minute

func (r realAgent) disagreements(c *config, dir string, total *tally) []string {
	var agents []struct {
		Name, Mode string
		Hidden     bool
		Steps      json.Number
		Permission []struct{ Permission, Pattern, Action string }
	}
	if err := r.call(patience, "/agent", dir, "", &agents); err != nil {
		return []string{err.Error()}
	}
	defer func() { _ = r.call(patience, "/instance/dispose", dir, "{}", new(any)) }()
	var theirs, ours []string
	for _, a := range agents {
		var rules ruleList
		for _, rule := range a.Permission {
			level := map[string]policy.Level{"deny": policy.Deny, "ask": policy.Ask, "allow": policy.Allow}[rule.Action]
			rules = append(rules, on(rule.Permission, level, rule.Pattern)...)
		}
		theirs = append(theirs, describe(a.Name, a.Mode, a.Hidden, a.Steps.String(), rules))
	}
	profiles := c.profiles()
	for _, p := range profiles {
		if !p.disabled {
			// The command line has none of the editor's tools.
			rules := where(p.rules, func(rule policy.Rule) bool {
				return rule.Level != policy.Ask || !wordlist.In(rule.Tool, editorTools)
			})
			ours = append(ours, describe(p.name, p.mode, p.hidden, p.steps.Str(), rules))
		}
	}
	total.lists += len(theirs)
	slices.Sort(theirs)
	slices.Sort(ours)
	if !slices.Equal(theirs, ours) {
		return []string{firstDifference(strings.Join(theirs, "\n"), strings.Join(ours, "\n"))}
	}
	return r.defaultDisagreements(c, c.first(profiles), dir, total)
}

// defaultDisagreements asks which agent a message goes to, wherever config could have changed that.
func (r realAgent) defaultDisagreements(c *config, first *profile, dir string, total *tally) []string {
	configured := c.fork.agentName(c.top.get("default_agent").Str())
	// With no usable default, the agent refuses the message, and we assume that it falls back.
	if first == nil || configured != "" && configured != first.key || configured == "" && first.key == c.fork.agentName("build") {
		return nil
	}
	var session struct{ ID string }
	var message struct{ Info struct{ Agent string } }
	err := r.call(patience, "/session", dir, "{}", &session)
	if err == nil {
		err = r.call(patience, "/session/"+session.ID+"/message", dir,
			`{"noReply": true, "model": {"providerID": "none", "modelID": "none"}, "parts": [{"type": "text", "text": "hi"}]}`, &message)
	}
	if total.defaults++; err != nil || message.Info.Agent != first.name {
		return []string{fmt.Sprintf("the default agent is %q (%v); we say %q", message.Info.Agent, err, first.name)}
	}
	return nil
}

// describe writes an agent with a rule on each line. It leaves out a rule that a later one repeats or, by
// matching every call, overrides: the agents repeat whole lists, which changes no decision.
func describe(name, mode string, hidden bool, steps string, rules ruleList) string {
	var lines []string
	seen := map[policy.Call]bool{}
	for _, rule := range slices.Backward(rules) {
		if call := (policy.Call{Tool: rule.Tool, Subject: rule.Subject}); !seen[call] && !seen[policy.Call{Tool: "*", Subject: "*"}] {
			seen[call], lines = true, append(lines, fmt.Sprintf("%s: %s %q %s", name, rule.Tool, rule.Subject, rule.Level))
		}
	}
	lines = append(lines, fmt.Sprintf("%s: mode %s, hidden %t, steps %q", name, mode, hidden, steps))
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}

func firstDifference(theirs, ours string) string {
	a, b := strings.Split(theirs, "\n"), strings.Split(ours, "\n")
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	return fmt.Sprintf("the agent has:\n  %s\nwe have:\n  %s", strings.Join(a[at:min(at+4, len(a))], "\n  "), strings.Join(b[at:min(at+4, len(b))], "\n  "))
}
