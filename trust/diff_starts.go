package trust

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// maxStarts bounds the subfolders that one diff judges as start folders.
const maxStarts = 2000

// subfolder is a folder that holds config for some agents, which they load only when started there.
type subfolder struct {
	dir      string
	adapters []*adapter.Adapter
}

// otherStarts returns the subfolders of the workspace that have config on either side.
func (c *comparison) otherStarts(j *judgement) ([]subfolder, error) {
	readers := c.startNames()
	names := slices.Sorted(maps.Keys(readers))
	base, head := snapshot.Open(c.ctx, c.base, names, checking.Options{}), snapshot.Open(c.ctx, c.head, names, checking.Options{})
	if err := c.searched(base); err != nil {
		return nil, err
	}
	if missed := head.Unsearched(); len(missed) > len(j.Unsearched()) {
		return nil, fault.New(fault.Workspace, "cannot search the workspace: %s %w", head.Name(missed[0].Path), missed[0].Err)
	}
	wanted := map[string]map[*adapter.Adapter]bool{}
	for _, name := range names {
		for _, dir := range slices.Concat(base.Nested(name), head.Nested(name)) {
			if dir == head.Start || !canStartIn(head, dir) {
				continue
			}
			isProse := strings.HasSuffix(name, ".md")
			if isProse && isSamePlainText(base, head, dir, name) {
				continue
			}
			for _, reader := range readers[name] {
				// An agent that loads such a file from any subfolder has done so from the first start.
				if isProse && slices.Contains(reader.Nested, name) {
					continue
				}
				if wanted[dir] == nil {
					wanted[dir] = map[*adapter.Adapter]bool{}
				}
				wanted[dir][reader] = true
			}
		}
	}
	if len(wanted) > maxStarts {
		return nil, fault.New(fault.Workspace, "%d folders hold agent config, more than the limit of %d; compare one part of the repository at a time, by naming its folder", len(wanted), maxStarts)
	}
	var starts []subfolder
	for _, dir := range slices.Sorted(maps.Keys(wanted)) {
		starts = append(starts, subfolder{dir, slices.DeleteFunc(slices.Clone(c.adapters), func(a *adapter.Adapter) bool { return !wanted[dir][a] })})
	}
	return starts, nil
}

// startNames returns the agents that look for each name in a start folder below the root. It learns them
// by starting each agent in an empty one, so a new adapter needs no entry here.
func (c *comparison) startNames() map[string][]*adapter.Adapter {
	const probe = "start"
	readers, dir := map[string][]*adapter.Adapter{}, filepath.Join(c.head.Root, probe)
	for _, reader := range c.adapters {
		for _, name := range c.read(c.head.With(snapshot.OnlyFolder(probe)), dir, []*adapter.Adapter{reader}).Asked(dir) {
			readers[name] = append(readers[name], reader)
		}
	}
	return readers
}

// isSamePlainText reports whether an instruction file is the same on both sides, and imports nothing.
// Large repositories have hundreds of these, and each start folder costs a whole decision.
func isSamePlainText(base, head *snapshot.Snapshot, dir, name string) bool {
	return slices.EqualFunc(base.Workspace().Glob(dir, name), head.Workspace().Glob(dir, name), func(then, now snapshot.Match) bool {
		return then.Path == now.Path && reach.Sum(then.File) == reach.Sum(now.File) && now.Data != nil && !bytes.Contains(now.Data, []byte("@"))
	})
}

// canStartIn leaves out folders that are gone, and packages that were installed on this machine.
func canStartIn(head *snapshot.Snapshot, dir string) bool {
	if found := head.Workspace().Stat(dir); found.State != snapshot.Folder || len(found.Links) > 0 {
		return false
	}
	isPackages := func(name string) bool { return name == "node_modules" || name == "site-packages" }
	return !slices.ContainsFunc(strings.Split(head.Name(dir), "/"), isPackages) || !head.Untracked(dir)
}
