package claude

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// EnabledPlugin adds one entry of enabledPlugins. Switching a plugin off is no tightening, as it may hold
// the user's guards.
func EnabledPlugin(s *adapter.Scan, entry adapter.Entry) {
	item := entry.Item(adapter.Code)
	item.Role, item.Name, item.Title = adapter.RolePlugin, entry.Name(), fmt.Sprintf("plugin %q", entry.Name())
	item.Summary = "is switched on, with its hooks and servers"
	if entry.Value.IsFalse() {
		item.Kind, item.Role, item.Guard, item.Summary = adapter.Permission, "", true, "is switched off, with any guard hooks that it has"
	}
	s.Add(entry.File, item)
}

// Marketplace adds a source of plugins. One that lies in the repository is covered with its plugins.
func Marketplace(s *adapter.Scan, entry adapter.Entry) {
	source := entry.Value.Get("source")
	item, follower := entry.Item(adapter.Code), s.Follow(entry.File, nil)
	item.Role, item.Name, item.Title = adapter.RolePlugin, entry.Name(), fmt.Sprintf("plugin marketplace %q", entry.Name())
	where := cmp.Or(source.Get("repo").Str(), source.Get("url").Str(), source.Get("package").Str(), source.Get("path").Str(), "this file")
	item.Summary = "offers plugins from " + adapter.Brief(where)
	path := source.Get("path").Str()
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Start, path)
	}
	switch kind := source.Get("source").Str(); kind {
	case "directory":
		catalogue(s, entry.File, follower, filepath.Join(path, ".claude-plugin", "marketplace.json"), path)
		for _, other := range otherCatalogues(s, entry.File, path) {
			catalogue(s, entry.File, follower, other.Path, path)
		}
	case "file":
		catalogue(s, entry.File, follower, path, filepath.Dir(filepath.Dir(path)))
	case "settings":
		offered(s, entry.File, follower, source, s.Start)
	case "url":
		item.URL, item.Notes = where, []string{"what that address serves can change at any time"}
	default:
		download(follower, source)
	}
	s.AddWhole(entry.File, item.Reaches(follower), len(s.Items()), catalogueCore(s))
}

func catalogue(s *adapter.Scan, from adapter.File, follower *reach.Follower, path, base string) {
	follower.File(path)
	file := s.Read(from, path)
	if file.State == snapshot.Outside {
		follower.Note("its folder is outside the workspace, and is not covered")
	}
	if file.State != snapshot.Regular {
		return
	}
	if doc, ok := s.Parse(file, adapter.Dialect{}); ok {
		offered(s, file, follower, doc.Root, filepath.Join(base, doc.Root.Get("metadata", "pluginRoot").Str()))
		offered(s, file, follower, doc.Root, base)
	}
}

// offered follows each plugin that a catalogue lists.
func offered(s *adapter.Scan, from adapter.File, follower *reach.Follower, catalogue *parse.Value, base string) {
	for _, listed := range catalogue.Get("plugins").Elements() {
		source := listed.Get("source")
		if !source.Is(parse.String) {
			download(follower, source)
			continue
		}
		if folder := s.Read(from, filepath.Join(base, source.Text)); s.Usable(folder) {
			Plugin(s, folder, listed)
		}
	}
}

func download(follower *reach.Follower, source *parse.Value) {
	ref := cmp.Or(source.Get("sha").Str(), source.Get("ref").Str())
	switch source.Get("source").Str() {
	case "github", "git", "url", "git-subdir":
		follower.Launch(lockfile.Repository(cmp.Or(source.Get("repo").Str(), source.Get("url").Str()), ref))
	case "npm":
		if launch, ok := lockfile.Plugin(strings.TrimSuffix(source.Get("package").Str()+"@"+source.Get("version").Str(), "@")); ok {
			follower.Launch(launch)
		}
	case "command":
		follower.Shell(source.Get("command").Str())
		follower.Note("gets a plugin by running %s", adapter.Brief(source.Get("command").Str()))
	default:
		follower.Note("gets a plugin from %s, which is not pinned", adapter.Brief(source.String()))
	}
}

// pluginParts are the places in a plugin's folder that Claude Code or Codex loads without being told to.
const pluginParts = `.claude-plugin/** hooks/** bin/** skills/** commands/** agents/** workflows/** output-styles/** monitors/**
	.mcp.json .lsp.json settings.json package.json package-lock.json .codex-plugin/** .cursor-plugin/** .app.json hooks.json`

// pluginManifests are the files that define a plugin's hooks and servers, to Claude Code or to another agent.
const pluginManifests = `.claude-plugin/plugin.json hooks/hooks.json .mcp.json .lsp.json monitors/monitors.json
	plugin.json hooks.json mcp.json .plugin/plugin.json .github/plugin/plugin.json .cursor-plugin/plugin.json .codex-plugin/plugin.json`

// Plugin adds a plugin that lies in the repository: its files as one item, and each of its parts as their own.
// Manifests are further definitions of it, from a catalogue.
func Plugin(s *adapter.Scan, folder adapter.File, manifests ...*parse.Value) {
	vars := map[string]string{"CLAUDE_PLUGIN_ROOT": folder.Path, "PLUGIN_ROOT": folder.Path}
	follower, before := s.Follow(folder, vars), len(s.Items())
	// A plugin at the root shares its folder with the whole project, of which only some is the plugin.
	if folder.Real == s.Root {
		for _, file := range s.Below(folder, strings.Fields(pluginParts)...) {
			follower.Script(file.File)
		}
	} else {
		follower.Tree(folder.Path)
	}
	for _, file := range s.Below(folder, strings.Fields(pluginManifests)...) {
		document, err := s.Decode(file, adapter.JSON)
		if err != nil {
			s.Unparsed(file, err)
			continue
		}
		manifests = append(manifests, document.Root)
		top := adapter.Doc{File: file, Root: document.Root, Vars: vars}.Top(nil)
		for _, entry := range top.Children() {
			pluginEntry(s, entry)
		}
	}
	for _, manifest := range manifests {
		manifest.Without("source").ContainsText(func(text string) bool {
			if path := filepath.Join(folder.Path, text); strings.HasPrefix(text, "./") && path != folder.Path {
				follower.File(path)
				follower.Tree(path)
			}
			follower.Mentions(text)
			return false
		})
	}
	item := adapter.Item{Kind: adapter.Code, Role: adapter.RolePlugin, Key: []string{adapter.PluginKey}, Title: "plugin in " + s.Name(folder.Path), Summary: "is loaded as a plugin"}
	for _, manifest := range manifests {
		for _, server := range manifest.Get("lspServers").Members() {
			argv := append(server.Value.Get("command").Strings(), server.Value.Get("args").Strings()...)
			item.Summary += "; its language server runs " + adapter.Brief(safetext.Command(safetext.RedactArgs(argv)...))
		}
	}
	firstText := len(s.Items())
	text := adapter.Text{Noun: "command", Header: skillHeader, SpacedShell: true, Imports: 1, Vars: vars}
	s.Skills(s.Below(folder, "skills/**/SKILL.md"), text)
	s.Prose(s.Below(folder, "commands/**/*.md"), text)
	s.Prose(s.Below(folder, "agents/**/*.md"), adapter.Text{Noun: "agent", Header: agentHeader, Vars: vars})
	s.Prose(s.Below(folder, "output-styles/**/*.md"), adapter.Text{Noun: "output style"})
	item = item.Reaches(follower)
	s.AddWhole(folder, item, firstText, pluginCore(s, folder, item, s.Items()[before:], manifests))
}

func pluginEntry(s *adapter.Scan, entry adapter.Entry) {
	switch {
	case entry.Name() == "hooks":
		for _, event := range entry.Children() {
			s.Hooks(event)
		}
	case entry.Name() == "mcpServers":
		for _, server := range entry.Children() {
			s.Server(server)
		}
	case entry.Value.Get("command") != nil || entry.Value.Get("url") != nil && filepath.Base(entry.Path) == ".mcp.json":
		s.Server(entry)
	}
}
