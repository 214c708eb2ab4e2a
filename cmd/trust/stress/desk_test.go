//go:build stress && linux

// Package stress runs the built commands through crashes, full disks and input past the limits. See `make stress`.
package stress

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

var binDir = flag.String("bin", "", "the folder that holds the built trust and trust-supply")

// desk is a user with an empty home folder, in a new workspace.
type desk struct {
	*testing.T
	home, repo string
	env        []string
	// wrapper is what each command is started through.
	wrapper []string
}

func newDesk(t *testing.T) *desk {
	if *binDir == "" {
		t.Fatal("run `make stress`, which builds the commands")
	}
	d := &desk{T: t, home: t.TempDir(), repo: t.TempDir()}
	d.env = []string{"HOME=" + d.home, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir()}
	d.write(".git/HEAD", "ref: refs/heads/main\n")
	return d
}

func (d *desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// path takes a relative name from the workspace, and makes its folder.
func (d *desk) path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(d.repo, name)
	}
	d.must(os.MkdirAll(filepath.Dir(name), 0o700))
	return name
}

func (d *desk) write(name, text string) { d.must(os.WriteFile(d.path(name), []byte(text), 0o600)) }

func (d *desk) read(name string) string {
	data, err := os.ReadFile(d.path(name))
	d.must(err)
	return string(data)
}

func (d *desk) command(args ...string) *exec.Cmd {
	argv := slices.Concat(d.wrapper, []string{filepath.Join(*binDir, "trust")}, args)
	command := exec.CommandContext(d.Context(), argv[0], argv[1:]...)
	command.Dir, command.Env = d.repo, d.env
	return command
}

// try runs trust, and returns its exit code with all that it printed.
func (d *desk) try(args ...string) (int, string) {
	command := d.command(args...)
	out, err := command.CombinedOutput()
	if command.ProcessState == nil {
		d.Fatal(err)
	}
	return command.ProcessState.ExitCode(), string(out)
}

// want runs trust, which must exit with the given code.
func (d *desk) want(code int, args ...string) string {
	d.Helper()
	got, out := d.try(args...)
	if got != code {
		d.Fatalf("trust %v: exit %d, want %d\n%s", args, got, code, out)
	}
	return out
}

func (d *desk) digest() string {
	out, _ := d.command("check", "--json").Output()
	var report struct{ Digest string }
	d.must(json.Unmarshal(out, &report))
	return report.Digest
}

func (d *desk) approve() { d.want(0, "approve", "--digest", d.digest()) }
