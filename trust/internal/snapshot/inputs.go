package snapshot

import (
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

// listForRecord has a folder's listing answer for the names in it. Every word of a command is tried as a path,
// so a record of the names that were asked for could hold a secret.
func (v View) listForRecord(dir string) {
	if v.Bound != "" && inputs.Recording() && v.list(dir).err != nil {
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
