package other

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/declared"
	"github.com/trustgate/trustgate/trust/internal/adapter/vscode"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Some of these agents have a name and a manifest of their own. Such an agent reads its files with the code of this
// package, so each of its items is one of Adapter's too, and an approval for "other" holds for it.

// declaredConfigs are the config files of those agents.
var declaredConfigs = sync.OnceValue(func() (configs []*declared.Config) {
	for _, m := range agents.Builtin() {
		if m.Internal.CoveredBy == "other" {
			configs = append(configs, declared.Configs(m)...)
		}
	}
	for _, config := range configs {
		// These agents take comments, and are not known to take more.
		config.Dialect.Rejects |= parse.TrailingComma
		config.Table.Other = undeclaredKey
	}
	return configs
})

// For returns the adapter of one of those agents. With envJudged, another agent that is judged reads every .env, so
// this one does so only where it shows in the workspace.
func For(m *agents.Manifest, envJudged bool) *adapter.Adapter {
	return &adapter.Adapter{
		Name:    m.Name,
		Nested:  declared.Nested(m),
		Project: func(s *adapter.Scan) { projectOf(s, m, envJudged) },
		Merge:   merge,
		User: func(s *adapter.Scan) {
			for _, config := range declaredConfigs() {
				if config.Agent == m {
					config.ReadUser(s, true)
				}
			}
		},
	}
}

// user reads the user's settings for all of those agents.
func user(s *adapter.Scan) {
	for _, config := range declaredConfigs() {
		config.ReadUser(s, false)
	}
}

func projectOf(s *adapter.Scan, m *agents.Manifest, envJudged bool) {
	for _, rule := range m.Files {
		for _, glob := range rule.Globs {
			switch {
			case rule.ReadAs != "dotenv":
				key := fmt.Sprint(rule.Kind, rule.ReadAs, rule.Imports, glob)
				s.Include(s.Once(key, func(s *adapter.Scan) { addGlob(s, rule, glob) }))
			case envJudged:
				s.Include(slices.DeleteFunc(slices.Clone(s.Once("other", project)), func(item adapter.Item) bool {
					return !strings.EqualFold(filepath.Base(item.Path), glob)
				}))
			default:
				for _, dir := range s.Chain() {
					for _, file := range s.Files(dir, glob) {
						variables(s, file)
					}
				}
			}
		}
	}
	if names := m.Internal.EditorSettings; len(names) > 0 {
		for _, opened := range s.Projects() {
			vscode.ExtensionSettings(s, opened, names...)
		}
	}
}

func addGlob(s *adapter.Scan, rule agents.Files, glob string) {
	dirs, pattern := declared.Search(s, glob)
	for _, dir := range dirs {
		if rule.ReadAs != "folder" {
			declared.AddFiles(s, rule, s.Files(dir, pattern))
			continue
		}
		for _, folder := range s.Folders(dir, pattern) {
			agentFolder(s, dir, folder)
		}
	}
}

// Reads reports whether one of Adapter's items lies in a file that the agent of a manifest reads.
func Reads(m *agents.Manifest, item adapter.Item) bool {
	path := strings.ToLower("/" + item.Path + "/")
	if strings.HasSuffix(path, "/.vscode/settings.json/") && len(item.Key) > 0 {
		extension, _, _ := strings.Cut(item.Key[0], ".")
		return slices.Contains(m.Internal.EditorSettings, extension)
	}
	for _, rule := range m.Files {
		for _, glob := range rule.Globs {
			top, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(glob), "**/"), "/**")
			if strings.Contains(path, "/"+top+"/") {
				return true
			}
		}
	}
	return false
}

// addSettings adds what a config file holds besides servers and hooks, which whole stands for. If a manifest declares
// the file, each key is an item.
func addSettings(s *adapter.Scan, doc adapter.Doc, document *parse.Document, whole adapter.Item) {
	i := slices.IndexFunc(declaredConfigs(), func(c *declared.Config) bool { return c.Holds(filepath.ToSlash(doc.Path)) })
	if i < 0 || !whole.Value.Is(parse.Object) {
		s.Add(doc.File, whole)
		return
	}
	config := declaredConfigs()[i]
	doc.Root = config.Migrated(whole.Value)
	// Old keys count or not by the version.
	unversioned := doc.Root
	if config.HasOldKeys(whole.Value) {
		unversioned = whole.Value
	}
	s.AddParts(doc.File, whole, unversioned, func() {
		if found, ok := document.First(config.Dialect.Rejects); ok && !doc.Root.IsEmpty() {
			doc = s.Drop(doc, found.Line, found.What)
		}
		s.Apply(doc.Top(config.Table))
	})
}

// undeclaredKey follows what a key seems to name, as for the settings of any of these agents.
func undeclaredKey(s *adapter.Scan, entry adapter.Entry) {
	found := newReferences(s, entry.Vars[adapter.FolderVariable], entry.File)
	found.visit(entry.Name(), entry.Value)
	item := found.item(entry.Value, "")
	if item.Key, item.Line = entry.Key, entry.Line; item.Command == nil {
		item.Kind, item.Summary = adapter.Unknown, "is not a key that we know: "+entry.Shown()
	}
	s.Add(entry.File, item)
}
