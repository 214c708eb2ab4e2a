package adapter

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Searches spares a tree that is scanned from many start folders the same work from each. It keeps what the first
// scan's patterns found. Later scans get that back, less what has been judged for them all.
type Searches struct {
	found   map[search]*found
	settled bool
}

type search struct{ reader, bound, dir, pattern string }

type found struct {
	matches []snapshot.Match
	// judged names the paths that were taken out of the matches.
	judged []string
}

// Settle ends the first scan, and takes the paths whose names isJudged accepts out of all that it found.
func (m *Searches) Settle(place snapshot.Place, isJudged func(name string) bool) {
	for _, result := range m.found {
		all := result.matches
		result.matches = nil
		for _, match := range all {
			if name := place.Name(match.Path); isJudged(name) {
				result.judged = append(result.judged, name)
			} else {
				result.matches = append(result.matches, match)
			}
		}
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
	if result := m.found[key]; result != nil {
		s.judged = append(s.judged, result.judged)
		return result.matches
	}
	matches := view.Find(dir, pattern)
	if !m.settled {
		if m.found == nil {
			m.found = map[search]*found{}
		}
		m.found[key] = &found{matches: matches}
	}
	return matches
}

// HasLoaded reports whether the name of a file that was loaded so far passes a test. Unlike Items, it counts the plain
// text that Searches has left out.
func (s *Scan) HasLoaded(test func(name string) bool) bool {
	return slices.ContainsFunc(s.items, func(item Item) bool { return test(item.Path) }) ||
		slices.ContainsFunc(s.judged, func(names []string) bool { return slices.ContainsFunc(names, test) })
}
