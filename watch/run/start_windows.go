package run

import (
	"context"

	"github.com/trustgate/trustgate/watch/internal/process"
)

// start runs the agent to its end. On Windows nothing watches it.
func (r *session) start(_ context.Context, program string) (int, error) {
	argv, env, release := r.command()
	defer release()
	for _, w := range r.workspaces {
		r.notify(w.report.Notices...)
	}
	return process.Run(program, argv, env, "")
}
