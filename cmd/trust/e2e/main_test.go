//go:build e2e && linux

// Package e2e runs the built commands with the real agents, on fixtures written here. Run it with `make e2e`.
//
// The tests run in a network namespace that has only loopback, with an empty home folder and a mock model.
package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var (
	chosen = flag.String("agents", "opencode,kilo,claude,codex,gemini", "the agents to test")
	binDir = flag.String("bin", "", "the folder of the commands and agents; set for the run inside the namespace")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *binDir != "" {
		os.Exit(m.Run())
	}
	if err := prepareAndRunOffline(); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}

func prepareAndRunOffline() error {
	bin, err := os.MkdirTemp("", "trust-e2e")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(bin) }()
	for name := range strings.SplitSeq(*chosen, ",") {
		at := slices.IndexFunc(agents, func(a agent) bool { return a.name == name })
		if at < 0 {
			return fmt.Errorf("no fixture for the agent %q", name)
		}
		path, err := findOrInstall(agents[at])
		if err = errors.Join(err, os.Symlink(path, filepath.Join(bin, name))); err != nil {
			return err
		}
	}
	if err := passThrough("go", "build", "-o", bin+"/", "../../..."); err != nil {
		return err
	}
	return passThrough("bwrap", slices.Concat(strings.Fields("--dev-bind / / --unshare-net --die-with-parent"), os.Args, []string{"-bin", bin})...)
}

// findOrInstall prefers the agent on PATH. Else it installs the tested version into the user's cache.
func findOrInstall(a agent) (string, error) {
	if path, err := exec.LookPath(a.name); err == nil && !isShim(path) {
		return path, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	// A platform's own package needs no install script.
	name := strings.ReplaceAll(a.npm, "ARCH", strings.ReplaceAll(runtime.GOARCH, "amd64", "x64"))
	prefix := filepath.Join(cache, "trustgate-e2e", a.name+"-"+a.version)
	path, done := filepath.Join(prefix, "node_modules", name, a.program), filepath.Join(prefix, "complete")
	if _, err := os.Stat(done); err == nil {
		return path, nil
	}
	if err := passThrough("npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", name+"@"+a.version); err != nil {
		return "", err
	}
	return path, errors.Join(os.Chmod(path, 0o755), os.WriteFile(done, nil, 0o644))
}

func isShim(path string) bool { return filepath.Base(filepath.Dir(path)) == "shims" }

func passThrough(program string, args ...string) error {
	command := exec.Command(program, args...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w", program, err)
	}
	return nil
}

// eachAgent runs test for those of the named agents that were chosen.
func eachAgent(t *testing.T, names string, test func(*testing.T, *fixture)) {
	for _, a := range agents {
		if slices.Contains(strings.Fields(names), a.name) && slices.Contains(strings.Split(*chosen, ","), a.name) {
			t.Run(a.name, func(t *testing.T) { test(t, newFixture(t, a)) })
		}
	}
}
