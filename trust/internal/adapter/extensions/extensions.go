package extensions

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// For returns the adapter that reads an agent's extensions in place of a project.
func For(a *adapter.Adapter) *adapter.Adapter {
	return &adapter.Adapter{
		Name: a.Name, Manifest: a.Manifest,
		Project: func(s *adapter.Scan) {
			items := s.Once(a.Name, func(s *adapter.Scan) { scan(s, a) })
			prose := map[string]bool{}
			for _, item := range items {
				prose[item.Path] = prose[item.Path] || item.Prose
			}
			for i := range items {
				items[i].ByMerge, items[i].Core = false, coreOf(items[i], prose)
			}
			s.Include(items)
		},
		Merge: func(_, _ []adapter.Item) adapter.Settings { return adapter.Settings{} },
	}
}

// coreOf lets only the text that is an item of its own change under an installed plugin. Nobody works in such a
// folder, so any other edit is news, even to a file that no agent is known to load.
func coreOf(item adapter.Item, prose map[string]bool) string {
	if !slices.Equal(item.Key, []string{adapter.PluginKey}) {
		return ""
	}
	var files []string
	for _, cover := range item.Covers {
		if !prose[cover.Path] {
			files = append(files, cover.Path, cover.Sum)
		}
	}
	return adapter.ValueDigest(parse.NewList(files...))
}

func scan(s *adapter.Scan, a *adapter.Adapter) {
	// Each agent that "other" covers is read under its own name.
	if a.Name == "other" {
		return
	}
	facts := a.Manifest.Internal.Extensions
	for _, plugin := range Plugins(s, facts) {
		addPlugin(s, plugin)
	}
	for _, dir := range facts.Skills {
		for _, found := range find(s, dir+"/*") {
			if filepath.Base(found.Path) != facts.BundledSkills {
				s.Include(s.Once("skills "+cmp.Or(found.Real, found.Path), func(s *adapter.Scan) { addSkills(s, found) }))
			}
		}
	}
	for _, pattern := range facts.Code {
		for _, found := range find(s, pattern) {
			addCode(s, found)
		}
	}
	for _, section := range facts.Marketplaces {
		for _, entry := range s.Section(section).Children() {
			addMarketplace(s, entry)
		}
	}
	for _, section := range facts.Packages {
		if entry := s.Section(section); entry.Value != nil && !entry.Value.IsEmpty() {
			item := entry.Item(adapter.Code)
			item.Role = adapter.RolePlugin
			s.Add(entry.File, item)
		}
	}
	configured, err := s.UserExtensions(a)
	s.Own.Unreadable = cmp.Or(s.Own.Unreadable, err)
	s.Include(slices.DeleteFunc(configured, func(item adapter.Item) bool {
		// Where plugins are installed, config only switches them on and off.
		return item.Role == adapter.RolePlugin && (len(facts.Plugins) > 0 || facts.Record != 0)
	}))
}

// find returns what a manifest's pattern matches, wherever links lead.
func find(s *adapter.Scan, pattern string) (found []adapter.File) {
	dir, rest := splitPattern(s, pattern)
	if dir == "" {
		return nil
	}
	for _, match := range s.User().Find(dir, rest) {
		found = append(found, adapter.File{File: match.File})
	}
	return found
}

// splitPattern returns the folder above a pattern's first star, and the pattern from there.
func splitPattern(s *adapter.Scan, pattern string) (dir, rest string) {
	before, _, _ := strings.Cut(pattern, "*")
	at := strings.LastIndexByte(before, '/')
	return s.Env.Expand(pattern[:at], s.Env.Lookup), pattern[at+1:]
}

// open makes a folder that the user's files lead to one of the workspace's. It adds the folders of dependencies in it,
// which are too large to judge file by file, and passes over the agents' own marks.
func open(s *adapter.Scan, found adapter.File, what string) (folder adapter.File, ok bool) {
	if found.State != snapshot.Folder {
		s.Usable(found)
		return found, false
	}
	s.Admit(found.Real)
	var dependencies []string
	err := s.Survey(found.Real, func(path string, mode fs.FileMode) bool {
		switch name := filepath.Base(path); {
		case isMark(found.Real, path):
			s.PassOver(path)
		case isDependencies(name, mode):
			s.PassOver(path)
			dependencies = append(dependencies, path)
		default:
			return name != ".git"
		}
		return false
	})
	folder = adapter.File{File: s.Around(found.Real).Stat(found.Real)}
	if err != nil {
		s.Unparsed(folder, &parse.Error{Limit: true, Cause: err.Error()})
		return folder, false
	}
	if s.Own.SkipDependencies {
		return folder, true
	}
	for _, dir := range dependencies {
		file := adapter.File{File: &snapshot.File{Path: dir, Real: dir, State: snapshot.Folder}}
		sum, count, err := s.HashFolder(dir)
		if err != nil {
			s.Unparsed(file, &parse.Error{Limit: true, Cause: err.Error()})
			continue
		}
		s.Add(file, adapter.Item{Kind: adapter.Code, Title: "dependencies of " + what, Covers: []reach.Cover{{Path: s.Name(dir), Sum: sum}},
			Summary: "holds " + adapter.Count(count, "installed file") + ", hashed as one"})
	}
	return folder, true
}

// openFile is open for a single file. The result is empty if there is nothing to judge.
func openFile(s *adapter.Scan, found adapter.File) []adapter.File {
	s.Admit(filepath.Dir(found.Real))
	if file := (adapter.File{File: s.Around(found.Real).Read(found.Real)}); s.Usable(file) {
		return adapter.WithoutByproducts([]adapter.File{file})
	}
	return nil
}

// isMark reports whether a path is one that an agent writes into a plugin's folder to keep track of it.
func isMark(folder, path string) bool {
	return filepath.Dir(path) == folder && slices.Contains([]string{".in_use", ".orphaned_at"}, filepath.Base(path))
}

func isDependencies(name string, mode fs.FileMode) bool {
	return mode.IsDir() && (name == "node_modules" || name == ".venv")
}

func addPlugin(s *adapter.Scan, plugin Plugin) {
	if plugin.Versioned && plugin.Folder.State == snapshot.Folder {
		s.NameAsAnyVersion(plugin.Folder.Real)
	}
	title := fmt.Sprintf("plugin %q", plugin.Name)
	folder, ok := open(s, plugin.Folder, title)
	if !ok {
		return
	}
	name := s.Name(folder.Path)
	items := s.Once("plugin "+folder.Path, func(s *adapter.Scan) {
		claude.Plugin(s, folder)
		for _, file := range s.Below(folder, "gemini-extension.json", "qwen-extension.json") {
			if doc, ok := s.Parse(file, adapter.Dialect{}); ok {
				doc.Vars = map[string]string{"extensionPath": folder.Path}
				addParts(s, doc.Top(nil))
			}
		}
	})
	items = slices.Clone(items)
	version := plugin.Version
	for _, file := range s.Below(folder, ".claude-plugin/plugin.json", ".codex-plugin/plugin.json", "plugin.json", "*-extension.json") {
		if document, err := s.Decode(file, adapter.JSON); err == nil {
			version = cmp.Or(version, document.Root.Get("version").Str())
		}
	}
	for i := range items {
		if item := &items[i]; item.Path == name && item.Role == adapter.RolePlugin {
			item.Name, item.Title, item.Indirect = plugin.Name, title, slices.Concat(item.Indirect, plugin.Source)
			if version != "" {
				item.Summary = "is installed as version " + adapter.Brief(version)
			}
			if s.Own.Plugins == nil {
				s.Own.Plugins = map[string]adapter.InstalledPlugin{}
			}
			s.Own.Plugins[item.ID] = adapter.InstalledPlugin{Name: plugin.Name, Version: version, Folder: name, Installed: plugin.Installed}
		}
	}
	s.Include(items)
	if entry := plugin.Entry; len(Definitions(entry.Value).Members()) > 0 {
		entry.Value, entry.Vars = Definitions(entry.Value), map[string]string{"CLAUDE_PLUGIN_ROOT": folder.Path}
		item := entry.Item(adapter.Code)
		item.Title, item.Summary = "marketplace's entry for "+title, "adds to the plugin: "+entry.Shown()
		s.Add(entry.File, item)
		addParts(s, entry)
	}
}

// Definitions returns what a catalogue's entry adds to a plugin, besides words about it.
func Definitions(entry *parse.Value) *parse.Value {
	return entry.Without("name", "displayName", "source", "description", "version", "author", "category", "keywords", "tags",
		"homepage", "repository", "license", "strict")
}

// addParts adds the servers and hooks that a manifest defines in place.
func addParts(s *adapter.Scan, manifest adapter.Entry) {
	for _, group := range manifest.Children() {
		for _, entry := range group.Children() {
			switch group.Name() {
			case "mcpServers":
				s.Server(entry)
			case "hooks":
				s.Hooks(entry)
			}
		}
	}
}

func addSkills(s *adapter.Scan, found adapter.File) {
	if found.State == snapshot.Regular {
		// Some agents take a loose file for a skill.
		if strings.EqualFold(filepath.Ext(found.Path), ".md") {
			claude.SharedProse(s, openFile(s, found), "skill")
		}
		return
	}
	folder, ok := open(s, found, fmt.Sprintf("skill %q", filepath.Base(found.Path)))
	if !ok {
		return
	}
	claude.SharedSkills(s, s.Below(folder, "**/SKILL.md"))
	if len(s.Below(folder, ".claude-plugin/plugin.json")) > 0 {
		claude.Plugin(s, folder)
	}
}

func addCode(s *adapter.Scan, found adapter.File) {
	title := fmt.Sprintf("plugin %q", filepath.Base(found.Path))
	if found.State == snapshot.Regular {
		for _, file := range openFile(s, found) {
			s.CodeFile(file, title, adapter.RolePlugin)
		}
	} else if folder, ok := open(s, found, title); ok {
		s.CodeFolder(folder, title, adapter.RolePlugin)
	}
}

// addMarketplace adds where plugins come from. It gets no pin, as the plugins that were installed are hashed.
func addMarketplace(s *adapter.Scan, entry adapter.Entry) {
	entry.Value = entry.Value.Without("lastUpdated", "last_updated", "last_revision")
	item := entry.Item(adapter.Code)
	item.Role, item.Name, item.Title = adapter.RolePlugin, entry.Name(), fmt.Sprintf("plugin marketplace %q", entry.Name())
	item.Summary, item.Indirect = "offers plugins from "+adapter.Brief(where(entry.Value)), repositoryOf(entry.Value)
	s.Add(entry.File, item)
}

func where(marketplace *parse.Value) string {
	source := marketplace.Get("source")
	return cmp.Or(source.Str(), source.Get("repo").Str(), source.Get("url").Str(), source.Get("package").Str(), source.Get("path").Str())
}

// repositoryOf returns the git repository that a marketplace, a catalogue's entry or an extension's record names, if any.
func repositoryOf(entry *parse.Value) []lockfile.Launch {
	source := entry.Get("source")
	switch cmp.Or(source.Get("source").Str(), entry.Get("source_type").Str(), entry.Get("type").Str()) {
	case "github", "git", "git-subdir", "github-release":
	case "url":
		// A marketplace's address is that of a file, and a plugin's that of a repository.
		if entry.Get("name") == nil {
			return nil
		}
	default:
		return nil
	}
	return []lockfile.Launch{lockfile.Repository(where(entry), cmp.Or(source.Get("sha").Str(), source.Get("ref").Str(), entry.Get("ref").Str()))}
}
