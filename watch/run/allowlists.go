package run

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// syncStaleLists refreshes the allowlists that are due. A failure is only a warning: the decision that
// follows applies the last good list, and fails by itself if there is none.
func (r *session) syncStaleLists(ctx context.Context) {
	lists, _ := allowlist.Subscriptions(allowlist.Options{Internal: r.dirs})
	if !slices.ContainsFunc(lists, func(list allowlist.Subscription) bool { return list.Due }) {
		return
	}
	// Nothing is approved yet, so the repository must not choose a source, or a credential helper by PATH.
	env := os.Environ()
	for _, dir := range append([]string{r.cwd}, r.folders...) {
		for _, root := range likelyRoots(dir) {
			if r.dirs.CheckOutside(root) != nil {
				return
			}
			env = safeenv.Of(r.dirs, root).ToolEnvironment(env)
		}
	}
	command, err := companion.Command(ctx, companion.Environment(r.dirs, env), "allowlist", "sync", "--stale", "--json")
	if err != nil {
		r.notify("an allowlist is due for a sync, but " + err.Error())
		return
	}
	out, err := command.Output()
	var reply struct{ Error struct{ Message string } }
	if json.Unmarshal(out, &reply) == nil && reply.Error.Message != "" {
		r.notify(strings.Split(reply.Error.Message, "\n")...)
	} else if err != nil {
		r.notify("cannot sync the allowlists: " + err.Error())
	}
}
