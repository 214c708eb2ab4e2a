package trust

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/revision"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// sides are the two trees of a diff.
type sides struct {
	base, head snapshot.Place
	// name is the base's commit ID or path, and commit is nil if it is a folder.
	name   string
	commit *revision.Commit
}

// open finds the base. The change under review can add a folder of any name, so one inside the workspace
// never stands in for a revision, not even for one that is missing.
func (c *comparison) open(place snapshot.Place, base string) error {
	first, _, _ := strings.Cut(filepath.ToSlash(base), "/")
	if filepath.IsAbs(base) || first == "." || first == ".." {
		return c.openFolder(place, base)
	}
	err := revision.ErrMissing
	if place.GitDir != "" {
		if c.commit, err = revision.Open(c.ctx, safeenv.Of(c.dirs, place.Root), place, base); err == nil {
			c.name, c.base, c.head = c.commit.ID, place.With(c.commit), place.With(snapshot.FolderSource(place, place.Root))
			return nil
		}
	}
	if !errors.Is(err, revision.ErrMissing) {
		return fault.New(fault.Workspace, "cannot read the base %q: %w; name a commit that git can read, or a folder as ./NAME", base, err)
	}
	info, err := os.Stat(base)
	isFolder := err == nil && info.IsDir()
	here, _ := filepath.Abs(".")
	inside := safeenv.Workspace(place.Root).Holds(filepath.Join(userdir.Canonical(here), base)) || safeenv.Workspace(place.Root).Holds(here)
	_, notShallow := os.Stat(filepath.Join(place.CommonDir, "shallow"))
	switch {
	case isFolder && !inside:
		return c.openFolder(place, base)
	case place.GitDir != "" && notShallow == nil:
		return fault.New(fault.Workspace, "the base %q is not in this shallow clone; fetch it, as with `git fetch --unshallow` or `git fetch origin BRANCH` (in actions/checkout, set fetch-depth: 0)", base)
	case isFolder:
		return fault.New(fault.Usage, "the base %q is not a revision; if you mean the folder in the workspace, write it as ./%s", base, base)
	case place.GitDir == "":
		return fault.New(fault.Usage, "the base %q is not a folder, and %s is not in a git repository; name a folder that holds the base", base, place.Start)
	}
	return fault.New(fault.Usage, "the base %q is neither a commit in this clone nor a folder; check the name, or run `git fetch`", base)
}

// openFolder takes a folder as the base's root, or as its start folder if it lies in a checkout of its own as ours does.
func (c *comparison) openFolder(place snapshot.Place, base string) error {
	other, err := snapshot.Locate(base)
	if err != nil {
		return fault.New(fault.Workspace, "%w; name a folder that holds the base", err)
	}
	root := other.Start
	switch {
	case other.Name(other.Start) == place.Name(place.Start):
		root = other.Root
	case other.Root == place.Root && !userdir.Within(place.Start, root) && !userdir.Within(root, place.Start):
		// Two folders side by side in one repository are compared with each other.
		place = snapshot.Place{Root: place.Start, Start: place.Start}
	}
	var leftOut []string
	if !userdir.Within(root, place.Start) {
		leftOut = append(leftOut, root)
	}
	c.name, c.head = root, place.With(snapshot.FolderSource(place, place.Root, leftOut...))
	if c.base = c.head; root != place.Root {
		c.base = place.With(snapshot.FolderSource(place, root, place.Root))
	}
	return nil
}

// searched fails unless all of the base could be searched: what was missed may have been a restriction.
func (c *comparison) searched(base *snapshot.Snapshot) error {
	if missed := base.Unsearched(); len(missed) > 0 {
		return fault.New(fault.Workspace, "cannot search the base: %s %w; name a smaller folder or another base", base.Name(missed[0].Path), missed[0].Err)
	}
	return nil
}

func (c *comparison) baseError() error {
	if c.commit == nil || c.commit.Err() == nil {
		return nil
	}
	next := "check the repository with `git fsck`"
	if errors.Is(c.commit.Err(), revision.ErrMissing) {
		next = "nothing is fetched here, so clone without --filter, or have git fetch it with `" + safetext.Command("git", "diff", "--stat", c.name) + "`"
	}
	return fault.New(fault.Workspace, "cannot read the base: %w; %s", c.commit.Err(), next)
}
