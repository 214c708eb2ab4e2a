//go:build unix

package install

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/userdir"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSetup(t testing.TB, env map[string]string) Setup {
	home := userdir.Canonical(t.TempDir())
	return Setup{Dirs: userdir.Below(home), Program: "/opt/it's here/trust", Getenv: func(name string) string {
		return strings.ReplaceAll(env[name], "~", home)
	}}
}

func write(t testing.TB, s Setup, name, text string) {
	t.Helper()
	path := filepath.Join(s.Dirs.Home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func read(s Setup, name string) string {
	return string(must(os.ReadFile(filepath.Join(s.Dirs.Home, name))))
}

// contents describes everything below the home folder.
// contents leaves out the log, which outlasts an uninstall.
func contents(s Setup) map[string]string {
	all := map[string]string{}
	_ = fs.WalkDir(os.DirFS(s.Dirs.Home), ".", func(name string, entry fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(filepath.Join(s.Dirs.Home, name))
		all[name] = must(entry.Info()).Mode().String() + " " + string(data)
		return nil
	})
	for _, name := range strings.Fields(". /state /state/trust /state/trust/lock /state/trust/log.jsonl") {
		delete(all, ".local"+strings.TrimPrefix(name, "."))
	}
	return all
}

func apply(t testing.TB, p *Plan) {
	t.Helper()
	if err := p.Apply(); err != nil {
		t.Fatal(err)
	}
}

func requireSame(t testing.TB, got, want map[string]string) {
	t.Helper()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if got[name] != want[name] {
			t.Fatalf("%s is\n%q\nwant\n%q", name, got[name], want[name])
		}
	}
}

// roundTrip installs, repeats it, moves the program and installs again, then uninstalls.
func roundTrip(t *testing.T, s Setup, names ...string) {
	t.Helper()
	before := contents(s)
	for _, program := range []string{s.Program, "/usr/bin/trust"} {
		s.Program = program
		apply(t, must(Install(s, names, true)))
		if again := must(Install(s, names, true)).Changes(); len(again) > 0 {
			t.Fatalf("a second install changes %v", again)
		}
		for _, a := range must(choose(must(s.agents()), names)) {
			if d := s.diagnose(a); a.changeHooks != nil && d.Hook != Active && a.switchedOff(s) == "" {
				t.Fatalf("%s: hook is %s: %v", a.name, d.Hook, d.Problems)
			}
		}
	}
	apply(t, must(Uninstall(s, nil)))
	requireSame(t, contents(s), before)
}

func TestEmptyHomeIsLeftEmpty(t *testing.T) {
	for _, shell := range []string{"", "/bin/bash", "/bin/zsh", "/usr/bin/fish"} {
		roundTrip(t, newSetup(t, map[string]string{"SHELL": shell}), Agents()...)
	}
}

// savedForms returns a text as people save it.
func savedForms(text string) []string {
	return []string{text, strings.TrimRight(text, "\n"), text + "\n\n", strings.ReplaceAll(text, "\n", "\r\n"), decode.BOM + text}
}

func TestUninstallRestoresTheBytes(t *testing.T) {
	jsonTexts := []string{
		"", "{}\n", "{\n}\n", "{ /* none */ }\n", "{ // none\n}\n// end\n", `{"model":"m"}` + "\n", "{\n\t\"a\": 1, // why\n}\n",
		`{"hooks":{}}` + "\n", "{\n    \"hooks\": {\n        \"PreToolUse\": [ ],\n \"BeforeTool\": [], \"preToolUse\": [\n]    },\n \"version\": 1}\n",
		`{"hooks":{"Stop":[]},"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[{"type":"command","command":"trust hook claude"}]} /* mine */ ]}}` + "\n",
	}
	tomlTexts := []string{
		"", "model = \"m\" # mine\n", "# only a comment\n", "[hooks]\nenabled = true\n",
		"text = \"\"\"\n[hooks.state.\"x\"]\n\"\"\"\n\n[[hooks.hooks]]\nevent = \"turn_end\"\ncommand = \"say\"\n",
	}
	for _, c := range []struct {
		agent, file string
		texts       []string
	}{
		{"claude", ".claude/settings.json", jsonTexts}, {"gemini", ".gemini/settings.json", jsonTexts},
		{"cursor", ".cursor/hooks.json", jsonTexts}, {"codex", ".codex/hooks.json", jsonTexts},
		{"codex", ".codex/config.toml", tomlTexts}, {"codewhale", ".deepseek/config.toml", tomlTexts},
		{"kilo", ".bashrc", []string{"", "alias l=ls\n"}},
	} {
		for i, text := range c.texts {
			t.Run(fmt.Sprint(c.file, i), func(t *testing.T) {
				t.Parallel()
				for _, form := range savedForms(text) {
					s := newSetup(t, nil)
					write(t, s, c.file, form)
					roundTrip(t, s, c.agent)
				}
			})
		}
	}
}

var testHooks = jsonHooks{
	agent: "claude", events: []string{"PreToolUse", "SessionStart"}, grouped: true, versioned: true,
	handler: handler{Command: "/trust hook claude --home /h"},
}

// checkReversible requires that add either refuses a text, or installs in a way that remove undoes exactly.
func checkReversible(t *testing.T, text string) (accepted bool) {
	var u undo
	added, err := testHooks.add(text, &u)
	if err != nil || strings.Contains(text, "--home") {
		return false
	}
	if f := must(parseJSON(added)); !testHooks.isCurrent(f, "PreToolUse") || json.Valid([]byte(text)) && !json.Valid([]byte(added)) {
		t.Fatalf("%q became %q", text, added)
	}
	if removed := must(testHooks.remove(added, &u)); removed != text {
		t.Fatalf("%q became %q and then %q", text, added, removed)
	}
	return true
}

func TestRandomLayoutsAreRestored(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 1000 {
		event := pick(``, `_"PreToolUse"_:_[_]_`, `_"PreToolUse"_:_[_{"hooks":[]}_;_]_;`, `_"Stop":[]_;`)
		shape := "_{" + pick(``, `_"a":1_;`, `_"hooks"_:_{`+event+`_}_;`, `_"hooks":{`+event+`}_,_"z":[]_;`) + "_}_"
		var text strings.Builder
		for _, r := range shape {
			switch r {
			case '_':
				text.WriteString(pick("", "", " ", "\n", "\r\n\t", "/* , */", " // ] \n  "))
			case ';':
				text.WriteString(pick("", ","))
			default:
				text.WriteRune(r)
			}
		}
		if !checkReversible(t, text.String()) {
			t.Fatalf("refused %q", text.String())
		}
	}
}

func FuzzJSONHooks(f *testing.F) {
	f.Add("{\n  // c\n  \"hooks\": {\"PreToolUse\": [1,],},\n}")
	f.Add(`{"version":1,"hooks":{}}`)
	f.Fuzz(func(t *testing.T, text string) { checkReversible(t, text) })
}

func TestLaterEditsSurviveUninstall(t *testing.T) {
	s := newSetup(t, nil)
	apply(t, must(Install(s, []string{"claude"}, true)))
	// As the agent does: parse the file, change it and write it anew.
	var settings map[string]any
	if err := json.Unmarshal([]byte(read(s, ".claude/settings.json")), &settings); err != nil {
		t.Fatal(err)
	}
	settings["model"] = "m"
	edited := strings.Replace(string(must(json.Marshal(settings))), `"PreToolUse":[{"hooks":[`, `"PreToolUse":[{"hooks":[{"command":"mine"},`, 1)
	write(t, s, ".claude/settings.json", edited)
	write(t, s, ".profile", read(s, ".profile")+"alias l=ls\n")
	apply(t, must(Uninstall(s, []string{"claude"})))
	if got, want := read(s, ".claude/settings.json"), `{"hooks":{"PreToolUse":[{"hooks":[{"command":"mine"}]}]},"model":"m"}`; got != want {
		t.Errorf("settings are %s, want %s", got, want)
	}
	if got := read(s, ".profile"); got != "alias l=ls\n" {
		t.Errorf(".profile is %q", got)
	}
}

func TestCodexHashMatchesTheRealOne(t *testing.T) {
	got := codexHash("session_start", handler{Command: "touch ./marker-hook", Timeout: 600})
	if want := "sha256:5b0736193b68d8c3578bad7c081cdff87a7ec0d423808d626dd439bb5e65590d"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCodexRecordsFollowTheUsersHooks(t *testing.T) {
	s := newSetup(t, nil)
	apply(t, must(Install(s, []string{"codex"}, false)))
	f := must(parseJSON(read(s, ".codex/hooks.json")))
	if err := f.add([]string{"hooks", "PreToolUse"}, "", map[string][]handler{"hooks": {{Command: "mine"}}}); err != nil {
		t.Fatal(err)
	}
	record := func(group int) string {
		return fmt.Sprintf("[hooks.state.\"%s/.codex/hooks.json:pre_tool_use:%d:0\"]\ntrusted_hash = \"sha256:mine\"\n", s.Dirs.Home, group)
	}
	write(t, s, ".codex/hooks.json", f.text)
	write(t, s, ".codex/config.toml", read(s, ".codex/config.toml")+record(1))
	apply(t, must(Uninstall(s, nil)))
	if got := read(s, ".codex/config.toml"); got != record(0) {
		t.Errorf("config.toml is %q, want %q", got, record(0))
	}
}

func TestLinkedDotfileStaysALink(t *testing.T) {
	s := newSetup(t, nil)
	write(t, s, "dotfiles/gemini.json", "{}\n")
	write(t, s, ".gemini/other", "")
	if err := os.Symlink("../dotfiles/gemini.json", filepath.Join(s.Dirs.Home, ".gemini", "settings.json")); err != nil {
		t.Fatal(err)
	}
	before := contents(s)
	apply(t, must(Install(s, []string{"gemini"}, false)))
	if !strings.Contains(read(s, "dotfiles/gemini.json"), "BeforeTool") {
		t.Error("the link's target has no hook")
	}
	apply(t, must(Uninstall(s, nil)))
	requireSame(t, contents(s), before)
}

func TestUninstallFindsFoldersThatAVariableNamed(t *testing.T) {
	env := map[string]string{"CLAUDE_CONFIG_DIR": "~/work-claude", "ZDOTDIR": "~/zsh", "SHELL": "zsh"}
	s := newSetup(t, env)
	before := contents(s)
	apply(t, must(Install(s, []string{"claude"}, true)))
	if want := "CLAUDE_CONFIG_DIR=" + s.Dirs.Home + "/work-claude"; !strings.Contains(read(s, "work-claude/settings.json"), want) {
		t.Errorf("the hook does not carry %s", want)
	}
	clear(env)
	apply(t, must(Uninstall(s, nil)))
	requireSame(t, contents(s), before)
}

func TestBadFilesAreNamedAndNothingChanges(t *testing.T) {
	for _, c := range [][3]string{
		{".claude/settings.json", "{\n\"a\": }", "line 2"},
		{".claude/settings.json", "[]", "not a JSON object"},
		{".claude/settings.json", "\xff\xfe{\x00}\x00", "UTF-16"},
		{".claude/settings.json", strings.Repeat("[", 1<<20), "nested deeper"},
		{".gemini/settings.json", "{\n\"hooks\": null}", `"hooks" on line 2 that is not an object`},
		{".codex/config.toml", "a = 1\nb = \n", "line 2"},
		{".codex/config.toml", "hooks = {}\n", "inline"},
		{".config/kilo/plugin/trustgate.js", "mine", "not written by trust"},
		{".profile", blockStart + "\n", "edited between"},
	} {
		s := newSetup(t, nil)
		write(t, s, c[0], c[1])
		before := contents(s)
		if _, err := Install(s, Agents(), true); err == nil || !strings.Contains(err.Error(), c[0]) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[2])
		}
		requireSame(t, contents(s), before)
	}
}

func TestAFileThatChangedMeanwhileIsNotOverwritten(t *testing.T) {
	s := newSetup(t, nil)
	plan := must(Install(s, []string{"claude"}, false))
	write(t, s, ".claude/settings.json", `{"model":"m"}`)
	if err := plan.Apply(); err == nil || read(s, ".claude/settings.json") != `{"model":"m"}` {
		t.Errorf("got %v and %s", err, read(s, ".claude/settings.json"))
	}
}

func TestRecordHoldsNothingOfTheUsersFiles(t *testing.T) {
	s := newSetup(t, nil)
	write(t, s, ".claude/settings.json", `{"hooks":{/* hunter2 */},"env":{"KEY":"hunter2"}}`)
	plan := must(Install(s, []string{"claude"}, false))
	apply(t, plan)
	if text := string(must(os.ReadFile(s.recordPath()))) + fmt.Sprint(plan.Changes()); strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}

func TestUndoesAVersion1Install(t *testing.T) {
	s := newSetup(t, nil)
	for name, place := range map[string]string{
		"record.json": ".local/state/trust/install/record.json", "hooks.json": ".cursor/hooks.json", "profile": ".profile",
	} {
		text := must(os.ReadFile(filepath.Join(testtool.Root(t), "testdata", "formats", "install-v1", name)))
		write(t, s, place, strings.ReplaceAll(string(text), "/home/u", s.Dirs.Home))
	}
	apply(t, must(Uninstall(s, nil)))
	if hooks, profile := read(s, ".cursor/hooks.json"), read(s, ".profile"); hooks != `{"hooks": { }}`+"\n" || profile != "umask 022" {
		t.Errorf("got %q and %q", hooks, profile)
	}
}
