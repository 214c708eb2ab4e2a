package trust_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

// testCase is a small workspace with the right decision. The cases are model-written and model-labelled.
type testCase struct {
	Name, Agent, Start string
	UserFiles          files `json:"user_files"`
	RepoFiles          files `json:"repo_files"`
	Symlinks           files
	// If any "then" field is set, the workspace is approved first, and the decision is the one after the change.
	ApproveFlags  []string `json:"approve_flags"`
	ThenFiles     files    `json:"then_files"`
	ThenSymlinks  files    `json:"then_symlinks"`
	ThenUserFiles files    `json:"then_user_files"`
	ThenRemove    []string `json:"then_remove"`
	// Expect is allow, review or either; or open: it asks, or an item was open before the change; or covered: it asks,
	// and all code is covered.
	Expect               string
	Kinds                map[string]trust.Kind
	Why, Checked, Source string
}

// allCases returns the cases, each named after its file.
func allCases(t *testing.T) (all []testCase) {
	paths, err := filepath.Glob("../testdata/cases/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var cases []testCase
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&cases); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		for _, c := range cases {
			c.Name = strings.TrimSuffix(filepath.Base(path), ".json") + "/" + c.Name
			all = append(all, c)
		}
	}
	return all
}

func TestCases(t *testing.T) {
	for _, c := range allCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			if c.Agent == "" {
				c.replay(t, nil)
				return
			}
			c.replay(t, []string{c.Agent})
			if c.Expect == "review" {
				// Judging more agents may never turn a review into an allow.
				c.Kinds = nil
				c.replay(t, nil)
			}
		})
	}
}

func (c testCase) setUp(t *testing.T, agents []string) *fixture {
	f := newFixture(t, c.RepoFiles)
	f.options.Agents, f.start = agents, c.Start
	f.writeIn(f.home, c.UserFiles)
	f.link(c.Symlinks)
	f.must(os.MkdirAll(filepath.Join(f.root, c.Start), 0o755))
	return f
}

func (c testCase) changes() bool {
	return c.ThenFiles != nil || c.ThenRemove != nil || c.ThenUserFiles != nil || c.ThenSymlinks != nil
}

func (c testCase) approveIn(f *fixture) {
	f.approve(trust.Approval{AcceptProse: slices.Contains(c.ApproveFlags, "accept-prose")})
	f.expect(trust.Allow)
}

func (c testCase) change(f *fixture) {
	f.remove(c.ThenRemove...)
	f.write(c.ThenFiles)
	f.link(c.ThenSymlinks)
	f.writeIn(f.home, c.ThenUserFiles)
}

func (c testCase) replay(t *testing.T, agents []string) {
	f := c.setUp(t, agents)
	has := func(report *trust.Report, reach trust.Reach) bool {
		return slices.ContainsFunc(report.Items, func(item trust.Item) bool { return item.Reach == reach })
	}
	if c.changes() {
		if c.approveIn(f); c.Expect == "open" && has(f.check(), trust.ReachOpen) {
			c.Expect = "either"
		}
		c.change(f)
	}
	report := f.check()
	if c.Expect == "covered" && (has(report, trust.ReachOpen) || !has(report, trust.ReachCovered)) {
		t.Errorf("not all code is covered: %+v", report.Items)
	}
	if c.Expect == "open" || c.Expect == "covered" {
		c.Expect = "review"
	}
	if c.Expect != "either" && string(report.Decision) != c.Expect {
		t.Errorf("agents %v: decision is %s, want %s: %s\n%s", agents, report.Decision, c.Expect, c.Why, describe(report))
	}
	for id, kind := range c.Kinds {
		if got := f.item(report, id).Kind; got != kind {
			t.Errorf("%s has kind %s, want %s", id, got, kind)
		}
	}
	f.must(filepath.WalkDir(filepath.Dir(f.root), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == "marker" {
			t.Errorf("%s exists: repository code ran", path)
		}
		return err
	}))
}
