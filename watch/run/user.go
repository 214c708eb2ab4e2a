package run

import (
	"context"
	"slices"

	"github.com/trustgate/trustgate/trust"
)

// admitUserScope returns the workspace of the user's own extensions once it allows. There is none for a user who never
// approved them.
func (r *session) admitUserScope(ctx context.Context) ([]*workspace, error) {
	dir, held, err := trust.UserScope()
	if err != nil || !held || r.onlyEditsExtensions() {
		return nil, err
	}
	w := &workspace{dir: dir, root: dir, options: trust.Options{Agents: r.judgedAgents(), Manifests: r.Manifests}}
	for {
		if err := r.decide(ctx, w); err != nil {
			return nil, err
		}
		if w.report.Allowed() {
			return []*workspace{w}, nil
		}
		answer := Unanswered
		if w.report.Decision == trust.Review {
			if answer, err = r.askOnTerminal(ctx, Question{Kind: Review, Report: w.report, Options: w.options}); err != nil {
				return nil, err
			}
		}
		switch answer {
		case CheckAgain:
		case Unanswered:
			// A restricted start leaves out the project's files, and none of these.
			return nil, r.refuse(w.report, "did not start "+r.name)
		default:
			return nil, r.quit(w.report)
		}
	}
}

// onlyEditsExtensions reports whether the command adds or removes extensions and starts none. The way to be rid of one
// that was declined must stay open, and the next start asks about one that was added.
func (r *session) onlyEditsExtensions() bool {
	return !r.wrapped && len(r.argv) > 2 && slices.Contains(r.agent.Internal.Extensions.Editing, r.argv[1]+" "+r.argv[2])
}

// subject is what messages call the workspace.
func (w *workspace) subject() string {
	if w.report.User {
		return "your own set of extensions"
	}
	return "its workspace"
}
