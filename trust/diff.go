package trust

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// DiffOptions say what Diff compares.
type DiffOptions struct {
	// Base is a git revision, or a folder that holds the base's files. A revision wins over a folder of the
	// same name. An absolute path, or one that begins with ./ or ../, is always a folder.
	Base string
	// Agents, Manifests and Internal are as in Options.
	Agents, Manifests []string
	Internal          *checking.Options
}

// Diff judges the workspace that holds dir as if its base had been approved. The decision is Allow when
// nothing is looser than in the base, for an agent started in dir or in any folder below it that has
// config of its own. Allowlists apply as in Check.
//
// Receipts, the user's agent config, files above the root and git's own folder play no part, so the report
// is for reviewing a change, and is no permission to start an agent. To read a revision, Diff runs the
// user's git, in a way that runs nothing that the repository configures and uses no network.
func Diff(ctx context.Context, dir string, options DiffOptions) (*Report, error) {
	if options.Base == "" {
		return nil, fault.New(fault.Usage, "there is no base to compare with; name a revision or a folder, as in `trust diff --base main`")
	}
	dirs, place, err := locate(options.Internal, dir)
	if err != nil {
		return nil, err
	}
	adapters, err := chooseAgents(dirs, place.Root, options.Agents, options.Manifests)
	if err != nil {
		return nil, err
	}
	c := &comparison{ctx: ctx, dirs: dirs, adapters: adapters, texts: coverTexts{}, asked: map[string]bool{}}
	if c.lists, err = allowlist.Load(allowlist.Options{Internal: dirs}); err != nil {
		return nil, err
	}
	if err := c.open(place, options.Base); err != nil {
		return nil, err
	}
	if c.commit != nil {
		defer c.commit.Close()
	}
	report, err := c.report()
	// A base that was read in part explains any other failure, and must not pass for a smaller one.
	if err = cmp.Or(ctx.Err(), c.baseError(), err); err != nil {
		return nil, err
	}
	return report, nil
}

// comparison holds a workspace and its base. Both stand at the workspace's root, so that paths agree.
type comparison struct {
	sides
	ctx      context.Context
	dirs     userdir.Dirs
	lists    allowlist.Lists
	adapters []*adapter.Adapter
	// texts holds the base's text of the files behind changed items.
	texts coverTexts
	// asked holds the folders in which an agent looked for something, on either side.
	asked map[string]bool
	// baseScans and headScans are what each side's first scan leaves for those from other start folders.
	baseScans, headScans earlierScan
}

type earlierScan struct {
	snapshot *snapshot.Snapshot
	searches adapter.Searches
}

// read takes one side's snapshot, as on a machine whose user has no config.
func (c *comparison) read(place snapshot.Place, earlier *earlierScan, start string, adapters []*adapter.Adapter) *workspace {
	place.Start = start
	nobody := userdir.Below(filepath.Join(filepath.VolumeName(start)+string(filepath.Separator), "nonexistent"))
	w := begin(c.ctx, place, adapter.Env{Dirs: nobody, Getenv: func(string) string { return "" }}, adapters, Options{})
	earlier.snapshot, w.Searches = cmp.Or(earlier.snapshot, w.Snapshot), &earlier.searches
	w.ShareListings(earlier.snapshot)
	w.scan()
	w.pins.lockOnly = true
	return w
}

// judge compares what the agents would load from one start folder.
func (c *comparison) judge(start string, adapters []*adapter.Adapter) (*judgement, error) {
	base := c.read(c.base, &c.baseScans, start, adapters)
	if err := c.searched(base.Snapshot); err != nil {
		return nil, err
	}
	head := c.read(c.head, &c.headScans, start, adapters)
	// Allowlists are the one thing of the user's that counts. The agents' defaults are read before the user's folders come in.
	for _, a := range head.agents {
		if _, err := head.userItems(a); err != nil {
			return nil, err
		}
	}
	head.Env.Dirs, head.lists = c.dirs, c.lists
	j, err := head.against(&judgement{state: base.asApproved()})
	if err != nil {
		return nil, err
	}
	for _, dir := range slices.Concat(base.Folders(), j.Folders()) {
		c.asked[dir] = true
	}
	var before []adapter.Item
	for f := range j.all {
		if f.before != nil && f.change != "" {
			before = append(before, f.before.Item)
		}
	}
	maps.Copy(c.texts, textsToKeep(before))
	return j, nil
}

func (c *comparison) report() (*Report, error) {
	j, err := c.judge(c.head.Start, c.adapters)
	if err != nil {
		return nil, err
	}
	starts, err := c.otherStarts(j)
	if err != nil {
		return nil, err
	}
	judged := j.plainAndUnchanged()
	c.baseScans.searches.Settle(c.base, judged)
	c.headScans.searches.Settle(c.head, judged)
	all := newUnion(j)
	for _, start := range starts {
		other, err := c.judge(start.dir, start.adapters)
		if err = cmp.Or(err, c.ctx.Err()); err != nil {
			return nil, err
		}
		all.absorb(other)
		j.Adopt(other.Snapshot)
	}
	c.addUnseen(j)
	c.noteUntracked(j)
	j.texts = c.texts

	report := j.report()
	report.Base, report.Next, report.SameAs = c.name, []string{}, ""
	changes := map[string]Status{}
	for f := range j.all {
		if earlier := changes[f.item.ID]; earlier == "" {
			changes[f.item.ID] = f.change
		} else if f.change != "" && f.change != earlier {
			changes[f.item.ID] = StatusChanged
		}
	}
	for i, item := range report.Items {
		report.Items[i].Change = changes[item.ID]
	}
	return report, nil
}

// addUnseen accounts for the changed submodules whose files cannot be compared.
func (c *comparison) addUnseen(j *judgement) {
	if c.commit == nil {
		return
	}
	const remedy = "check it out with its history: `git submodule update --init --recursive --no-recommend-shallow`"
	var others []string
	for _, name := range c.commit.Unseen() {
		dir := filepath.Join(j.Root, filepath.FromSlash(name))
		if !c.asked[dir] {
			if userdir.Within(j.Start, dir) && j.Workspace.Workspace().Stat(dir).State == snapshot.Folder {
				others = append(others, name)
			}
			continue
		}
		item := adapter.Item{ID: name + "#(submodule)", Path: name, Line: 1, Kind: adapter.Unknown, Title: "submodule " + name, Unverifiable: true,
			Digest: digestOf(nil), Summary: "has changed and may hold agent config, but its files are not here to compare; " + remedy}
		for i := range j.findings {
			j.findings[i] = append(j.findings[i], &finding{item: item, change: StatusChanged, status: StatusChanged, effect: Looser})
		}
	}
	if len(others) > 0 {
		j.notices = append(j.notices, fmt.Sprintf("the files of a changed submodule were not compared (%s); %s", brief(others), remedy))
	}
}

// noteUntracked marks what is only on this machine, which a reader would look for in the change in vain.
func (c *comparison) noteUntracked(j *judgement) {
	for f := range j.all {
		if c.commit != nil && f.status == StatusNew && j.Untracked(j.Workspace.Workspace().Stat(filepath.Join(j.Root, f.item.Path)).Real) {
			f.item.Notes = append(slices.Clip(f.item.Notes), "git does not track this file")
		}
	}
}
