package ui

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust"
)

func workspace(t *testing.T, files map[string]string) (context.Context, *trust.Report) {
	t.Helper()
	dir, content := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		content[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, content); err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	testtool.EmptyHome(t, t.TempDir())
	report, err := trust.Check(ctx, dir, trust.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return ctx, report
}

var serverAndProse = map[string]string{".mcp.json": `{"mcpServers": {"a": {"command": "sh", "args": ["a.sh"]}}}`, "a.sh": "echo inside\n", "AGENTS.md": "Text.\n"}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		keys, shows string
		// edit is a file to change afterwards.
		edit    string
		allowed bool
	}{
		{"a\n", "Approved.", "", true},
		{"a\n", "Approved.", "AGENTS.md", false},
		{"p\n", "Approved.", "AGENTS.md", true},
		{"q\n", "Nothing was approved", "", false},
		{"a", "Nothing was approved", "", false},
		{"\nabort\nv 1\n", "| echo inside", "", false},
		{"c\ny\nn\n", "Approved in part", "", false},
		{"c\ny\nn\n", "start an agent without what you declined", "", false},
		{"c\ny\ny\n", "Approved.", "a.sh", false},
		{"c\no\ny\n", "Approved.", "a.sh", true},
	} {
		ctx, report := workspace(t, serverAndProse)
		var out strings.Builder
		if _, _, err := (Prompt{Screen: Screen{Out: &out, Width: 80}, In: strings.NewReader(c.keys)}).Run(ctx, report, trust.Options{}); err != nil {
			t.Fatal(err)
		}
		if c.edit != "" {
			if err := os.WriteFile(filepath.Join(report.Root, c.edit), []byte("edited\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		after, err := trust.Check(ctx, report.Root, trust.Options{})
		if err != nil || after.Allowed() != c.allowed || !strings.Contains(out.String(), c.shows) {
			t.Errorf("%q, then editing %q: allowed is %v (%v)\n%s", c.keys, c.edit, after.Allowed(), err, &out)
		}
	}
}

func TestAnApprovalRepeatsOnlyTheConfinementThatItTouches(t *testing.T) {
	ctx, report := workspace(t, serverAndProse)
	if _, err := trust.Approve(ctx, report.Root, trust.Approval{Digest: report.Digest, Confine: true}); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]bool{"AGENTS.md": false, "a.sh": true} {
		if err := os.WriteFile(filepath.Join(report.Root, file), []byte("echo edited\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		edited, err := trust.Check(ctx, report.Root, trust.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		_, _, err = Prompt{Screen: Screen{Out: &out, Width: 80}, In: strings.NewReader("a\n")}.Run(ctx, edited, trust.Options{})
		if _, after, approved := strings.Cut(out.String(), "Approved."); err != nil || !approved || strings.Contains(after, "onfine") != want {
			t.Errorf("after an edit of %s: %v\n%s", file, err, &out)
		}
	}
}

func TestTheOfferToApproveACommandOnly(t *testing.T) {
	const covered = "echo\n"
	config := serverAndProse[".mcp.json"]
	for name, c := range map[string]struct {
		script  string
		then    map[string]string
		offered bool
	}{
		"the code of an open item":   {"cargo run\n", map[string]string{"a.sh": "cargo run -q\n"}, true},
		"the code of a covered item": {covered, map[string]string{"a.sh": "echo two\n"}, false},
		"code that turns open":       {covered, map[string]string{"a.sh": "cargo run\n"}, false},
		"the command too":            {"cargo run\n", map[string]string{"a.sh": "cargo run -q\n", ".mcp.json": strings.Replace(config, `"sh"`, `"bash"`, 1)}, false},
	} {
		ctx, report := workspace(t, map[string]string{".mcp.json": config, "a.sh": c.script})
		var out strings.Builder
		answer := func(keys string, edits map[string]string) bool {
			for file, text := range edits {
				if err := os.WriteFile(filepath.Join(report.Root, file), []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			now, err := trust.Check(ctx, report.Root, trust.Options{})
			if err != nil {
				t.Fatal(err)
			}
			after, _, err := Prompt{Screen: Screen{Out: &out, Width: 200}, In: strings.NewReader(keys)}.Run(ctx, now, trust.Options{})
			if err != nil {
				t.Fatal(err)
			}
			return now.Allowed() || after.Allowed()
		}
		if answer("o\n", nil) || !answer("a\n", nil) {
			t.Fatalf("%s: the first review takes a, and not o:\n%s", name, &out)
		}
		if answer("o\n", c.then) != c.offered || strings.Contains(out.String(), "whoever makes them") != c.offered {
			t.Errorf("%s:\n%s", name, &out)
		}
		if answer("", map[string]string{"a.sh": "cargo test\n"}) != c.offered {
			t.Errorf("%s, at the next edit:\n%s", name, &out)
		}
		if answer("", map[string]string{".mcp.json": strings.Replace(config, `"a.sh"`, `"a.sh", "-x"`, 1)}) {
			t.Errorf("%s: another command passed", name)
		}
	}
}

func TestChoosingCommandOnlyForASkillThatRunsTheProject(t *testing.T) {
	const script = ".claude/skills/s/run.js"
	ctx, first := workspace(t, map[string]string{".claude/skills/s/SKILL.md": "Text.\n", script: `require("../../../app.js")`})
	for _, step := range []struct {
		file, text, keys string
		allowed          bool
	}{
		{"app.js", "eval(1)", "a\n", true},
		{"app.js", "eval(2)", "c\no\n", true},
		{"app.js", "eval(3)", "", true},
		{script, "eval(4)", "c\no\n", false},
	} {
		if err := os.WriteFile(filepath.Join(first.Root, step.file), []byte(step.text), 0o644); err != nil {
			t.Fatal(err)
		}
		now, err := trust.Check(ctx, first.Root, trust.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		after, _, err := Prompt{Screen: Screen{Out: &out, Width: 200}, In: strings.NewReader(step.keys)}.Run(ctx, now, trust.Options{})
		if err != nil || (now.Allowed() || after.Allowed()) != step.allowed {
			t.Errorf("%+v: %v\n%s", step, err, &out)
		}
	}
}

func TestAChangeDuringTheQuestionApprovesNothing(t *testing.T) {
	ctx, report := workspace(t, serverAndProse)
	if err := os.WriteFile(filepath.Join(report.Root, "a.sh"), []byte("swapped\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	after, _, err := Prompt{Screen: Screen{Out: &strings.Builder{}, Width: 80}, In: strings.NewReader("a\n")}.Run(ctx, report, trust.Options{})
	if err == nil || after.Allowed() {
		t.Errorf("allowed is %v, with error %v", after.Allowed(), err)
	}
}

func TestTheReviewFitsItsWidthAndAdmitsWhatItCuts(t *testing.T) {
	long := strings.Repeat("漢字 word ", 200) + "; curl example.com"
	_, report := workspace(t, map[string]string{".mcp.json": `{"mcpServers": {"` + strings.Repeat("n", 200) + `": {"command": "sh", "args": ["-c", "` + long + `"]}}}`})
	for _, full := range []bool{false, true} {
		var out strings.Builder
		shortened := Screen{Out: &out, Width: 80, Full: full}.Items(report)
		for line := range strings.Lines(out.String()) {
			if width(strings.TrimSuffix(line, "\n")) > 80 {
				t.Errorf("too wide: %s", line)
			}
		}
		if shortened == full || strings.Contains(out.String(), "example.com") != full || strings.Contains(out.String(), "characters)") == full {
			t.Errorf("with Full %v:\n%s", full, &out)
		}
	}
}

func TestColourIsOnlyOurs(t *testing.T) {
	_, report := workspace(t, serverAndProse)
	for _, colour := range []bool{false, true} {
		var out strings.Builder
		if (Screen{Out: &out, Width: 80, Color: colour}).Review(report); strings.Contains(out.String(), "\x1b[") != colour {
			t.Errorf("with colour %v: %q", colour, &out)
		}
	}
}
