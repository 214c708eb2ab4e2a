package guard

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/supply"
)

// An index is refreshed once it is advisoryLife old, and a failed refresh is tried again after advisoryRetry.
const advisoryLife, advisoryRetry = 6 * time.Hour, 15 * time.Minute

func (g Guard) advisories() (*advisory.Index, error) {
	return advisory.Load(advisory.Options{Internal: g.Dirs})
}

// Binds reports whether anything could deny a launch that no approval covers: a list, or advisory data.
func (g Guard) Binds(lists allowlist.Lists) bool {
	index, err := g.advisories()
	return len(lists) > 0 || index != nil || err != nil
}

func (g Guard) use(item Item, launch allowlist.Launch) advisory.Use {
	return advisory.Use{Launch: launch.Launch, Pin: launch.Pin, Root: cmp.Or(item.Root, g.Root)}
}

// mayHideMalware reports whether a launch's tree must be known for the advisories' sake.
func (g Guard) mayHideMalware(index *advisory.Index, item Item, launch allowlist.Launch) bool {
	data, _ := index.Covers(g.use(item, launch).Ecosystem())
	return data.Malware > 0 && launch.Pin == nil && !launch.OwnCopy && !launch.Indirect
}

// malwareIn returns the first match that denies an item.
func (g Guard) malwareIn(index *advisory.Index, item Item) (*advisory.Match, error) {
	for _, launch := range item.Launches {
		matches, err := index.Match(g.use(item, launch))
		if err != nil {
			return nil, err
		}
		for _, m := range matches {
			if m.Denies() && !g.waivedUnpinned(index, item, launch, m) {
				return &m, nil
			}
		}
	}
	return nil, nil
}

// waivedUnpinned keeps a waiver of a launch with no pin from being undone when its tree is resolved here.
func (g Guard) waivedUnpinned(index *advisory.Index, item Item, launch allowlist.Launch, m advisory.Match) bool {
	launch.Pin = nil
	matches, _ := index.Match(g.use(item, launch))
	return slices.ContainsFunc(matches, func(named advisory.Match) bool {
		return named.Waived && named.ID == m.ID && named.Name == m.Name
	})
}

// refuseMalware logs and returns an error if the item holds known malware. The outcome says what happens to it.
func (g Guard) refuseMalware(index *advisory.Index, item Item, outcome string) error {
	found, err := g.malwareIn(index, item)
	if found == nil {
		return err
	}
	return g.blockMalware(item, *found, outcome, "")
}

// admitUnresolved deals with the launches whose trees could not be had. Unlike a list, advisories let those start,
// unless a release of the very package is malware.
func (g Guard) admitUnresolved(index *advisory.Index, item Item, failures map[string]string) error {
	for _, launch := range item.Launches {
		if item.Shimmed || !g.mayHideMalware(index, item, launch) {
			continue
		}
		why := cmp.Or(launch.Unpinnable, failures[launch.Key()], "it cannot be resolved")
		matches, err := index.Match(g.use(item, launch))
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(matches, func(m advisory.Match) bool { return m.Unresolved && !m.Waived }); i >= 0 {
			return g.blockMalware(item, matches[i], "was not started", " ("+why+"); name an exact version")
		}
		g.Notify(safetext.Redact(fmt.Sprintf("the dependencies of %s are not checked for malware: %s", launch, why)))
	}
	return nil
}

func (g Guard) blockMalware(item Item, m advisory.Match, outcome, advice string) error {
	detail := safetext.Redact(fmt.Sprintf("%s %s: %s%s", item.Name, outcome, m, advice))
	_ = auditlog.AppendFolded(g.Dirs, auditlog.Entry{
		Event: "block", Root: cmp.Or(item.Root, g.Root), Items: []string{item.Name}, Package: m.Package, Digest: m.Digest, Reason: m.ID, Detail: detail,
	})
	detail += "; if the report is false, the user can run `" +
		safetext.Command("trust", "audit", "--waive", m.ID, "--digest", m.Digest) + "`"
	return fault.New(fault.Denied, "%s", safetext.Line(detail))
}

// keepAdvisoriesFresh refreshes an index that the user has fetched, whenever it is stale, until ctx ends.
func (g Guard) keepAdvisoriesFresh(ctx context.Context) {
	if isolation.Refuse() != nil {
		return
	}
	for {
		index, _ := g.advisories()
		// Without the monotonic reading, time spent asleep counts.
		if _, at := index.LastRefresh(); index != nil && time.Now().Round(0).Sub(at).Abs() > advisoryLife {
			source, err := advisory.Source(g.Root, advisory.Options{Internal: g.Dirs})
			// A source can withdraw records, so the workspace must not be one.
			if err == nil && (!filepath.IsAbs(source) || !safeenv.Of(g.Dirs, g.Root).Holds(source)) {
				_ = supply.Command{Env: g.Env}.RefreshAdvisories(ctx, source) // the log has the result
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(advisoryRetry):
		}
	}
}
