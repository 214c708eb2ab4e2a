package trust

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/all"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/trust/internal/repeat"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// workspace is all that the chosen agents would load from one start folder.
type workspace struct {
	*adapter.Workspace
	options  Options
	internal checking.Options
	store    upgradingStore
	agents   []*loaded
	digest   string
	at       time.Time
	// gitStamp is taken before any file is read, so that a checkout during the read counts as later.
	gitStamp string
	// mayRepeat lets the answer be an earlier allow.
	mayRepeat bool
	budget    policy.Budget
	pins      pinSources
	released  releasedState
	lists     allowlist.Lists
	// planned is the confinement that an approval or a grant is about to store.
	planned *receipt.Confinement
}

// loaded is one agent's items.
type loaded struct {
	*adapter.Adapter
	items []adapter.Item
	// setsPath is true if one of them sets the variable PATH.
	setsPath bool
	// user holds the user's own items, once userRead.
	user     []adapter.Item
	userRead bool
}

func load(ctx context.Context, dir string, options Options) (*workspace, error) {
	w, err := open(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	return w, w.load(ctx)
}

// open settles what is to be judged, and reads no config yet.
func open(ctx context.Context, dir string, options Options) (*workspace, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	dirs, place, err := locate(options.Internal, dir)
	if err != nil {
		return nil, err
	}
	adapters, err := chooseAgents(dirs, place.Root, options.Agents, options.Manifests)
	if err != nil {
		return nil, err
	}
	env := adapter.Env{Dirs: dirs, Getenv: inputs.Getenv}
	if options.UserConfig, err = checkUserConfig(env, place.Root, adapters, options.UserConfig); err != nil {
		return nil, err
	}
	if place.IsUserScope() {
		return beginUserScope(ctx, place, env, adapters, options)
	}
	return begin(ctx, place, env, adapters, options), nil
}

func (w *workspace) load(ctx context.Context) (err error) {
	lists := startLoadingLists(w.Env.Dirs)
	w.store.ReadAhead(w.Main)
	if w.IsUserScope() {
		err = w.scanUserScope()
	} else {
		w.scan()
		w.acceptReleasedDigest()
	}
	if err != nil {
		return err
	}
	if w.lists, err = lists(); err != nil {
		return err
	}
	if err := w.readPinState(); err != nil {
		return err
	}
	return ctx.Err()
}

// locate finds the workspace, and refuses one that could write the user's own folders.
func locate(internal *checking.Options, dir string) (userdir.Dirs, snapshot.Place, error) {
	dirs, err := checking.Copy(internal).Dirs.OrCurrent()
	if err != nil {
		return dirs, snapshot.Place{}, fault.New(fault.Settings, "%w", err)
	}
	if isUserRoot(dirs, dir) {
		return dirs, snapshot.UserPlace(dir, dirs.Home), nil
	}
	place, err := snapshot.Locate(dir)
	if err != nil {
		return dirs, place, fault.New(fault.Workspace, "%w; name a folder that exists", err)
	}
	if err := dirs.CheckOutside(place.Root); err != nil {
		return dirs, place, fault.New(fault.Settings, "%w", err)
	}
	return dirs, place, nil
}

// begin starts the search of the tree.
func begin(ctx context.Context, place snapshot.Place, env adapter.Env, adapters []*adapter.Adapter, options Options) *workspace {
	w := &workspace{options: options, at: time.Now(), gitStamp: place.GitStamp()} //nolint:forbidigo // compared only through inputs.Reached
	w.store = upgradingStore{receipt.Store{Dir: env.State()}, w}
	w.internal, w.mayRepeat = checking.Copy(options.Internal), mayRepeat(env.Dirs, options)
	nested := slices.Clone(all.Common.Nested)
	for _, adapter := range adapters {
		nested, w.agents = append(nested, adapter.Nested...), append(w.agents, &loaded{Adapter: adapter})
	}
	var recall snapshot.Recall
	if w.mayRepeat {
		recall = repeat.Folders(env.State())
	}
	w.Workspace = adapter.NewWorkspace(snapshot.OpenWith(ctx, place, nested, w.internal, recall), env, all.Readers)
	return w
}

// scan gathers each agent's items.
func (w *workspace) scan() {
	for _, a := range w.agents {
		a.items = w.ProjectItems(a.Adapter)
	}
	common := w.SharedItems(all.Common, len(w.agents))
	for _, a := range w.agents {
		if len(common) == 0 {
			break
		}
		own := make(map[[2]string]bool, len(a.items))
		for _, item := range a.items {
			own[[2]string{item.ID, item.Digest}] = true
		}
		for _, item := range common {
			if !own[[2]string{item.ID, item.Digest}] {
				a.items = append(a.items, item)
			}
		}
	}
	w.digest = digestOf(w.agents, w.wholeFileLines(false)...)
	w.readLock()
}

// digestOf covers each distinct item. It leaves out who reads an item and where the checkout is,
// so that clean checkouts of one commit agree.
func digestOf(agents []*loaded, lines ...string) string {
	for _, a := range agents {
		for _, item := range a.items {
			if !item.Installed && !item.InWholeFile && item.PartOf == "" {
				lines = append(lines, item.Digest+" "+item.ID)
			}
		}
	}
	slices.Sort(lines)
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("trustgate workspace 1\x00"+strings.Join(slices.Compact(lines), "\x00"))))
}

// userItems reads an agent's user config when it is first needed.
func (w *workspace) userItems(a *loaded) ([]adapter.Item, error) {
	if a.userRead {
		return a.user, nil
	}
	if w.Env.UserConfig = ""; len(w.agents) == 1 || takesConfig(a.Adapter, w.options.UserConfig) {
		w.Env.UserConfig = w.options.UserConfig
	}
	user, err := w.UserItems(a.Adapter, a.items)
	if err != nil {
		return nil, fault.New(fault.UserConfig, "cannot read your own %s config, which the repository's is judged against: %w; repair that file, or leave this agent out with --agent", a.Name, err)
	}
	a.user, a.userRead = user, true
	return user, nil
}

func (w *workspace) agentNames() []string {
	names := make([]string, len(w.agents))
	for i, a := range w.agents {
		names[i] = a.Name
	}
	return names
}
