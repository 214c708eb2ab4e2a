package cursor

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/adapter/vscode"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Adapter is Cursor.
var Adapter = &adapter.Adapter{
	Name:    "cursor",
	Nested:  []string{".cursor", ".agents", "agents.md", ".cursorignore", vscode.WorkspaceFiles},
	Project: project,
	User:    user,
	Merge:   merge,
	Tables:  []*adapter.Table{commandLine, sandbox, permissions, hooks, worktrees, environment, agentHeader, vscode.SettingsTable},
	Own: func(env adapter.Env) []string {
		return append(vscode.Own(env, editor), homeDir(env), commandLineDir(env))
	},
}

const editor = "Cursor"

var strict = adapter.Dialect{Rejects: adapter.StrictJSON}

func homeDir(env adapter.Env) string { return filepath.Join(env.Home, ".cursor") }

func commandLineDir(env adapter.Env) string {
	if env.Getenv("CURSOR_CONFIG_DIR") == "" && env.Getenv("XDG_CONFIG_HOME") != "" {
		return filepath.Join(env.ConfigHome, "cursor")
	}
	return env.Path("CURSOR_CONFIG_DIR", ".cursor")
}

func project(s *adapter.Scan) {
	vscode.Project(s)
	for _, opened := range s.Projects() {
		for _, folder := range s.Folders(opened.Path, ".cursor") {
			config(s, opened.Path, folder.Doubted(opened.Doubt))
		}
		for _, folder := range s.Folders(opened.Path, ".claude") {
			claude.SharedSettings(s, s.Below(folder, "settings.json", "settings.local.json"))
			claude.SharedSkills(s, s.Below(folder, "skills/**/SKILL.md"))
			claude.SharedAgents(s, s.Below(folder, "agents/**/*.md"))
		}
		for _, folder := range s.Folders(opened.Path, ".codex") {
			claude.SharedSkills(s, s.Below(folder, "skills/**/SKILL.md"))
			claude.SharedAgents(s, s.Below(folder, "agents/**/*.md"))
		}
		s.Prose(s.Below(opened, ".cursorrules", "CLAUDE.md"), adapter.Text{})
		s.IgnoreFiles(s.Files(opened.Path, ".cursorindexingignore"))
	}
	chain := s.Chain()
	for _, dir := range chain {
		for _, file := range s.Files(dir, ".envrc") {
			s.CodeFile(file, s.Name(file.Path), "")
		}
	}
	ancestors := s.Ancestors()
	for _, dir := range s.Authored(s.With(ancestors, ".cursor")) {
		for _, folder := range s.Folders(dir, ".cursor") {
			if slices.Contains(ancestors, dir) {
				s.LoadFrom(dir, s.Below(folder, "mcp.json"), adapter.Dialect{}, vscode.Servers)
			}
			if folder.Above == "" {
				prose(s, folder)
			}
		}
	}
	for _, dir := range s.Authored(s.With(chain, ".agents", "agents.md", ".cursorignore")) {
		s.Prose(s.Files(dir, "AGENTS.md"), adapter.Text{})
		claude.SharedSkills(s, s.Files(dir, ".agents/skills/**/SKILL.md"))
		s.IgnoreFiles(s.Files(dir, ".cursorignore"))
	}
}

func config(s *adapter.Scan, dir string, folder adapter.File) {
	s.LoadFrom(dir, s.Below(folder, "hooks.json"), strict, hooks)
	s.Load(s.Below(folder, "permissions.json"), adapter.Dialect{Rejects: adapter.NotUTF8}, permissions)
	s.Load(s.Below(folder, "cli.json"), strict, commandLine)
	s.Load(s.Below(folder, "sandbox.json"), strict, sandbox)
	s.LoadFrom(dir, s.Below(folder, "worktrees.json"), adapter.Dialect{}, worktrees)
	s.LoadFrom(dir, s.Below(folder, "environment.json"), adapter.Dialect{}, environment)
	s.LoadFrom(dir, s.Below(folder, "settings.json"), adapter.Dialect{}, plugins)
}

func prose(s *adapter.Scan, folder adapter.File) {
	// A rule's front matter is seldom valid YAML, and only says when the rule applies.
	s.Prose(adapter.WithoutByproducts(s.Below(folder, "rules/**")), adapter.Text{Noun: "rule"})
	s.Prose(s.Below(folder, "BUGBOT.md"), adapter.Text{})
	claude.SharedProse(s, adapter.WithoutByproducts(s.Below(folder, "commands/**")), "command")
	claude.SharedSkills(s, s.Below(folder, "skills/**/SKILL.md"))
	s.LimitedProse(s.Below(folder, "agents/**/*.md"), adapter.Text{Noun: "agent", Header: agentHeader})
}

var agentHeader = &adapter.Table{Name: "cursor agent", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Words("name description model readonly is_background background tools color version author tags skills"),
		adapter.Custom("hooks.*", nil, (*adapter.Scan).Hooks),
		adapter.Custom("mcpServers", nil, claude.FrontMatterServers),
	}
}}

var hooks = &adapter.Table{Name: "cursor hooks", DropsOnBadValue: true, Keys: func() []adapter.Key {
	return []adapter.Key{
		// Another version may switch off the file's guards.
		adapter.Cosmetic("version", adapter.Whole(1, 1)),
		adapter.Cosmetic("description", adapter.IsString),
		adapter.Custom("hooks.*", adapter.IsList, (*adapter.Scan).Hooks),
	}
}}

var worktrees = &adapter.Table{Name: "cursor worktrees", Keys: func() []adapter.Key {
	return []adapter.Key{adapter.Custom("setup-worktree setup-worktree-unix setup-worktree-windows", adapter.Either(adapter.IsString, adapter.IsStrings),
		func(s *adapter.Scan, entry adapter.Entry) {
			entry.Vars = map[string]string{adapter.FolderVariable: entry.Vars[adapter.FolderVariable], "ROOT_WORKTREE_PATH": entry.Vars[adapter.FolderVariable]}
			item := s.CommandItem(entry, parse.NewString(strings.Join(entry.Value.Strings(), "\n")))
			// A lone string is a script beside this file.
			if follower := s.Follow(entry.File, entry.Vars); entry.Value.Is(parse.String) {
				follower.Argv([]string{filepath.Join(filepath.Dir(entry.Path), entry.Value.Text)})
				item = item.Reaches(follower)
			}
			if item.Title = "setup of each new worktree"; !entry.Value.IsEmpty() {
				s.Add(entry.File, item)
			}
		})}
}}

// environment prepares the cloud agent. It runs on Cursor's machines, so no package is pinned for it.
var environment = &adapter.Table{Name: "cursor environment", Other: cloudSetup, Keys: func() []adapter.Key {
	return []adapter.Key{adapter.Cosmetic("name user", adapter.IsString), adapter.Cosmetic("ports", adapter.IsList)}
}}

func cloudSetup(s *adapter.Scan, entry adapter.Entry) {
	item, follower := entry.Item(adapter.Code), s.Follow(entry.File, entry.Vars)
	entry.Value.ContainsText(func(text string) bool {
		follower.Mentions(text)
		return false
	})
	if dockerfile := entry.Value.Get("dockerfile").Str(); dockerfile != "" {
		follower.File(filepath.Join(filepath.Dir(entry.Path), dockerfile))
	}
	item.Title = "cloud agent's " + adapter.KeyName(entry.Key)
	s.Add(entry.File, item.Reaches(follower))
}

var plugins = &adapter.Table{Name: "cursor plugins", Other: vscode.Setting, Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("plugins.* enabled_plugins.*", nil, func(s *adapter.Scan, entry adapter.Entry) {
			if enabled := entry.Value.Get("enabled"); enabled != nil && len(entry.Value.Members()) == 1 {
				entry.Value = enabled
			}
			claude.EnabledPlugin(s, entry)
			entry.Value.ContainsText(func(text string) bool {
				if strings.HasPrefix(text, "./") && !s.OfUser {
					for _, folder := range s.Folders(entry.Vars[adapter.FolderVariable], text) {
						claude.Plugin(s, folder)
					}
				}
				return false
			})
		}),
	}
}}

func user(s *adapter.Scan) {
	dir := homeDir(s.Env)
	if s.ProjectHas(commandLine.Name) {
		own := s.UserFile(cmp.Or(s.Env.UserConfig, filepath.Join(commandLineDir(s.Env), "cli-config.json")))
		// Not every system's build honours XDG_CONFIG_HOME.
		if len(own) == 0 && s.Env.Getenv("CURSOR_CONFIG_DIR") == "" {
			own = s.Files(dir, "cli-config.json")
		}
		s.Load(own, adapter.Dialect{}, commandLine)
	}
	if s.ProjectHas(permissions.Name) {
		s.Load(s.Files(dir, "permissions.json"), adapter.Dialect{}, permissions)
	}
	if s.ProjectHas(sandbox.Name) {
		s.Load(s.Files(dir, "sandbox.json"), adapter.Dialect{}, sandbox)
	}
	if s.ProjectHas(adapter.ServersTable) {
		s.Load(s.Files(dir, "mcp.json"), adapter.Dialect{}, vscode.Servers)
	}
	if s.ProjectHas(claude.SharedName) {
		claude.SharedSettings(s, claude.UserSettings(s))
	}
	vscode.UserSettings(s, filepath.Join(vscode.UserDir(s.Env, editor), "settings.json"))
}

func merge(user, project []adapter.Item) adapter.Settings {
	merged := sandbox.Merge(user, project)
	maps.Copy(merged, permissions.Merge(user, project))
	mergeAllowlists(merged, user, project)
	mergeCommandLine(merged, user, project)
	claude.MergeShared(merged, user, project)
	vscode.Merge(merged, user, project)
	adapter.MergeLimits(merged, project)
	return merged
}
