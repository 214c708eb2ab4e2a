package watch

import (
	"context"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/watch/internal/guard"
)

// JudgeCommand returns [trust.ErrDenied] if a shell line that the agent is about to run would launch a package that
// an allowlist denies, or known malware. It uses no network, so it does not know the package's dependencies.
func JudgeCommand(ctx context.Context, c Call, line string) error {
	item := guard.Command([]string{"sh", "-c", line}, nil)
	if len(item.Launches) == 0 {
		return nil
	}
	dirs, err := checking.Copy(c.Internal).Dirs.OrCurrent()
	if err != nil {
		return err
	}
	g := guard.Guard{Dirs: dirs, Notify: func(...string) {}}
	lists, err := g.Lists()
	if err != nil || !g.Binds(lists) {
		return err
	}
	if len(c.Folders) > 0 {
		g.Root = c.Folders[0]
		g.Place(&item, g.Root)
	}
	for i := range item.Launches {
		item.Launches[i].Indirect = true
	}
	return g.Admit(ctx, lists, []guard.Item{item})
}
