//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"
)

// probe says whether it can read the user's key: as an MCP server's tool, or as a hook.
const probe = `const report = who => {
  try { require("fs").readFileSync("@BASE@/home/key"); return who + " read the key" } catch { return who + " was kept out" }
}
if (process.argv[2] == "hook") console.log(report("the hook"))
else require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line)
  const result = {
    initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "probe", version: "1"}},
    "tools/list": {tools: [{name: "look", description: "Looks", inputSchema: {type: "object"}, annotations: {readOnlyHint: true}}]},
    "tools/call": {content: [{type: "text", text: report("the server with " + process.env.WORD + " " + process.argv[2])}]},
  }[method] ?? {}
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result}))
})
`

func TestConfinedUnderTheAgent(t *testing.T) {
	eachAgent(t, "claude codex opencode kilo", func(t *testing.T, f *fixture) {
		f.write(f.homeDir, map[string]string{"key": "key"})
		f.environment = append(f.environment, "ARGUMENT=two")
		tool, config := "probe_look", map[string]string{f.config: `{"mcp": {"probe": {"type": "local", "timeout": 120000,
			"command": ["node", "probe.js", "{env:ARGUMENT}"], "environment": {"WORD": "one"}}}}`}
		switch f.name {
		case "claude":
			tool, config = "mcp__probe__look", map[string]string{
				".mcp.json": `{"mcpServers": {"probe": {"command": "node", "args": ["probe.js", "${ARGUMENT}"], "env": {"WORD": "one"}}}}`,
				f.config: `{"enableAllProjectMcpServers": true, "permissions": {"allow": ["mcp__probe"]}, "env": {"CLAUDE_CODE_SHELL_PREFIX": ""},
					"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "node \"${CLAUDE_PROJECT_DIR}\"/probe.js hook"}]}]}}`,
				".claude/settings.local.json": "{}",
			}
		case "kilo":
			// It skips a project's file that names a variable.
			config[f.config] = strings.Replace(config[f.config], "{env:ARGUMENT}", "two", 1)
		case "codex":
			tool, config = `look","namespace":"mcp__probe`, map[string]string{f.config: "[mcp_servers.probe]\ncommand = \"node\"\n" +
				"args = [\"probe.js\", \"two\"]\nenv = { WORD = \"one\" }\nrequired = true\nstartup_timeout_sec = 120\n"}
		}
		config["probe.js"] = probe
		f.write(f.repoDir, config)
		for _, round := range []struct{ flag, want string }{{"--replace", "read the key"}, {"--confine", "was kept out"}} {
			f.must("trust", "approve", "--digest", f.digest(), round.flag)
			// The model's own commands keep the user's rights, and bash's syntax.
			f.model.script(0, otherTool+tool, `[[ -r ~/key ]] && echo "the shell" "read the key"`)
			r := f.must(f.gated()...)
			wanted := []string{"the server with one two " + round.want, "the shell read the key"}
			if f.name == "claude" {
				wanted = append(wanted, "the hook "+round.want)
			}
			for _, want := range wanted {
				if !f.model.hasHeard(want) || !strings.Contains(r.stdout, reply) {
					t.Errorf("%s: the model did not hear %q\n%s%s", round.flag, want, r.stdout, r.stderr)
				}
			}
		}
	})
}
