package trust_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

type files map[string]string

// fixture is a repository and a home folder of its own.
type fixture struct {
	*testing.T
	ctx        context.Context
	dirs       userdir.Dirs
	home, root string
	start      string
	options    trust.Options
}

func newFixture(t *testing.T, repo files) *fixture {
	t.Helper()
	base := userdir.Canonical(t.TempDir())
	f := &fixture{T: t, home: filepath.Join(base, "home"), root: filepath.Join(base, "work", "repo")}
	f.ctx, f.dirs = t.Context(), userdir.Below(f.home)
	f.dirs.SystemRoot = filepath.Join(base, "etc")
	f.options = f.with(trust.Options{})
	f.must(os.MkdirAll(f.home, 0o700))
	if _, own := repo[".git"]; !own {
		// This is what `git init` makes, as far as git looks for it.
		f.write(files{".git/HEAD": "ref: refs/heads/main\n", ".git/objects/.keep": "", ".git/refs/.keep": ""})
	}
	f.write(repo)
	return f
}

// with points options at the fixture's own home folder.
func (f *fixture) with(options trust.Options) trust.Options {
	options.Internal = &checking.Options{Dirs: f.dirs}
	return options
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) writeIn(dir string, content files) {
	f.Helper()
	for name, text := range content {
		path := filepath.Join(dir, name)
		f.must(os.MkdirAll(filepath.Dir(path), 0o755))
		f.must(os.WriteFile(path, []byte(text), 0o644))
	}
}

func (f *fixture) write(content files) { f.Helper(); f.writeIn(f.root, content) }

func (f *fixture) link(links files) {
	f.Helper()
	for name, target := range links {
		path := filepath.Join(f.root, name)
		f.must(os.MkdirAll(filepath.Dir(path), 0o755))
		f.must(os.RemoveAll(path))
		f.must(os.Symlink(target, path))
	}
}

func (f *fixture) remove(names ...string) {
	f.Helper()
	for _, name := range names {
		f.must(os.RemoveAll(filepath.Join(f.root, name)))
	}
}

func (f *fixture) git(args ...string) {
	f.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir, command.Env = f.root, []string{"HOME=" + f.home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if output, err := command.CombinedOutput(); err != nil {
		f.Fatalf("git %v: %v\n%s", args, err, output)
	}
}

func (f *fixture) check() *trust.Report {
	f.Helper()
	report, err := trust.Check(f.ctx, filepath.Join(f.root, f.start), f.options)
	f.must(err)
	return report
}

func (f *fixture) expect(want trust.Decision) *trust.Report {
	f.Helper()
	report := f.check()
	if report.Decision != want {
		f.Fatalf("decision is %s, want %s\n%s", report.Decision, want, describe(report))
	}
	return report
}

// approve approves what is there now, packages unpinned.
func (f *fixture) approve(approval trust.Approval) *trust.Report {
	f.Helper()
	approval.Options, approval.Digest, approval.AllowUnpinned = f.options, f.check().Digest, true
	report, err := trust.Approve(f.ctx, filepath.Join(f.root, f.start), approval)
	f.must(err)
	return report
}

func (f *fixture) item(report *trust.Report, id string) trust.Item {
	f.Helper()
	for _, item := range report.Items {
		if item.ID == id {
			return item
		}
	}
	f.Fatalf("no item %s\n%s", id, describe(report))
	return trust.Item{}
}

func describe(report *trust.Report) string {
	var text strings.Builder
	for _, item := range report.Items {
		text.WriteString(strings.Join([]string{" ", string(item.Status), string(item.Kind), string(item.Effect), item.ID, item.Summary, strings.Join(item.Files, ",")}, " "))
		if w := item.Witness; w != nil {
			text.WriteString(" [" + strings.Join([]string{w.Profile, w.Tool, w.Subject, w.Before, w.After}, "|") + "]")
		}
		text.WriteString("\n")
	}
	return text.String()
}
