// Package allowlisttest lets a test follow an allowlist without keys or a server.
package allowlisttest

import (
	"time"

	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/internal/listfile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
)

// Follow stores the list with this TOML text as a sync would, but checks no signature. Point HOME at a
// temporary folder first.
func Follow(options allowlist.Options, text string, groups ...string) error {
	dirs, err := options.Internal.OrCurrent()
	if err != nil {
		return err
	}
	list, err := listfile.Parse("list", []byte(text))
	if err != nil {
		return err
	}
	index, err := list.Index()
	if err != nil {
		return err
	}
	return liststore.UserScope(dirs).Write(liststore.Subscription{
		Name: list.Name, Source: "/list", Serial: list.Serial, Synced: time.Now(), RefreshSeconds: 3600, Groups: groups,
	}, index)
}
