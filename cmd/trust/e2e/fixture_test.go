//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/userdir"
)

// fixture is one agent with a home folder, a committed repository and a mock of its own.
type fixture struct {
	agent
	t                      *testing.T
	base, homeDir, repoDir string
	// startDir is where programs are started: repoDir, unless a test moves it.
	startDir    string
	model       *mock
	environment []string
	fill        *strings.Replacer
}

// versions holds what each agent said when it was first asked.
var versions = map[string]string{}

func newFixture(t *testing.T, a agent) *fixture {
	base := userdir.Canonical(t.TempDir())
	f := &fixture{agent: a, t: t, base: base, homeDir: base + "/home", repoDir: base + "/repo", model: &mock{version: a.version}}
	f.startDir = f.repoDir
	server := httptest.NewServer(f.model)
	t.Cleanup(server.Close)
	f.fill = strings.NewReplacer("@URL@", server.URL, "@REPO@", f.repoDir, "@BASE@", base)
	f.environment = []string{"HOME=" + f.homeDir, "PATH=" + *binDir + ":" + os.Getenv("PATH"), "LANG=C.UTF-8", "SHELL=/bin/bash", "TERM=xterm"}
	for _, variable := range a.env {
		f.environment = append(f.environment, f.fill.Replace(variable))
	}
	f.write(f.homeDir, a.home)
	f.write(f.repoDir, a.repo)
	f.must("git", "init", "-q")
	f.commit()
	// An agent from PATH may be of another version.
	if a.name == "opencode" || a.name == "kilo" {
		if versions[a.name] == "" {
			versions[a.name] = strings.TrimSpace(f.must("trust", "run", "--", a.name, "--version").stdout)
		}
		f.model.version = versions[a.name]
	}
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) write(dir string, files map[string]string) {
	f.t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			f.t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(f.fill.Replace(content)), 0o644); err != nil {
			f.t.Fatal(err)
		}
	}
}

// read returns a file of the repository, or nothing.
func (f *fixture) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.repoDir, name))
	return string(data)
}

func (f *fixture) has(name string) bool {
	_, err := os.Lstat(filepath.Join(f.repoDir, name))
	return err == nil
}

func (f *fixture) commit() {
	f.must("git", "add", "-Af")
	f.must("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Add files")
}

// reset returns the repository to its last commit.
func (f *fixture) reset() {
	f.must("git", "checkout", "-q", ".")
	f.must("git", "clean", "-qfdx")
}

type result struct {
	code           int
	stdout, stderr string
}

// run starts a program in the start folder, with no terminal.
func (f *fixture) run(argv ...string) result {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 10*time.Minute)
	defer cancel()
	// env looks the program up on the fixture's PATH.
	command := exec.CommandContext(ctx, "env", argv...)
	var stdout, stderr bytes.Buffer
	command.Dir, command.Env, command.Stdout, command.Stderr = f.startDir, f.environment, &stdout, &stderr
	command.WaitDelay = 5 * time.Second
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil {
		f.t.Fatalf("%q: %v\n%s%s", argv, err, &stdout, &stderr)
	}
	return result{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (f *fixture) exits(code int, argv ...string) result {
	f.t.Helper()
	r := f.run(argv...)
	if r.code != code {
		f.t.Fatalf("%q: exit code %d, want %d\n%s%s", argv, r.code, code, r.stdout, r.stderr)
	}
	return r
}

func (f *fixture) must(argv ...string) result {
	f.t.Helper()
	return f.exits(0, argv...)
}

func (f *fixture) ungated() []string { return append([]string{f.name}, f.headless...) }

func (f *fixture) gated(flags ...string) []string {
	return slices.Concat([]string{"trust", "run"}, flags, []string{"--"}, f.ungated())
}

func (f *fixture) digest() string {
	f.t.Helper()
	var report struct{ Digest string }
	if err := json.Unmarshal([]byte(f.run("trust", "check", "--json").stdout), &report); err != nil {
		f.t.Fatal(err)
	}
	return report.Digest
}

func (f *fixture) approve() {
	f.t.Helper()
	f.must("trust", "approve", "--digest", f.digest())
}

// answers runs a command in which the agent must get the model's answer, and checks whether it loaded the
// repository: all of its markers and its prose, or none.
func (f *fixture) answers(loads bool, argv ...string) result {
	f.t.Helper()
	f.model.script(0)
	r := f.must(argv...)
	if !strings.Contains(r.stdout, reply) {
		f.t.Fatalf("%q: the agent gave no answer\n%s%s", argv, r.stdout, r.stderr)
	}
	if heard := f.model.hasHeard(canary); heard != loads {
		f.t.Errorf("%q: the model got the repository's prose: %v, want %v", argv, heard, loads)
	}
	f.takeMarkers(loads, argv)
	return r
}

// isRefused runs a command that the gate must stop before the agent starts.
func (f *fixture) isRefused(argv ...string) {
	f.t.Helper()
	f.model.script(0)
	if r := f.exits(1, argv...); r.stdout != "" || !strings.Contains(r.stderr, "trust review") || f.model.hasHeard("{") {
		f.t.Errorf("%q: want no output, no request and the next step\n%s%s", argv, r.stdout, r.stderr)
	}
	f.takeMarkers(false, argv)
}

func (f *fixture) takeMarkers(want bool, argv []string) {
	f.t.Helper()
	for _, marker := range f.markers {
		if found := os.Remove(filepath.Join(f.repoDir, marker)) == nil; found != want {
			f.t.Errorf("%q: %s exists: %v, want %v", argv, marker, found, want)
		}
	}
}
