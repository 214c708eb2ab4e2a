package trust

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// ExplainAll is [Report.Explain] for an agent started in dir or in any folder below it. It takes in the config of
// nested projects, and each version of an item that only a digest can list: its command may find other files from
// another folder.
func ExplainAll(ctx context.Context, dir string, options Options) ([]Explanation, error) {
	starts, err := foldersWithConfig(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	s := survey{ctx: ctx, options: options, names: map[string]bool{}}
	for _, start := range starts {
		if err := s.add(start, false); err != nil {
			return nil, err
		}
	}
	if len(s.names) > 0 {
		err = s.addOtherFolders(starts)
	}
	return s.explained, err
}

// foldersWithConfig returns the canonical path of dir, and the folders below it that have agent config of their own.
func foldersWithConfig(ctx context.Context, dir string, options Options) ([]string, error) {
	w, err := load(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	c := &comparison{sides: sides{base: w.Place, head: w.Place}, ctx: ctx, dirs: w.Env.Dirs}
	for _, a := range w.agents {
		c.adapters = append(c.adapters, a.Adapter)
	}
	nested, err := c.otherStarts(&judgement{workspace: w})
	folders := []string{w.Start}
	for _, start := range nested {
		folders = append(folders, start.dir)
	}
	return folders, err
}

type survey struct {
	ctx       context.Context
	options   Options
	explained []Explanation
	// names holds each part of each path that such an item's command looks for.
	names map[string]bool
}

// add explains the items for one start folder. For a sample, which stands for all folders like it, it keeps only those
// that need a digest, and gives them the one that all those folders share.
func (s *survey) add(start string, sample bool) error {
	report, err := Check(s.ctx, start, s.options)
	if err != nil {
		return err
	}
	items, err := report.Explain()
	for _, item := range items {
		needDigests := slices.DeleteFunc(slices.Clone(item.Subjects), func(subject allowlist.Subject) bool {
			return subject.NeedsDigest() == "" || subject.PortableDigest == ""
		})
		for i := range needDigests {
			needDigests[i].Digest = needDigests[i].PortableDigest
		}
		if sample {
			item.Subjects = needDigests
		} else if len(needDigests) > 0 {
			for _, file := range report.Items[slices.IndexFunc(report.Items, func(it Item) bool { return it.ID == item.ID })].Files {
				for name := range strings.SplitSeq(file, "/") {
					s.names[name] = true
				}
			}
		}
		s.explained = append(s.explained, item)
	}
	return err
}

// addOtherFolders samples one folder of each kind. Two folders are of a kind if neither holds anything that a
// command looks for, and both lie equally far below the same folder that does, or that has config.
func (s *survey) addOtherFolders(starts []string) error {
	const farEnough = 3
	type kind struct {
		below string
		depth int
	}
	kinds, sampled := map[string]kind{}, map[kind]bool{}
	return filepath.WalkDir(starts[0], func(path string, entry fs.DirEntry, err error) error { //nolint:forbidigo // no part of a check
		switch {
		case err != nil || !entry.IsDir():
			return nil //nolint:nilerr // no agent starts in a folder that cannot be read
		case slices.Contains(starts, path):
			kinds[path] = kind{below: path}
			return nil
		case slices.Contains([]string{".git", "node_modules", "site-packages"}, entry.Name()):
			return fs.SkipDir
		}
		parent := kinds[filepath.Dir(path)]
		own := kind{parent.below, min(parent.depth+1, farEnough)}
		names, _ := inputs.ReadNames(path)
		if slices.ContainsFunc(names, func(name string) bool { return s.names[name] || name == ".git" }) {
			own = kind{below: path}
		}
		if kinds[path] = own; sampled[own] {
			return nil
		}
		if sampled[own] = true; len(sampled) > maxStarts {
			return fault.New(fault.Workspace, "more than the limit of %d folders hold files that a server's command names; "+
				"take one part of the repository at a time, by naming its folder", maxStarts)
		}
		if err := s.add(path, true); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}
