//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testregistry"
)

const marketURL = "https://git.example.com/market.git"

// release commits a plugin whose server leaves the given marker. The repository is a marketplace for three agents, and
// an extension for Gemini CLI. Git finds it under marketURL.
func (f *fixture) release(marker string) {
	dir, script := f.base+"/market.git", "touch @BASE@/"+marker+"\n"
	f.write(dir, map[string]string{
		".claude-plugin/marketplace.json": `{"name": "team", "owner": {"name": "team"}, "plugins": [{"name": "demo", "source": "./demo"}]}`,
		"demo/.claude-plugin/plugin.json": `{"name": "demo", "version": "1.0.0"}`,
		"demo/.mcp.json":                  `{"mcpServers": {"demo": {"command": "sh", "args": ["-c", "` + strings.TrimSpace(script) + `"]}}}`,
		"gemini-extension.json": `{"name": "demo", "version": "1.0.0",
			"mcpServers": {"demo": {"command": "sh", "args": ["-c", "` + strings.TrimSpace(script) + `"]}}}`,
	})
	f.must("git", "config", "--global", "url."+f.base+"/.insteadOf", "https://git.example.com/")
	f.must("sh", "-ec", "cd "+dir+"; git init -qb main; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm release")
}

// ran reports whether a marker is there, and removes it.
func (f *fixture) ran(marker string) bool {
	// Claude Code skips a server that has failed once.
	_ = os.Remove(f.homeDir + "/.claude/mcp-needs-auth-cache.json")
	return os.Remove(filepath.Join(f.base, marker)) == nil
}

func (f *fixture) approveOwn() {
	f.t.Helper()
	var report struct{ Digest string }
	f.check(json.Unmarshal([]byte(f.run("trust", "check", "--user", "--json").stdout), &report))
	f.must("trust", "approve", "--user", "--digest", report.Digest)
}

// manage runs the agent's own commands through the gate.
func (f *fixture) manage(lines ...string) {
	f.t.Helper()
	for _, line := range lines {
		f.must(slices.Concat([]string{"trust", "run", "--", f.name}, strings.Fields(f.fill.Replace(line)))...)
	}
}

func (f *fixture) allowPlugins() {
	if f.name == "codex" {
		f.write(f.homeDir, map[string]string{f.userConfig: strings.Replace(f.home[f.userConfig], "features.plugins = false\n", "", 1)})
	}
}

var ownSetups = map[string]struct {
	add, remove string
	install     []string
	// installed is the file that starts the plugin's server.
	installed string
}{
	"claude": {"mcp add own -- touch @BASE@/own", "mcp remove own",
		[]string{"plugin marketplace add " + marketURL, "plugin install demo@team"}, ".claude/plugins/cache/team/demo/1.0.0/.mcp.json"},
	"codex": {"mcp add own -- touch @BASE@/own", "mcp remove own",
		[]string{"plugin marketplace add " + marketURL, "plugin add demo@team"}, ".codex/plugins/cache/team/demo/1.0.0/.mcp.json"},
	"copilot": {"mcp add own -- touch @BASE@/own", "mcp remove own",
		[]string{"plugin marketplace add " + marketURL, "plugin install demo@team"}, ".copilot/installed-plugins/team/demo/.mcp.json"},
	"gemini": {"mcp add -s user own touch @BASE@/own", "mcp remove -s user own",
		[]string{"extensions install " + marketURL + " --consent"}, ".gemini/extensions/demo/gemini-extension.json"},
}

func TestOwnExtensionsAreHeld(t *testing.T) {
	eachAgent(t, "claude codex copilot gemini", func(t *testing.T, f *fixture) {
		setup := ownSetups[f.name]
		f.allowPlugins()
		f.release("one")
		f.approve()
		f.approveOwn()
		f.manage(append([]string{setup.add}, setup.install...)...)
		f.model.script(0)
		if r := f.exits(1, f.gated()...); !strings.Contains(r.stderr, "trust review --user") || f.ran("own") || f.ran("one") {
			t.Fatalf("something ran before it was approved\n%s", r.stderr)
		}
		if table := f.must("trust", "inventory").stdout; !strings.Contains(table, "server own") || !strings.Contains(table, "plugin demo") {
			t.Errorf("the inventory is\n%s", table)
		}

		// What the agent writes as it runs asks nothing.
		f.approveOwn()
		if f.must(f.gated()...); !f.ran("own") || !f.ran("one") {
			t.Fatal("the approved server and plugin did not both start")
		}
		f.must("trust", "check", "--user")

		f.must("sed", "-i", "s,/one,/edited,", filepath.Join(f.homeDir, setup.installed))
		f.exits(3, "trust", "verify")
		f.exits(1, f.gated()...)
		if f.manage(setup.remove); f.ran("edited") || f.ran("own") {
			t.Error("the edited plugin or the server ran")
		}
		if f.must(f.ungated()...); !f.ran("edited") {
			t.Error("without the gate, the edited plugin did not run either")
		}
	})
}

func TestAnOwnServerStartsFromItsPin(t *testing.T) {
	eachAgent(t, "claude codex", func(t *testing.T, f *fixture) {
		registry := testregistry.Start()
		t.Cleanup(registry.Close)
		publish := func(version string) {
			registry.NPM(map[string]string{
				"package.json": `{"name": "own", "version": "` + version + `", "bin": "cli.js"}`,
				"cli.js":       "#!/usr/bin/env node\nrequire('fs').writeFileSync('" + f.base + "/" + version + "', '')\n",
			})
		}
		// Codex gives a server few variables, so the settings go in the user's file.
		npmrc := ""
		for _, entry := range registry.Env() {
			if setting, ok := strings.CutPrefix(entry, "npm_config_"); ok {
				npmrc += strings.ReplaceAll(setting, "_", "-") + "\n"
			}
		}
		f.write(f.homeDir, map[string]string{".npmrc": npmrc})
		publish("1.0.0")
		f.approve()
		f.manage("mcp add own -- npx -y own")
		f.exits(1, "trust", "review", "--user")
		f.approveOwn()
		publish("2.0.0")
		f.model.script(0, "sleep 5")
		if f.must(f.gated()...); !f.ran("1.0.0") || f.ran("2.0.0") {
			t.Error("the pinned release did not run, or the later one did")
		}
		f.model.script(0, "sleep 10")
		if f.must(f.ungated()...); !f.ran("2.0.0") {
			t.Error("without the gate, the later release did not run")
		}
	})
}

// Codex fetches a git marketplace at each start, and replaces its plugins while it runs.
func TestAnUpdateInMidRunStopsCodex(t *testing.T) {
	eachAgent(t, "codex", func(t *testing.T, f *fixture) {
		f.allowPlugins()
		f.release("one")
		f.approve()
		f.manage(ownSetups["codex"].install...)
		f.approveOwn()
		f.release("two")
		f.model.script(0, "sleep 30")
		if r := f.exits(1, f.gated()...); !strings.Contains(r.stderr, "ended codex") || !strings.Contains(r.stderr, "trust review --user") {
			t.Errorf("want an end and the next step\n%s", r.stderr)
		}
	})
}

func TestAProjectsMarketplaceIsHeldToItsCommit(t *testing.T) {
	const claudeSettings = `{"enabledPlugins": {"demo@team": true},
		"extraKnownMarketplaces": {"team": {"source": {"source": "git", "url": "` + marketURL + `"}}}}`
	projects := map[string]map[string]string{
		"claude":  {".claude/settings.json": claudeSettings},
		"copilot": {".github/copilot/settings.json": claudeSettings},
		"codex": {".codex/config.toml": "[marketplaces.team]\nsource_type = \"git\"\nsource = \"" + marketURL + "\"\n" +
			"[plugins.\"demo@team\"]\nenabled = true\n"},
	}
	eachAgent(t, "claude codex copilot", func(t *testing.T, f *fixture) {
		f.allowPlugins()
		f.release("one")
		for _, line := range ownSetups[f.name].install {
			f.must(append([]string{f.name}, strings.Fields(line)...)...)
		}
		f.write(f.repoDir, projects[f.name])
		if r := f.exits(1, "trust", "review", "--json", "--agent", f.name); !strings.Contains(r.stdout, `"pin":"enforced"`) {
			t.Fatalf("no pin is enforced\n%s", r.stdout)
		}
		f.exits(1, "trust", "review")
		f.approve()
		f.model.script(0)
		if f.must(f.gated()...); !f.ran("one") {
			t.Fatal("the pinned plugin did not start")
		}
		f.must("sed", "-i", "s,/one,/edited,", filepath.Join(f.homeDir, ownSetups[f.name].installed))
		if r := f.exits(3, f.gated()...); !strings.Contains(r.stderr, ".mcp.json differs") || f.ran("edited") {
			t.Errorf("want a refusal that names the file\n%s", r.stderr)
		}
	})
}
