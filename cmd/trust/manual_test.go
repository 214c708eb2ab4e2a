package main

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/dev/testtool/tmux"
)

// projectFiles reads the files that match patterns below the module's root, by their paths from there.
func projectFiles(t *testing.T, patterns ...string) map[string]string {
	root, files := testtool.Root(t), map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			files[filepath.ToSlash(path[len(root)+1:])] = string(data)
		}
	}
	return files
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// TestTutorial types the tutorial's console blocks into a real terminal. A line that starts with "$ " is a command, and
// one with "> " an answer. Each other line must show, in order, with any spacing; "..." stands for any text.
func TestTutorial(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("confinement needs Linux")
	}
	blocks := captures("(?s)```console\n(.*?)```", projectFiles(t, "docs/tutorial.md")["docs/tutorial.md"])
	steps := strings.Split("\n"+strings.Join(blocks, ""), "\n$ ")[1:]
	if len(steps) == 0 {
		t.Fatal("the tutorial has no commands")
	}
	pane := tmux.Start(t, testtool.Root(t), []string{
		"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(),
	})
	const prompt = `shell\$\s*\z`
	for _, step := range steps {
		lines := strings.Split(strings.TrimSpace(step), "\n")
		pane.Enter("clear")
		pane.Await(`\A` + prompt)
		pane.Enter(lines[0])
		// The command's own line comes first, so that it cannot pass for its output.
		want := `(?s)\Ashell\$ [^\n]+\n`
		for _, line := range lines[1:] {
			if answer, ok := strings.CutPrefix(line, "> "); ok {
				pane.Await(`(\n>|` + prompt + `)\s*\z`)
				pane.Enter(answer)
			}
			words := strings.Fields(strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, `.*`))
			want += `.*` + strings.Join(words, `\s+`)
		}
		pane.Await(`\n` + prompt)
		if len(lines) > 1 {
			want += `.*`
		}
		if !pane.Shows(want + prompt) {
			t.Fatalf("the tutorial says:\n$ %s\n\nThe screen is:\n%s", step, pane.Screen())
		}
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	pages := projectFiles(t, "*.md", "docs/*.md")
	code, notInAnchors := regexp.MustCompile("(?s)```.*?```"), regexp.MustCompile(`[^a-z0-9 _-]`)
	anchors := func(page string) (all []string) {
		for _, heading := range captures(`(?m)^#+ (.*)`, code.ReplaceAllString(page, "")) {
			all = append(all, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
		}
		return all
	}
	for name, page := range pages {
		if strings.HasPrefix(name, "docs/") && !strings.Contains(pages["README.md"], "]("+name+")") {
			t.Errorf("README.md does not link to %s", name)
		}
		for _, link := range captures(`\]\(([^):]+)\)`, code.ReplaceAllString(page, "")) {
			file, anchor, _ := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(name), file))
			}
			if _, err := os.Stat(filepath.Join(testtool.Root(t), target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, which is no heading", name, link)
			}
		}
	}
}

func TestArchitectureListsEveryMakeTarget(t *testing.T) {
	page := projectFiles(t, "docs/architecture.md")["docs/architecture.md"]
	for name, text := range projectFiles(t, "Makefile", ".ci/*.mk") {
		for _, target := range captures(`(?m)^([a-z][a-z0-9-]*):`, text) {
			if !strings.Contains(page, "`make "+target+"`") {
				t.Errorf("docs/architecture.md does not list `make %s`, from %s", target, name)
			}
		}
	}
}

// The first thing that a new user is asked to review must not be a stranger.
func TestTheFirstReviewIntroducesOurOwnPlugin(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the terminal tests run on Linux")
	}
	pane := tmux.Start(t, t.TempDir(), []string{"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + t.TempDir()})
	pane.Enter("clear; trust install opencode")
	for _, step := range [][2]string{{"Make these changes", "y"}, {"with a notice", "n"}, {"commands through", "n"}, {"Review them now", "y"}} {
		pane.Await(step[0])
		pane.Enter(step[1])
	}
	pane.Await(`(?s)trustgate\.js is among them.*plugin "trustgate\.js".*\[q\]uit`)
	pane.Enter("q")
}
