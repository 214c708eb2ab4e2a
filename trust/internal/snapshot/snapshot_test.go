package snapshot

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/userdir"
)

// setUp runs a shell script in a new folder, and opens a snapshot of its subfolder repo.
func setUp(t *testing.T, script string, nested ...string) *Snapshot {
	t.Helper()
	root := filepath.Join(userdir.Canonical(t.TempDir()), "repo")
	testtool.Need(t, "git")
	command := exec.Command(testtool.Need(t, "sh"), "-ec", "mkdir repo; cd repo; "+script)
	command.Dir = filepath.Dir(root)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + command.Dir, "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com"}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	place, err := Locate(root)
	if err != nil {
		t.Fatal(err)
	}
	return Open(t.Context(), place, nested, checking.Options{})
}

func TestLinksNeverLeadOutside(t *testing.T) {
	s := setUp(t, `echo secret > ../secret; mkdir d; echo in > d/f; mkfifo fifo
		ln -s d/f in; ln -s "$PWD/d" absolute; ln -s ../repo/d/f back; ln -s ../secret out; ln -s .. up; ln -s out chain
		ln -s loop loop; ln -s none dangling; ln -s /dev/zero device`)
	for name, want := range map[string]State{
		"in": Regular, "absolute/f": Regular, "back": Regular, "up/repo/in": Regular, "d": Folder, "dangling": Absent, "d/f/x": Absent,
		"out": Outside, "chain": Outside, "up/secret": Outside, "../secret": Outside, "device": Outside, "loop": Unreadable, "fifo": Unreadable,
	} {
		file := s.Workspace().Read(s.Root + "/" + name)
		if file.State != want || (want == Regular) != (string(file.Data) == "in\n") {
			t.Errorf("%s has state %d and data %q, want state %d", name, file.State, file.Data, want)
		}
	}
	if file := s.User().Read(s.Root + "/out"); string(file.Data) != "secret\n" {
		t.Errorf("the user's view cannot follow the link either: %+v", file)
	}
}

func TestAFileIsReadOnce(t *testing.T) {
	s := setUp(t, "echo first > a; ln -s a b")
	s.Workspace().Read(s.Root + "/a")
	if err := os.WriteFile(s.Root+"/a", []byte("second"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got := s.Workspace().Read(s.Root + "/b").Data; string(got) != "first\n" {
		t.Errorf("read %q", got)
	}
}

func TestGlob(t *testing.T) {
	s := setUp(t, "mkdir -p .Rules/a/b shared; touch .Rules/x.md .Rules/a/b/Y.MD .Rules/z.txt shared/s.md; ln -s ../shared .Rules/l; ln -s . .Rules/self; ln -s /etc .Rules/out")
	var got []string
	for _, match := range s.Workspace().Glob(s.Root, ".rules/**/*.md") {
		got = append(got, fmt.Sprint(s.Name(match.Path), " ", match.State == Regular, " ", match.Miscased))
	}
	if want := []string{".Rules/a/b/Y.MD true true", ".Rules/l/s.md true true", ".Rules/out false true", ".Rules/x.md true true"}; !slices.Equal(got, want) {
		t.Errorf("found %q", got)
	}
	for path, want := range map[string]bool{".RULES": true, ".Rules/a/new.md": true, "shared/new.md": true, "src": false, "src/x.md": false} {
		if s.Affects(filepath.Join(s.Root, path)) != want {
			t.Errorf("Affects(%s) is not %v", path, want)
		}
	}
}

func TestNestedNames(t *testing.T) {
	s := setUp(t, `git init -q; git commit -q --allow-empty -m m; git worktree add -q other
		mkdir -p a/node_modules/b forged; touch a/node_modules/b/Agents.MD other/AGENTS.md .git/AGENTS.md forged/AGENTS.md a/x.Code-Workspace
		cp other/.git forged/.git; for i in $(seq 600); do : > a/f$i; done`, "agents.md", "*.code-workspace")
	var got []string
	for _, dir := range s.Nested("agents.md", "*.code-workspace") {
		got = append(got, s.Name(dir))
	}
	if !slices.Equal(got, []string{"a", "a/node_modules/b", "forged"}) || len(s.Unsearched()) > 0 {
		t.Errorf("found %q, and missed %v", got, s.Unsearched())
	}
}

func TestATreeTooDeepIsReported(t *testing.T) {
	s := setUp(t, "mkdir -p "+strings.Repeat("d/", maxWalkDepth+2), "agents.md")
	if missed := s.Unsearched(); len(missed) != 1 || !strings.Contains(missed[0].Err.Error(), "deeper than the limit") {
		t.Errorf("missed %v", missed)
	}
}

func TestUntrackedReadsRealIndexes(t *testing.T) {
	const add = "; mkdir -p a/Tracked a/free; touch a/Tracked/f a/tracked-not a/free/f later; git add a/Tracked a/tracked-not; "
	for script, known := range map[string]bool{
		"git init -q" + add + "git commit -qm m":                   true,
		"git init -q" + add + "git add -N later":                   true,
		"git init -q" + add + "git update-index --index-version 4": true,
		"git init -q --object-format=sha256" + add:                 true,
		"git init -q" + add + "git update-index --split-index":     false,
		"git init -q" + add + "echo junk > .git/index":             false,
		"mkdir -p a/free": false,
	} {
		s := setUp(t, script)
		if s.Untracked(s.Root+"/a/tracked") || s.Untracked(s.Root+"/a/tracked-not/x") || s.Untracked(s.Root+"/a/free") != known {
			t.Errorf("wrong after: %s", script)
		}
	}
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + strings.Repeat("\x00", 61) + "\x01\x00a\x00" + strings.Repeat("\x00", 20)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if index := parseIndex(data, 20); !slices.IsSorted(index.paths) || !index.known && len(index.paths) > 0 {
			t.Fatalf("index is %+v", index)
		}
	})
}
