// Package since carries the start of a run from one decision to the next, for callers that hold no report
// to pass as Options.Since: a hook is a new process each time.
package since

import (
	"context"
	"encoding/json"
)

// Memo is read by each decision, and brought up to date by each one that allows.
type Memo struct {
	// Start is the decision's own record. While it is empty, nothing has started.
	Start json.RawMessage
	// Strict keeps the restrictions of the start, and waives nothing for a running agent.
	Strict bool
}

type contextKey struct{}

// With gives a memo to the decisions under the returned context, which must not overlap.
func With(ctx context.Context, memo *Memo) context.Context {
	return context.WithValue(ctx, contextKey{}, memo)
}

// From returns the memo given to With, or nil.
func From(ctx context.Context) *Memo {
	memo, _ := ctx.Value(contextKey{}).(*Memo)
	return memo
}
