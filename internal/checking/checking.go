// Package checking holds the options of trust.Check that only this module's own callers may set. Each is
// safe only if the caller keeps a promise, which its comment states.
package checking

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/trustgate/trustgate/internal/userdir"
)

// Options steer one decision. The zero value changes nothing.
type Options struct {
	// Dirs replace the user's folders that the environment names. Hooks and shims set them, because a
	// repository can choose the environment that those run in.
	Dirs userdir.Dirs
	// Hidden files count as absent. The caller must really keep them from the agent.
	Hidden userdir.Paths
	// Replaced files, by their real paths, count as having this content. The caller must give the agent the same.
	Replaced map[string][]byte
	// Sealed promises that a filtered view is what every program of the agent's will find on disk, git too.
	Sealed bool
	// Session and Search are updated by the decision, so two decisions must not share one at the same time.
	Session *Session
	Search  *Search
	// Unwrapped says that the agent was not started by `trust run`, and asks for a notice of what then runs unconfined.
	Unwrapped bool
	// VerdictOnly lets the answer come from the cache of earlier allows. The report then has no items or
	// files, so the caller must need only the decision, the notices and JSON.
	VerdictOnly bool
	// OnlyReports lets that cache answer also on a machine that has allowlists of its own. The user can write the
	// cache, so the caller must not be what holds the user to those lists.
	OnlyReports bool
	// JSON, if set, receives the JSON form of the whole report, from the cache too.
	JSON *json.RawMessage
	// LateAfter, if set, makes a watcher send ErrLate when a change has gone unjudged for so long. The decision
	// follows as another event, so the caller must wait for it.
	LateAfter time.Duration
}

// ErrLate stands for a decision that is not back yet.
var ErrLate = errors.New("the decision is not back yet")

// Copy returns the options to read or change. A nil o gives the zero value.
func Copy(o *Options) Options {
	if o == nil {
		return Options{}
	}
	return *o
}

// Session carries the start of an agent's run from one decision to the next. It is for callers that have no
// report to pass as trust.Options.Since: a hook is a new process each time.
type Session struct {
	// Start is written by each decision that allows. It is empty until the first.
	Start json.RawMessage
	// Strict keeps the restrictions of the start, but makes none of the exceptions for a running agent.
	Strict bool
}

// Search lets a watcher skip the search of the whole tree for nested agent files. It remembers only where
// such files are. Every file that is judged is still read again.
type Search struct {
	// Last is the previous decision's record of its search. Nil asks for a whole search.
	Last any
	// Changed must hold each such file that has come or gone since then, or a folder above it.
	Changed []string
}
