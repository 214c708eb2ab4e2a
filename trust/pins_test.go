package trust_test

import (
	"crypto/sha512"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
)

const latestDocs = `{"command": "npx", "args": ["-y", "docs"]}`

func docsPin(version, leafVersion string) lockfile.Pin {
	member := func(name, version string) lockfile.Package {
		sum := sha512.Sum512([]byte(name + version))
		return lockfile.Package{Name: name, Version: version, Digests: []string{"sha512-" + base64.StdEncoding.EncodeToString(sum[:])}}
	}
	return lockfile.Pin{Request: "npm:docs", Ecosystem: lockfile.NPM, Name: "docs", Version: version,
		Packages: []lockfile.Package{member("docs", version), member("leaf", leafVersion)}}
}

func (f *fixture) lock(pins ...lockfile.Pin) {
	f.Helper()
	data, err := lockfile.Format(pins)
	f.must(err)
	f.write(files{lockfile.FileName: string(data)})
}

func (f *fixture) show(pins ...lockfile.Pin) *trust.Report {
	f.Helper()
	report, err := f.check().WithPins(pins, nil)
	f.must(err)
	return report
}

// runsWith requires the version that every approved launch is pinned to, or "" for none.
func (f *fixture) runsWith(want string) {
	f.Helper()
	packages, err := f.check().Packages()
	f.must(err)
	approved := 0
	for _, p := range packages {
		if p.Status != trust.StatusApproved || p.Offer {
			continue
		}
		if approved++; p.Pin == nil && want != "" || p.Pin != nil && p.Pin.Version != want {
			f.Fatalf("%s for %s has the pin %+v, want %q", p.Item, p.Agent, p.Pin, want)
		}
	}
	if approved == 0 {
		f.Fatal("no launch is approved")
	}
}

func TestApprovalTakesOnlyThePinsThatWereShown(t *testing.T) {
	f := newFixture(t, serverNamed("docs", latestDocs))
	f.show(docsPin("1.0.0", "1.0.0"))
	f.write(files{"CLAUDE.md": "Use tabs.\n"})
	if _, err := trust.Approve(f.ctx, f.root, trust.Approval{Options: f.with(trust.Options{}), Digest: f.check().Digest}); fault.CodeOf(err) != fault.Unpinned {
		t.Fatalf("a review of another digest gave its pins: %v", err)
	}
	seen := f.show(docsPin("1.0.0", "1.0.0"))
	f.show(docsPin("2.0.0", "1.0.0"))
	f.approve(trust.Approval{Reviewed: seen})
	f.runsWith("1.0.0")

	if f.show(docsPin("2.0.0", "1.0.0")).Allowed() {
		t.Error("a move needs no review")
	}
	f.expect(trust.Allow)
	f.runsWith("1.0.0")
	f.approve(trust.Approval{Items: []string{}})
	f.runsWith("1.0.0")
}

func TestPinsOutliveOtherApprovals(t *testing.T) {
	f := newFixture(t, serverNamed("docs", latestDocs))
	f.show(docsPin("1.0.0", "1.0.0"))
	f.approve(trust.Approval{})
	f.write(files{"AGENTS.md": "Use tabs.\n"})
	f.options.Agents = []string{"codex"}
	f.approve(trust.Approval{})
	f.options.Agents = nil
	f.runsWith("1.0.0")
	f.approve(trust.Approval{Replace: true})
	f.runsWith("1.0.0")
	f.approve(trust.Approval{ForgetChoices: true})
	f.runsWith("1.0.0")

	// Neither a new argument, nor a claim that the package is the project's own, nor a run on a digest unpins it.
	f.write(serverNamed("docs", `{"command": "npx", "args": ["docs", "--new"]}`))
	f.approve(trust.Approval{})
	f.write(files{"package.json": `{"dependencies": {"docs": "*"}}`})
	f.runsWith("1.0.0")
	f.options.Expect = f.check().Digest
	f.runsWith("1.0.0")
}

func TestAPinAboveTheRootHoldsInEveryWorkspace(t *testing.T) {
	f := newFixture(t, nil)
	f.options.Agents = []string{"claude"}
	f.writeIn(filepath.Dir(f.root), serverNamed("docs", latestDocs))
	f.show(docsPin("1.0.0", "1.0.0"))
	f.approve(trust.Approval{})
	f.root += "-sibling"
	f.write(files{"README": ""})
	f.git("init", "-q")
	f.runsWith("1.0.0")
}

func TestTheLockHasNoVote(t *testing.T) {
	f := newFixture(t, serverNamed("docs", latestDocs))
	f.approve(trust.Approval{})
	f.lock(docsPin("1.0.0", "1.0.0"))
	f.expect(trust.Review)
	f.runsWith("")
	f.approve(trust.Approval{})
	f.runsWith("1.0.0")

	f.lock(docsPin("1.0.0", "6.6.6"))
	f.expect(trust.Review)
	f.remove(lockfile.FileName)
	f.expect(trust.Allow)
	f.runsWith("1.0.0")

	other := docsPin("1.0.0", "1.0.0")
	other.Name = "leaf"
	f.lock(other)
	if item := f.item(f.expect(trust.Review), lockfile.FileName); !item.Unverifiable || !strings.Contains(item.Summary, "not what is asked for") {
		t.Errorf("%+v", item)
	}
}

func TestChoosingALaunchTakesItsLockedPin(t *testing.T) {
	f := newFixture(t, serverNamed("docs", latestDocs))
	f.lock(docsPin("1.0.0", "1.0.0"))
	f.approve(trust.Approval{Items: []string{docsID}})
	f.expect(trust.Allow)
	f.runsWith("1.0.0")
}

func TestDiffShowsPins(t *testing.T) {
	f := newFixture(t, serverNamed("docs", latestDocs))
	f.lock(docsPin("1.0.0", "1.0.0"))
	f.commit()
	for _, step := range []struct {
		pins []lockfile.Pin
		want trust.Decision
	}{{[]lockfile.Pin{docsPin("1.0.0", "1.0.0")}, trust.Allow}, {[]lockfile.Pin{docsPin("1.0.0", "1.1.0")}, trust.Review}, {nil, trust.Review}} {
		f.lock(step.pins...)
		report, err := f.tryDiff("HEAD")
		if f.must(err); report.Decision != step.want || step.want == trust.Review && !f.item(report, "trust.lock#npm:docs").Pending() {
			t.Errorf("%v: %+v", step.pins, report)
		}
	}
}

func TestDenialsReachPinnedDependencies(t *testing.T) {
	f := newFixture(t, serverNamed("docs", latestDocs))
	f.subscribe("mode = 'advise'\ndeny = [{package = 'pkg:npm/leaf', versions = '6.6.6'}, {package = 'pkg:npm/docs', versions = '<1'}]")
	f.expect(trust.Deny)
	if got := f.show(docsPin("1.0.0", "6.6.6")).Decision; got != trust.Deny {
		t.Errorf("got %s", got)
	}
	f.show(docsPin("1.0.0", "1.0.0"))
	f.approve(trust.Approval{})
	f.expect(trust.Allow)
	f.lock(docsPin("1.0.0", "6.6.6"))
	f.expect(trust.Deny)
}

// The stored pin is the fixture of its format. A check does not open it, and a launch refuses an edited one.
func TestStoredPin(t *testing.T) {
	f := newFixture(t, serverNamed("docs", latestDocs))
	f.lock(docsPin("1.0.0", "1.0.0"))
	f.approve(trust.Approval{})
	f.remove(lockfile.FileName)
	stored, err := os.ReadFile(filepath.Join(testtool.Root(t), "testdata", "formats", "pin-v1", "pin.json"))
	f.must(err)
	path := f.stateFiles("pins/c6df06d8d34d3ee4a1114b09393fe5008ec7f59c782dacf6ce2c4eec4c978517.json")[0]
	f.must(os.WriteFile(path, stored, 0o600))
	f.runsWith("1.0.0")
	f.must(os.WriteFile(path, []byte(strings.Replace(string(stored), `"leaf"`, `"evil"`, 1)), 0o600))
	if _, err := f.expect(trust.Allow).Packages(); fault.CodeOf(err) != fault.Verification {
		t.Errorf("got %v", err)
	}
}
