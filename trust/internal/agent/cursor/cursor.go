// Package cursor models Cursor: the editor, which also loads VS Code's files, and its command line.
package cursor

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/agent/claude"
	"github.com/trustgate/trustgate/trust/internal/agent/vscode"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Adapter is Cursor.
var Adapter = &agent.Adapter{
	Name:    "cursor",
	Nested:  []string{".cursor", ".agents", "agents.md", ".cursorignore", vscode.WorkspaceFiles},
	Project: project,
	User:    user,
	Merge:   merge,
	Own: func(env agent.Env) []string {
		return append(vscode.Own(env, editor), homeDir(env), commandLineDir(env))
	},
	Variables:   []string{"CURSOR_CONFIG_DIR"},
	ConfigNames: []string{"cli-config.json"},
}

const editor = "Cursor"

var strict = agent.Dialect{Rejects: agent.StrictJSON}

func homeDir(env agent.Env) string { return filepath.Join(env.Home, ".cursor") }

func commandLineDir(env agent.Env) string {
	if env.Getenv("CURSOR_CONFIG_DIR") == "" && env.Getenv("XDG_CONFIG_HOME") != "" {
		return filepath.Join(env.ConfigHome, "cursor")
	}
	return env.Path("CURSOR_CONFIG_DIR", ".cursor")
}

func project(s *agent.Scan) {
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
		s.Prose(s.Below(opened, ".cursorrules", "CLAUDE.md"), agent.Text{})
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
				s.LoadFrom(dir, s.Below(folder, "mcp.json"), agent.Dialect{}, vscode.Servers)
			}
			if folder.Above == "" {
				prose(s, folder)
			}
		}
	}
	for _, dir := range s.Authored(s.With(chain, ".agents", "agents.md", ".cursorignore")) {
		s.Prose(s.Files(dir, "AGENTS.md"), agent.Text{})
		claude.SharedSkills(s, s.Files(dir, ".agents/skills/**/SKILL.md"))
		s.IgnoreFiles(s.Files(dir, ".cursorignore"))
	}
}

func config(s *agent.Scan, dir string, folder agent.File) {
	s.LoadFrom(dir, s.Below(folder, "hooks.json"), strict, hooks)
	s.Load(s.Below(folder, "permissions.json"), agent.Dialect{Rejects: agent.NotUTF8}, permissions)
	s.Load(s.Below(folder, "cli.json"), strict, commandLine)
	s.Load(s.Below(folder, "sandbox.json"), strict, sandbox)
	s.LoadFrom(dir, s.Below(folder, "worktrees.json"), agent.Dialect{}, worktrees)
	s.LoadFrom(dir, s.Below(folder, "environment.json"), agent.Dialect{}, environment)
	s.LoadFrom(dir, s.Below(folder, "settings.json"), agent.Dialect{}, plugins)
}

func prose(s *agent.Scan, folder agent.File) {
	// A rule's front matter is seldom valid YAML, and only says when the rule applies.
	s.Prose(agent.WithoutByproducts(s.Below(folder, "rules/**")), agent.Text{Noun: "rule"})
	s.Prose(s.Below(folder, "BUGBOT.md"), agent.Text{})
	claude.SharedProse(s, agent.WithoutByproducts(s.Below(folder, "commands/**")), "command")
	claude.SharedSkills(s, s.Below(folder, "skills/**/SKILL.md"))
	s.LimitedProse(s.Below(folder, "agents/**/*.md"), agent.Text{Noun: "agent", Header: agentHeader})
}

var agentHeader = &agent.Table{Name: "cursor agent", Keys: func() []agent.Key {
	return []agent.Key{
		agent.Words("name description model readonly is_background background tools color version author tags skills"),
		agent.Custom("hooks.*", nil, (*agent.Scan).Hooks),
		agent.Custom("mcpServers", nil, claude.FrontMatterServers),
	}
}}

var hooks = &agent.Table{Name: "cursor hooks", DropsOnBadValue: true, Keys: func() []agent.Key {
	return []agent.Key{
		// Another version may switch off the file's guards.
		agent.Cosmetic("version", agent.Whole(1, 1)),
		agent.Cosmetic("description", agent.IsString),
		agent.Custom("hooks.*", agent.IsList, (*agent.Scan).Hooks),
	}
}}

var worktrees = &agent.Table{Name: "cursor worktrees", Keys: func() []agent.Key {
	return []agent.Key{agent.Custom("setup-worktree setup-worktree-unix setup-worktree-windows", agent.Either(agent.IsString, agent.IsStrings),
		func(s *agent.Scan, entry agent.Entry) {
			entry.Vars = map[string]string{agent.FolderVariable: entry.Vars[agent.FolderVariable], "ROOT_WORKTREE_PATH": entry.Vars[agent.FolderVariable]}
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
var environment = &agent.Table{Name: "cursor environment", Other: cloudSetup, Keys: func() []agent.Key {
	return []agent.Key{agent.Cosmetic("name user", agent.IsString), agent.Cosmetic("ports", agent.IsList)}
}}

func cloudSetup(s *agent.Scan, entry agent.Entry) {
	item, follower := entry.Item(agent.Code), s.Follow(entry.File, entry.Vars)
	entry.Value.ContainsText(func(text string) bool {
		follower.Mentions(text)
		return false
	})
	if dockerfile := entry.Value.Get("dockerfile").Str(); dockerfile != "" {
		follower.File(filepath.Join(filepath.Dir(entry.Path), dockerfile))
	}
	item.Title = "cloud agent's " + agent.KeyName(entry.Key)
	s.Add(entry.File, item.Reaches(follower))
}

var plugins = &agent.Table{Name: "cursor plugins", Other: vscode.Setting, Keys: func() []agent.Key {
	return []agent.Key{
		agent.Custom("plugins.* enabled_plugins.*", nil, func(s *agent.Scan, entry agent.Entry) {
			if enabled := entry.Value.Get("enabled"); enabled != nil && len(entry.Value.Members()) == 1 {
				entry.Value = enabled
			}
			claude.EnabledPlugin(s, entry)
			entry.Value.ContainsText(func(text string) bool {
				if strings.HasPrefix(text, "./") && !s.OfUser {
					for _, folder := range s.Folders(entry.Vars[agent.FolderVariable], text) {
						claude.Plugin(s, folder)
					}
				}
				return false
			})
		}),
	}
}}

func user(s *agent.Scan) {
	dir := homeDir(s.Env)
	if s.ProjectHas(commandLine.Name) {
		own := s.UserFile(cmp.Or(s.Env.UserConfig, filepath.Join(commandLineDir(s.Env), "cli-config.json")))
		// Not every system's build honours XDG_CONFIG_HOME.
		if len(own) == 0 && s.Env.Getenv("CURSOR_CONFIG_DIR") == "" {
			own = s.Files(dir, "cli-config.json")
		}
		s.Load(own, agent.Dialect{}, commandLine)
	}
	if s.ProjectHas(permissions.Name) {
		s.Load(s.Files(dir, "permissions.json"), agent.Dialect{}, permissions)
	}
	if s.ProjectHas(sandbox.Name) {
		s.Load(s.Files(dir, "sandbox.json"), agent.Dialect{}, sandbox)
	}
	if s.ProjectHas(agent.ServersTable) {
		s.Load(s.Files(dir, "mcp.json"), agent.Dialect{}, vscode.Servers)
	}
	if s.ProjectHas(claude.SharedName) {
		claude.SharedSettings(s, claude.UserSettings(s))
	}
	vscode.UserSettings(s, filepath.Join(vscode.UserDir(s.Env, editor), "settings.json"))
}

func merge(user, project []agent.Item) agent.Settings {
	merged := sandbox.Merge(user, project)
	maps.Copy(merged, permissions.Merge(user, project))
	mergeAllowlists(merged, user, project)
	mergeCommandLine(merged, user, project)
	claude.MergeShared(merged, user, project)
	vscode.Merge(merged, user, project)
	agent.MergeLimits(merged, project)
	return merged
}
