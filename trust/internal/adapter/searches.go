package adapter

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Searches spares a tree that is scanned from many start folders the same work from each. It keeps what the first
// scan's patterns found. Later scans get that back, less what has been judged for them all.
type Searches struct {
	found   map[search][]snapshot.Match
	settled bool
}

type search struct{ reader, bound, dir, pattern string }

// Settle ends the first scan, and takes the paths that isJudged accepts out of all that it found.
func (m *Searches) Settle(isJudged func(path string) bool) {
	for key, matches := range m.found {
		m.found[key] = slices.DeleteFunc(slices.Clone(matches), func(match snapshot.Match) bool { return isJudged(match.Path) })
	}
	m.settled = true
}

// Find is snapshot.View.Find for an agent's search for its files.
func (s *Scan) Find(from File, dir, pattern string) []snapshot.Match {
	view, m := s.ViewOf(from), s.Searches
	if m == nil || s.OfUser || !strings.Contains(pattern, "*") {
		return view.Find(dir, pattern)
	}
	key := search{s.reader, view.Bound, dir, pattern}
	matches, known := m.found[key]
	if known {
		return matches
	}
	if matches = view.Find(dir, pattern); !m.settled {
		if m.found == nil {
			m.found = map[search][]snapshot.Match{}
		}
		m.found[key] = matches
	}
	return matches
}
