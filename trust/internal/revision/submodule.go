package revision

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// These bound the folders in which Unseen looks for submodules. A deeper workspace is unverifiable anyway.
const (
	maxCompared = 200_000
	maxDepth    = 256
)

// submodule returns the repository that is checked out at a name, or nil.
func (c *Commit) submodule(name string) *repository {
	r, known := c.submodules[name]
	if known {
		return r
	}
	// A link on the way could lead to any repository on this machine.
	dir := c.onDisk(name)
	if found := c.disk.Stat(dir); found.State == snapshot.Folder && len(found.Links) == 0 {
		if place, err := snapshot.Locate(dir); err == nil && place.Root == dir && place.GitDir != "" {
			r = newRepository(c.main.ctx, c.main.workspace, place.GitDir, dir)
		}
	}
	c.submodules[name] = r
	return r
}

// top returns the top tree of a submodule's commit, or the zero entry if that is not on this machine.
func (c *Commit) top(name string, link entry) (entry, error) {
	r := c.submodule(name)
	if r == nil {
		return entry{}, nil
	}
	top, known := c.tops[treeKey{r, link.id}]
	if !known {
		var err error
		if _, top, err = r.commit(link.id); err != nil && !errors.Is(err, ErrMissing) {
			return entry{}, c.fail(name, err)
		}
		c.tops[treeKey{r, link.id}] = top
	}
	return top, nil
}

func (c *Commit) submoduleChildren(name string, link entry) ([]entry, error) {
	top, err := c.top(name, link)
	if top.in == nil {
		return nil, err
	}
	return c.children(name, top)
}

// Unseen returns the submodules that differ between this commit and HEAD, and whose files on one side or
// the other are not on this machine. They look empty there, whatever they hold.
func (c *Commit) Unseen() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	type pair struct {
		name  string
		sides [2]entry
	}
	var unseen []string
	queue := []pair{{".", [2]entry{c.base, c.head}}}
	for i := 0; i < len(queue) && c.err == nil; i++ {
		at := queue[i]
		if len(queue) > maxCompared {
			_ = c.fail(at.name, fmt.Errorf("is past the limit of %d changed folders", maxCompared))
		}
		below := map[string][2]entry{}
		for side, folder := range at.sides {
			if folder.is(modeSubmodule) {
				if top, _ := c.top(at.name, folder); top.in == nil {
					unseen = append(unseen, at.name)
				}
			}
			// A failure is kept for Err.
			entries, _ := c.children(at.name, folder)
			for _, e := range entries {
				if sides := below[e.name]; e.is(modeTree) || e.is(modeSubmodule) {
					sides[side] = e
					below[e.name] = sides
				}
			}
		}
		for name, sides := range below {
			if sides[0].id != sides[1].id && strings.Count(at.name, "/") < maxDepth {
				queue = append(queue, pair{path.Join(at.name, name), sides})
			}
		}
	}
	slices.Sort(unseen)
	return slices.Compact(unseen)
}
