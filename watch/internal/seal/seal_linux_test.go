package seal

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/watch/internal/process"
)

// TestMain stands in for the command inside the seal.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != isolation.InitCommand {
		os.Exit(m.Run())
	}
	code, err := Init(os.Args[2], func(view []byte) error {
		if string(view) == "refuse" || isolation.Refuse() == nil {
			return errors.New("the view was refused")
		}
		return nil
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

const workspace = `
mkdir -p repo/.a/sub repo/.a/plans repo/.a/node_modules repo/deep/er repo/other repo/.opencode repo/gone dotfiles home/.agent
cd repo
for f in .a/config .a/secret .a/sub/x .a/node_modules/m top.json hidden.json deep/er/RULES.md deep/er/code gone/x linked \
	../dotfiles/settings; do echo content > $f; done
ln -s linked link
ln -s ../../dotfiles/settings ../home/.agent/settings
`

// setUp makes the workspace, enters it, and returns a plan that uses every kind of mount.
func setUp(t *testing.T) Plan {
	t.Helper()
	base := userdir.Canonical(t.TempDir())
	t.Chdir(base)
	shell(t, workspace)
	t.Chdir("repo")
	in := func(names string) (paths []string) {
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, base+"/"+name)
		}
		return paths
	}
	return Plan{
		Dirs: userdir.Below(base + "/home"), Roots: in("repo"), Folders: in("repo/.a repo/.opencode"),
		Files:    in("repo/top.json repo/deep/er/RULES.md repo/.a/config"),
		Hidden:   in("repo/.a/secret repo/hidden.json repo/gone repo/link"),
		ReadOnly: in("home/.agent home/absent"), Reserved: in("home/.b/ home/.c/settings.json"),
	}
}

func shell(t *testing.T, script string) {
	t.Helper()
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

func startSealed(t *testing.T, plan Plan, script string) (*Seal, *process.Job, error) {
	t.Helper()
	s, err := New(testtool.Need(t, "bwrap"))
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	job, err := s.Start(plan, "/bin/sh", []string{"sh", "-c", script}, os.Environ(), nil)
	return s, job, err
}

func runSealed(t *testing.T, plan Plan, script string) int {
	t.Helper()
	s, job, err := startSealed(t, plan, "exec 2>/dev/null; "+script)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for job.Handle(<-job.Signals) != process.Exited {
	}
	return job.Close()
}

func TestWhatTheSealPrevents(t *testing.T) {
	for _, script := range []string{
		"echo x >> top.json", "rm top.json", "touch new && mv new top.json", "echo x > .a/config", "touch .a/new",
		"echo x > .a/node_modules/m", "mv .a .b", "mv deep moved", "mv deep/er deep/moved", "mv ../repo ../moved",
		"ln top.json alias", "test -e .a/secret", "grep -q content hidden.json", "test -e gone/x", "test -s link",
		"echo x > ../home/.agent/settings", "mkdir -p ../home/.b && touch ../home/.b/x",
		"mkdir -p ../home/.c && echo x > ../home/.c/settings.json", "mv ../home ../moved",
		"mkdir -p ../home/.local/state/trust && touch ../home/.local/state/trust/x",
		"mkdir -p ../home/.config/trust && touch ../home/.config/trust/x",
		"mkdir -p ../home/.local/state && mv ../home/.local/state ../home/.local/moved",
	} {
		t.Run(strings.ReplaceAll(script, "/", "_"), func(t *testing.T) {
			if runSealed(t, setUp(t), script) == 0 {
				t.Error("it worked under the seal")
			}
			shell(t, script)
		})
	}
}

func TestOrdinaryWorkGoesOn(t *testing.T) {
	plan := setUp(t)
	// Unlike mv, ln does not fall back on a copy where a mount is in the way.
	const script = `set -e; grep -q content top.json .a/config .a/sub/x; grep -q content .a/node_modules/m; test -e .opencode/.gitignore
		echo new > file; sed -i s/new/newer/ file; ln deep/er/code other/code; touch .a/plans/p ../home/note; exit 7`
	if code := runSealed(t, plan, script); code != 7 {
		t.Fatalf("exit code %d, want 7", code)
	}
	shell(t, `grep -q newer file; test -e .a/plans/p; grep -q content hidden.json; test ! -e .opencode/.gitignore
		test ! -e ../home/.b; test ! -e ../home/.c/settings.json; test "$(ls ../home/.local/state/trust/seals)" = lock`)
}

func TestChangesFromOutside(t *testing.T) {
	s, job, err := startSealed(t, setUp(t), "until test -e go; do sleep 0.05; done; ! grep -q edited top.json .a/config")
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	shell(t, "echo edited >> top.json; echo edited > new; mv new .a/config")
	for _, step := range []struct {
		script, path string
		exposed      bool
	}{
		{"cp hidden.json new; mv new hidden.json", "hidden.json", true},
		{"rm deep/er/RULES.md", "RULES.md", false},
		{"ln -sf top.json link", "link", true},
	} {
		shell(t, step.script)
		select {
		case breach := <-s.Breaches:
			if filepath.Base(breach.Path) != step.path || breach.Exposed != step.exposed {
				t.Errorf("%s: got %+v", step.script, breach)
			}
		case <-time.After(time.Minute):
			t.Errorf("%s: no breach was reported", step.script)
		}
	}
	shell(t, "touch go")
	for job.Handle(<-job.Signals) != process.Exited {
	}
	if job.Close() != 0 {
		t.Error("an edit from outside showed through a copy")
	}
}

func TestNothingStartsWithoutTheSeal(t *testing.T) {
	for want, spoil := range map[string]func(*Plan){
		"the view was refused":     func(p *Plan) { p.View = []byte("refuse") },
		"a link cannot be hidden":  func(*Plan) { shell(t, "ln -sf ../dotfiles/settings link") },
		"the agent could replace":  func(*Plan) { shell(t, "ln -s ../dotfiles ../home/.local") },
		"top.json for the seal":    func(*Plan) { shell(t, "rm top.json; mkfifo top.json") },
		"past the limit of 512 Mi": func(*Plan) { shell(t, "truncate -s 513M .a/big") },
	} {
		plan := setUp(t)
		spoil(&plan)
		s, _, err := startSealed(t, plan, "touch started")
		s.Close()
		if err == nil || !strings.Contains(err.Error(), want) || exists("started") {
			t.Errorf("error %v, want %q and no start", err, want)
		}
	}
	if isolation.Refuse() != nil {
		t.Error("Refuse fails outside a seal")
	}
}
