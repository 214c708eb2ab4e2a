//go:build linux || darwin

package launch

import (
	"context"
	"os"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/watch/pinned"
)

// holdToPins verifies the approved packages, and returns the environment in which the agent gets them.
func (r *run) holdToPins(ctx context.Context, env []string) (_ []string, err error) {
	for _, w := range r.workspaces {
		if w.pins, err = pinned.Prepare(ctx, w.report, os.Stderr); err != nil {
			if fault.CodeOf(err) == fault.Verification {
				r.logBlock(w.report, "did not start "+r.name+", since a package failed verification")
			}
			return nil, err
		}
		env = w.pins.Env(env)
	}
	return env, nil
}

func (r *run) releasePins() {
	for _, w := range r.workspaces {
		if w.pins == nil {
			continue
		}
		if err := w.pins.Close(); err != nil {
			r.notify(os.Stderr, safetext.Redact(err.Error()))
		}
	}
}

// updatePins follows decisions that allow. A failure is only told: a shim verifies again before it starts anything.
func (s *supervisor) updatePins(ctx context.Context, changes ...change) {
	for _, c := range changes {
		if err := c.pins.Update(ctx, c.Report, s.notices()); err != nil {
			s.notify(s.notices(), safetext.Redact(err.Error()))
		}
	}
}
