package trust_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
)

// variantsOf holds a few versions of each file. An empty one stands for no file.
var variantsOf = map[string][]string{
	"AGENTS.md":                 {"", "one", "two"},
	"a.sh":                      {"one", "two", "three"},
	".claude/skills/s/SKILL.md": {"", "one", "---\nallowed-tools: Bash\n---\none"},
	".claude/skills/s/run.sh":   {"", "one", "two"},
	".mcp.json":                 {"", server("a", "one"), server("a", "./a.sh"), server("b", "one")},
	claudeSettings: {"", rules("allow", "Bash(git *)"), rules("allow", "Bash(git status)"), rules("deny", "Read(.env)"),
		hookOn("PreToolUse", "sh a.sh"), hookOn("Stop", "sh a.sh")},
	"opencode.json": {"", `{"permission": {"webfetch": "deny"}}`, `{"permission": {"webfetch": "ask"}, "plugin": ["./a.sh"]}`},
}

func (f *fixture) changeAtRandom(random *rand.Rand, count int) {
	names := slices.Sorted(maps.Keys(variantsOf))
	for _, i := range random.Perm(len(names))[:count] {
		variants := variantsOf[names[i]]
		if text := variants[random.IntN(len(variants))]; text == "" {
			f.remove(names[i])
		} else {
			f.write(files{names[i]: text})
		}
	}
}

func TestAQuickLookAtOlderStatesChangesNoDecision(t *testing.T) {
	t.Parallel()
	restedOnOlder := 0
	for seed := range uint64(12) {
		random, f := rand.New(rand.NewPCG(seed, 0)), newFixture(t, nil)
		f.options.Agents = []string{"claude", "opencode"}
		f.changeAtRandom(random, len(variantsOf))
		for step := range 30 {
			f.changeAtRandom(random, 1)
			quick := f.check()
			whole, err := trust.CheckByEveryState(f.ctx, f.root, f.options)
			f.must(err)
			if !slices.Equal(pendingIDs(quick), pendingIDs(whole)) {
				t.Fatalf("seed %d, step %d: got\n%swant\n%s", seed, step, describe(quick), describe(whole))
			}
			if strings.Contains(fmt.Sprint(quick.Notices), "older approval") {
				restedOnOlder++
			}
			if !quick.Allowed() && random.IntN(3) > 0 {
				f.approve(trust.Approval{})
			}
		}
	}
	if restedOnOlder < 20 {
		t.Errorf("only %d allows rested on an older state, so little was compared", restedOnOlder)
	}
}

func TestAServerReturnsWithTheLastPinThatItHad(t *testing.T) {
	for name, first := range map[string][]lockfile.Pin{"an earlier pin": {docsPin("1.0.0", "1.0.0")}, "no pin": nil} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, serverNamed("docs", latestDocs))
			f.approve(trust.Approval{Reviewed: f.show(first...)})
			f.write(files{"AGENTS.md": "Use tabs.\n"})
			f.approve(trust.Approval{Reviewed: f.show(docsPin("2.0.0", "1.0.0"))})
			f.remove(".mcp.json")
			f.approve(trust.Approval{})

			// This is the very workspace of the first approval.
			f.remove("AGENTS.md")
			f.write(serverNamed("docs", latestDocs))
			f.expect(trust.Allow)
			f.runsWith("2.0.0")
		})
	}
}

func TestAnOlderStateCountsWithoutItsEntries(t *testing.T) {
	f := newFixture(t, files{".mcp.json": server("a", "one")})
	f.approve(trust.Approval{})
	f.write(files{".mcp.json": server("a", "two")})
	f.approve(trust.Approval{})
	for _, path := range f.stateFiles("receipts/*/*.entries") {
		f.must(os.WriteFile(path, []byte(`{"format": 1}`), 0o600))
	}
	f.write(files{".mcp.json": server("a", "one")})
	f.expect(trust.Allow)
	f.write(files{".mcp.json": server("a", "three")})
	f.expect(trust.Review)
}

func TestStatesShareTheirTexts(t *testing.T) {
	f := newFixture(t, files{"AGENTS.md": "The text that stays.\n"})
	for _, text := range []string{"first\n", "second\n", "third\n"} {
		f.write(files{"CLAUDE.md": text})
		f.approve(trust.Approval{})
	}
	copies := func(text string) (count int) {
		for _, path := range f.stateFiles("receipts/*/*") {
			data, err := os.ReadFile(path)
			f.must(err)
			count += strings.Count(string(data), `"`+text+`\n"`)
		}
		return count
	}
	if copies("The text that stays.") != 1 || copies("first") != 1 {
		t.Errorf("the texts are stored %d and %d times", copies("The text that stays."), copies("first"))
	}
	// This gives each state a new ID.
	_, err := trust.RevokeItemIn(f.dirs, f.root, "AGENTS.md")
	f.must(err)
	f.write(files{"CLAUDE.md": "fourth\n"})
	if changes := f.check().Changes("CLAUDE.md"); !strings.Contains(changes, "-third\n+fourth\n") {
		t.Errorf("the change is shown as %q", changes)
	}
	f.approve(trust.Approval{Replace: true})
	if copies("first") != 0 || copies("fourth") != 1 {
		t.Error("the texts are not those of the one state that is left")
	}
}

// Comments are in no record, so the state keeps its ID.
func TestANewApprovalReplacesTheTextsThatAReleaseStored(t *testing.T) {
	f := newFixture(t, files{".codex/config.toml": "approval_policy = 'never'\n"})
	f.approve(trust.Approval{})
	own := strings.TrimSuffix(f.stateFiles("receipts/*/????????*.json")[0], ".json") + ".text"
	f.must(os.WriteFile(own, []byte(`{"format": 1, "files": {".codex/config.toml": "approval_policy = 'never' # private\n"}}`), 0o600))
	f.approve(trust.Approval{Replace: true})
	if _, err := os.Stat(own); err == nil {
		t.Error("the earlier text is still stored")
	}
}
