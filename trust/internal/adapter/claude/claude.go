package claude

import (
	"path/filepath"
	"runtime"
	"slices"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Adapter is Claude Code.
var Adapter = &adapter.Adapter{
	Name:    "claude",
	Nested:  []string{"claude.md", "claude.local.md", "agents.md", ".claude"},
	Project: project,
	User:    user,
	Merge:   merge,
	Tables:  []*adapter.Table{settings, servers, skillHeader, agentHeader},
	Own:     func(env adapter.Env) []string { return []string{configDir(env), stateFile(env), managedDir(env)} },
}

// Claude Code takes a byte order mark in any JSON file, and UTF-16 in its settings.
var (
	settingsDialect = adapter.Dialect{Rejects: parse.Comment | parse.TrailingComma}
	serversDialect  = adapter.Dialect{Rejects: parse.Comment | parse.TrailingComma | parse.UTF16}
)

const (
	importHops    = 5
	localSettings = ".claude/settings.local.json"
)

func project(s *adapter.Scan) {
	s.Load(s.Files(s.Start, ".claude/settings.json"), settingsDialect, settings)
	// The root's local file outranks the start folder's. On Windows, only the start folder's is read.
	s.Load(s.Files(s.Start, localSettings), settingsDialect, settings)
	if s.Root != s.Start {
		for _, file := range s.Files(s.Root, localSettings) {
			if runtime.GOOS == "windows" {
				file = file.Doubted(adapter.Sometimes)
			}
			s.Load([]adapter.File{file}, settingsDialect, settings)
		}
	}
	for _, folder := range s.Inherited(".claude") {
		mainCheckout(s, folder)
	}
	for _, dir := range s.Ancestors() {
		s.Load(s.Files(dir, ".mcp.json"), serversDialect, servers)
	}
	// AGENTS.md loads only while there is no CLAUDE.md, but removing that file must not bring in unread text.
	for _, dir := range s.With(s.Ancestors(), "claude.md", "claude.local.md", "agents.md") {
		s.Prose(s.Files(dir, "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"), adapter.Text{Imports: importHops})
	}
	chain := s.Chain()
	for _, dir := range s.With(s.Ancestors(), ".claude") {
		for _, folder := range s.Folders(dir, ".claude") {
			s.Prose(s.Below(folder, "CLAUDE.md", "AGENTS.md"), adapter.Text{Imports: importHops})
			s.Prose(s.Below(folder, "rules/**/*.md"), adapter.Text{Noun: "rule", Imports: importHops})
			// Outside git there is no root to stop at.
			if folder.Above == "" || !s.InGit {
				skills(s, folder)
			}
			if slices.Contains(chain, dir) || folder.Above != "" && !s.InGit {
				extensions(s, folder)
			}
		}
	}
	for _, file := range s.Files(s.Root, ".worktreeinclude") {
		s.Opaque(file, adapter.Redirect, "copies ignored files into new worktrees")
	}
}

// mainCheckout adds what a linked worktree takes from the main checkout's folder.
func mainCheckout(s *adapter.Scan, folder adapter.File) {
	for _, file := range s.Below(folder, "settings.local.json") {
		// Which of two local files wins is not documented.
		if len(s.Files(s.Start, localSettings))+len(s.Files(s.Root, localSettings)) > 0 {
			file = file.Doubted(adapter.Sometimes)
		}
		s.Load([]adapter.File{file}, settingsDialect, settings)
	}
	lacks := func(section string) bool {
		return s.Workspace.Workspace().Stat(filepath.Join(s.Root, ".claude", section)).State != snapshot.Folder
	}
	if lacks("skills") {
		skills(s, folder)
	}
	sections(s, folder, lacks)
}

func skills(s *adapter.Scan, folder adapter.File) {
	s.Skills(s.Below(folder, "skills/**/SKILL.md"), adapter.Text{Header: skillHeader, SpacedShell: true, Imports: 1})
	for _, manifest := range s.Below(folder, "skills/*/.claude-plugin/plugin.json") {
		Plugin(s, s.Read(manifest, filepath.Dir(filepath.Dir(manifest.Path))))
	}
}

// sections adds those of a folder's commands, agents and the like that are wanted.
func sections(s *adapter.Scan, folder adapter.File, wanted func(section string) bool) {
	below := func(section, pattern string) []adapter.File {
		if !wanted(section) {
			return nil
		}
		return s.Below(folder, section+"/"+pattern)
	}
	s.Prose(below("commands", "**/*.md"), adapter.Text{Noun: "command", Header: skillHeader, SpacedShell: true, Imports: 1})
	s.Prose(below("agents", "**/*.md"), adapter.Text{Noun: "agent", Header: agentHeader})
	s.Prose(below("output-styles", "**/*.md"), adapter.Text{Noun: "output style"})
	s.Prose(below("routines", "**/*.md"), adapter.Text{Noun: "routine", Header: skillHeader, SpacedShell: true, Imports: 1})
	for _, file := range below("workflows", "*.js") {
		s.CodeFile(file, "workflow "+filepath.Base(file.Path), "")
	}
}

func extensions(s *adapter.Scan, folder adapter.File) {
	sections(s, folder, func(string) bool { return true })
	s.Prose(s.Below(folder, "agent-memory/**", "agent-memory-local/**"), adapter.Text{Noun: "memory file"})
	s.Prose(s.Below(folder, "loop.md"), adapter.Text{})
	for _, file := range s.Below(folder, "scheduled_tasks.json") {
		s.Opaque(file, adapter.Instructions, "sends prompts on a schedule")
	}
	s.Load(s.Below(folder, "launch.json"), adapter.Dialect{}, launches)
}

var servers = &adapter.Table{Name: "claude servers", Keys: func() []adapter.Key {
	return []adapter.Key{adapter.Custom("mcpServers.*", nil, (*adapter.Scan).Server)}
}, Other: func(s *adapter.Scan, entry adapter.Entry) {
	// Claude Code needs the mcpServers wrapper. Other readers of this file do not.
	if entry.Value.Get("command") != nil || entry.Value.Get("url") != nil {
		s.Server(entry)
	} else {
		s.UnknownKey(entry, "is not a key that we know")
	}
}}

var launches = &adapter.Table{Name: "claude launch", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Cosmetic("version", adapter.IsString),
		adapter.Cosmetic("autoVerify", adapter.IsBool),
		adapter.Custom("configurations", adapter.IsList, func(s *adapter.Scan, list adapter.Entry) {
			for _, server := range list.Value.List {
				entry := list.Child(parse.Field{Key: server.Get("name").Str(), Value: server, Line: server.Line})
				argv := slices.Concat(server.Get("runtimeExecutable").Strings(), server.Get("runtimeArgs").Strings(),
					server.Get("program").Strings(), server.Get("args").Strings())
				item := s.CommandItem(entry, parse.NewList(argv...))
				item.Title = "preview server " + entry.Name()
				s.Add(entry.File, item)
			}
		}),
	}
}}

func configDir(env adapter.Env) string { return env.Path("CLAUDE_CONFIG_DIR", ".claude") }

func stateFile(env adapter.Env) string {
	return filepath.Join(env.Path("CLAUDE_CONFIG_DIR", "."), ".claude.json")
}

func managedDir(env adapter.Env) string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/ClaudeCode"
	case "windows":
		return `C:\Program Files\ClaudeCode`
	}
	return filepath.Join(env.SystemRoot, "claude-code")
}

// UserSettings returns the user's own settings file, if there is one.
func UserSettings(s *adapter.Scan) []adapter.File {
	return s.UserFile(filepath.Join(configDir(s.Env), "settings.json"))
}

// user reads the user's settings. Managed settings are left out: they outrank a project, so they can only
// keep it from loosening, and a proof that holds without them holds with them.
func user(s *adapter.Scan) {
	files := UserSettings(s)
	if s.Env.UserConfig != "" {
		files = s.UserFile(s.Env.UserConfig)
	}
	s.Load(files, settingsDialect, settings)
	s.Prose(s.Files(configDir(s.Env), "agents/**/*.md"), adapter.Text{Header: agentHeader})
	if slices.ContainsFunc(s.Project, func(item adapter.Item) bool { return item.Table == adapter.ServersTable }) {
		userServers(s)
	}
}

func merge(user, project []adapter.Item) adapter.Settings {
	merged := settings.Merge(user, project)
	adapter.MergeServers(merged, user, project)
	MergeHooks(merged, settings.Name, user, project)
	mergePermissions(merged, user, project)
	mergeSandbox(merged, user, project)
	mergeAgents(merged, user, project)
	return merged
}

// MergeHooks makes the user's hooks a guard that a project's disableAllHooks takes away, so that its approval
// ends when the user adds one. Table is the name of the table that holds that key.
func MergeHooks(merged adapter.Settings, table string, user, project []adapter.Item) {
	switches := adapter.Select(project, table, "disableAllHooks")
	var hooks []string
	if !adapter.Last(adapter.Select(user, table, "disableAllHooks"), switches).IsTrue() {
		for _, item := range user {
			if item.Table == adapter.HooksTable {
				hooks = append(hooks, adapter.HookName(item))
			}
		}
	}
	merged.Set("your hooks", policy.Guards{Members: hooks}, switches...)
}
