package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

// binDir holds both commands, built as a user would build them.
var binDir string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "trust-bin")
	if err == nil {
		binDir = dir
		build := exec.Command("go", "build", "-o", dir+string(filepath.Separator), "../...")
		build.Stderr = os.Stderr
		err = errors.Join(build.Run(), os.Chmod(dir, 0o755))
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "cannot build the commands:", err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// TestScripts runs testdata/script. Each script has an empty home folder at $WORK/home.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(testtool.Root(t), "testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("PATH", binDir+string(os.PathListSeparator)+env.Getenv("PATH"))
			// A review resolves packages, and these scripts must not reach a registry.
			env.Vars = append(env.Vars, "npm_config_offline=true", "UV_OFFLINE=1", "GOPROXY=off")
			env.Setenv("PROJECT", testtool.Root(t))
			for _, role := range []string{"AUTHOR", "COMMITTER"} {
				env.Setenv("GIT_"+role+"_NAME", "test")
				env.Setenv("GIT_"+role+"_EMAIL", "test@example.com")
			}
			return os.MkdirAll(env.Getenv("HOME"), 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "approve": approveCurrent, "capture": capture, "need": need,
		},
	})
}

// exits CODE PROGRAM ARG... runs a program and requires that exact exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

// approve [FLAG]... approves the current folder at its present digest, which it leaves in $DIGEST.
func approveCurrent(ts *testscript.TestScript, _ bool, flags []string) {
	check := []string{"check", "--json"}
	for i, flag := range flags {
		switch flag {
		case "--user":
			check = append(check, flag)
		case "--agent":
			check = append(check, flag, flags[i+1])
		}
	}
	_ = ts.Exec("trust", check...)
	capture(ts, false, []string{"DIGEST", `"digest":"(sha256:[0-9a-f]+)"`})
	ts.Check(ts.Exec("trust", append([]string{"approve", "--digest", ts.Getenv("DIGEST")}, flags...)...))
}

// capture NAME REGEXP sets a variable to the first group's match in the last standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s in standard output", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// need PROGRAM fails in CI when a program is missing. Follow it with `[!exec:PROGRAM] skip 'install PROGRAM'`.
func need(ts *testscript.TestScript, _ bool, args []string) {
	if _, err := exec.LookPath(args[0]); err != nil && os.Getenv("CI") != "" {
		ts.Fatalf("%s is not on PATH; .ci/run must install it", args[0])
	}
}
