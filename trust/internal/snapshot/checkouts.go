package snapshot

import (
	"slices"

	"github.com/trustgate/trustgate/internal/userdir"
)

// A repository's checkouts share one receipt, and a worktree often links to config in the main one. A pull can change
// that config, so a link is followed into any of them, although they lie outside the workspace.

// checkouts returns the roots of the repository's checkouts, innermost first. A revision has none.
func (s *Snapshot) checkouts() []string {
	if s.user != nil {
		return s.user.folders
	}
	if s.Source != nil || s.CommonDir == "" {
		return nil
	}
	if s.siblings == nil {
		// A new worktree must end a repeated answer.
		s.list(join(s.CommonDir, "worktrees"))
		s.siblings = append(s.linkedWorktrees(), s.Root, s.Main)
		slices.SortFunc(s.siblings, func(a, b string) int { return len(b) - len(a) })
	}
	return s.siblings
}

// checkoutOf returns the root of the checkout that holds a real path, or "".
func (s *Snapshot) checkoutOf(path string) string {
	for _, root := range s.checkouts() {
		if userdir.Within(root, path) {
			return root
		}
	}
	return ""
}

func (v View) shares(file *File) bool { return v.shared || len(file.Links) > 0 }

// holds reports whether the view may see a real path on the way to file.
func (v View) holds(file *File, path string) bool {
	return v.Bound == "" || userdir.Within(v.Bound, path) || v.shares(file) && v.checkoutOf(path) != ""
}

// leadsTo reports whether path is above a folder that the view holds.
func (v View) leadsTo(file *File, path string) bool {
	below := func(root string) bool { return userdir.Within(path, root) }
	return below(v.Bound) || v.shares(file) && slices.ContainsFunc(v.checkouts(), below)
}

// Beside returns the view for what lies beside a real path, which may be in another checkout.
func (v View) Beside(path string) View {
	v.shared = v.shared || v.Bound != "" && !userdir.Within(v.Bound, path) && v.checkoutOf(path) != ""
	return v
}

// untrackedIn is Untracked by the index of another checkout.
func (s *Snapshot) untrackedIn(root, path string) bool {
	other := s.others[root]
	if other == nil {
		place, err := Locate(root)
		if err != nil || place.Root != root {
			return false
		}
		other = &Snapshot{Place: place, asked: map[string]map[string]bool{}}
		if s.others == nil {
			s.others = map[string]*Snapshot{}
		}
		s.others[root] = other
	}
	s.noteAsked(other.GitDir, "index")
	return other.Untracked(path)
}
