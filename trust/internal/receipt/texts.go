package receipt

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
)

const (
	textsName = "texts.json"
	// maxTextBytes bounds the texts of all a receipt's states. Those of the oldest go first.
	maxTextBytes = 32 << 20
)

// sharedTexts holds the text of the files in a receipt's states, each once. Texts are only for show, so a failure
// to read them gives none.
type sharedTexts struct {
	Format int        `json:"format"`
	Files  []fileText `json:"files"`
	// States holds positions in Files, by Summary.textsKey.
	States map[string][]int `json:"states"`
}

type fileText struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

func (s Summary) textsKey() string { return cmp.Or(s.FirstID, s.ID) }

func (s Store) readTexts(root string) sharedTexts {
	var shared sharedTexts
	if _, err := read(filepath.Join(s.Location(root), textsName), &shared, &shared.Format); err != nil {
		return sharedTexts{}
	}
	return shared
}

func (t sharedTexts) of(key string) map[string]string {
	files := map[string]string{}
	for _, i := range t.States[key] {
		if i >= 0 && i < len(t.Files) {
			files[t.Files[i].Path] = t.Files[i].Text
		}
	}
	return files
}

// Texts returns the text of a state's files, under the keys that they were stored with.
func (s Store) Texts(root string, summary Summary) map[string]string {
	var own struct {
		Format int               `json:"format"`
		Files  map[string]string `json:"files"`
	}
	if _, err := read(filepath.Join(s.Location(root), filepath.Base(summary.textsKey())+".text"), &own, &own.Format); err == nil {
		return own.Files
	}
	return s.readTexts(root).of(summary.textsKey())
}

// writeTexts keeps the texts of these states and no others. Newest, if set, are those of the first.
func (s Store) writeTexts(root string, states []Summary, newest map[string]string) error {
	stored, kept := s.readTexts(root), sharedTexts{Format: format, States: map[string][]int{}}
	positions, size := map[fileText]int{}, 0
	for i, summary := range states {
		key, files := summary.textsKey(), newest
		if i > 0 || newest == nil {
			files = stored.of(key)
		}
		if len(files) == 0 || kept.States[key] != nil || size > maxTextBytes {
			continue
		}
		for _, path := range slices.Sorted(maps.Keys(files)) {
			file := fileText{path, files[path]}
			if _, known := positions[file]; !known {
				positions[file], kept.Files, size = len(kept.Files), append(kept.Files, file), size+len(file.Text)
			}
			kept.States[key] = append(kept.States[key], positions[file])
		}
	}
	if newest == nil && len(kept.States) == len(stored.States) {
		return nil
	}
	return write(filepath.Join(s.Location(root), textsName), kept)
}
