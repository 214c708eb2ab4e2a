package trust

import (
	"bytes"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/receipt"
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
		for _, name := range c.read(c.head.With(snapshot.OnlyFolder(probe)), &earlierScan{}, dir, []*adapter.Adapter{reader}).Asked(dir) {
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

// plainAndUnchanged returns a test for the skills and other files that hold only text, and are as in the base. From
// whichever folder an agent finds those, it finds the same.
func (j *judgement) plainAndUnchanged() func(name string) bool {
	skills := map[string]bool{}
	for f := range j.all {
		if strings.EqualFold(path.Base(f.item.Path), "SKILL.md") {
			skills[path.Dir(f.item.Path)] = true
		}
	}
	// A skill's files count together, as its folder.
	unitOf, plain := map[string]string{}, map[string]bool{}
	for f := range j.all {
		unit := f.item.Path
		for dir := unit; dir != path.Dir(dir); dir = path.Dir(dir) {
			if skills[dir] {
				unit = dir
			}
		}
		soFar, seen := plain[unit]
		plain[unit] = (soFar || !seen) && f.change == "" && f.item.Kind == adapter.Instructions && !receipt.IsEntry(f.item) && f.item.PartOf == ""
		unitOf[f.item.Path], unitOf[unit] = unit, unit
	}
	return func(name string) bool {
		unit, known := unitOf[name]
		return known && plain[unit]
	}
}

// union is the judgement from the first start folder, as it takes in those from the others.
type union struct {
	*judgement
	// positions finds each agent's findings by ID, and present holds the IDs that some start folder loads.
	positions []map[string]int
	present   map[string]bool
}

func newUnion(first *judgement) *union {
	j := &union{judgement: first, present: map[string]bool{}}
	for _, findings := range first.findings {
		positions := make(map[string]int, len(findings))
		for at, f := range findings {
			positions[f.item.ID] = at
		}
		j.positions = append(j.positions, positions)
	}
	j.notePresent(first)
	return j
}

func (j *union) notePresent(from *judgement) {
	for f := range from.all {
		j.present[f.item.ID] = j.present[f.item.ID] || f.change != StatusRemoved
	}
}

// absorb takes in the findings from another start folder that say more than those so far.
func (j *union) absorb(other *judgement) {
	weight := func(f *finding) int {
		return slices.Index([]bool{
			f.status == StatusDenied, f.pending() && f.item.Unverifiable, f.pending(),
			len(mentions(f.listed)) > 0 && f.change != "", f.change != "", len(mentions(f.listed)) > 0, true,
		}, true)
	}
	// trust.lock is read only from a start folder where something launches a package.
	if j.pins.lock == nil && other.pins.lock != nil {
		j.pins = other.pins
	}
	for i, a := range other.agents {
		agent := slices.Index(j.agentNames(), a.Name)
		own, position := &j.findings[agent], j.positions[agent]
		for _, f := range other.findings[i] {
			at, known := position[f.item.ID]
			// What a nearer file only overshadows has not been removed.
			overshadowed := f.change == StatusRemoved && !f.pending() && j.present[f.item.ID]
			if overshadowed || known && weight((*own)[at]) <= weight(f) {
				continue
			}
			if f.pending() {
				f.item.Notes = append(slices.Clip(f.item.Notes), "for an agent started in "+other.Name(other.Start))
			}
			if known {
				(*own)[at] = f
			} else {
				position[f.item.ID], *own = len(*own), append(*own, f)
			}
		}
	}
	j.notePresent(other)
	for _, notice := range other.notices {
		if !slices.Contains(j.notices, notice) {
			j.notices = append(j.notices, notice)
		}
	}
}
