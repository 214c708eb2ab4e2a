package trust

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/extensions"
	"github.com/trustgate/trustgate/trust/internal/pintext"
	"github.com/trustgate/trustgate/verify"
)

// An agent clones a project's marketplace or git plugin itself, and takes whatever is there that day. So the pinned
// commit is kept in the store, and what the agent installed is compared with it.

// installsRepositories reports whether we know where an agent puts the plugins that it clones.
func (a *loaded) installsRepositories() bool {
	return len(a.Manifest.Internal.Extensions.Marketplaces) > 0
}

// compareInstalled returns a result for each installed plugin that an approved item takes from a pinned repository.
// It reads through the snapshot, so a watcher hears of the next update.
func (j *judgement) compareInstalled() (results []Verification, err error) {
	checkouts := map[string]string{}
	for i, a := range j.agents {
		if !a.installsRepositories() {
			continue
		}
		var approved []adapter.Item
		for _, f := range j.findings[i] {
			if !f.pending() && !f.derived && f.change != StatusRemoved {
				approved = append(approved, f.item)
			}
		}
		copies, err := extensions.Copies(j.Workspace, a.Manifest.Internal.Extensions, approved)
		if err != nil {
			return nil, unreadableOwnFile(err)
		}
		for _, installed := range copies {
			key := installed.Launch.Key()
			pin, err := j.pinByID(key, j.approvedPins[key])
			if err != nil {
				return nil, err
			} else if pin == nil {
				continue
			}
			// Two agents may load one copy.
			if slices.ContainsFunc(results, func(r Verification) bool { return r.Path == installed.Folder.Path && r.Version == pin.Version }) {
				continue
			}
			result := Verification{Name: installed.Name, Version: pin.Version, Status: VerifyMatch, Path: installed.Folder.Path}
			result.Detail = fmt.Sprintf("%s's plugin %s, from %s %s", a.Name, installed.Name, pin.Name, pintext.Version(*pin))
			if checkouts[key] == "" {
				checkouts[key], err = j.packageStore().Verify(*pin)
			}
			if errors.Is(err, verify.ErrNotInstalled) {
				result.Status = VerifyAbsent
				result.Detail += ", cannot be compared until that commit is fetched; run `trust verify --repair` when you are online"
			} else if err != nil {
				result.Status, result.Detail = VerifyMismatch, err.Error()
			} else if covered, difference := installed.Compare(j.Workspace, checkouts[key]); difference != nil {
				result.Status = VerifyMismatch
				result.Detail += fmt.Sprintf(", does not match that commit: %v (in %s); remove the plugin and install it again, "+
					"or move the pin with `trust review --update-pins`", difference, result.Path)
			} else if !covered {
				result.Status = VerifyExternal
				result.Detail += ", is fetched from another source, which that pin does not fix; `trust review --user` covers it"
			}
			result.Detail = safetext.Redact(result.Detail)
			results = append(results, result)
		}
	}
	return results, nil
}

// holdInstalled refuses to let an agent run on a plugin that is not the pinned one.
func (j *judgement) holdInstalled() error {
	results, err := j.compareInstalled()
	for _, result := range results {
		switch result.Status {
		case VerifyMatch:
		case VerifyExternal:
			j.notices = append(j.notices, result.Detail)
		default:
			return fault.New(fault.Verification, "%s", result.Detail)
		}
	}
	return err
}
