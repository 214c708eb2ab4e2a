package trust

import (
	"encoding/json"
	"slices"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// recall returns a report that stands for the start in a memo, or nil. A damaged memo waives nothing.
func recall(memo *checking.Session) *Report {
	start := &runStart{strict: memo.Strict}
	if json.Unmarshal(memo.Start, start) != nil || start.State == nil || start.Expected {
		return nil
	}
	for _, loaded := range start.State.Agents {
		if slices.ContainsFunc(loaded.Records, func(i int) bool { return i < 0 || i >= len(start.State.Records) }) {
			return nil
		}
	}
	return &Report{Root: start.Root, judged: &judgement{start: start}}
}

// remember notes a report that allows: as the start, if there was none.
func (r *Report) remember(memo *checking.Session) {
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
	if !memo.Strict && (start.GitStamp != j.gitStamp || start.GitState == "") {
		if state := j.GitState(); j.GitStamp() == j.gitStamp {
			start.GitStamp, start.GitState = j.gitStamp, state
		}
	}
	if data, err := json.Marshal(start); err == nil {
		memo.Start = data
	}
}
