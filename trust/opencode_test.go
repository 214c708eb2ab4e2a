package trust_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

func TestOpenCodeWitnessOfAnErasedRule(t *testing.T) {
	f := newFixture(t, files{"opencode.json": `{"permission": {"bash": {"rm *": "deny"}}}`})
	f.writeIn(f.home, files{".config/opencode/opencode.json": `{"permission": {"bash": "ask"}}`})
	got := f.item(f.expect(trust.Review), "opencode.json#permission").Witness
	if want := (trust.Witness{Tool: "bash", Subject: "curl example.com", Before: "ask", After: "allow"}); got == nil || *got != want {
		t.Errorf("witness is %+v, want %+v", got, want)
	}
}

func TestOpenCodeExpandsTheHomeFolder(t *testing.T) {
	f := newFixture(t, nil)
	f.writeIn(f.home, files{".config/opencode/opencode.json": `{"permission": {"external_directory": {"*": "allow", "~/.ssh/*": "deny"}}}`})
	f.options.Agents = []string{"opencode"}
	for folder, want := range map[string]trust.Decision{".ssh": trust.Review, "notes": trust.Allow} {
		f.write(files{"opencode.json": fmt.Sprintf(`{"permission": {"external_directory": {%q: "allow"}}}`, filepath.Join(f.home, folder, "*"))})
		f.expect(want)
	}
}

func TestOpenCodeStartLeavesTheDigest(t *testing.T) {
	f := newFixture(t, files{"opencode.json": `{"theme": "dark", "plugin": ["./.opencode/p.js"]}`, ".opencode/p.js": `import "@opencode-ai/plugin"`})
	f.git("add", ".")
	approved := f.approve(trust.Approval{})
	lock := `{"packages": {"node_modules/@opencode-ai/plugin": {}}}`
	f.write(files{
		"opencode.json":               `{"$schema": "https://opencode.ai/config.json", "plugin": ["./.opencode/p.js"]}`,
		"tui.json":                    `{"$schema": "https://opencode.ai/tui.json", "theme": "dark"}`,
		".opencode/.gitignore":        "node_modules\n",
		".opencode/package.json":      `{"dependencies": {"@opencode-ai/plugin": "1.19.5"}}`,
		".opencode/package-lock.json": lock,

		".opencode/node_modules/.package-lock.json":           lock,
		".opencode/node_modules/@opencode-ai/plugin/index.js": "",
	})
	if report := f.expect(trust.Allow); report.Digest != approved.Digest {
		t.Errorf("the digest changed\n%s", describe(report))
	}
	// The same files are code if they came with the repository.
	f.git("add", "--force", ".opencode/node_modules")
	if item := f.item(f.expect(trust.Review), ".opencode/node_modules"); item.Kind != "code" {
		t.Errorf("a tracked node_modules has kind %s", item.Kind)
	}
}

func TestKiloLoadsTheMainCheckoutInAWorktree(t *testing.T) {
	f := newFixture(t, files{".kilo/plugin/p.js": "", ".kilo/agents/a.md": "Hi\n", ".claude/skills/s/SKILL.md": "Hi\n"})
	f.options.Agents = []string{"kilo"}
	f.git("add", ".")
	f.git("commit", "-m", "first")
	f.approve(trust.Approval{})
	f.start = "../linked"
	f.git("worktree", "add", f.start)
	f.expect(trust.Allow)
	f.write(files{".kilo/plugin/q.js": ""})
	f.item(f.expect(trust.Review), filepath.ToSlash(filepath.Join(f.root, ".kilo/plugin/q.js")))
}

// Kilo saves every "always allow" as a rule, so a long list must not use up the budget of the proofs.
func TestKiloProvesTighterOverManyRules(t *testing.T) {
	var rules, agents []string
	for i := range 300 {
		rules = append(rules, fmt.Sprintf(`"tool%d run-%d *": "allow"`, i%40, i))
	}
	for i := range 40 {
		agents = append(agents, fmt.Sprintf(`"agent%d": {"permission": {"bash": {"tool%d *": "deny"}}}`, i, i))
	}
	f := newFixture(t, files{"opencode.json": `{"permission": {"bash": {"tool1 *": "ask", "*--force*": "deny"}}, "agent": {` + strings.Join(agents, ",") + `}}`})
	user := `{"permission": {"bash": {"*": "ask", ` + strings.Join(rules, ",") + `}}, "agent": {"explore": {"disable": true}}}`
	f.writeIn(f.home, files{".config/kilo/kilo.json": user, ".config/opencode/opencode.json": user})
	f.expect(trust.Allow)
}
