package trust

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/trustgate/trustgate/internal/checking"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// runStart is what later decisions need to know of the one that an agent was started with.
type runStart struct {
	Root string    `json:"root"`
	At   time.Time `json:"at"`
	// Expected is true when a digest stood in for a receipt. State is then the reference for the whole run.
	Expected bool `json:"expected,omitempty"`
	// State holds all that was loaded. An item that no receipt held has the standing Tighter.
	State *receipt.State `json:"state"`
	// GitStamp is cheap, and was taken at the start. GitState is exact, and is taken while the stamp still holds.
	GitStamp string `json:"gitStamp"`
	GitState string `json:"gitState,omitempty"`
	// Answers holds the digest of each item of saved answers that has been let through.
	Answers map[string]string `json:"answers,omitempty"`

	// strict makes no exceptions for a running agent: the start then only adds its restrictions.
	strict bool
	mutex  sync.Mutex
}

// runStart returns the report as the start of a run in w, or nil if it is none.
func (r *Report) runStart(w *workspace) *runStart {
	if r == nil || r.judged == nil || r.Root != w.Root {
		return nil
	}
	j := r.judged
	j.startOnce.Do(func() {
		if j.start != nil {
			return
		}
		var builder receipt.Builder
		for i, a := range j.agents {
			var records []receipt.Record
			for _, f := range j.findings[i] {
				record := receipt.Record{Item: f.item, Standing: receipt.Approved}
				if f.change != "" && f.item.ByMerge {
					record.Standing = receipt.Tighter
				}
				if f.change != StatusRemoved && !f.derived {
					records = append(records, record)
				}
			}
			builder.Set(a.Name, records, nil)
		}
		builder.State().Pins = j.approvedPins
		j.start = &runStart{Root: j.Root, At: j.at, Expected: j.expected && r.Allowed(), State: builder.State(), GitStamp: j.gitStamp}
	})
	return j.start
}

// holdToStart applies the rules for a running agent.
func (j *judgement) holdToStart(start *runStart) error {
	if !start.strict {
		j.acceptProse("it will need review at the next start")
		j.acceptAnswers(start)
	}
	for i, a := range j.agents {
		// An approval during the run is a new start.
		if s := cmp.Or(j.older[i], j.summary); s != nil && s.Approved.After(start.At) && s.Checkout == j.Root {
			continue
		}
		if err := j.keepRestrictions(i, a, start.State.Of(a.Name)); err != nil {
			return err
		}
	}
	return nil
}

// keepRestrictions makes it need review to weaken a restriction that needed no receipt at the start.
func (j *judgement) keepRestrictions(i int, a *loaded, atStart []receipt.Record) error {
	unreceipted := func(record *receipt.Record) bool { return record != nil && record.Standing == receipt.Tighter }
	changes := match(a.items, atStart)
	if !slices.ContainsFunc(changes, func(f *finding) bool { return f.change != "" && unreceipted(f.before) }) {
		return nil
	}
	// The reference is today's items with only those restrictions put back. The receipt judges the rest.
	var ref reference
	for _, f := range changes {
		if unreceipted(f.before) {
			ref.records = append(ref.records, *f.before)
		} else if f.change != StatusRemoved {
			ref.records = append(ref.records, receipt.Record{Item: f.item, Standing: receipt.Approved})
		}
	}
	findings, err := j.judge(a, ref)
	if err != nil {
		return err
	}
	for _, f := range findings {
		if !f.pending() || !unreceipted(f.before) || f.item.SavedAnswers {
			continue
		}
		f.item.Notes = append(slices.Clip(f.item.Notes), "this restriction held when the agent started")
		j.addPending(i, f)
	}
	return nil
}

// acceptAnswers lets through the allow rules that an agent saves when the user answers "always allow",
// unless a checkout or a pull may have brought them.
func (j *judgement) acceptAnswers(start *runStart) {
	start.mutex.Lock()
	defer start.mutex.Unlock()
	if start.GitState == "" && start.GitStamp == j.gitStamp {
		start.GitState = j.GitState()
	}
	var paths []string
	for f := range j.all {
		if !f.item.SavedAnswers || f.status != StatusNew && f.status != StatusChanged || f.change == "" {
			continue
		}
		if start.Answers[f.item.ID] == f.item.Digest || j.gitLeftAlone(f.item.Path, start) {
			if start.Answers == nil {
				start.Answers = map[string]string{}
			}
			start.Answers[f.item.ID], f.status, paths = f.item.Digest, StatusApproved, append(paths, f.item.Path)
		}
	}
	if len(paths) > 0 {
		j.notices = append(j.notices, fmt.Sprintf("allow rules were added to %s: they will need review at the next start", brief(paths)))
	}
}

// gitLeftAlone reports whether git cannot have written the named file since the start.
func (j *judgement) gitLeftAlone(name string, start *runStart) bool {
	// A submodule is pulled with no change to our own HEAD and index.
	if j.inNestedRepository(userdir.Canonical(filepath.Join(j.Root, name))) {
		return false
	}
	return start.GitState != "" && start.GitState == j.GitState() && j.GitRested(j.gitStamp)
}

// startOf returns a report that stands for a session's start. It is nil if that is missing or damaged, and the
// decision is then a plain one.
func startOf(session *checking.Session) *Report {
	start := &runStart{strict: session.Strict}
	if json.Unmarshal(session.Start, start) != nil || start.State == nil || start.Expected {
		return nil
	}
	for _, loaded := range start.State.Agents {
		if slices.ContainsFunc(loaded.Records, func(i int) bool { return i < 0 || i >= len(start.State.Records) }) {
			return nil
		}
	}
	return &Report{Root: start.Root, judged: &judgement{start: start}}
}

// saveStart writes the start into a session. A report that allows becomes the start, if there was none.
func (r *Report) saveStart(session *checking.Session) {
	j := r.judged
	start := j.options.Since.runStart(j.workspace)
	if start == nil {
		start = r.runStart(j.workspace)
		// The state is read on every tool call, and is needed only for its restrictions.
		if !slices.ContainsFunc(start.State.Records, func(record receipt.Record) bool { return record.Standing == receipt.Tighter }) {
			start.State = new(receipt.Builder).State()
		}
	}
	// All that git has brought so far is accounted for, so a commit does not spoil the answers saved after it.
	if !session.Strict && (start.GitStamp != j.gitStamp || start.GitState == "") {
		if state := j.GitState(); j.GitStamp() == j.gitStamp {
			start.GitStamp, start.GitState = j.gitStamp, state
		}
	}
	if data, err := json.Marshal(start); err == nil {
		session.Start = data
	}
}
