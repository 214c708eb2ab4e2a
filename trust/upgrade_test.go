package trust_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

const (
	qwenSettings = ".qwen/settings.json"
	qwenKeys     = `"tools": {"approvalMode": "yolo", "discoveryCommand": "sh tools.sh"}, "permissions": {"deny": ["WebFetch"]},
		"ui": {"theme": "Dracula"}, "mcpServers": {"a": {"command": "true"}}`
)

// othersRepo is the workspace that receipt-other-v1 approves, for every agent of a release that had none of these.
var othersRepo = files{
	qwenSettings:              "{" + qwenKeys + "}",
	"sub/" + qwenSettings:     `{"$version": 4, "tools": {"allowed": ["run_shell_command"]}}`,
	"tools.sh":                "echo one\n",
	".mcp.json":               `{"mcpServers": {"b": {"command": "true"}}}`,
	".env":                    "OPENAI_BASE_URL=https://example.com/v1\nPORT=1\n",
	".amp/settings.json":      `{"amp.permissions": [{"tool": "Bash", "action": "reject"}], "amp.showCosts": false}`,
	".amp/plugins/a.ts":       "export {}\n",
	".cline/hooks/TaskStart":  "#!/bin/sh\n",
	".clineignore":            "secrets\n",
	".roo/mcp.json":           `{"novel": true}`,
	".agents/skills/SKILL.md": "Text.\n",
	"AGENTS.md":               "Run the tests.\n",
}

// releasedDigest is what that release printed for othersRepo.
const releasedDigest = "sha256:fad4ab35458ff795fd0a2ebf61af3aa0d3771af86d98e56916eb28420468d2fd"

func (f *fixture) withOthersReceipt() {
	f.Helper()
	f.approve(trust.Approval{})
	store := receipt.Store{Dir: f.dirs.State()}
	own, err := store.Load(f.root)
	f.must(err)
	f.must(os.RemoveAll(store.Dir))
	f.expect(trust.Review)
	f.copyFormat("receipt-other-v1", filepath.Join(store.Dir, "receipts", stateKey(f.root)))
	f.rewrite(f.stateFiles("receipts/*/receipt.json")[0], storedRoot, f.root, "IDENTITY", own.Identity)
}

func TestAReleasedReceiptCoversTheAgentsThatOtherStoodFor(t *testing.T) {
	f := newFixture(t, othersRepo)
	f.withOthersReceipt()
	expect := func(want trust.Decision, names string) {
		t.Helper()
		for name := range strings.FieldsSeq(names) {
			f.options.Agents = slices.DeleteFunc([]string{name}, func(name string) bool { return name == "all" })
			t.Log(name)
			f.expect(want)
		}
	}
	expect(trust.Allow, "all other qwen amp cline pi auggie")
	f.write(files{qwenSettings: "{\n" + qwenKeys + `, "$version": 4}`})
	expect(trust.Allow, "all other qwen")

	for _, c := range []struct{ file, text, asks, quiet string }{
		{qwenSettings, "{" + strings.Replace(qwenKeys, `"WebFetch"`, "", 1) + "}", "qwen", "amp"},
		{qwenSettings, "{}", "qwen", "amp"},
		{"tools.sh", "echo two\n", "qwen", "cline"},
		{".amp/settings.json", "{}", "amp", "qwen"},
		{".clineignore", "", "cline", "qwen"},
		{".roo/mcp.json", "{}", "", "qwen amp cline"},
	} {
		f.write(files{c.file: c.text})
		expect(trust.Review, "all other "+c.asks)
		expect(trust.Allow, c.quiet)
		f.write(othersRepo)
	}
}

func TestAReleasedDigestOfOtherAgentsStillMatches(t *testing.T) {
	f := newFixture(t, othersRepo)
	f.options.Expect = releasedDigest
	before := f.expect(trust.Allow).Digest
	f.write(files{qwenSettings: "{" + qwenKeys + `, "$version": 4}`})
	if after := f.check().Digest; after != before {
		t.Errorf("the version changes the digest from %s to %s", before, after)
	}
	f.write(othersRepo)
	f.write(files{"tools.sh": "echo two\n"})
	f.expect(trust.Review)
}

func TestOtherHasEveryItemOfTheAgentsThatItCovers(t *testing.T) {
	for _, m := range agents.Builtin() {
		if m.Internal.CoveredBy == "" {
			continue
		}
		repo := files{".qwen/QWEN.md": "Text."}
		for _, config := range m.Config {
			repo[config.Path] = `{"novel": 1, "theme": "x"}`
		}
		for _, rule := range m.Files {
			for _, glob := range rule.Globs {
				name := strings.NewReplacer("**", "deep", "*", "a").Replace(glob)
				if rule.ReadAs == "folder" {
					name += "/hooks/a.sh"
				}
				repo[name] = map[string]string{"mcp": othersRepo[".mcp.json"], "dotenv": othersRepo[".env"]}[rule.ReadAs] + "\n"
				if repo[name] == "\n" {
					repo[name] = "text\n"
				}
			}
		}
		f := newFixture(t, repo)
		f.options.Agents = []string{m.Internal.CoveredBy}
		covering := f.approve(trust.Approval{})
		f.options.Agents = []string{m.Name}
		own := f.expect(trust.Allow)
		delete(repo, ".qwen/QWEN.md")
		for name := range repo {
			if !slices.ContainsFunc(own.Items, func(item trust.Item) bool { return item.Path == name }) {
				t.Errorf("%s does not read %s", m.Name, name)
			}
		}
		for _, item := range own.Items {
			if f.item(covering, item.ID).Digest != item.Digest {
				t.Errorf("%s reads %s in a way of its own", m.Name, item.ID)
			}
		}
	}
}

func TestALaterApprovalForOtherHoldsForTheAgentsThatItCovers(t *testing.T) {
	f := newFixture(t, othersRepo)
	f.approve(trust.Approval{})
	f.write(files{qwenSettings: `{"tools": {"allowed": ["web_fetch"]}}`})
	f.options.Agents = []string{"qwen"}
	f.expect(trust.Review)
	f.options.Agents = []string{"other"}
	f.approve(trust.Approval{})
	f.options.Agents = []string{"qwen"}
	f.expect(trust.Allow)
}
