package launch

import (
	"context"
	"os"

	"github.com/trustgate/trustgate/cmd/internal/launch/process"
)

// start runs the agent to its end. On Windows nothing watches it.
func (r *run) start(_ context.Context, program string) (int, error) {
	argv, env, release := r.command()
	defer release()
	for _, w := range r.workspaces {
		r.notify(os.Stderr, w.report.Notices...)
	}
	return process.Replace(program, argv, env)
}
