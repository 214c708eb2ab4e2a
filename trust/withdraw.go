package trust

import (
	"context"
	"errors"
	"slices"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/trust/internal/repeat"
)

// ApprovedItem is an item that some live state of a receipt approves.
type ApprovedItem struct {
	ID    string `json:"id"`
	Kind  Kind   `json:"kind"`
	Title string `json:"title"`
	// Command is the command line or address that was approved, or else the value. Secrets are fingerprints.
	Command string `json:"command,omitempty"`
}

// Items returns what the receipt approves, newest first. An ID appears once for each command that was approved.
func (r Receipt) Items() ([]ApprovedItem, error) {
	items, seen := []ApprovedItem{}, map[ApprovedItem]bool{}
	for _, summary := range r.live {
		state, err := r.store.State(r.Root, summary)
		if err != nil {
			return nil, err
		}
		for _, record := range state.Records {
			item := ApprovedItem{record.ID, Kind(record.Kind), record.Title, storedCommand(record.Item)}
			if record.Standing == receipt.Approved && !seen[item] {
				seen[item], items = true, append(items, item)
			}
		}
	}
	return items, nil
}

func storedCommand(item adapter.Item) string {
	value := item.Value
	if item.Table == adapter.HooksTable && value.Get("handler") != nil {
		value = value.Get("handler")
	}
	argv := append(value.Get("command").Strings(), value.Get("args").Strings()...)
	switch {
	case len(argv) == 1:
		return argv[0]
	case len(argv) > 1:
		return safetext.Command(argv...)
	case value.Get("url") != nil:
		return value.Get("url").Str()
	case value == nil:
		return ""
	}
	return adapter.Brief(value.String())
}

// RevokeItem withdraws the item with this ID from every state of the workspace that holds dir, so that it needs
// review again on any branch. A plugin in the repository takes its parts with it. It returns the workspace's root.
// If no state approves the item, the error is ErrUsage.
func RevokeItem(_ context.Context, dir, id string) (string, error) {
	return revokeItem(userdir.Dirs{}, dir, id)
}

func revokeItem(dirs userdir.Dirs, dir, id string) (string, error) {
	dirs, store, err := openStore(dirs)
	if err != nil {
		return "", err
	}
	root, err := receiptRoot(store, dir)
	if err != nil {
		return "", err
	}
	unlock, err := store.Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	stored, err := store.Load(root)
	if err != nil {
		return "", err
	}
	if stored == nil {
		stored = &receipt.Receipt{}
	}
	states := make([]*receipt.State, len(stored.States))
	var named []receipt.Record
	for i, summary := range stored.States {
		if states[i], err = store.State(root, summary); err != nil {
			return "", err
		}
		for _, record := range states[i].Records {
			if record.ID == id && record.Standing == receipt.Approved {
				named = append(named, record)
			}
		}
	}
	if len(named) == 0 {
		return "", fault.New(fault.Usage, "%s has no approved item %q; `trust list --items` shows the IDs", root, id)
	}
	for i, state := range states {
		summary := &stored.States[i]
		if ids := withdraw(state, named); len(ids) > 0 {
			if err := store.WriteState(root, summary, state); err != nil {
				return "", err
			}
			isWithdrawn := func(id string) bool { return slices.Contains(ids, id) }
			summary.CommandOnly = slices.DeleteFunc(summary.CommandOnly, isWithdrawn)
			summary.Unpinned = slices.DeleteFunc(summary.Unpinned, isWithdrawn)
			summary.Declined = slices.Compact(slices.Sorted(slices.Values(append(summary.Declined, ids...))))
		}
	}
	if err := errors.Join(withdrawAbove(store, named[0]), store.Save(stored)); err != nil {
		return "", err
	}
	repeat.Forget(store.Dir)
	return root, auditlog.AppendLocked(dirs, auditlog.Entry{Event: "revoke", Root: root, Items: []string{id}})
}

// withdraw declines the named records and their parts in a state, also where it holds them in a sibling file. It
// returns their IDs.
func withdraw(state *receipt.State, named []receipt.Record) (ids []string) {
	hasID := slices.ContainsFunc(state.Records, func(r receipt.Record) bool { return r.ID == named[0].ID })
	for i, record := range state.Records {
		if record.Holds() && slices.ContainsFunc(named, func(n receipt.Record) bool {
			moved := n.Digest == record.Digest && len(n.Key) > 0 || !hasID && adapter.MayBeOneItem(n.Item, record.Item)
			return n.ID == record.ID || moved || record.Standing == receipt.Approved && n.IsPluginWith(record.Item)
		}) {
			state.Records[i].Standing, state.Records[i].Withdrawn, ids = receipt.Declined, true, append(ids, record.ID)
		}
	}
	return ids
}

// withdrawAbove also ends the approval that a folder above the root holds for one of its files.
func withdrawAbove(store receipt.Store, record receipt.Record) error {
	if record.Above == "" {
		return nil
	}
	folder, err := store.Folder(record.Above)
	if err != nil {
		return err
	}
	delete(folder.Items, record.ID)
	return store.SaveFolder(folder)
}
