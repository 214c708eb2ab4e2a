package trust

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/verify"
)

func (w *workspace) packageStore() verify.Store {
	return verify.Store{Data: w.Env.Data(), State: w.Env.State()}
}

// runsFromPin reports whether a package is an approved launch with a pin.
func (p Package) runsFromPin() bool { return p.Status == StatusApproved && p.Pin != nil && !p.Offer }

// Install puts the approved pins of a report into the store, so that they start offline. Like [Report.Resolve], it
// does not wait for a source that is silent. An entry that was edited is [ErrVerification].
func (r *Report) Install(ctx context.Context, fetcher verify.Fetcher) error {
	packages, err := r.Packages()
	if err != nil || len(packages) == 0 {
		return err
	}
	request := verify.InstallRequest{Root: r.Root, Waiting: true}
	seen := map[string]bool{}
	for _, p := range packages {
		if !p.runsFromPin() || seen[p.Pin.Request] || !p.Pin.Installable() {
			continue
		}
		seen[p.Pin.Request] = true
		if _, err := r.judged.packageStore().Verify(*p.Pin); errors.Is(err, verify.ErrNotInstalled) {
			request.Pins = append(request.Pins, *p.Pin)
		} else if err != nil {
			return err
		}
	}
	return fetcher.Install(ctx, request)
}

// pluginFolders returns Package.Copies. An agent's two loaders differ on a bare name: one adds "@latest".
func (w *workspace) pluginFolders(agent string, launch lockfile.Launch) []string {
	if launch.Launcher != lockfile.PluginLauncher || launch.Bypass != "" {
		return nil
	}
	if manifest := agents.Named(agents.Builtin(), agent); manifest == nil || !manifest.Internal.Pins.Plugins {
		return nil
	}
	cache := cmp.Or(w.Env.Getenv("XDG_CACHE_HOME"), filepath.Join(w.Env.Home, ".cache"))
	folder := filepath.Join(cache, agent, "packages", launch.String())
	if launch.Spec == "" {
		return []string{folder + "@latest", folder}
	}
	return []string{folder}
}

// prunePackages removes the pins and store entries that no receipt uses, what killed processes left, and old caches.
func prunePackages(dirs userdir.Dirs, store receipt.Store) (int, error) {
	used, err := store.PrunePins()
	if err != nil {
		return 0, err
	}
	// An agent can run for months, and must keep its shims.
	const day = 24 * time.Hour
	for folder, age := range map[string]time.Duration{
		filepath.Join(dirs.Data(), "scratch"): day, filepath.Join(dirs.Data(), "sessions"): 365 * day,
		// These two are caches: of resolved trees, and of the registries that were found to be the user's.
		filepath.Join(dirs.Data(), "trees"): 30 * day, filepath.Join(dirs.State(), "registries"): 30 * day,
	} {
		leftovers, _ := os.ReadDir(folder) //nolint:forbidigo // no part of a check
		for _, leftover := range leftovers {
			if info, err := leftover.Info(); err == nil && time.Since(info.ModTime()) > age { //nolint:forbidigo // likewise
				_ = os.RemoveAll(filepath.Join(folder, leftover.Name()))
			}
		}
	}
	return verify.Store{Data: dirs.Data(), State: dirs.State()}.Prune(used)
}
