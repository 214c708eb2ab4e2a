//go:build linux || darwin

package run

import (
	"context"
	"slices"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/watch/internal/server"
)

// holdToPins verifies the approved packages, and returns the environment in which the agent gets them.
func (r *session) holdToPins(ctx context.Context, env []string) (_ []string, err error) {
	// The first workspace's shims end up first on PATH, so its pin wins where another approves the same launch.
	var earlier *server.Session
	for _, w := range slices.Backward(r.workspaces) {
		if w.pins, err = server.Prepare(ctx, w.report, r.workspaces[0].report, earlier, r.Progress); err != nil {
			if fault.CodeOf(err) == fault.Verification {
				r.logBlock(w.report, "did not start "+r.name+", since a package failed verification")
			}
			return nil, err
		}
		env, earlier = w.pins.Env(env), w.pins
	}
	if r.sealed() {
		if err := server.PrepareTrees(ctx, r.guard, r.checkedTrees()); err != nil {
			r.notify(safetext.Redact(err.Error()))
		}
	}
	return env, nil
}

// wrap returns the command line and environment with which the agent starts each confined item through the gate.
func (r *session) wrap(argv, env []string) (_, _ []string, err error) {
	var sessions []*server.Session
	for _, w := range r.workspaces {
		sessions = append(sessions, w.pins)
	}
	// The flags of a program that starts the agent are not the agent's.
	if r.agent.Name == "" || r.wrapped {
		return server.Wrap(sessions, nil, append([]string{r.agent.Name}, r.alsoNamed...), argv, env)
	}
	return server.Wrap(sessions, (*agents.Manifest)(r.agent), nil, argv, env)
}

func (r *session) releasePins() {
	for _, w := range r.workspaces {
		if w.pins == nil {
			continue
		}
		r.notify(w.pins.Hints()...)
		if err := w.pins.Close(); err != nil {
			r.notify(safetext.Redact(err.Error()))
		}
	}
}

// updatePins follows decisions that allow. A failure is only told: a shim verifies again before it starts anything.
func (s *supervisor) updatePins(ctx context.Context) {
	for _, w := range s.workspaces {
		if err := w.pins.Update(ctx, s.latest[w].Report, s.latest[s.workspaces[0]].Report, s.Progress); err != nil {
			s.notify(safetext.Redact(err.Error()))
		}
	}
}
