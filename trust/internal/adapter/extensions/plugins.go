package extensions

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Plugin is a folder from which an agent loads a plugin.
type Plugin struct {
	// Name is PLUGIN@MARKETPLACE, or an extension's name.
	Name, Version string
	Installed     time.Time
	Folder        adapter.File
	// Versioned means that the folder's own name changes with each update.
	Versioned bool
	// Source holds the repository that it is said to come from, if that is known.
	Source []lockfile.Launch
	// Entry is its entry in the marketplace's catalogue, for an agent that reads that at each start.
	Entry adapter.Entry
	// Project is the folder that it was installed for, if it is not for all.
	Project string
}

// Plugins returns the plugins that an agent has installed.
func Plugins(s *adapter.Scan, facts agentinfo.Extensions) []Plugin {
	var plugins []Plugin
	switch facts.Record {
	case agentinfo.ClaudeRecord:
		plugins = claudePlugins(s, facts.RecordIn)
	case agentinfo.CopilotRecord:
		for _, record := range s.Section(agentinfo.Section{File: facts.RecordIn + "/config.json", Key: "installedPlugins"}).Value.Elements() {
			name := strings.TrimSuffix(record.Get("name").Str()+"@"+record.Get("marketplace").Str(), "@")
			plugins = append(plugins, recorded(s, name, record, "cache_path", "installed_at"))
		}
	}
	for _, pattern := range facts.Plugins {
		plugins = append(plugins, matching(s, pattern)...)
	}
	sources := map[string][]lockfile.Launch{}
	for _, section := range facts.Marketplaces {
		for _, entry := range s.Section(section).Children() {
			sources[entry.Name()] = repositoryOf(entry.Value)
		}
	}
	seen := map[string]int{}
	var distinct []Plugin
	for _, plugin := range plugins {
		key := cmp.Or(plugin.Folder.Real, plugin.Folder.Path)
		if at, repeated := seen[key]; repeated {
			if distinct[at].Project != plugin.Project {
				distinct[at].Project = ""
			}
			continue
		}
		if _, market, _ := strings.Cut(plugin.Name, "@"); plugin.Source == nil {
			plugin.Source = sources[market]
		}
		if plugin.Folder.State != snapshot.Absent && plugin.Folder.State != snapshot.Regular {
			seen[key], distinct = len(distinct), append(distinct, plugin)
		}
	}
	return distinct
}

func folderAt(s *adapter.Scan, path string) adapter.File {
	if !filepath.IsAbs(path) {
		return adapter.File{File: &snapshot.File{State: snapshot.Absent}}
	}
	return adapter.File{File: s.User().Stat(path)}
}

func recorded(s *adapter.Scan, name string, record *parse.Value, pathKey, timeKey string) Plugin {
	installed, _ := time.Parse(time.RFC3339, record.Get(timeKey).Str())
	return Plugin{Name: name, Version: record.Get("version").Str(), Installed: installed, Folder: folderAt(s, record.Get(pathKey).Str())}
}

// matching returns the plugins in the folders that one of a manifest's patterns matches.
func matching(s *adapter.Scan, pattern string) (plugins []Plugin) {
	pattern, versioned := strings.CutSuffix(pattern, "/{version}")
	named := strings.Count(pattern, "*")
	if versioned {
		pattern += "/*"
	}
	for _, folder := range find(s, pattern) {
		plugin, steps := Plugin{Folder: folder, Versioned: versioned}, strings.Split(filepath.ToSlash(folder.Path), "/")
		if slices.Reverse(steps); versioned {
			plugin.Version, steps = steps[0], steps[1:]
		}
		plugin.Name = strings.Join(steps[:min(named, len(steps))], "@")
		for _, name := range []string{".gemini-extension-install.json", ".qwen-extension-install.json"} {
			record := s.UserValue(filepath.Join(folder.Path, name), adapter.JSON)
			plugin.Source = append(plugin.Source, repositoryOf(record)...)
			// A linked extension is loaded from where it was written.
			if record.Get("type").Str() == "link" {
				plugins = append(plugins, Plugin{Name: plugin.Name, Folder: folderAt(s, record.Get("source").Str())})
			}
		}
		plugins = append(plugins, plugin)
	}
	return plugins
}

// claudePlugins reads Claude Code's records in dir. It loads a plugin from the marketplace's own folder if that is a
// local one, or if the plugin is switched on and has no record.
func claudePlugins(s *adapter.Scan, dir string) (plugins []Plugin) {
	markets := s.Section(agentinfo.Section{File: dir + "/known_marketplaces.json"}).Value
	records := s.Section(agentinfo.Section{File: dir + "/installed_plugins.json", Key: "plugins"}).Value
	enabled := s.Section(agentinfo.Section{File: "${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json", Key: "enabledPlugins"}).Value
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(records.Keys(), enabled.Keys()...)))) {
		_, marketName, _ := strings.Cut(name, "@")
		market := markets.Get(marketName)
		entry, inPlace := listed(s, market.Get("installLocation").Str(), name)
		copies := records.Get(name).Elements()
		if records.Get(name).Is(parse.Object) {
			copies = []*parse.Value{records.Get(name)}
		}
		for _, record := range copies {
			plugin := recorded(s, name, record, "installPath", "lastUpdated")
			plugin.Entry, plugin.Source, plugin.Project = entry, repositoryOf(entry.Value), record.Get("projectPath").Str()
			plugin.Versioned = filepath.Base(filepath.Dir(filepath.Dir(plugin.Folder.Path))) == marketName
			plugins = append(plugins, plugin)
		}
		isCopied := slices.ContainsFunc(plugins, func(p Plugin) bool { return p.Name == name && p.Folder.State == snapshot.Folder })
		isLocal := slices.Contains([]string{"directory", "file"}, market.Get("source", "source").Str())
		if enabled.Get(name) != nil && !enabled.Get(name).IsFalse() && (isLocal || !isCopied) {
			plugins = append(plugins, Plugin{Name: name, Folder: folderAt(s, inPlace), Entry: entry})
		}
	}
	return plugins
}

// catalogueNames are where agents look for a marketplace's catalogue.
var catalogueNames = []string{
	".claude-plugin/marketplace.json", ".agents/plugins/marketplace.json", ".github/plugin/marketplace.json",
	".plugin/marketplace.json", ".cursor-plugin/marketplace.json", "marketplace.json",
}

// listed returns a plugin's entry in the marketplace at a path, and its folder if it lies in there.
func listed(s *adapter.Scan, location, name string) (entry adapter.Entry, folder string) {
	if !filepath.IsAbs(location) {
		return entry, ""
	}
	var paths []string
	if s.User().Stat(location).State == snapshot.Regular {
		paths, location = []string{location}, filepath.Dir(filepath.Dir(location))
	}
	for _, name := range catalogueNames {
		paths = append(paths, filepath.Join(location, name))
	}
	for _, path := range paths {
		catalogue := s.UserValue(path, adapter.JSON)
		if value := entryIn(catalogue, name); value != nil {
			doc := adapter.Doc{File: adapter.File{File: s.User().Read(path)}, Root: catalogue}
			entry = adapter.Entry{Doc: doc, Key: []string{"plugins", name}, Value: value, Line: value.Line}
			return entry, folderOf(catalogue, value, location)
		}
	}
	return entry, ""
}

func entryIn(catalogue *parse.Value, name string) *parse.Value {
	name, _, _ = strings.Cut(name, "@")
	for _, entry := range catalogue.Get("plugins").Elements() {
		if entry.Get("name").Str() == name {
			return entry
		}
	}
	return nil
}

// folderOf returns where a plugin lies in its marketplace, or "" if it comes from elsewhere.
func folderOf(catalogue, entry *parse.Value, location string) string {
	source := entry.Get("source")
	switch {
	case source.Get("source").Str() == "local":
		return filepath.Join(location, source.Get("path").Str())
	case !source.Is(parse.String):
		return ""
	case strings.HasPrefix(source.Text, "."):
		return filepath.Join(location, source.Text)
	}
	return filepath.Join(location, catalogue.Get("metadata", "pluginRoot").Str(), source.Text)
}
