package advisory

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/internal/userdir"
)

// DefaultSource is OSV's public bucket.
const DefaultSource = "https://osv-vulnerabilities.storage.googleapis.com"

// Fetcher brings the user's index up to date. Both fetch.Client and supply.Command are one.
type Fetcher interface {
	// RefreshAdvisories takes in a folder or URL that is laid out like OSV's bucket. An ecosystem whose download
	// fails or is damaged keeps its last good records.
	RefreshAdvisories(ctx context.Context, source string) error
}

// LastRefresh returns the source that last answered, and when it did. Both are zero for a nil Index.
func (x *Index) LastRefresh() (source string, at time.Time) {
	if x == nil {
		return "", at
	}
	return x.head.Source, x.head.Refreshed
}

// CheckSource returns a source in its one spelling, or says why it cannot be used. A source can withdraw records, so
// it must be a folder, HTTPS, or HTTP to this machine.
func CheckSource(source string) (string, error) {
	if !strings.Contains(source, "://") {
		path, err := filepath.Abs(source) //nolint:forbidigo // no part of a check
		return userdir.Canonical(path), err
	}
	address, err := url.Parse(source)
	if err != nil || address.Hostname() == "" {
		return "", fault.New(fault.Usage, "the advisory source is neither a folder nor a valid https:// URL")
	}
	host, _ := netip.ParseAddr(address.Hostname())
	switch local := host.IsLoopback() || address.Hostname() == "localhost"; {
	case address.User != nil || address.RawQuery != "" || address.Fragment != "":
		return "", fault.New(fault.Usage, "the advisory source's URL holds credentials or a query, which would be stored; leave them out")
	case address.Scheme != "https" && (address.Scheme != "http" || !local):
		return "", fault.New(fault.Usage, "an advisory source is a folder or an https:// URL; http:// is only for this machine")
	}
	return strings.TrimRight(address.String(), "/"), nil
}

// Source returns where a refresh for the workspace at a canonical root goes, unless the caller names a source: to the
// user's advisories setting, or else to the source that answered last, or else to OSV.
func Source(root string, options Options) (string, error) {
	dirs, err := options.dirs()
	if err != nil {
		return "", err
	}
	chosen, err := settings.Load(dirs)
	if err != nil {
		return "", err
	}
	if set := chosen.For(dirs, root).Advisories.Resolve(dirs.Home); set != "" {
		source, err := CheckSource(set)
		if err != nil {
			return "", fault.New(fault.Settings, "%s: advisories: %w", settings.Path(dirs), err)
		}
		return source, nil
	}
	index, err := Load(options)
	if err != nil {
		// The user may have chosen a mirror so that nothing goes to OSV.
		return "", fault.New(fault.State, "%w, and name its source with --source, as that is lost too", err)
	}
	last, _ := index.LastRefresh()
	return cmp.Or(last, DefaultSource), nil
}
