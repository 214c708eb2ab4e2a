package run

import (
	"context"
	"os"
	"slices"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/watch/internal/guard"
)

// newGuard is called before anything is approved, so the repository must not choose a list's source, or a credential
// helper by PATH. It reports false if the user's folders lie in a workspace, which the decision then refuses.
func (r *session) newGuard() (guard.Guard, bool) {
	env := os.Environ()
	for _, dir := range append([]string{r.cwd}, r.folders...) {
		for _, root := range likelyRoots(dir) {
			if r.dirs.CheckOutside(root) != nil {
				return guard.Guard{}, false
			}
			env = safeenv.Of(r.dirs, root).ToolEnvironment(env)
		}
	}
	return guard.Guard{Dirs: r.dirs, Env: companion.Environment(r.dirs, env), Notify: r.notify, Progress: r.Progress}, true
}

// syncStaleLists refreshes the allowlists that are due.
func (r *session) syncStaleLists(ctx context.Context) {
	var safe bool
	if r.guard, safe = r.newGuard(); safe {
		r.guard.SyncDue(ctx)
	}
}

// admitLaunches holds all that the agent will start to the allowlists and advisories: what the decisions could not
// see into, the user's own servers and plugins, and the settings among its arguments. Own is as from admitUserScope.
func (r *session) admitLaunches(ctx context.Context, own []*workspace) (err error) {
	r.guard.Dirs, r.guard.Root, r.guard.Notify = r.dirs, r.workspaces[0].root, r.notify
	if r.lists, err = r.guard.Lists(); err != nil {
		return err
	}
	for _, w := range r.workspaces {
		if w.launches, err = r.launchesOf(w.report); err == nil {
			err = r.guard.Admit(ctx, r.lists, w.launches)
		}
		if err != nil {
			return err
		}
	}
	// The way to be rid of a denied server or plugin must stay open.
	removesServer := len(r.argv) > 2 && r.argv[1] == "mcp" && r.argv[2] == "remove"
	if !r.guard.Binds(r.lists) || r.agent.Name == "" || removesServer || r.onlyEditsExtensions() {
		return nil
	}
	if r.own, err = r.ownLaunches(ctx); err != nil {
		return err
	}
	for _, w := range own {
		approved, err := r.launchesOf(w.report)
		if err != nil {
			return err
		}
		takePins(r.own, approved)
	}
	return r.guard.Admit(ctx, r.lists, r.own)
}

// takePins gives each item that is approved its launches with their pins. Those run, and not the newest releases.
func takePins(items, approved []guard.Item) {
	for i, item := range items {
		for _, other := range approved {
			if len(item.Command) > 0 && item.Shimmed && other.Shimmed && slices.Equal(item.Command, other.Command) {
				items[i].Launches = other.Launches
			}
		}
	}
}

func (r *session) launchesOf(report *trust.Report) ([]guard.Item, error) {
	var agents []string
	if r.agent.Name != "" {
		agents = []string{r.agent.Name}
	}
	explained, err := report.Explain(agents...)
	return guardItems(explained, true), err
}

func (r *session) ownLaunches(ctx context.Context) ([]guard.Item, error) {
	first := r.workspaces[0]
	options := trust.Options{UserConfig: first.options.UserConfig, Manifests: first.options.Manifests}
	explained, err := trust.ExplainStart(ctx, first.dir, r.agent.Name, r.argv[1:], options)
	return guardItems(explained, false), err
}

func guardItems(explained []trust.Explanation, judged bool) (items []guard.Item) {
	for _, item := range explained {
		// Several agents read an item alike.
		for _, subject := range slices.CompactFunc(item.Subjects, func(a, b allowlist.Subject) bool { return a.Digest == b.Digest }) {
			subject.Launches = slices.Clone(subject.Launches)
			for i, launch := range subject.Launches {
				if launch.Bypass != "" {
					subject.Launches[i].Pin = nil // what runs is whatever the registry has now
				}
			}
			shimmed := !slices.Contains(subject.Env, "PATH") && !slices.ContainsFunc(subject.Launches, func(l allowlist.Launch) bool {
				return !l.Indirect && (l.Bypass != "" || l.Tool().Ecosystem == "")
			})
			items = append(items, guard.Item{Name: item.ID, Root: item.Root, Subject: subject, Judged: judged, Shimmed: shimmed})
		}
	}
	return items
}

// launches returns all that the agent may have started.
func (r *session) launches() []guard.Item {
	items := slices.Clone(r.own)
	for _, w := range r.workspaces {
		items = append(items, w.launches...)
	}
	return items
}

// logLaunch records the start. A shim records its own launch when it happens, so only the packages that will not
// pass one, or whose shim cannot write, are recorded here.
func (r *session) logLaunch() {
	report := r.workspaces[0].report
	entries := []auditlog.Entry{{Event: "launch", Root: report.Root, Digest: report.Digest, Detail: r.name}}
	for _, item := range r.launches() {
		item.Launches = slices.DeleteFunc(slices.Clone(item.Launches), func(l allowlist.Launch) bool {
			hasShim := r.guard.Binds(r.lists) || l.Pin != nil
			return l.Indirect || item.Shimmed && hasShim && !r.sealed()
		})
		entries = append(entries, r.guard.LaunchEntries(r.lists, item, item.Name+", which "+r.name+" was started with")...)
	}
	// A fresh container may have no state folder to write to.
	if err := auditlog.Append(r.dirs, entries...); err != nil && len(r.lists) > 0 {
		r.notify(err.Error())
	}
}

// checkedTrees returns the trees that were resolved for the lists, which a sealed shim could not install itself.
func (r *session) checkedTrees() (pins []lockfile.Pin) {
	for _, item := range r.launches() {
		for _, launch := range item.Launches {
			if item.Shimmed && launch.Pin != nil {
				pins = append(pins, *launch.Pin)
			}
		}
	}
	return pins
}
