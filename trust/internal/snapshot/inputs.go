package snapshot

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/inputs"
)

// NoteNested records what the search of the tree found. Its listings are not recorded, so that a new source
// file changes no answer.
func (s *Snapshot) NoteNested() {
	if len(s.Unsearched()) > 0 || len(s.searches) > 0 {
		inputs.Spoil()
	}
	var answer []byte
	for _, name := range slices.Sorted(maps.Keys(s.walk.found)) {
		answer = append(answer, name+"\x00"+strings.Join(s.Nested(name), "\x00")+"\x00\x00"...)
	}
	inputs.Note(inputs.Question{Kind: inputs.Nested}, answer, nil)
}

// recordAbsence records a folder's listing in place of a failed lookup there. Every word of a command
// is tried as a path, so the name itself could be a secret.
func (s *Snapshot) recordAbsence(dir, name string, cause error) {
	const maxNames = 10_000
	names := s.recorded[dir]
	if names == nil {
		names = map[string]bool{}
		// A folder can be open to a listing and closed to a lookup.
		_, enterErr := inputs.TypeOf(join(dir, "."))
		listErr := s.listFolder(dir, func(name []byte, _ fs.FileMode) {
			if len(names) < maxNames {
				names[fold(string(name))] = true
			}
		})
		if s.recorded[dir] = names; enterErr != nil || listErr != nil || len(names) == maxNames {
			inputs.Spoil()
		}
	}
	if !isImpossibleName(name) && (!errors.Is(cause, fs.ErrNotExist) || names[fold(name)] || !listingAnswersFor(name)) {
		inputs.Spoil()
	}
}

// Asker returns a function that puts a snapshot's recorded questions again, and keeps nothing in s.
func (s *Snapshot) Asker() func(inputs.Question) {
	scratch := &Snapshot{}
	return func(question inputs.Question) {
		switch question.Kind {
		case inputs.Content:
			scratch.load(question.Subject)
		case inputs.Listing:
			_ = scratch.listFolder(question.Subject, nil)
		case inputs.Nested:
			s.NoteNested()
		}
	}
}
