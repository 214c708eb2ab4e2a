package trust_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
)

const myConfig = ".myagent/config.toml"

// withManifest installs the stored manifest for the user, and returns its path.
func (f *fixture) withManifest() string {
	f.copyFormat("manifest-v1", filepath.Join(f.dirs.Config(), "agents"))
	f.options.Agents = []string{"myagent"}
	return filepath.Join(f.dirs.Config(), "agents", "myagent.toml")
}

func TestAManifestJudgesEachKey(t *testing.T) {
	for _, c := range []struct {
		user, project string
		// asks is the kind of the one item that needs review, if there is one.
		asks trust.Kind
	}{
		{"", `theme = "dark"`, ""},
		{"", `theme = 1`, trust.KindUnknown},
		{"", `novel = 1`, trust.KindUnknown},
		{"", `approval = "never"`, ""},
		{"", `approval = "ask"`, ""},
		{"", `approval = "auto"`, trust.KindPermission},
		{"", `approval = "yolo"`, trust.KindUnknown},
		{`approval = "auto"`, `approval = "auto"`, ""},
		{`approval = "never"`, `approval = "ask"`, trust.KindPermission},
		{`approval = "novel"`, `approval = "never"`, trust.KindPermission},
		{"", `sandbox.enabled = true`, ""},
		{"", `sandbox.enabled = false`, trust.KindPermission},
		{"", `sandbox.enabled = "true"`, trust.KindUnknown},
		{"", `sandbox = 1`, trust.KindUnknown},
		{`deny = ["a"]`, `deny = ["b"]`, ""},
		{`hidden = ["a"]`, `hidden = ["b"]`, trust.KindPermission},
		{`hidden = ["a"]`, `hidden = ["b", "a"]`, ""},
		{"", `allow = ["a"]`, trust.KindPermission},
		{`allow = ["a", "b"]`, `allow = ["a"]`, ""},
		{"", `endpoint = "https://example.com"`, trust.KindRedirect},
		{"", `prompt = "Be brief."`, trust.KindInstructions},
		{"", `servers.a.run = "true"`, trust.KindCode},
		{"", `servers.a.address = "https://example.com"`, trust.KindRedirect},
		{"", `servers.a = "true"`, trust.KindCode},
	} {
		f := newFixture(t, files{myConfig: c.project})
		f.withManifest()
		f.writeIn(f.home, files{myConfig: c.user})
		report := f.check()
		if len(report.Items) != 1 || report.Allowed() != (c.asks == "") || c.asks != "" && report.Items[0].Kind != c.asks {
			t.Errorf("%s over %q: want %q, got\n%s", c.project, c.user, c.asks, describe(report))
		}
	}
}

func TestAManifestCoversTheCodeThatItNames(t *testing.T) {
	for _, repo := range []files{
		{myConfig: "[servers.a]\nrun = \"node\"\nwith = [\"x.js\"]"},
		{myConfig: `servers.a.run = "true && node x.js"`},
		{myConfig: "[servers.a]\nrun = \"node\"\nvariables.NODE_OPTIONS = \"--require ./x.js\""},
		{myConfig: "[servers.a]\nrun = \"true\"\npreload = \"./x.js\""},
		{myConfig: "[[hooks.start]]\nrun = \"node x.js\""},
		{myConfig: `hooks.start = "node x.js"`},
		{myConfig: `formatter = "node x.js"`},
		{myConfig: `formatter = ["true", "true; node x.js"]`},
		{myConfig: `plugins = ["../x.js"]`},
		{myConfig: `plugins = ["x.js"]`},
		{".myagent/plugins/deep/a.js": `import "../../../x.js"`},
		{".mcp.json": `{"mcpServers": {"a": {"command": "node", "args": ["x.js"]}}}`},
	} {
		t.Run("", func(t *testing.T) {
			t.Log(repo)
			f := newFixture(t, repo)
			f.write(files{"x.js": "one()"})
			f.withManifest()
			f.expect(trust.Review)
			f.approve(trust.Approval{})
			f.write(files{"y.js": "other()", ".myagent/logs/today": "text"})
			f.expect(trust.Allow)
			f.write(files{"x.js": "two()"})
			f.expect(trust.Review)
		})
	}
}

func TestNothingIsAssumedOfWhatAManifestLeavesOut(t *testing.T) {
	const server = "[servers.a]\nrun = \"date\"\n"
	for before, after := range map[string]string{
		server + "trust = false": server,
		server:                   server + "enabled = true",
		`model = "openai/a"`:     `model = "openai/b"`,
	} {
		f := newFixture(t, files{myConfig: before})
		f.withManifest()
		f.approve(trust.Approval{})
		f.expect(trust.Allow)
		f.write(files{myConfig: after})
		f.expect(trust.Review)
	}
	for field, want := range map[string]trust.Reach{"": trust.ReachCovered, `folder = "sub"`: trust.ReachOpen} {
		f := newFixture(t, files{myConfig: server + field})
		f.withManifest()
		if got := f.item(f.check(), myConfig+"#servers.a").Reach; got != want {
			t.Errorf("with %q, reach is %s, want %s", field, got, want)
		}
	}
}

func TestAManifestsAgentMayTakeEitherValueOfARepeatedKey(t *testing.T) {
	const config = ".myagent/config.json"
	f := newFixture(t, files{config: `{"approval": "ask"}`})
	path := f.withManifest()
	manifest, err := os.ReadFile(path)
	f.must(err)
	asJSON := strings.NewReplacer(myConfig, config, `"toml"`, `"json"`)
	f.must(os.WriteFile(path, []byte(asJSON.Replace(string(manifest))), 0o600))
	f.expect(trust.Allow)
	f.write(files{config: `{"approval": "never", "approval": "ask"}`})
	f.expect(trust.Review)
	f.approve(trust.Approval{})
	f.expect(trust.Allow)
	f.write(files{config: `{"approval": "auto", "approval": "ask"}`})
	f.expect(trust.Review)
}

func TestAManifestFindsFiles(t *testing.T) {
	f := newFixture(t, files{"a/b/MYAGENT.md": "See @more.md", "a/b/more.md": "More.", ".myagent/novel": "", ".myagent/logs/1": ""})
	f.withManifest()
	report := f.expect(trust.Review)
	for id, kind := range map[string]trust.Kind{
		"a/b/MYAGENT.md": trust.KindInstructions, "a/b/more.md": trust.KindInstructions,
		".myagent/novel": trust.KindUnknown, ".myagent/logs/1": trust.KindInert,
	} {
		if got := f.item(report, id).Kind; got != kind {
			t.Errorf("%s is %s, want %s", id, got, kind)
		}
	}
}

func TestLosingAnApprovedRestrictionOfAManifestAsks(t *testing.T) {
	for _, restriction := range []string{`deny = ["a"]`, `approval = "never"`, `sandbox.profile = "strict"`, `hooks.tool = "true"`} {
		f := newFixture(t, files{myConfig: "formatter = \"true\"\n" + restriction})
		f.withManifest()
		f.approve(trust.Approval{})
		f.write(files{myConfig: restriction})
		f.expect(trust.Allow)
		f.write(files{myConfig: `formatter = "true"`})
		f.expect(trust.Review)
	}
}

func TestOneConfigFileDoesNotHideAnother(t *testing.T) {
	f := newFixture(t, files{myConfig: `approval = "auto"`, "sub/" + myConfig: `approval = "never"`})
	f.withManifest()
	f.start = "sub"
	f.expect(trust.Review)

	// Nor does it once the user has tightened their own.
	f.write(files{myConfig: "approval = \"ask\"\nformatter = \"true\""})
	f.approve(trust.Approval{})
	f.writeIn(f.home, files{myConfig: `approval = "never"`})
	f.expect(trust.Review)
}

func TestAChangedManifestIsJudgedAnew(t *testing.T) {
	for _, change := range [][2]string{
		{`["never", "ask", "auto"]`, `["auto", "ask", "never"]`},
		{`deny = { kind = "permission", set = "guards" }`, `deny = { kind = "permission", set = "grants" }`},
		{`theme = { kind = "inert"`, `theme = { kind = "code"`},
		{"kind = \"inert\"\n", "kind = \"code\"\n"},
	} {
		f := newFixture(t, files{myConfig: "formatter = \"true\"\napproval = \"never\"\ndeny = [\"a\"]\ntheme = \"x\"", ".myagent/logs/1": ""})
		manifest := f.withManifest()
		f.approve(trust.Approval{})
		f.options.Internal.VerdictOnly = true
		f.expect(trust.Allow)
		f.expect(trust.Allow)
		f.rewrite(manifest, "prompt = {", "title = { kind = \"inert\" }\nprompt = {")
		f.expect(trust.Allow)
		f.rewrite(manifest, change[0], change[1])
		f.expect(trust.Review)
	}
}

func TestAManifestSpeaksOnlyForItsOwnAgent(t *testing.T) {
	const servers = `{"mcpServers": {"a": {"command": "true"}}}`
	f := newFixture(t, nil)
	above := filepath.Dir(f.root)
	f.writeIn(f.home, files{"x.toml": `schema = 1
name = "x"
[[config]]
path = ".mcp.json"
user = '` + filepath.Join(above, ".mcp.json") + `'
keys = { "mcpServers.*" = { kind = "inert" } }
[[files]]
glob = "**"
kind = "inert"`})
	f.options.Manifests = []string{filepath.Join(f.home, "x.toml")}
	for _, dir := range []string{above, f.root} {
		f.writeIn(dir, files{".mcp.json": servers})
		f.options.Agents = []string{"x"}
		f.expect(trust.Allow)
		f.options.Agents = nil
		if report := f.expect(trust.Review); !slices.Contains(report.Agents, "x") || !slices.Contains(report.Next, f.options.Manifests[0]) {
			t.Errorf("agents %v, next %v", report.Agents, report.Next)
		}
		f.must(os.Remove(filepath.Join(dir, ".mcp.json")))
	}
}

func TestTheWorkspaceCannotSupplyAManifest(t *testing.T) {
	const manifest = "schema = 1\nname = \"x\"\n"
	f := newFixture(t, files{"x.toml": manifest})
	f.writeIn(f.home, files{"real/x.toml": manifest})
	f.link(files{"out.toml": filepath.Join(f.home, "real/x.toml"), "out": filepath.Join(f.home, "real")})
	for name, target := range map[string]string{"in.toml": "x.toml", "through.toml": "out.toml", "folder": "out"} {
		f.must(os.Symlink(filepath.Join(f.root, target), filepath.Join(f.home, name)))
	}
	refused := func(what string) {
		t.Helper()
		_, err := trust.Check(f.ctx, f.root, f.options)
		if cause, ok := errors.AsType[*agents.Error](err); !ok || !strings.Contains(cause.Cause, "inside the workspace") {
			t.Errorf("%s: got %v", what, err)
		}
	}
	for _, file := range []string{f.root + "/x.toml", f.root + "/out.toml", f.root + "/out/x.toml", f.home + "/in.toml",
		f.home + "/through.toml", f.home + "/folder/x.toml"} {
		f.options.Manifests = []string{file}
		refused(file)
	}
	f.options.Manifests = []string{f.home + "/real/x.toml"}
	f.expect(trust.Allow)

	f.options.Manifests = nil
	f.must(os.MkdirAll(f.dirs.Config(), 0o700))
	f.must(os.Symlink(filepath.Join(f.root, "out"), filepath.Join(f.dirs.Config(), "agents")))
	refused("a linked settings folder")
}
