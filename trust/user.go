package trust

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/extensions"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// UserScope returns the folder that stands for the user's own servers, plugins, extensions and skills. Give it to
// [Check], [Approve], [Revoke] or [Verify] in place of a workspace's. It is only a name, and is not on disk.
//
// Held reports whether they have a receipt, even a damaged one. Only then does a run of an agent depend on them.
func UserScope() (dir string, held bool, err error) {
	dirs, store, err := openStore(userdir.Dirs{})
	if err != nil {
		return "", false, err
	}
	return userRoot(dirs), store.Has(userRoot(dirs)), nil
}

// userRootName is beside the state folder. Nothing that lies in the gate's own folders can be confined.
const userRootName = "trust-user-scope"

func userRoot(dirs userdir.Dirs) string {
	return filepath.Join(userdir.Canonical(dirs.StateHome), userRootName)
}

func isUserRoot(dirs userdir.Dirs, dir string) bool {
	return filepath.Base(dir) == userRootName && dir == userRoot(dirs)
}

// beginUserScope is begin for the user's own extensions.
func beginUserScope(ctx context.Context, place snapshot.Place, env adapter.Env, adapters []*adapter.Adapter, options Options) (*workspace, error) {
	if options.UserConfig != "" || options.Filtered {
		return nil, fault.New(fault.Usage, "--user-config and --filtered are about a project, and do not go with --user")
	}
	for i, a := range adapters {
		adapters[i] = extensions.For(a)
	}
	return begin(ctx, place, env, adapters, options), nil
}

// scanUserScope is scan for the user's own extensions.
func (w *workspace) scanUserScope() error {
	// Dependencies are hashed without a record, so no answer may be repeated.
	inputs.Spoil()
	w.JudgeOwnFiles()
	for _, a := range w.agents {
		a.items = w.ProjectItems(a.Adapter)
	}
	w.digest = digestOf(w.agents)
	w.readLock()
	return unreadableOwnFile(w.Own.Unreadable)
}

// unreadableOwnFile is the error for a file of the user's that should have named extensions.
func unreadableOwnFile(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.New(fault.UserConfig, "cannot tell which extensions you have: %w; repair that file, or leave its agent out with --agent", cause)
}

// isInOwnPlugin reports whether an item is a part of a plugin that the user has installed.
func (w *workspace) isInOwnPlugin(item adapter.Item) bool {
	for _, plugin := range w.Own.Plugins {
		if strings.HasPrefix(item.Path, plugin.Folder+"/") {
			return true
		}
	}
	return false
}

// verifyOwnPlugins compares each plugin that the user has installed with what was approved.
func (j *judgement) verifyOwnPlugins() (results []Verification) {
	for _, id := range slices.Sorted(maps.Keys(j.Own.Plugins)) {
		plugin := j.Own.Plugins[id]
		result := Verification{Name: plugin.Name, Version: plugin.Version, Status: VerifyMatch}
		result.Detail = "plugin " + plugin.Name + " in " + plugin.Folder
		var changed []string
		for f := range j.all {
			if f.item.ID == id && f.before == nil && f.pending() {
				result.Status = VerifyUnpinned
			} else if f.pending() && !f.derived && strings.HasPrefix(f.item.Path+"/", plugin.Folder+"/") {
				changed = append(changed, f.item.Title)
			}
		}
		if result.Status == VerifyUnpinned {
			result.Detail += " is not approved; run `trust review --user`"
		} else if len(changed) > 0 {
			result.Status = VerifyMismatch
			result.Detail += " is not as you approved it: " + brief(changed) + "; run `trust review --user`"
		}
		results = append(results, result)
	}
	return results
}
