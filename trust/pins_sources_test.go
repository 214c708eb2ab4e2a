package trust_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify"
)

// registry stands in for the network. It pins docs and ng, and refuses any launch whose settings name a registry.
type registry struct {
	asked   []lockfile.Launch
	minAge  time.Duration
	version string
}

func (r *registry) Resolve(_ context.Context, request verify.ResolveRequest) (answers []verify.Resolution, _ error) {
	r.asked, r.minAge = request.Launches, request.MinAge
	for _, launch := range request.Launches {
		pin := namedPin(launch.Name, cmp.Or(r.version, "1.0.0"))
		if answers = append(answers, verify.Resolution{Pin: &pin}); len(launch.Registries) > 0 || launch.Ecosystem != lockfile.NPM {
			answers[len(answers)-1] = verify.Resolution{Error: "another registry"}
		}
	}
	for _, known := range request.Known {
		if answers = append(answers, verify.Resolution{Pin: &known.Pin}); len(known.Registries) > 0 {
			answers[len(answers)-1] = verify.Resolution{Error: "another registry"}
		}
	}
	return answers, nil
}

func (*registry) Install(context.Context, verify.InstallRequest) error { return nil }

func namedPin(name, version string) lockfile.Pin {
	pin := docsPin(version, "1.0.0")
	pin.Request, pin.Name, pin.Packages[0].Name = "npm:"+name, name, name
	return pin
}

func (f *fixture) review(r *registry) *trust.Report {
	f.Helper()
	report, err := f.check().Resolve(f.ctx, r, trust.ResolveOptions{})
	f.must(err)
	return report
}

func shellServer(line string) files {
	return serverNamed("docs", fmt.Sprintf(`{"command": "sh", "args": ["-c", %q]}`, line))
}

func TestSettingsThatNameARegistry(t *testing.T) {
	const url = "https://r.test/x"
	withEnv := func(command, name, value string) files {
		return serverNamed("docs", fmt.Sprintf(`{"command": %q, "args": ["docs"], "env": {%q: %q}}`, command, name, value))
	}
	for _, c := range []struct {
		entry, repo, user files
		want              string
	}{
		{entry: shellServer("npx docs"), repo: files{".npmrc": "save-exact=true\n; registry=" + url + "\n//r.test/:_authToken=x\n"}},
		{entry: shellServer("npx docs"), repo: files{".npmrc": "\ufeffregistry = \"https://u:p@r.test/x\" # ours\r\n"}, want: url},
		{entry: shellServer("npx docs"), repo: files{".npmrc": "@acme:registry=" + url}, want: "@acme" + url},
		{entry: shellServer("cd app && npx docs"), repo: files{".npmrc": "registry=https://a.test", "app/.npmrc": "registry=" + url}, want: url},
		{entry: serverNamed("docs", `{"command": "npx", "args": ["docs"], "cwd": "app"}`), repo: files{"app/.npmrc": "registry=" + url}, want: url},
		{entry: withEnv("npx", "npm_config_registry", url), want: url},
		{entry: withEnv("npx", "NPM_CONFIG_USERCONFIG", "ci/npmrc"), repo: files{"ci/npmrc": "registry=" + url}, want: url},
		{entry: withEnv("npx", "NPM_CONFIG_USERCONFIG", "${FILE}"), want: "?"},
		{entry: withEnv("npx", "HOME", "./home"), repo: files{"home/.npmrc": "registry=" + url}, want: url},
		{entry: withEnv("npx", "DOCKER_REGISTRY", url)},
		{entry: shellServer("export NPM_CONFIG_REGISTRY='" + url + "'; npx docs"), want: url},
		{entry: shellServer("set -a; . ./vars; exec npx docs"), repo: files{"vars": "npm_config_registry=" + url}, want: url},
		{entry: shellServer("npx docs"), repo: files{".claude/settings.json": `{"env": {"NPM_CONFIG_REGISTRY": "` + url + `"}}`}, want: url},
		{entry: shellServer("pnx docs"), repo: files{"pnpm-workspace.yaml": "registries:\n  default: " + url}, want: url},
		{entry: shellServer("bunx docs"), repo: files{"bunfig.toml": "[install.scopes]\nacme = {url = '" + url + "', token = 't'}"}, want: "@acme" + url},
		{entry: shellServer("bunx docs"), repo: files{"bunfig.toml": "[install"}, want: "?"},
		{entry: shellServer("bunx docs"), user: files{".bunfig.toml": "install.registry = '" + url + "'"}, want: url},
		{entry: shellServer("npx docs"), repo: files{"bunfig.toml": "install.registry = '" + url + "'"}, user: files{".npmrc": "registry=" + url}},
		{entry: shellServer("yarn dlx docs"), repo: files{".yarnrc.yml": "npmScopes: {acme: {npmRegistryServer: '" + url + "'}}"}, want: "@acme" + url},
		{entry: shellServer("yarn dlx docs"), repo: files{".yarnrc": `registry "` + url + `"`}, want: url},
		{entry: shellServer("YARN_NPM_REGISTRY_SERVER=" + url + " yarn dlx docs"), want: url},
		{entry: withEnv("uvx", "UV_INDEX", "acme="+url), want: url},
		{entry: withEnv("uvx", "UV_CONFIG_FILE", "uv.toml"), repo: files{"uv.toml": "[[index]]\nurl = '" + url + "'"}, want: url},
		{entry: shellServer("uvx docs"), repo: files{"uv.toml": "[[index]]\nurl = '" + url + "'"}}, // uvx ignores it
		{entry: shellServer("PIP_EXTRA_INDEX_URL=" + url + " pipx run docs"), want: url},
		{entry: shellServer("pipx run docs"), user: files{".config/pip/pip.conf": "[global]\nextra-index-url =\n  " + url}, want: url},
	} {
		f, r := newFixture(t, c.entry), &registry{}
		f.options.Agents = []string{"claude"}
		f.write(c.repo)
		f.writeIn(f.home, c.user)
		f.review(r)
		got := ""
		for _, asked := range r.asked[0].Registries {
			got += asked.Scope + cmp.Or(asked.URL, "?")
		}
		if got != c.want {
			t.Errorf("%v %v %v: got %q, want %q", c.entry, c.repo, c.user, got, c.want)
		}
	}
}

func TestAPinDoesNotOutliveItsRegistry(t *testing.T) {
	for _, replace := range []bool{false, true} {
		f, r := newFixture(t, serverNamed("docs", latestDocs)), &registry{}
		f.approve(trust.Approval{Reviewed: f.review(r)})
		f.runsWith("1.0.0")
		f.write(files{".npmrc": "registry=https://r.test/"})
		if item := f.item(f.review(r), docsID); item.Pin != "none" || !strings.Contains(fmt.Sprint(item.Notes), "another registry") {
			t.Errorf("%+v", item)
		}
		f.approve(trust.Approval{Replace: replace})
		f.runsWith("")
	}
}

func TestOnePinCannotServeTwoRegistries(t *testing.T) {
	f := newFixture(t, files{".mcp.json": `{"mcpServers": {"docs": ` + latestDocs + `,
		"private": {"command": "npx", "args": ["-y", "docs", "x"], "env": {"npm_config_registry": "https://r.test/"}}}}`})
	f.approve(trust.Approval{Reviewed: f.review(&registry{})})
	report := f.expect(trust.Allow)
	if public, private := f.item(report, docsID).Pin, f.item(report, ".mcp.json#mcpServers.private").Pin; public != "enforced" || private != "none" {
		t.Errorf("got %s and %s", public, private)
	}
}

func TestWhoseCommandNpxRuns(t *testing.T) {
	const listed = `{"devDependencies": {"@acme/cli": "1"}}`
	installed := files{"package.json": listed, "node_modules/@acme/cli/package.json": `{"bin": {"ac": "ac.js"}}`, "node_modules/.bin/ac": "shim"}
	for _, c := range []struct {
		line string
		repo files
		own  bool
	}{
		{"npx ac mcp", installed, true},
		{"npx -y ac mcp", installed, true},
		{"bunx ac mcp", installed, true},
		{"npx ac@latest mcp", installed, false},
		{"pnpm dlx ac mcp", installed, false},
		{"npx ac mcp", files{"node_modules/.bin/ac": "x"}, true},
		{"npx -y ac mcp", files{"node_modules/.bin/ac": "x"}, false},
		{"npx -y ac mcp", files{"node_modules/.bin/ac": "x", "node_modules/ac/package.json": "{}"}, false},
		{"npx -y ac mcp", files{"package.json": `{"name": "app", "bin": {"ac": "ac.js"}}`}, true},
		{"cd app && npx ac mcp", files{"app/node_modules/.bin/ac": "x"}, true},
		{"npx ac mcp", files{"package.json": listed}, false},
		{"npx ac mcp", files{"package.json": listed, "package-lock.json": `{"packages": {"node_modules/@acme/cli": {"bin": {"ac": "ac.js"}}}}`}, true},
		{"npx ng mcp", files{"package.json": `{"devDependencies": {"@angular/cli": "20"}}`}, true},
	} {
		f, r := newFixture(t, shellServer(c.line)), &registry{}
		f.options.Agents = []string{"claude"}
		f.write(c.repo)
		item := f.item(f.review(r), docsID)
		if own := len(r.asked) == 0; own != c.own || own != strings.Contains(fmt.Sprint(item.Notes), "the project's own") {
			t.Errorf("%s with %v: %+v", c.line, c.repo, item)
		}
	}
}

func TestNoPinStandsInForTheProjectsCommand(t *testing.T) {
	f := newFixture(t, shellServer("npx -y ac mcp"))
	f.lock(namedPin("ac", "1.0.0"))
	f.approve(trust.Approval{})
	f.runsWith("1.0.0")
	f.write(files{"package.json": `{"name": "app", "bin": {"ac": "ac.js"}}`})
	f.expect(trust.Review)
	f.approve(trust.Approval{})
	f.expect(trust.Allow)
	f.runsWith("")
}

func TestAReviewOffersToPinWhatWasApprovedUnpinned(t *testing.T) {
	f := newFixture(t, serverNamed("docs", latestDocs))
	f.approve(trust.Approval{})
	reviewed := f.review(&registry{})
	if item := f.item(reviewed, "(pin)#npm:docs"); !item.Pending() {
		t.Errorf("%+v", item)
	}
	f.expect(trust.Allow)
	f.runsWith("")
	f.approve(trust.Approval{Reviewed: reviewed})
	f.runsWith("1.0.0")
	if r := (&registry{version: "2.0.0"}); !f.review(r).Allowed() || len(r.asked) > 0 {
		t.Error("a pinned launch was resolved again")
	}
}

func TestMinReleaseAge(t *testing.T) {
	f, r := newFixture(t, serverNamed("docs", latestDocs)), &registry{}
	for settings, want := range map[string]time.Duration{
		"": 72 * time.Hour, `min_release_age = "0"`: 0,
		fmt.Sprintf("min_release_age = '1h'\n[[folder]]\npath = %q\nmin_release_age = '7d'", f.root): 7 * 24 * time.Hour,
	} {
		f.writeIn(f.home, files{".config/trust/config.toml": settings})
		if f.review(r); r.minAge != want {
			t.Errorf("%s: got %s", settings, r.minAge)
		}
	}
	f.writeIn(f.home, files{".config/trust/config.toml": "\nmin_release_age = 'soon'"})
	if _, err := trust.Check(f.ctx, f.root, f.with(trust.Options{})); !errors.Is(err, trust.ErrSettings) || !strings.Contains(err.Error(), ":2:") {
		t.Errorf("got %v", err)
	}
}

func TestAMoveShowsWhatChangedInRisk(t *testing.T) {
	old, moved := docsPin("1.0.0", "1.0.0"), docsPin("2.0.0", "1.0.0")
	old.Provenance, old.Uploader = lockfile.ProvenanceRegistry, "ann"
	moved.Provenance, moved.Uploader, moved.InstallScript, moved.Published = lockfile.ProvenanceNone, "bob", true, time.Now()
	moved.Packages = append(moved.Packages, lockfile.Package{Name: "extra", Version: "1.0.0", Digests: old.Packages[0].Digests, InstallScript: true})
	f := newFixture(t, serverNamed("docs", latestDocs))
	if item := f.item(f.show(old), docsID); len(item.Alarms) > 0 || !strings.Contains(fmt.Sprint(item.Notes), "publish date unknown") {
		t.Errorf("%+v", item)
	}
	f.approve(trust.Approval{})
	item := f.item(f.show(moved), "(pin)#npm:docs")
	want := []string{"PROVENANCE LOST", "uploaded by ann, and 2.0.0 by bob", "NEW INSTALL SCRIPT: extra", "younger than min_release_age (3 days)"}
	if !slices.EqualFunc(item.Alarms, want, strings.Contains) || !slices.Contains(item.Notes, "new dependencies: extra") {
		t.Errorf("%q", item.Notes)
	}
}
