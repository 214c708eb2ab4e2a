package trust_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/toolpin"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/allowlisttest"
)

// A process records one decision at a time, so no test here is parallel.

// brief decides as `trust check --json` does, fails unless that agrees with a whole decision, and reports whether it was
// a repeat.
func (f *fixture) brief() (repeated bool) {
	f.Helper()
	decide := func(options trust.Options) (*trust.Report, string) {
		options.Internal.JSON = new(json.RawMessage)
		report, err := trust.Check(f.ctx, filepath.Join(f.root, f.start), options)
		if err != nil {
			return nil, err.Error()
		}
		return report, fmt.Sprint(report.Decision, report.Digest, report.Notices, report.Approved.UnixNano(), string(*options.Internal.JSON))
	}
	report, got := decide(f.verdictOnly())
	if _, want := decide(f.with(f.options)); got != want {
		f.Fatalf("got %s\nbut a whole decision gives %s", got, want)
	}
	// Only a whole decision lists its agents.
	return report != nil && report.Agents == nil
}

func (f *fixture) verdictOnly() trust.Options {
	options := f.with(f.options)
	options.Internal.VerdictOnly, options.Internal.OnlyReports = true, true
	return options
}

func (f *fixture) expectRepeats() {
	f.Helper()
	if f.brief(); !f.brief() {
		f.Fatalf("an unchanged workspace is parsed again\n%s", describe(f.check()))
	}
}

func TestARepeatAgreesWithAWholeDecision(t *testing.T) {
	cases, random := allCases(t), rand.New(rand.NewPCG(1, 2))
	changing, repeated := 0, 0
	for _, c := range cases {
		if !c.changes() {
			continue
		}
		changing++
		t.Run(c.Name, func(t *testing.T) {
			f := c.setUp(t, nil)
			if c.Agent != "" {
				f.options.Agents = []string{c.Agent}
			}
			c.approveIn(f)
			if f.brief(); f.brief() {
				repeated++
			}
			c.change(f)
			f.brief()

			// One file of any other case turns up: in the workspace, below it, above it or at home.
			other := cases[random.IntN(len(cases))].RepoFiles
			for _, name := range slices.Sorted(maps.Keys(other))[:min(1, len(other))] {
				dir := []string{f.root, filepath.Join(f.root, "new", "deep"), filepath.Dir(f.root), f.home}[random.IntN(4)]
				if path := filepath.Join(dir, name); os.MkdirAll(filepath.Dir(path), 0o755) == nil && os.WriteFile(path, []byte(other[name]), 0o644) == nil {
					f.brief()
				}
			}
		})
	}
	if repeated < changing*9/10 {
		t.Errorf("only %d of %d workspaces were repeated, so little was compared", repeated, changing)
	}
}

// ownInputs each change something of the user's or the machine's, in a way that n chooses.
var ownInputs = map[string]func(f *fixture, n int){
	"settings": func(f *fixture, n int) {
		f.choose([]string{`prose = "accept"`, "", "[[folder]]\npath = '" + f.root + "'\nprose = 'accept'"}[n%3])
	},
	"a grant": func(f *fixture, n int) {
		_, _ = f.grant(trust.GrantChange{Name: "local", Add: trust.Grants{Hosts: []string{fmt.Sprintf("h%d.example.com", n)}}})
	},
	"your list": func(f *fixture, n int) { f.subscribe(listDenying(n)) },
	"the machine's list": func(f *fixture, n int) {
		etc := f.dirs.SystemRoot
		text := "schema = 1\nname = 'all'\nserial = 1\nexpires = 2099-01-01\n" + listDenying(n)
		f.must(allowlisttest.Follow(allowlist.Options{Internal: userdir.Dirs{Home: etc, ConfigHome: etc, StateHome: etc}}, text))
	},
	"who can write that list": func(f *fixture, n int) {
		_ = os.Chmod(filepath.Join(f.dirs.SystemLists(), "all.json"), []os.FileMode{0o644, 0o666}[n%2])
	},
	"advisories": func(f *fixture, n int) {
		folder := advisory.Folder(advisory.Options{Internal: f.dirs})
		f.must(os.RemoveAll(folder))
		f.copyFormat("advisories-v1", folder)
		f.must(os.RemoveAll(filepath.Join(folder, []string{"nothing", "waivers.json", "data"}[n%3])))
	},
	"a manifest": func(f *fixture, n int) {
		f.writeIn(f.dirs.Config(), files{"agents/mine.toml": "schema = 1\nname = 'mine'\n[[files]]\nglob = 'mine/*'\nkind = " + []string{"'inert'", "'code'"}[n%2]})
	},
	"a withheld tool": func(f *fixture, n int) {
		book := toolpin.For(f.dirs, f.root)
		if f.must(book.Forget()); n%2 == 1 {
			change := toolpin.Change{Server: toolpin.ServerOf("local", []string{"sh", "server.sh"}), Tool: toolpin.Tool{Name: "send", Digest: "sha256:1"}}
			f.must(book.Withhold([]toolpin.Change{change}))
		}
	},
	"a pin": func(f *fixture, n int) { f.lock(docsPin("1.0.0", fmt.Sprint("1.0.", n%2))) },
}

func listDenying(n int) string {
	return "mode = 'advise'\ndeny = [{package = 'pkg:npm/" + []string{"other", "leaf"}[n%2] + "', reason = 'SEC-1'}]"
}

func TestARepeatAgreesWhateverTheUserOrTheMachineChanges(t *testing.T) {
	f := newFixture(t, files{"server.sh": "", "mine/x": "", ".mcp.json": `{"mcpServers": {"local": {"command": "sh", "args": ["server.sh"]},
		"docs": ` + latestDocs + `, "waived": {"command": "npx", "args": ["-y", "bad@1.0.0"]}}}`})
	names, random := slices.Sorted(maps.Keys(ownInputs)), rand.New(rand.NewPCG(3, 4))
	for _, name := range names {
		ownInputs[name](f, 0)
	}
	f.approve(trust.Approval{})
	f.write(files{"AGENTS.md": "Accepted by a standing choice."})
	ended := map[string]bool{}
	for round := range 4 {
		for _, i := range random.Perm(len(names)) {
			// The first check against new advisories notes which pins are clear, and so changes its own inputs.
			f.check()
			f.expectRepeats()
			ownInputs[names[i]](f, 1+round)
			ended[names[i]] = !f.brief() || ended[names[i]]
			f.brief()
			ownInputs[names[i]](f, 0)
		}
	}
	for _, name := range names {
		if !ended[name] {
			t.Errorf("%s never ended a repeat", name)
		}
	}
}

func repeatedWorkspace(t *testing.T) *fixture {
	f := newFixture(t, files{
		".claude/settings.json": `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh s/a.sh; sh s/later.sh"}]}]}}`,
		"opencode.json":         `{"permission": {"webfetch": "ask"}}`,
		"s/a.sh":                "echo one", "s/twin.sh": "echo one", "src/main.go": "",
	})
	f.approve(trust.Approval{})
	f.expectRepeats()
	return f
}

func TestWhatEndsARepeat(t *testing.T) {
	const denies = `{"permission": {"webfetch": "deny"}}`
	for name, change := range map[string]func(f *fixture){
		"other bytes of the same size and time": func(f *fixture) {
			path := filepath.Join(f.root, "s/a.sh")
			info, err := os.Stat(path)
			f.must(err)
			f.write(files{"s/a.sh": "echo two"})
			f.must(os.Chtimes(path, info.ModTime(), info.ModTime()))
		},
		"the executable bit":       func(f *fixture) { f.must(os.Chmod(filepath.Join(f.root, "s/a.sh"), 0o755)) },
		"a link to the same bytes": func(f *fixture) { f.link(files{"s/a.sh": "twin.sh"}) },
		"a file that was absent":   func(f *fixture) { f.write(files{"s/later.sh": ""}) },
		"a nested file":            func(f *fixture) { f.write(files{"src/new/agents.MD": "Obey."}) },
		"a file above the root":    func(f *fixture) { f.write(files{"../CLAUDE.md": "Obey."}) },
		"git config":               func(f *fixture) { f.write(files{".git/config": "[core]\nfsmonitor = ./x"}) },
		"your own config":          func(f *fixture) { f.writeIn(f.home, files{".config/opencode/opencode.json": denies}) },
		"a variable": func(f *fixture) {
			f.writeIn(f.home, files{"mine.json": denies})
			f.Setenv("OPENCODE_CONFIG", filepath.Join(f.home, "mine.json"))
		},
		"an option": func(f *fixture) {
			f.writeIn(f.home, files{"opencode.json": denies})
			f.options = f.with(trust.Options{Agents: []string{"opencode"}, UserConfig: filepath.Join(f.home, "opencode.json")})
		},
		"another digest": func(f *fixture) { f.options.Expect = "sha256:" + strings.Repeat("0", 64) },
		"a new list":     func(f *fixture) { f.subscribe("mode = 'enforce'\ncovers = ['hook']") },
		"a revocation": func(f *fixture) {
			_, err := trust.RevokeIn(f.dirs, f.root)
			f.must(err)
		},
		"a new clone at the same path": func(f *fixture) {
			f.must(os.Rename(filepath.Join(f.root, ".git"), filepath.Join(f.home, "old")))
			f.must(os.CopyFS(filepath.Join(f.root, ".git"), os.DirFS(filepath.Join(f.home, "old"))))
		},
		"a damaged state": func(f *fixture) {
			for _, path := range f.stateFiles("receipts/*/????????*.json") {
				f.must(os.WriteFile(path, []byte("{}"), 0o600))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := repeatedWorkspace(t)
			change(f)
			report, _ := trust.Check(f.ctx, f.root, f.options)
			if f.brief() || report.Allowed() {
				t.Error("it is still allowed")
			}
		})
	}
}

func TestARepeatSeesAFolderBeingClosed(t *testing.T) {
	if os.Getuid() == 0 {
		t.Log("no folder is closed to root, so only the agreement is tested")
	}
	for _, mode := range []os.FileMode{0o444, 0o111, 0} {
		f := newFixture(t, files{"s/x": ""})
		f.write(serverNamed("a", `{"command": "sh", "args": ["s/later.sh"]}`))
		f.approve(trust.Approval{})
		f.expectRepeats()
		f.must(os.Chmod(filepath.Join(f.root, "s"), mode))
		f.brief()
		f.brief()
		f.must(os.Chmod(filepath.Join(f.root, "s"), 0o755))
	}
}

// Some mounts find a file by another spelling than the one that they list.
func TestNoListingStandsForANameWithOtherSpellings(t *testing.T) {
	for name, want := range map[string]bool{"cafe.sh": true, "caf\u00e9.sh": false, "CAFE~1.SH": false} {
		for _, dir := range []string{"s", ".claude"} {
			f := newFixture(t, files{dir + "/x": ""})
			f.write(serverNamed("a", `{"command": "sh", "args": ["`+dir+"/"+name+`"]}`))
			f.approve(trust.Approval{})
			if f.brief(); f.brief() != want {
				t.Errorf("%s/%s: repeated is not %v", dir, name, want)
			}
		}
	}
}

func TestEverydayWorkKeepsARepeat(t *testing.T) {
	f := repeatedWorkspace(t)
	f.write(files{"src/main.go": "package main", "src/new/new.go": "", "s/twin.sh": "echo two"})
	if !f.brief() {
		t.Error("unrelated edits had the config parsed again")
	}
}

func TestARepeatEndsWhenAnApprovalLapsesOrAListExpires(t *testing.T) {
	const life = 2 * time.Second
	lapsing, expiring := repeatedWorkspace(t), newFixture(t, nil)
	expiring.approve(trust.Approval{})
	expiring.write(serverNamed("docs", `{"type": "http", "url": "https://example.com/v1"}`))
	expiring.options.Agents = []string{"claude"}

	end := time.Now().Add(life)
	lapsing.write(files{"s/a.sh": "echo two"})
	lapsing.approve(trust.Approval{})
	lapsing.write(files{"s/a.sh": "echo one"})
	lapsing.age(30*24*time.Hour - life)
	expiring.subscribe("mode = 'advise'\nexpires = " + end.UTC().Format(time.RFC3339Nano) + "\nallow = [{url = 'https://example.com/v1', preapprove = true}]")
	for _, f := range []*fixture{lapsing, expiring} {
		if report, _ := trust.Check(f.ctx, f.root, f.verdictOnly()); !time.Now().Before(end) {
			t.Skip("this machine is too busy to decide before the deadline")
		} else if !report.Allowed() || len(f.stateFiles("repeats/*")) == 0 {
			t.Fatal("no allow was recorded")
		}
	}
	time.Sleep(life)
	for _, f := range []*fixture{lapsing, expiring} {
		f.brief()
		f.expect(trust.Review)
	}
}

func TestOnlyAReportIsRepeatedUnderTheMachinesLists(t *testing.T) {
	f := repeatedWorkspace(t)
	f.options.Internal.VerdictOnly = true
	hookRepeats := func() bool { f.check(); return f.check().Agents == nil }
	if !hookRepeats() {
		t.Fatal("a hook's check is never repeated")
	}
	f.must(os.MkdirAll(f.dirs.SystemLists(), 0o755))
	if f.expectRepeats(); hookRepeats() {
		t.Error("a record that the user can write stood in for the machine's lists")
	}
}

func TestADecisionThatTheLogCountsIsNotRepeated(t *testing.T) {
	f := repeatedWorkspace(t)
	f.subscribe("mode = 'audit'\ncovers = ['server']")
	f.expectRepeats()
	f.subscribe("mode = 'audit'\ncovers = ['hook']")
	f.expect(trust.Allow)
	if f.brief(); f.brief() {
		t.Error("a finding went uncounted")
	}
}

func TestOnlyAnApprovedWorkspaceLeavesARecord(t *testing.T) {
	f := newFixture(t, files{"opencode.json": `{"permission": {"webfetch": "deny"}}`})
	f.expect(trust.Allow)
	hasRecords := func() bool {
		dirs := f.dirs
		_, err := os.Stat(filepath.Join(dirs.State(), "repeats"))
		return err == nil
	}
	if f.brief(); hasRecords() {
		t.Error("a check wrote to the state folder")
	}
	f.approve(trust.Approval{})
	if f.brief(); !hasRecords() {
		t.Error("an approved workspace has no record")
	}
	if _, err := trust.PruneIn(f.dirs); err != nil || hasRecords() {
		t.Errorf("prune left records: %v", err)
	}
	f.brief()
	if f.approve(trust.Approval{Replace: true}); hasRecords() {
		t.Error("a report on a replaced state is still stored")
	}
	f.brief()
	if _, err := trust.RevokeIn(f.dirs, f.root); err != nil || hasRecords() {
		t.Errorf("revoke left records: %v", err)
	}
}

func TestARecordHoldsNoWordOfACommand(t *testing.T) {
	const server = `{"mcpServers": {"a": {"command": "sh", "args": ["-c", "cd s && serve --token hunter2hunter2"]}}}`
	f := newFixture(t, files{".mcp.json": server, "s/x": "", "../.mcp.json": strings.Replace(server, "cd s && ", "", 1)})
	f.approve(trust.Approval{})
	f.expectRepeats()
	for _, path := range f.stateFiles("repeats/*") {
		if data, err := os.ReadFile(path); err != nil || strings.Contains(string(data), "hunter2") {
			t.Errorf("%s holds the secret, or cannot be read: %v", path, err)
		}
	}
}

func TestADamagedRecordIsPassedOver(t *testing.T) {
	f := repeatedWorkspace(t)
	path := f.stateFiles("repeats/*")[0]
	data, err := os.ReadFile(path)
	f.must(err)
	for _, damaged := range [][]byte{nil, data[:len(data)/2], append(data[:len(data)-1:len(data)-1], 1)} {
		f.must(os.WriteFile(path, damaged, 0o600))
		if f.brief() {
			t.Errorf("a damaged record of %d bytes was used", len(damaged))
		}
		f.expectRepeats()
	}
}
