//go:build linux

package trust_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/private"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/allowlisttest"
)

const localServer = `{"mcpServers": {"local": {"command": "sh", "args": ["server.sh"]}}}`

func hookWith(handler string) files {
	return files{".claude/settings.json": `{"hooks": {"Stop": [{"hooks": [{"type": "command", ` + handler + `}]}]}}`}
}

// confined lists the titles of the items that are confined.
func (f *fixture) confined() string {
	f.Helper()
	var titles []string
	for _, item := range f.expect(trust.Allow).Items {
		if item.Confinement == trust.ConfinementEnforced {
			titles = append(titles, item.Title)
		}
	}
	return strings.Join(titles, ", ")
}

func (f *fixture) grant(change trust.GrantChange) (*trust.Granted, error) {
	change.Options = f.options
	return trust.Grant(f.ctx, f.root, change)
}

func TestWhatCannotBeConfinedSaysWhy(t *testing.T) {
	server := func(entry string) files { return files{".mcp.json": `{"mcpServers": {"x": ` + entry + "}}"} }
	for why, repo := range map[string]files{
		"":                     server(`{"command": "./server"}`),
		"container":            server(`{"command": "docker", "args": ["run", "-i", "docs"]}`),
		"with no pin":          server(`{"command": "npx", "args": ["-y", "docs"]}`),
		"LD_PRELOAD":           server(`{"command": "./server", "env": {"LD_PRELOAD": "/usr/lib/a.so"}}`),
		"XDG_STATE_HOME":       server(`{"command": "trust", "args": ["exec", "--", "./server"], "env": {"XDG_STATE_HOME": "/tmp"}}`),
		"helper":               server(`{"url": "https://example.com", "headersHelper": "./token"}`),
		"one shell line":       hookWith(`"command": "./hook", "args": []`),
		"no way to wrap a hoo": {".gemini/settings.json": `{"hooks": {"AfterTool": [{"hooks": [{"type": "command", "command": "./hook"}]}]}}`},
		"tokens":               {"kilo.json": `{"mcp": {"x": {"type": "local", "command": ["./server", "{env:WORD}"]}}}`},
		"may not reach":        server(`{"command": "./trust", "args": ["exec", "--", "./server"]}`),
		"reach this gate":      server(`{"command": "trust", "args": ["exec", "--agent", "gemini", "--", "./server"]}`),
		"fill in the tokens":   {"opencode.json": `{"mcp": {"x": {"type": "local", "command": ["./server", "\u007benv:"]}}}`},
		"in its own config":    {".codex/agents/a.toml": "[mcp_servers.x]\ncommand = './server'\n"},
		"changes how it starts": {"kilo.json": `{"mcp": {"x": {"type": "local", "command": ["./server"]}}}`,
			".kilo/kilo.json": `{"mcp": {"x": {"enabled": true, "cwd": "/"}}}`},
		"sets LD_AUDIT": {"kilo.json": `{"mcp": {"x": {"type": "local", "command": ["./server"]}}}`,
			".kilo/kilo.json": `{"mcp": {"x": {"type": "local", "command": ["./other"], "environment": {"LD_AUDIT": "/usr/lib/a.so"}}}}`},
		"inside the agent": {"opencode.json": `{"plugin": ["docs"]}`},
	} {
		f := newFixture(t, repo)
		f.options.Agents = []string{"claude", "codex", "gemini", "kilo", "opencode"}
		var item trust.Item
		for _, candidate := range f.approve(trust.Approval{Confine: true}).Items {
			if candidate.Confinement != "" && (item.ID == "" || candidate.Path == "kilo.json") {
				item = candidate
			}
		}
		if (item.Confinement == trust.ConfinementEnforced) != (why == "") || !strings.Contains(item.UnconfinedBecause, why) {
			t.Errorf("%s: %s is %s, because %q", why, item.ID, item.Confinement, item.UnconfinedBecause)
		}
	}
}

func TestAnotherNameShedsNoConfinement(t *testing.T) {
	f := newFixture(t, hookWith(`"command": "true"`))
	f.approve(trust.Approval{})
	f.write(hookWith(`"command": "false"`))
	if f.approve(trust.Approval{}); f.confined() != "" {
		t.Fatal("the control failed: a plain approval confines")
	}
	f.approve(trust.Approval{Confine: true})
	f.write(hookWith(`"command": "true"`))
	if f.confined() != "Stop hook" {
		t.Error("the older hook runs unconfined")
	}
	f.write(hookWith(`"command": "echo"`))
	f.write(files{".mcp.json": localServer})
	if f.approve(trust.Approval{}); f.confined() != "Stop hook" {
		t.Errorf("after an edit and a new server, these are confined: %s", f.confined())
	}
}

func TestAnEntryThatSurelyReachesTheGateIsConfined(t *testing.T) {
	for _, entry := range []string{
		`"command": "trust", "args": ["exec", "--", "./server"]`,
		`"command": "trust", "args": ["exec", "./server"]`,
		`"command": "trust", "args": ["exec", "--agent=gemini", "--", "./server"]`,
		`"command": "trust", "args": ["exec", "--agent", "gemini", "--", "./server"]`,
	} {
		f := newFixture(t, files{".gemini/settings.json": `{"mcpServers": {"x": {` + entry + "}}}"})
		if f.approve(trust.Approval{Confine: true}); f.confined() == "" {
			t.Errorf("%s is not confined", entry)
		}
	}
}

func TestAPinThatConfigLeadsPastConfinesNothingAndMeetsNoRequirement(t *testing.T) {
	for entry, holds := range map[string]bool{
		`"command": "npx", "args": ["-y", "docs", "${WORD}"]`:               true,
		`"command": "npm", "args": ["exec", "docs", "--", "${WORD}"]`:       true,
		`"command": "npm", "args": ["exec", "docs", "${WORD}"]`:             false,
		`"command": "npx", "args": ["-y", "docs"], "env": {"PATH": "/bin"}`: false,
	} {
		f := newFixture(t, files{".mcp.json": `{"mcpServers": {"x": {` + entry + "}}}"})
		f.options.Agents = []string{"claude"}
		f.lock(docsPin("1.0.0", "1.0.0"))
		item := f.item(f.approve(trust.Approval{Confine: true}), ".mcp.json#mcpServers.x")
		if (item.Pin == "enforced") != holds || (item.Confinement == trust.ConfinementEnforced) != holds {
			t.Errorf("%s: the pin is %s, and confinement %s", entry, item.Pin, item.Confinement)
		}
		f.must(allowlisttest.Follow(allowlist.Options{Internal: f.dirs},
			"schema = 2\nname = 'acme'\nserial = 1\nexpires = 2099-01-01\nmode = 'advise'\nrequire = ['pinned']\n"))
		if report := f.check(); report.Allowed() != holds {
			t.Errorf("%s: under a list that requires pins, the decision is %s", entry, report.Decision)
		}
	}
}

func TestReplacingADamagedStateShedsNoConfinement(t *testing.T) {
	f := newFixture(t, files{".mcp.json": localServer})
	digest := f.approve(trust.Approval{Confine: true}).Digest
	states, err := filepath.Glob(filepath.Join(f.dirs.State(), "receipts", stateKey(f.root), "[0-9a-f]*.json"))
	f.must(errors.Join(err, os.WriteFile(states[0], []byte("{"), 0o600)))
	if _, err := trust.Check(f.ctx, f.root, f.options); err == nil {
		t.Fatal("the control failed: the state is not damaged")
	}
	_, err = trust.Approve(f.ctx, f.root, trust.Approval{Options: f.options, Digest: digest, Replace: true})
	if f.must(err); f.confined() == "" {
		t.Error("the server runs unconfined")
	}
}

func TestAGrantConfinesOnlyItsItem(t *testing.T) {
	f := newFixture(t, hookWith(`"command": "true"`))
	f.write(files{".mcp.json": localServer})
	change := trust.GrantChange{Name: "local", Add: trust.Grants{Hosts: []string{"Docs.Example.com"}}}
	if _, err := f.grant(change); !errors.Is(err, trust.ErrChanged) {
		t.Errorf("before an approval: %v", err)
	}
	f.approve(trust.Approval{})
	granted, err := f.grant(change)
	if f.must(err); granted.Grants.Hosts[0] != "docs.example.com" || f.confined() != `MCP server "local"` {
		t.Errorf("granted %v, and confined %s", granted.Grants, f.confined())
	}
}

func TestProposalsComeFromTheEntry(t *testing.T) {
	f := newFixture(t, files{"server.sh": "", "data/a": "", ".mcp.json": `{"mcpServers": {"local": {"command": "sh",
		"args": ["server.sh", "--dir=data", "~/notes", "~", "absent"], "env": {"DB": "postgres://me:pw@localhost:5432/db"}}}}`})
	f.writeIn(f.home, files{"notes/a": ""})
	want := trust.Grants{Read: []string{filepath.Join(f.home, "notes")}, Write: []string{filepath.Join(f.root, "data")}, Hosts: []string{"127.0.0.1:5432"}}
	if got := f.check().ProposeGrants(".mcp.json#mcpServers.local"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestConfinementV1(t *testing.T) {
	f := newFixture(t, files{".mcp.json": strings.Replace(localServer, `"local"`, `"free": {"command": "true"}, "local"`, 1)})
	f.approve(trust.Approval{})
	stored, err := os.ReadFile(filepath.Join(testtool.Root(t), "testdata", "formats", "confinement-v1", "confinement.json"))
	f.must(err)
	f.rewrite(filepath.Join(f.dirs.State(), "receipts", stateKey(f.root), "receipt.json"), `"states":`, `"confinement":`+string(stored)+`,"states":`)
	f.copyFormat("refused-v1", string(private.For(f.dirs, f.root, true, "local")))
	granted, err := f.grant(trust.GrantChange{Name: "local"})
	f.must(err)
	want := &trust.Grants{Read: []string{"/srv/docs"}, Write: []string{filepath.Join(f.root, "data")}, Hosts: []string{"docs.example.com:443"}, Env: []string{"DOCS_TOKEN"}}
	if !reflect.DeepEqual(granted.Grants, want) || f.confined() != `MCP server "local"` {
		t.Errorf("granted %v, and confined %s", granted.Grants, f.confined())
	}
	if len(granted.Refused) != 1 || strings.Join(granted.Refused[0].Cure, " ") != "trust grant local --host api.example.com:443" {
		t.Errorf("refused %v", granted.Refused)
	}
}

func TestAListCanRequireConfinementAndBoundGrants(t *testing.T) {
	f := newFixture(t, files{".mcp.json": localServer})
	digest := f.approve(trust.Approval{}).Items[0].Digest
	f.must(allowlisttest.Follow(allowlist.Options{Internal: f.dirs}, "schema = 2\nname = 'acme'\nserial = 1\nexpires = 2099-01-01\n"+
		"mode = 'enforce'\nrequire = ['confined']\n[[allow]]\ndigest = '"+digest+"'\ngrants = { hosts = ['docs.example.com'] }\n"))
	approval := trust.Approval{Options: f.options, Digest: f.expect(trust.Review).Digest}
	if _, err := trust.Approve(f.ctx, f.root, approval); !errors.Is(err, trust.ErrDenied) {
		t.Errorf("an unconfined approval: %v", err)
	}
	f.approve(trust.Approval{Confine: true})
	for _, c := range []struct {
		change trust.GrantChange
		want   error
	}{
		{trust.GrantChange{Add: trust.Grants{Hosts: []string{"docs.example.com"}}}, nil},
		{trust.GrantChange{Add: trust.Grants{Hosts: []string{trust.AnyHost}}}, trust.ErrDenied},
		{trust.GrantChange{Unconfine: true}, trust.ErrDenied},
	} {
		c.change.Name = "local"
		if _, err := f.grant(c.change); !errors.Is(err, c.want) || f.confined() == "" {
			t.Errorf("%v: %v", c.change, err)
		}
	}
}
