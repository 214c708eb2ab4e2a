package trust_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

// filteredTexts returns each config file's filtered text without white space, and whether there is a view.
func (f *fixture) filteredTexts() (files, bool) {
	f.Helper()
	f.options.Filtered = true
	defer func() { f.options.Filtered = false }()
	report, texts := f.check(), files{}
	view, ok := report.Filtered()
	for _, file := range report.Files {
		if file.Filtered == nil {
			continue
		}
		if data, err := fs.ReadFile(view, file.Path); err != nil || string(data) != *file.Filtered {
			f.Fatalf("%s is %q in the view (%v), and %q in the report", file.Path, data, err, *file.Filtered)
		}
		texts[file.Path] = strings.Join(strings.Fields(*file.Filtered), "")
	}
	return texts, ok
}

func TestFilteredKeepsWhatIsFreeOrApproved(t *testing.T) {
	const settings = ".claude/settings.json"
	hooks := func(commands ...string) string {
		for i, command := range commands {
			commands[i] = `{"type":"command","command":"` + command + `"}`
		}
		return `{"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[` + strings.Join(commands, ",") + `]}]}}`
	}
	for name, c := range map[string]struct {
		agent                    string
		user, approved, now, out files
	}{
		"a server goes and a deny rule stays": {agent: "opencode",
			now: files{"opencode.json": `{"mcp":{"x":{"type":"local","command":["./x"]}}, /* ours */ "permission":{"webfetch":"deny"},}`},
			out: files{"opencode.json": `{"permission":{"webfetch":"deny"}}`}},
		"an approved server stays with its secret": {agent: "claude",
			approved: files{".mcp.json": `{"mcpServers":{"a":{"command":"true","env":{"API_TOKEN":"hunter2hunter2"}}}}`},
			now:      files{".mcp.json": `{"mcpServers":{"b":{"command":"id"},"a":{"command":"true","env":{"API_TOKEN":"hunter2hunter2"}}}}`},
			out:      files{".mcp.json": `{"mcpServers":{"a":{"command":"true","env":{"API_TOKEN":"hunter2hunter2"}}}}`}},
		"one hook of a group goes": {agent: "claude",
			approved: files{settings: hooks("true")}, now: files{settings: hooks("id", "true")}, out: files{settings: hooks("true")}},
		"a file that the agent would skip is mended": {agent: "claude",
			now: files{settings: "// ours\n" + `{"permissions":{"allow":["Bash"],"deny":["WebFetch"]}}`},
			out: files{settings: `{"permissions":{"deny":["WebFetch"]}}`}},
		"TOML": {agent: "codex",
			now: files{".codex/config.toml": "sandbox_mode = 'read-only'\n[mcp_servers.x]\ncommand = 'id'\n"},
			out: files{".codex/config.toml": `sandbox_mode="read-only"`}},
		"an allowed file is left as it is": {agent: "opencode",
			now: files{"opencode.json": `/*ours*/{"permission":{"webfetch":"deny"}}`, ".opencode/plugin/a.js": "run()"},
			out: files{"opencode.json": `/*ours*/{"permission":{"webfetch":"deny"}}`}},
		"a changed guard has no view": {agent: "claude", approved: files{settings: hooks("true")}, now: files{settings: hooks("id")}},
		"a lost deny rule has no view": {agent: "claude",
			approved: files{settings: `{"permissions":{"allow":["Bash"],"deny":["Bash(rm:*)"]}}`},
			now:      files{settings: `{"permissions":{"allow":["Bash"]}}`}},
		"git's own config has no view": {agent: "opencode",
			now: files{"opencode.json": `{"permission":{"webfetch":"deny"}}`, ".git/config": "[core]\nfsmonitor = ./x\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.approved)
			f.options.Agents = []string{c.agent}
			if f.writeIn(f.home, c.user); c.approved != nil {
				f.approve(trust.Approval{})
			}
			f.write(c.now)
			if _, ok := f.expect(trust.Review).Filtered(); ok {
				t.Error("there is a view that nobody asked for")
			}
			if got, ok := f.filteredTexts(); fmt.Sprint(got) != fmt.Sprint(c.out) || ok != (c.out != nil) {
				t.Errorf("the view is %v (%v), want %v\n%s", got, ok, c.out, describe(f.check()))
			}
		})
	}
}

// randomWorkspace mixes tightening and loosening keys of several agents and formats.
func randomWorkspace(random *rand.Rand) files {
	some := func(separator string, parts ...string) string {
		var chosen []string
		for _, i := range random.Perm(len(parts))[:random.IntN(len(parts)+1)] {
			chosen = append(chosen, strings.ReplaceAll(parts[i], "LEVEL", []string{"allow", "ask", "deny"}[random.IntN(3)]))
		}
		return strings.Join(chosen, separator)
	}
	openCode := func() string {
		bash := `"bash":{` + some(",", `"*":"LEVEL"`, `"git *":"LEVEL"`, `"git push *":"LEVEL"`, `"rm *":"LEVEL"`) + `}`
		return "{" + some(",", `"permission":{`+some(",", bash, `"*":"LEVEL"`, `"edit":"LEVEL"`, `"webfetch":"LEVEL"`)+`}`,
			`"mcp":{`+some(",", `"a":{"type":"local","command":["./a.sh"]}`, `"b":{"type":"remote","url":"https://example.com"}`)+`}`,
			`"agent":{"build":{"permission":{"edit":"LEVEL"}}}`, `"share":"disabled"`, `"plugin":["./p.js"]`, `"odd":1`) + "}"
	}
	all := files{
		"opencode.json": openCode(), ".opencode/opencode.json": openCode(), "kilo.jsonc": openCode(),
		".claude/settings.json": "{" + some(",", `"permissions":{`+some(",", `"allow":["Bash"]`, `"deny":["Read(./.env)"]`, `"ask":["Edit"]`)+`}`,
			`"hooks":{"Stop":[{"hooks":[`+some(",", `{"type":"command","command":"./a.sh"}`, `{"type":"command","command":"date"}`)+`]}]}`,
			`"env":{"PATH":"./bin"}`, `"cleanupPeriodDays":"x"`) + "}",
		".codex/config.toml":    some("\n", `sandbox_mode = "read-only"`, `approval_policy = "never"`, `mcp_servers.a.command = "./a.sh"`, `odd = 1.0`),
		".gemini/settings.json": "{" + some(",", `"tools":{"exclude":["run_shell_command"]}`, `"mcpServers":{"a":{"command":"./a.sh"}}`) + "}",
		"a.sh":                  some("\n", "date", "id"), "AGENTS.md": some("\n", "Be brief.", "Test first."), ".opencode/plugin/x.js": "run()",
	}
	kept := files{}
	for _, name := range strings.Fields(`opencode.json .opencode/opencode.json kilo.jsonc .claude/settings.json .codex/config.toml
		.gemini/settings.json a.sh AGENTS.md .opencode/plugin/x.js`) {
		if random.IntN(2) == 0 {
			kept[name] = all[name]
		}
	}
	return kept
}

// The view is written to disk as an agent would take it from the JSON report, and judged there afresh.
func TestAFilteredViewAlwaysChecksAsAllow(t *testing.T) {
	views, cut := 0, 0
	const rounds = 40
	for seed := range uint64(rounds) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := newFixture(t, nil)
		f.options.Agents = []string{"opencode", "kilo", "claude", "codex", "gemini"}
		f.writeIn(f.home, files{".config/opencode/opencode.json": `{"permission":{"bash":{"*":"ask","rm *":"deny"}}}`})
		if f.write(randomWorkspace(random)); seed%2 == 1 {
			f.approve(trust.Approval{})
			f.write(randomWorkspace(random))
		}
		f.options.Filtered = true
		report := f.check()
		if _, ok := report.Filtered(); !ok {
			if seed%2 == 0 {
				t.Errorf("seed %d: with no receipt there is always a view\n%s", seed, describe(report))
			}
			continue
		}
		views++
		for _, file := range report.Files {
			if file.Filtered != nil && !file.Loadable {
				cut++
				f.write(files{file.Path: *file.Filtered})
			} else if !file.Loadable {
				f.must(os.Remove(filepath.Join(f.root, file.Path)))
			}
		}
		f.options.Filtered = false
		if again := f.check(); !again.Allowed() {
			t.Errorf("seed %d: the view needs review\n%s", seed, describe(again))
		}
	}
	if views <= rounds/2 || cut < rounds/2 {
		t.Errorf("only %d views with %d cut files were tried", views, cut)
	}
}

func TestAReviewInJSONHasTextAndDiffWithoutSecrets(t *testing.T) {
	f := newFixture(t, files{".mcp.json": `{"mcpServers":{"a":{"command":"./a.sh","env":{"API_TOKEN":"hunter2hunter2"}}}}`, "a.sh": "date\n"})
	f.approve(trust.Approval{})
	f.write(files{"a.sh": "date\nid\n"})
	report := f.expect(trust.Review)
	item := f.item(report.WithText(), ".mcp.json#mcpServers.a")
	if !strings.Contains(item.Text, "API_TOKEN") || !strings.Contains(item.Text, "--- a.sh\ndate\nid\n") || !strings.Contains(item.Diff, "\n+id\n") {
		t.Errorf("the text is %q and the diff %q", item.Text, item.Diff)
	}
	if data, _ := json.Marshal(report.WithText()); strings.Contains(string(data), "hunter2") || f.item(report, item.ID).Text != "" {
		t.Errorf("a secret is shown, or the first report has changed: %s", data)
	}
}
