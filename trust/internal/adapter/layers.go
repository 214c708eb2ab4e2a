package adapter

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// FirstFound reads the first of the names that exists, trying all of them in each folder in turn.
// While it is in doubt whether the agent would stop at a file, the later ones are returned too, doubted.
func (s *Scan) FirstFound(dirs []string, names ...string) []File {
	var files []File
	var doubt Doubt
	for _, dir := range dirs {
		for _, name := range names {
			found := s.Files(dir, name)
			for _, file := range found {
				files = append(files, file.Doubted(doubt))
			}
			if slices.ContainsFunc(found, func(file File) bool { return file.Doubt == 0 }) {
				return files
			}
			// A dangling link ends one agent's search, and not another's.
			if len(found) > 0 || len(s.ViewOf(s.origin(dir)).Stat(filepath.Join(dir, name)).Links) > 0 {
				doubt = Sometimes
			}
		}
	}
	return files
}

// Nearest returns folders that run downwards in the order of a search upwards.
func Nearest(dirs []string) []string {
	dirs = slices.Clone(dirs)
	slices.Reverse(dirs)
	return dirs
}

// UserValue parses a file of the user's own, for a setting that decides which project files load.
// It is nil if the file is absent or cannot be parsed.
func (s *Scan) UserValue(path string, format Format) *parse.Value {
	if file := s.User().Read(path); file.State == snapshot.Regular {
		if document, err := s.Decode(File{File: file}, format); err == nil {
			return document.Root
		}
	}
	return nil
}

// Binding keys may restrict as well as grant, in ways that we do not model. Adding, changing or removing
// one needs review.
func Binding(paths string, kind Kind) Key {
	return Custom(paths, nil, func(s *Scan, entry Entry) {
		item := entry.Item(kind)
		item.Guard = true
		s.Add(entry.File, item.Reaches(s.namedFiles(entry)))
	})
}

// Usually is Unordered for a key whose default is known, so that spelling the default out is free.
func Usually(paths string, kind Kind, shape Shape, byDefault string) Key {
	identify := func(value *parse.Value) string {
		if value.String() == byDefault {
			return ""
		}
		return ValueDigest(value)
	}
	return Key{Paths: paths, Kind: kind, Shape: shape, Merge: func(user, project []*parse.Value) policy.Value {
		return policy.Opaque{Value: identify(last(user, project)), Own: identify(last(user, nil))}
	}}
}

// HookSwitch keys turn all hooks on or off. Off loses guards, and on runs what the user had switched off.
func HookSwitch(paths string) Key {
	return Key{Paths: paths, Kind: Permission, Shape: IsBool, Says: "applies to your own hooks too", Merge: func(user, project []*parse.Value) policy.Value {
		rank := policy.Rank{Value: last(user, project).Str(), Default: "true"}
		if !last(user, nil).IsFalse() {
			rank.Chains = [][]string{{"true", "false"}}
		}
		return rank
	}}
}

// HookName names one of the user's hooks, as a member of policy.Guards.
func HookName(hook Item) string { return "your " + hook.Title + " (" + hook.Key[len(hook.Key)-1] + ")" }

// ProseValue adds text for the model that is kept in a config file.
func (s *Scan) ProseValue(entry Entry, title string) {
	var texts []string
	entry.Value.ContainsText(func(text string) bool {
		texts = append(texts, text)
		return false
	})
	text := strings.Join(texts, "\n")
	item := entry.Item(Instructions)
	item.Title, item.Prose, item.Summary = title, true, Count(strings.Count(strings.TrimSpace(text), "\n")+1, "line")
	s.Add(entry.File, item)
	if hidden := parse.Hidden(text); len(hidden) > 0 {
		s.Add(entry.File, Item{Kind: Instructions, Key: append(slices.Clip(entry.Key), "(hidden)"), Title: "hidden characters",
			Value: entry.Value, Line: entry.Line, Summary: Brief(hidden[0].Text)})
	}
}

// Instructions adds the instruction files that config names, from each of the folders.
func (s *Scan) Instructions(from Entry, dirs []string, text Text) {
	for _, name := range from.Value.Strings() {
		for _, dir := range dirs {
			if name = strings.TrimSpace(name); filepath.IsLocal(name) {
				s.Prose(s.Files(dir, filepath.ToSlash(filepath.Clean(name))), text)
			} else if from.File.File != nil {
				s.Prose(s.Import(from.File, dir, name, from.Line), text)
			}
		}
	}
}
