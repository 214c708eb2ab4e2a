package trust_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

// tripwire returns a program that leaves a mark, and a function that reports and clears that mark.
func (f *fixture) tripwire(path string) (tripped func() bool) {
	mark := filepath.Join(f.home, "mark")
	f.must(os.MkdirAll(filepath.Dir(path), 0o755))
	f.must(os.WriteFile(path, []byte("#!/bin/sh\n: >'"+mark+"'\n"), 0o755))
	return func() bool { return os.Remove(mark) == nil }
}

func TestDiffRunsNothingOfTheRepositorys(t *testing.T) {
	for _, c := range []struct {
		setting, program string
		// control is a way to read the base in which plain git runs the program.
		control string
	}{
		{"", ".git/hooks/post-checkout", "worktree add ../base HEAD^"},
		{"", ".git/hooks/reference-transaction", "worktree add ../base HEAD^"},
		{"filter.x.smudge", ".git/x", "archive HEAD^"},
		{"filter.x.process", ".git/x", "archive HEAD^"},
		{"filter.x.clean", ".git/x", "diff HEAD^"},
		{"diff.x.textconv", ".git/x", "show --textconv HEAD^:scripts/start.sh"},
		{"diff.external", ".git/x", "diff HEAD^"},
		{"core.fsmonitor", ".git/x", "cat-file -p :AGENTS.md"},
		{"credential.helper", ".git/x", "credential reject"},
	} {
		t.Run(c.setting+c.program, func(t *testing.T) {
			f := hookedRepository(t)
			f.write(files{".gitattributes": "* filter=x diff=x\n", ".claude/hook.sh": "true\n"})
			f.commit()
			f.commit()
			// Other line ends make the diff ask git for settings and attributes too.
			f.write(files{"AGENTS.md": "Be brief.\r\n", "scripts/start.sh": "false\n"})
			program := filepath.Join(f.root, c.program)
			tripped := f.tripwire(program)
			if c.setting != "" {
				f.git("config", c.setting, program)
			}
			f.diff("HEAD^", hookChanged)
			f.diffFails(":AGENTS.md", "names a blob")
			if tripped() {
				t.Error("the diff ran it")
			}
			if f.plainGit("protocol=file\nhost=\npath=x\n", strings.Fields(c.control)...); !tripped() {
				t.Error("plain git did not run it")
			}
		})
	}
}

func TestDiffTakesNoGitFromTheWorkspace(t *testing.T) {
	f := hookedRepository(t)
	tripped := f.tripwire(filepath.Join(f.root, "bin", "git"))
	f.must(os.Symlink(filepath.Join(f.root, "bin"), filepath.Join(f.home, "bin")))
	t.Chdir(f.root)
	t.Setenv("PATH", strings.Join([]string{filepath.Join(f.root, "bin"), "bin", filepath.Join(f.home, "bin"), os.Getenv("PATH")}, string(os.PathListSeparator)))
	t.Setenv("GIT_DIR", f.home)
	if f.diff("HEAD"); tripped() {
		t.Error("the diff ran it")
	}
	if f.plainGit("", "version"); !tripped() {
		t.Error("a search of PATH did not find it")
	}
}

func TestDiffFetchesNothing(t *testing.T) {
	origin := hookedRepository(t)
	origin.write(files{"scripts/start.sh": "false\n"})
	origin.commit()
	origin.git("config", "uploadpack.allowFilter", "true")
	clone := func(flag string) *fixture {
		f := newFixture(t, nil)
		f.remove(".git")
		f.git("clone", "-q", flag, "file://"+origin.root, ".")
		return f
	}

	f := clone("--filter=blob:none")
	program := filepath.Join(f.home, "upload-pack")
	tripped := f.tripwire(program)
	f.git("config", "remote.origin.uploadpack", program)
	f.git("config", "protocol.file.allow", "always")
	f.diff("HEAD")
	f.diffFails("HEAD^", "scripts/start.sh is not in this clone; nothing is fetched here")
	f.diffFails(strings.Repeat("1", 40), "neither a commit")
	if tripped() {
		t.Error("the diff fetched")
	}
	if f.plainGit("", "cat-file", "-p", "HEAD^:scripts/start.sh"); !tripped() {
		t.Error("plain git did not fetch")
	}
	f.git("config", "--unset", "remote.origin.uploadpack")
	f.git("diff", "--stat", "HEAD^")
	f.diff("HEAD^", hookChanged)

	f = clone("--depth=1")
	f.diffFails("HEAD^", "git fetch --unshallow")
	f.git("fetch", "-q", "--unshallow")
	f.diff("HEAD^", hookChanged)
}

func TestDiffReadsTheRealBase(t *testing.T) {
	for name, disguise := range map[string]func(f *fixture){
		"replaced blob": func(f *fixture) {
			f.git("config", "core.useReplaceRefs", "true")
			f.git("replace", "HEAD^:scripts/start.sh", "HEAD:scripts/start.sh")
		},
		"graft": func(f *fixture) {
			twin := f.plainGit("", "commit-tree", "-m", "twin", "HEAD^{tree}")
			f.write(files{".git/info/grafts": f.plainGit("", "rev-parse", "HEAD") + " " + twin + "\n"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := hookedRepository(t)
			f.write(files{"scripts/start.sh": "false\n"})
			f.commit()
			disguise(f)
			if got := f.plainGit("", "cat-file", "-p", "HEAD^:scripts/start.sh"); got != "false" {
				t.Fatalf("plain git was not misled: %q", got)
			}
			f.diff("HEAD^", hookChanged)
		})
	}

	f := hookedRepository(t)
	f.write(files{".gitattributes": ".claude export-ignore\nAGENTS.md export-subst\n", "AGENTS.md": "$Format:%H$\n"})
	f.commit()
	if archive := f.plainGit("", "archive", "HEAD"); !strings.Contains(archive, "echo one") || strings.Contains(archive, "SessionStart") || strings.Contains(archive, "$Format") {
		t.Fatal("the attributes did not change git's archive")
	}
	f.diff("HEAD")
	f.remove(".claude")
	f.diff("HEAD", "removed .claude/settings.json")
}

func TestDiffTakesNoBaseAsAnOption(t *testing.T) {
	f := hookedRepository(t)
	written := filepath.Join(f.home, "written")
	for _, base := range []string{"--output=" + written, "--help", "-h", "HEAD\nHEAD", "HEAD\x00x", "HEAD extra", "HEAD..HEAD"} {
		f.diffFails(base, "neither a commit")
	}
	if _, err := os.Stat(written); err == nil {
		t.Error("the diff wrote the file")
	}
	f.plainGit("", "show", "--output="+written)
	_, err := os.Stat(written)
	f.must(err)
}

// rawTree stores a tree that git itself would refuse to make. Each entry is "MODE NAME" and an ID.
func (f *fixture) rawTree(entries ...string) string {
	var tree strings.Builder
	for i := 0; i < len(entries); i += 2 {
		id, err := hex.DecodeString(entries[i+1])
		f.must(err)
		tree.WriteString(entries[i] + "\x00" + string(id))
	}
	return f.plainGit(tree.String(), "hash-object", "-w", "--literally", "-t", "tree", "--stdin")
}

func TestDiffSurvivesHostileTrees(t *testing.T) {
	f := newRepository(t, nil)
	f.writeIn(f.home, files{"CLAUDE.md": "The user's secret.\n"})
	blob := func(text string) string { return f.plainGit(text, "hash-object", "-w", "--stdin") }
	text := blob("From the tree.\n")
	inner := f.rawTree("100644 CLAUDE.md", text)
	base := f.plainGit("", "commit-tree", "-m", "hostile", f.rawTree("40000 ..", inner, "40000 .", inner, "40000 .git", inner, "40000 .GIT", inner,
		"100644 ../CLAUDE.md", text, "100644 "+filepath.Join(f.home, "AGENTS.md"), text,
		"120000 .claude", blob(f.home), "40000 .claude", inner, "120000 DOCS", blob(f.home), "40000 docs", inner))
	f.options.Agents = []string{"claude"}
	report := f.diff(base, "free .claude", "free docs/CLAUDE.md")
	for _, item := range report.Items {
		if strings.Contains(report.Text(item.ID)+report.Changes(item.ID), "secret") {
			t.Errorf("%s shows a file from outside", item.ID)
		}
	}
	for dir, want := range map[string]int{f.home: 1, f.root: 1, filepath.Dir(f.root): 1} {
		if entries, _ := os.ReadDir(dir); len(entries) != want {
			t.Errorf("%s holds %v", dir, entries)
		}
	}

	damaged := f.plainGit("100644 cut short", "hash-object", "-w", "--literally", "-t", "tree", "--stdin")
	f.diffFails(f.plainGit("", "commit-tree", "-m", "damaged", f.rawTree("40000 docs", damaged)), "docs: is a damaged tree")

	// Three small trees stand for a thousand million files.
	bomb, mode := text, "100644"
	for range 3 {
		var entries []string
		for i := range 1000 {
			entries = append(entries, fmt.Sprintf("%s %03d", mode, i), bomb)
		}
		bomb, mode = f.rawTree(entries...), "40000"
	}
	f.diffFails(f.plainGit("", "commit-tree", "-m", "bomb", bomb), "more than the limit")
}

func TestDiffReadsOnlyTheBlobsThatItNeeds(t *testing.T) {
	f := hookedRepository(t)
	f.write(files{"src/main.go": "package main\n"})
	f.commit()
	removeBlob := func(name string) {
		id := f.plainGit("", "rev-parse", "HEAD:"+name)
		f.must(os.Remove(filepath.Join(f.root, ".git/objects", id[:2], id[2:])))
	}
	removeBlob("src/main.go")
	if f.diff("HEAD").Decision != trust.Allow {
		t.Error("the diff does not allow")
	}
	removeBlob("AGENTS.md")
	f.diffFails("HEAD", "AGENTS.md is not in this clone")
}
