//go:build oracle && linux

package reach

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/wordlist"
)

// TestTraced runs commands with the real programs under strace, and holds what they open against what is covered.
//
// Each line of the archive's comment is a verdict and a command. For "covered", the command may open no file of the
// workspace but its covers and data. "followed" is open, and yet every script that it opens is covered. "open" is the rest.
func TestTraced(t *testing.T) {
	for _, tool := range strings.Fields("strace git sh bash node npm pnpm tsx prettier run-s python3 uv make just go flock run-parts") {
		testtool.Need(t, tool)
	}
	archive, err := txtar.ParseFile("testdata/traced.txtar")
	if err != nil {
		t.Fatal(err)
	}
	environment := tracedEnvironment(t)
	counts := map[string]int{}
	for line := range strings.Lines(string(archive.Comment)) {
		verdict, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		counts[verdict]++
		// The name becomes part of a path, so it cannot be the command.
		t.Run(fmt.Sprint(verdict, counts[verdict]), func(t *testing.T) {
			t.Parallel()
			t.Log(command)
			content := files{".git/objects/keep": "", ".git/refs/keep": ""}
			for _, file := range archive.Files {
				content[file.Name] = strings.TrimSuffix(string(file.Data), "\n")
				if !strings.HasPrefix(content[file.Name], "-> ") {
					content[file.Name] = string(file.Data)
				}
			}
			place := workspace(t, content)
			for name, text := range content {
				if strings.HasPrefix(text, "#!") || name == "sh/no-first-line" {
					if err := os.Chmod(filepath.Join(place.Root, name), 0o755); err != nil {
						t.Fatal(err)
					}
				}
			}
			if err := os.WriteFile(filepath.Join(place.Root, ".git", "HEAD"), []byte("ref: refs/heads/main\n"), 0o644); err != nil {
				t.Fatal(err)
			}
			result := follow(t, place, command)
			if isOpen := len(result.OpenBecause) > 0; isOpen == (verdict == "covered") {
				t.Errorf("want %s; open because %q", verdict, result.OpenBecause)
			}
			scripts := 0
			for _, name := range opened(t, place.Root, command, environment) {
				text, isOwn := content[name]
				isScript := isCodeName(name) || strings.HasPrefix(text, "#!") || wordlist.In(filepath.Base(name), "Makefile justfile")
				// Runtimes look into these for a module's type and for aliases.
				isData := !isOwn || wordlist.StartsWith(name, "data/ .git/") || wordlist.In(filepath.Base(name), "package.json tsconfig.json")
				if isScript {
					scripts++
				}
				isCovered := slices.ContainsFunc(result.Covers, func(c Cover) bool { return c.File != nil && place.Name(c.File.Real) == name })
				if !isCovered && (verdict == "covered" && (!isData || isScript) || verdict == "followed" && isScript && isOwn) {
					t.Errorf("%s is opened, and not among %s", name, coveredPaths(result, ""))
				}
			}
			if scripts == 0 {
				t.Error("the trace shows no script, so it proves nothing")
			}
		})
	}
	t.Logf("commands by verdict: %v", counts)
}

// tracedEnvironment keeps the programs off the network and away from the user's settings.
func tracedEnvironment(t *testing.T) []string {
	ask := func(program string, args ...string) string {
		output, err := exec.Command(program, args...).Output()
		if err != nil {
			t.Fatalf("%s: %v", program, err)
		}
		return strings.TrimSpace(string(output))
	}
	// A version manager's python3 is a script that needs the real home folder.
	bin := t.TempDir()
	if err := os.Symlink(ask("python3", "-c", "import sys; print(sys.executable)"), filepath.Join(bin, "python3")); err != nil {
		t.Fatal(err)
	}
	return []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "GOCACHE=" + ask("go", "env", "GOCACHE"), "GOPROXY=off", "GOTOOLCHAIN=local",
		"GOFLAGS=-buildvcs=false", "npm_config_offline=true", "npm_config_update_notifier=false", "npm_config_yes=true", "npm_config_audit=false",
		"UV_OFFLINE=1", "UV_PYTHON=" + filepath.Join(bin, "python3"), "PYTHONDONTWRITEBYTECODE=1", "TSX_DISABLE_CACHE=1"}
}

// opened runs a command, and returns the regular files below root that it opened. A script that is executed is
// opened by its interpreter.
func opened(t *testing.T, root, command string, environment []string) (names []string) {
	home := t.TempDir()
	log := filepath.Join(home, "trace")
	run := exec.CommandContext(t.Context(), "strace", "-f", "-qq", "--seccomp-bpf", "-y", "-e", "trace=open,openat,openat2", "-o", log, "sh", "-c", command)
	run.Dir, run.Env = root, append(slices.Clip(environment), "HOME="+home, "CLAUDE_PROJECT_DIR="+root)
	if output, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	trace, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`= \d+<`+regexp.QuoteMeta(root)+`/([^>]+)>`).FindAllSubmatch(trace, -1) {
		if info, err := os.Stat(filepath.Join(root, string(match[1]))); err == nil && info.Mode().IsRegular() {
			names = append(names, string(match[1]))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
