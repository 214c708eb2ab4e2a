package adapter

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// addPrinted adds the files that hooks print.
func (s *Scan) addPrinted() {
	for _, hook := range slices.Clip(s.items) {
		for _, printed := range hook.followed.printed {
			before := len(s.items)
			if printed.State == snapshot.Regular {
				s.printedFile(File{File: printed.File, Doubt: hook.Doubt, Above: hook.Above}, !hook.OnlyObserves())
			}
			if i, isText := s.index[s.Name(printed.Path)]; isText && printed.InPart && !hook.OnlyObserves() &&
				slices.ContainsFunc(parse.Readings(printed.Data), objectOnItsOwnLine().MatchString) {
				item := &s.items[i]
				item.Prose, item.Notes = false, append(slices.Clip(item.Notes), "it holds JSON, which a hook may print as its answer")
			}
			for i := range s.items[before:] {
				item := &s.items[before+i]
				item.Printed, item.Notes = printed.File, append(slices.Clip(item.Notes), "a "+hook.Title+" prints it")
			}
		}
	}
}

// printedFile adds a file as text for the model, unless the agent loads it anyway. What a hook that decides prints can
// also be its answer, whatever the file is called.
func (s *Scan) printedFile(file File, hookDecides bool) {
	name := s.Name(file.Path)
	item := Item{Kind: Instructions, Key: []string{"(printed)"}, Title: name, Summary: "is shown to the model",
		Covers: []reach.Cover{{Path: name, Sum: reach.Sum(file.File), File: file.File, Private: true}}}
	_, known := s.index[name]
	isProse := isProseName(file.Path) && file.Data != nil
	if isProse && !known {
		s.ProseFile(file, Text{})
	}
	switch {
	case hookDecides && mayBeJSON(file.Data):
		item.Kind, item.Guard, item.Summary = Permission, true, "may be taken as a hook's answer, which can allow or change a tool call"
	case isProse || known:
		return
	case filepath.Ext(name) == ".txt" && file.Data != nil && len(file.Links) == 0:
		// CMakeLists.txt and the like are code to other programs, and text to the model.
		item.AsProse = s.Spend(file, snapshot.CostTextByte, len(file.Data)) && !slices.ContainsFunc(parse.Readings(file.Data), func(text string) bool {
			// A filter such as grep can leave a JSON object from anywhere in the file.
			_, afterBrace, _ := strings.Cut(text, "{")
			return hides(text) || hookDecides && strings.Contains(afterBrace, `"`)
		})
	}
	s.Add(file, item)
}

// objectOnItsOwnLine matches a JSON object that a choice of lines could leave alone.
var objectOnItsOwnLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^[^!-~\n]*\{\s*"`) })

// mayBeJSON reports whether a file's start or end, as cat, head or tail would print it, may be a JSON object.
func mayBeJSON(data []byte) bool {
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
	return data == nil || slices.ContainsFunc(parse.Readings(data), func(text string) bool {
		text = strings.TrimFunc(text, isBlank)
		return strings.HasPrefix(text, "{") || strings.HasSuffix(text, "}")
	})
}
