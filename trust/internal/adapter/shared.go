package adapter

import (
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Once returns the items that read adds. Agents that read the same files in the same way give the same key, and then
// only the first of them does the work.
func (s *Scan) Once(key string, read func(*Scan)) []Item {
	items, done := s.readOnce[key]
	if !done {
		step := &Scan{Workspace: s.Workspace, reader: key, readers: s.readers, index: map[string]int{}, imported: map[*snapshot.File][]File{}}
		read(step)
		if s.readOnce == nil {
			s.readOnce = map[string][]Item{}
		}
		items, s.readOnce[key] = step.items, step.items
	}
	return items
}

// Include adds items that Once returned.
func (s *Scan) Include(items []Item) {
	for _, item := range items {
		s.put(item)
	}
}

// WholeFile is the one item that earlier releases made of all the settings in a file, which are now an item each.
// It stands for them in the workspace's digest, and an approval of it is one of them all.
type WholeFile struct {
	// Digest leaves out the version that the agent writes into the file by itself. It is empty if nothing else is there.
	Digest string
	// AsWritten is the digest with that version.
	AsWritten string
}

// AddParts calls add, and marks the items that it adds to the file as the parts of whole. Unversioned is whole's value
// without the file's version.
func (s *Scan) AddParts(file File, whole Item, unversioned *parse.Value, add func()) {
	from, path := len(s.items), s.Name(file.Path)
	add()
	covered := map[string]bool{}
	for _, cover := range whole.Covers {
		covered[cover.Path] = true
	}
	for i := from; i < len(s.items); i++ {
		if part := &s.items[i]; part.Path == path {
			part.InWholeFile = true
			// The whole must change whenever a part does.
			for _, cover := range part.Covers {
				if !covered[cover.Path] {
					covered[cover.Path], whole.Covers = true, append(whole.Covers, cover)
				}
			}
		}
	}
	digestWith := func(value *parse.Value) string {
		item := whole
		item.Path, item.Value = path, value
		item.finish(file.File)
		return item.Digest
	}
	sums := WholeFile{AsWritten: digestWith(whole.Value)}
	if !unversioned.IsEmpty() {
		sums.Digest = digestWith(unversioned)
	}
	if s.WholeFiles == nil {
		s.WholeFiles = map[string]WholeFile{}
	}
	s.WholeFiles[path] = sums
}
