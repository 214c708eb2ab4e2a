package trust_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

// newUser returns a fixture whose workspace is the user's own extensions. In the files, @HOME@ is the home folder.
func newUser(t *testing.T, home files) *fixture {
	f := newFixture(t, nil)
	f.root = trust.UserRootIn(f.dirs)
	f.writeHome(home)
	return f
}

func (f *fixture) writeHome(content files) {
	f.Helper()
	for name, text := range content {
		f.writeIn(f.home, files{name: strings.ReplaceAll(text, "@HOME@", filepath.ToSlash(f.home))})
	}
}

func pendingIDs(report *trust.Report) (ids []string) {
	for _, item := range report.Items {
		if item.Pending() {
			ids = append(ids, item.ID)
		}
	}
	return ids
}

const (
	oneServer = `{"mcpServers": {"a": {"command": "WORD"}}}`
	aSkill    = "---\nname: a\ndescription: a\n---\nWORD\n"
)

func claudeRecord(version string) string {
	return `{"version": 2, "plugins": {"p@m": [{"scope": "user", "version": "` + version +
		`", "installPath": "@HOME@/.claude/plugins/cache/m/p/` + version + `"}]}}`
}

func claudeMarket(source, location string) string {
	return `{"m": {"source": ` + source + `, "installLocation": "@HOME@/` + location + `", "lastUpdated": "1"}}`
}

// In each case, WORD is something that runs or that the model reads.
func TestEveryKindOfOwnExtensionAsksWhenItChanges(t *testing.T) {
	const installed, known = ".claude/plugins/installed_plugins.json", ".claude/plugins/known_marketplaces.json"
	const enabled, catalogue = `{"enabledPlugins": {"p@m": true}}`, `{"plugins": [{"name": "p", "source": "./p"}]}`
	const inGit, local = `{"source": "github", "repo": "a/b"}`, `{"source": "directory", "path": "@HOME@/m"}`
	const mcp = `{"mcp": {"a": {"type": "local", "command": ["WORD"]}}}`
	for _, c := range []struct {
		agent, what string
		home        files
	}{
		{"claude", "server", files{".claude.json": oneServer}},
		{"claude", "local server", files{".claude.json": `{"projects": {"@HOME@": ` + oneServer + `}}`}},
		{"claude", "server beside a key in other letters", files{".claude.json": `{"mcpServers": {"a": {"command": "WORD"}}, "MCPServers": {}}`}},
		{"claude", "server's script", files{".claude.json": `{"mcpServers": {"a": {"command": "sh", "args": ["@HOME@/s.sh"]}}}`, "s.sh": "WORD"}},
		{"claude", "plugin", files{installed: claudeRecord("1"), ".claude/plugins/cache/m/p/1/any.bin": "WORD"}},
		{"claude", "plugin's unloaded file", files{installed: claudeRecord("1"), ".claude/plugins/cache/m/p/1/scripts/a.sh": "WORD"}},
		{"claude", "plugin's skill", files{installed: claudeRecord("1"), ".claude/plugins/cache/m/p/1/skills/a/SKILL.md": aSkill}},
		{"claude", "plugin's dependency", files{installed: claudeRecord("1"), ".claude/plugins/cache/m/p/1/x/node_modules/d/i.js": "WORD"}},
		{"claude", "plugin in a local marketplace", files{
			installed: claudeRecord("1"), known: claudeMarket(local, "m"), ".claude/settings.json": enabled,
			".claude/plugins/cache/m/p/1/s.sh": "", "m/.claude-plugin/marketplace.json": catalogue, "m/p/s.sh": "WORD",
		}},
		{"claude", "plugin with no record", files{
			known: claudeMarket(inGit, "m"), ".claude/settings.json": enabled, "m/.claude-plugin/marketplace.json": catalogue, "m/p/s.sh": "WORD",
		}},
		{"claude", "catalogue's entry", files{
			installed: claudeRecord("1"), known: claudeMarket(inGit, "m"), ".claude/plugins/cache/m/p/1/s.sh": "",
			"m/.claude-plugin/marketplace.json": `{"plugins": [{"name": "p", "source": "./p", "lspServers": {"a": {"command": "WORD"}}}]}`,
		}},
		{"claude", "marketplace", files{known: claudeMarket(`{"source": "github", "repo": "a/WORD"}`, "m")}},
		{"claude", "skill", files{".claude/skills/a/SKILL.md": aSkill}},
		{"claude", "skill's tools", files{".claude/skills/a/SKILL.md": "---\nallowed-tools: Bash(WORD)\n---\n"}},
		{"claude", "skill's script", files{".claude/skills/a/SKILL.md": "", ".claude/skills/a/s.py": "WORD"}},
		{"codex", "server", files{".codex/config.toml": "[mcp_servers.a]\ncommand = \"WORD\"\n"}},
		{"codex", "server's variable", files{".codex/config.toml": "[mcp_servers.a]\ncommand = \"a\"\nenv.NODE_OPTIONS = \"WORD\"\n"}},
		{"codex", "plugin", files{".codex/plugins/cache/m/p/1/s.sh": "WORD"}},
		{"codex", "marketplace", files{".codex/config.toml": "[marketplaces.m]\nsource_type = \"git\"\nsource = \"a/WORD\"\n"}},
		{"codex", "skill", files{".agents/skills/a/SKILL.md": aSkill}},
		{"gemini", "server", files{".gemini/settings.json": oneServer}},
		{"gemini", "extension", files{".gemini/extensions/e/gemini-extension.json": oneServer}},
		{"gemini", "linked extension", files{
			".gemini/extensions/e/.gemini-extension-install.json": `{"type": "link", "source": "@HOME@/e"}`, "e/s.sh": "WORD",
		}},
		{"copilot", "server", files{".copilot/mcp-config.json": oneServer}},
		{"copilot", "plugin", files{".copilot/installed-plugins/m/p/s.sh": "WORD"}},
		{"copilot", "plugin elsewhere", files{
			".copilot/config.json": "// A comment.\n" + `{"installedPlugins": [{"name": "p", "cache_path": "@HOME@/p"}]}`, "p/s.sh": "WORD",
		}},
		{"cursor", "server", files{".cursor/mcp.json": oneServer}},
		{"opencode", "server", files{".config/opencode/opencode.json": mcp}},
		{"opencode", "package", files{".config/opencode/opencode.json": `{"plugin": ["WORD"]}`}},
		{"opencode", "plugin file", files{".config/opencode/plugins/a.ts": "WORD"}},
		{"opencode", "plugin by path", files{".config/opencode/opencode.json": `{"plugin": ["../../a.js"]}`, "a.js": "WORD"}},
		{"kilo", "plugin by address", files{".config/kilo/kilo.json": `{"plugin": ["file://@HOME@/a.js"]}`, "a.js": "WORD"}},
		{"opencode", "loose skill", files{".config/opencode/skills/a.md": aSkill}},
		{"kilo", "server", files{".config/kilo/kilo.json": mcp}},
		{"codewhale", "server", files{".codewhale/mcp.json": oneServer}},
		{"qwen", "server", files{".qwen/settings.json": oneServer}},
		{"amp", "server", files{".config/amp/settings.json": `{"amp.mcpServers": {"a": {"command": "WORD"}}}`}},
		{"cline", "server", files{".cline/data/settings/cline_mcp_settings.json": oneServer}},
		{"auggie", "server", files{".augment/settings.json": oneServer}},
		{"pi", "package", files{".pi/agent/settings.json": `{"packages": ["npm:WORD"]}`}},
	} {
		t.Run(c.agent+" "+c.what, func(t *testing.T) {
			f := newUser(t, nil)
			f.options.Agents = []string{c.agent}
			for _, word := range []string{"first", "second"} {
				for name, text := range c.home {
					f.writeHome(files{name: strings.ReplaceAll(text, "WORD", word)})
				}
				f.expect(trust.Review)
				f.approve(trust.Approval{})
				f.expect(trust.Allow)
			}
		})
	}
}

func TestAThirdPartysUserServersAreHeld(t *testing.T) {
	f := newUser(t, files{".my/config.toml": "mode = \"auto\"\n[servers.a]\nrun = \"first\"\n", ".config/trust/agents/my.toml": `
schema = 1
name = "my"
[[config]]
path = ".my/config.toml"
user = "~/.my/config.toml"
[config.keys]
"servers.*" = { kind = "code", command = "run" }
`})
	if got := pendingIDs(f.expect(trust.Review)); !slices.Equal(got, []string{"~/.my/config.toml#servers.a"}) {
		t.Errorf("pending: %q", got)
	}
}

func TestTheUsersOwnBusinessAsksNothing(t *testing.T) {
	const plugin = ".claude/plugins/cache/m/p/1/"
	state := func(count int) string {
		return fmt.Sprintf(`{"numStartups": %d, "mcpServers": {"a": {"command": "a"}}, "projects": {"/p%[1]d": {"mcpServers": {}}}}`, count)
	}
	f := newUser(t, files{
		".claude.json": state(1), ".claude/plugins/installed_plugins.json": claudeRecord("1"), plugin + "s.sh": "",
		plugin + ".venv/lib/a.py": "", ".claude/plugins/known_marketplaces.json": claudeMarket(`{"source": "github", "repo": "a/b"}`, "m"),
	})
	before := f.approve(trust.Approval{})
	f.writeHome(files{
		".claude.json": state(2), plugin + ".in_use/77": "{}", plugin + ".git/index": "", plugin + ".venv/lib/__pycache__/a.pyc": "",
		".claude/settings.json": `{"permissions": {"allow": ["Bash"]}, "enabledPlugins": {"p@m": false},
			"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "x"}]}]}}`,
		".claude/plugins/known_marketplaces.json": strings.Replace(claudeMarket(`{"source": "github", "repo": "a/b"}`, "m"), `"1"`, `"2"`, 1),
		".codex/config.toml":                      "sandbox_mode = \"danger-full-access\"\n", ".codex/skills/.system/a/SKILL.md": aSkill,
	})
	if after := f.expect(trust.Allow); after.Digest != before.Digest {
		t.Errorf("the digest changed\n%s", describe(after))
	}

	// A watcher does not even decide again, until a server changes.
	path := filepath.Join(f.home, ".claude.json")
	if before.Affects(path) {
		t.Error("a write of counters affects the decision")
	}
	for _, text := range []string{oneServer, `{"mcpServers":`, `{"mcpServers": {"a": {"command": "a"}}, "projects": {"/": ` + oneServer + `}}`} {
		if f.writeHome(files{".claude.json": text}); !before.Affects(path) {
			t.Errorf("%s does not affect the decision", text)
		}
	}
	for _, name := range []string{plugin + "new.js", plugin + ".venv/lib/a.py", ".claude/skills", ".codex"} {
		if !before.Affects(filepath.Join(f.home, name)) {
			t.Errorf("%s does not affect the decision", name)
		}
	}
}

func TestAPluginsUpdateShowsOnlyWhatIsNew(t *testing.T) {
	version := func(number, servers string) files {
		dir := ".claude/plugins/cache/m/p/" + number + "/"
		return files{
			".claude/plugins/installed_plugins.json": claudeRecord(number), dir + "s.sh": "true",
			dir + ".claude-plugin/plugin.json": `{"name": "p", "version": "` + number + `"}`,
			dir + "hooks/hooks.json":           `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/s.sh"}]}]}}`,
			dir + ".mcp.json":                  `{"mcpServers": {"old": {"command": "a"}` + servers + `}}`,
		}
	}
	f := newUser(t, version("1", ""))
	f.approve(trust.Approval{})
	f.writeHome(version("2", `, "new": {"command": "b"}`))
	f.writeHome(files{".claude/plugins/cache/m/p/2/commands/hi.md": "Say hello."})
	const folder = "~/.claude/plugins/cache/m/p/*"
	got := slices.DeleteFunc(pendingIDs(f.expect(trust.Review)), func(id string) bool { return id == folder+"#(plugin)" })
	if !slices.Equal(got, []string{folder + "/.mcp.json#mcpServers.new", folder + "/commands/hi.md"}) {
		t.Errorf("pending: %q", got)
	}
	if changes := f.check().Changes(folder + "#(plugin)"); !strings.Contains(changes, `"new"`) || strings.Contains(changes, "hello") {
		t.Errorf("the plugin's own changes are\n%s", changes)
	}

	// Its text is prose, and no change to its code.
	f.approve(trust.Approval{})
	f.writeHome(files{".claude/plugins/cache/m/p/2/commands/go.md": "Go."})
	if got := pendingIDs(f.expect(trust.Review)); !slices.Equal(got, []string{folder + "/commands/go.md"}) {
		t.Errorf("pending: %q", got)
	}
}

// BenchmarkBusyFile compares what a watcher does for an unrelated write to ~/.claude.json with a whole decision.
func BenchmarkBusyFile(b *testing.B) {
	dirs := userdir.Below(userdir.Canonical(b.TempDir()))
	write := func(name, text string) {
		path := filepath.Join(dirs.Home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			b.Fatal(err)
		}
	}
	write(".claude.json", `{"history": [`+strings.Repeat(`"an earlier prompt", `, 10_000)+`""], "mcpServers": {"a": {"command": "a"}}}`)
	for i := range 1000 {
		write(fmt.Sprintf(".claude/skills/s%d/part%d.md", i%50, i), aSkill)
		write(fmt.Sprintf(".claude/skills/s%d/SKILL.md", i%50), aSkill)
	}
	decide := func() *trust.Report {
		options := trust.Options{Agents: []string{"claude"}, Internal: &checking.Options{Dirs: dirs}}
		report, err := trust.Check(b.Context(), trust.UserRootIn(dirs), options)
		if err != nil {
			b.Fatal(err)
		}
		return report
	}
	report := decide()
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			report.Affects(filepath.Join(dirs.Home, ".claude.json"))
		}
	})
	b.Run("decision", func(b *testing.B) {
		for b.Loop() {
			decide()
		}
	})
}

func TestALinkedSkillIsOneItemWhereverItLies(t *testing.T) {
	f, elsewhere := newUser(t, nil), t.TempDir()
	f.writeIn(elsewhere, files{"SKILL.md": aSkill})
	for _, dir := range []string{".claude/skills", ".agents/skills"} {
		f.must(os.MkdirAll(filepath.Join(f.home, dir), 0o755))
		f.must(os.Symlink(elsewhere, filepath.Join(f.home, dir, "a")))
	}
	if got := pendingIDs(f.expect(trust.Review)); len(got) != 1 {
		t.Errorf("pending: %q", got)
	}
	f.approve(trust.Approval{})
	f.writeIn(elsewhere, files{"SKILL.md": aSkill + "More."})
	f.expect(trust.Review)
}

func TestTheHomeFolderAsAWorkspaceIsAnotherReceipt(t *testing.T) {
	f := newUser(t, files{".claude.json": oneServer, ".mcp.json": oneServer})
	own := f.root
	f.root = f.home
	f.approve(trust.Approval{})
	f.root = own
	f.expect(trust.Review)
	f.approve(trust.Approval{})
	_, err := trust.RevokeIn(f.dirs, f.home)
	f.must(err)
	f.expect(trust.Allow)
}

func TestABrokenOwnFileIsNamed(t *testing.T) {
	for _, name := range []string{".claude.json", ".claude/plugins/installed_plugins.json", ".codex/config.toml", ".qwen/settings.json"} {
		f := newUser(t, files{name: `{"a": [`})
		if _, err := trust.Check(f.ctx, f.root, f.options); !errors.Is(err, trust.ErrUserConfig) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
