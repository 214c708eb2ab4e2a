// Package copilot models GitHub Copilot: its command line, and VS Code.
package copilot

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/agent/claude"
	"github.com/trustgate/trustgate/trust/internal/agent/vscode"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// Adapter is Copilot.
var Adapter = &agent.Adapter{
	Name:        "copilot",
	Nested:      []string{"agents.md", vscode.WorkspaceFiles},
	Project:     project,
	User:        user,
	Merge:       merge,
	Own:         func(env agent.Env) []string { return append(vscode.Own(env, editor), configDir(env)) },
	Variables:   []string{"COPILOT_HOME"},
	ConfigNames: []string{"settings.json"},
}

const (
	editor      = "Code"
	modelsTable = "copilot models"
)

var strict = agent.Dialect{Rejects: agent.StrictJSON}

func configDir(env agent.Env) string { return env.Path("COPILOT_HOME", ".copilot") }

func project(s *agent.Scan) {
	vscode.Project(s)
	// The command line reads from the git root and the start folder, and some kinds from the folders between.
	for _, dir := range s.Chain() {
		folder := agent.File{File: s.Workspace.Workspace().Stat(dir)}
		vscode.Customizations(s, folder)
		claude.Servers(s, s.Below(folder, ".mcp.json"))
		s.Prose(s.Below(folder, "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"), agent.Text{Imports: vscode.ImportHops})
		claude.SharedSkills(s, s.Below(folder, ".agents/skills/**/SKILL.md"))
		for _, github := range s.Folders(dir, ".github") {
			if dir != s.Root {
				github = github.Doubted(agent.Sometimes)
			}
			commandLine(s, dir, github)
		}
		for _, shared := range s.Folders(dir, ".claude") {
			claude.SharedSettings(s, s.Below(shared, "settings.json", "settings.local.json"))
			s.Prose(s.Below(shared, "CLAUDE.md"), agent.Text{Imports: vscode.ImportHops})
			s.Prose(s.Below(shared, "rules/**/*.md"), agent.Text{Noun: "rule"})
			claude.SharedSkills(s, s.Below(shared, "skills/**/SKILL.md"))
			claude.SharedProse(s, s.Below(shared, "commands/**/*.md"), "command")
			claude.SharedAgents(s, s.Below(shared, "agents/**/*.md"))
		}
	}
	for _, dir := range s.Authored(s.With(s.Chain(), "agents.md")) {
		s.Prose(s.Files(dir, "AGENTS.md"), agent.Text{Imports: vscode.ImportHops})
	}
}

// commandLine adds the files in a .github folder that only the command line and the cloud agent read.
func commandLine(s *agent.Scan, dir string, github agent.File) {
	files := s.Below(github, "copilot/config.json", "copilot/settings.json", "copilot/config.local.json", "copilot/settings.local.json")
	for i, file := range files {
		// The older name may no longer be read.
		if strings.HasPrefix(strings.ToLower(filepath.Base(file.Path)), "config") {
			files[i] = file.Doubted(agent.Sometimes)
		}
	}
	s.LoadFrom(dir, files, strict, settings)
	claude.Servers(s, s.Below(github, "mcp.json"))
	s.LoadFrom(dir, s.Below(github, "lsp.json"), agent.Dialect{}, languageServers)
	for _, folder := range s.Folders(github.Path, "extensions/*") {
		s.ScriptFolder(folder, fmt.Sprintf("extension %q", filepath.Base(folder.Path)), agent.RolePlugin)
	}
	for _, file := range s.Below(github, "allowed_models.txt") {
		if models, ok := s.Lines(file); ok {
			s.Add(file, agent.Item{Kind: agent.Permission, Table: modelsTable, ByMerge: true, Value: parse.NewList(models...),
				Summary: "allows the models " + agent.Brief(strings.Join(models, ", "))})
		}
	}
	for _, file := range s.Below(github, "workflows/copilot-setup-steps.y*ml") {
		setupSteps(s, file)
	}
}

// settings shares its name with the table for Claude Code's files, since their hook switches act as one.
var settings = &agent.Table{Name: claude.SharedName, DropsOnBadValue: true, Keys: func() []agent.Key {
	return append(claude.SharedKeys(),
		agent.Guarding("deniedUrls disabledMcpServers disabledSkills", agent.Permission, agent.Union),
		agent.Unordered("model", agent.Redirect, agent.IsString),
		agent.Cosmetic("effortLevel", agent.OneOf("low medium high xhigh")),
		agent.Cosmetic("contextTier", agent.OneOf("default long_context")),
		agent.Cosmetic("mergeStrategy", agent.OneOf("merge rebase")),
		agent.Cosmetic("respectGitignore includeCoAuthoredBy", agent.IsBool),
		agent.Cosmetic("companyAnnouncements", agent.IsStrings),
	)
}}

var languageServers = &agent.Table{Name: "copilot language servers", Keys: func() []agent.Key {
	return []agent.Key{agent.Custom("lspServers.*", nil, func(s *agent.Scan, entry agent.Entry) {
		item := s.ServerItem(entry)
		item.Title, item.Table = fmt.Sprintf("language server %q", entry.Name()), ""
		s.Add(entry.File, item)
	})}
}}

// setupSteps adds the workflow that prepares the cloud agent. It runs on GitHub's machines, so no package is
// pinned for it, and an action's version, which bots keep changing, does not count.
func setupSteps(s *agent.Scan, file agent.File) {
	doc, ok := s.Parse(file, agent.Dialect{Format: agent.YAML})
	if !ok {
		return
	}
	follower := s.Follow(file, nil)
	value := withoutActionVersions(doc.Root.Without("name", "on"))
	value.ContainsText(func(text string) bool {
		follower.Mentions(text)
		return false
	})
	s.Add(file, agent.Item{Kind: agent.Code, Title: "setup of the cloud agent", Value: value, Summary: "runs on GitHub's machines"}.Reaches(follower))
}

func withoutActionVersions(value *parse.Value) *parse.Value {
	out := &parse.Value{Type: value.Type, Text: value.Text}
	for _, element := range value.List {
		out.List = append(out.List, withoutActionVersions(element))
	}
	for _, field := range value.Fields {
		if action, _, found := strings.Cut(field.Value.Str(), "@"); found && field.Key == "uses" {
			field.Value = parse.NewString(action)
		}
		out.Fields = append(out.Fields, parse.Field{Key: field.Key, Value: withoutActionVersions(field.Value)})
	}
	return out
}

func user(s *agent.Scan) {
	dir, editorDir := configDir(s.Env), vscode.UserDir(s.Env, editor)
	// The two settings files have one name and no key in common, so a given file stands for both.
	vscode.UserSettings(s, cmp.Or(s.Env.UserConfig, filepath.Join(editorDir, "settings.json")))
	if s.ProjectHas(claude.SharedName) {
		s.Load(s.UserFile(cmp.Or(s.Env.UserConfig, filepath.Join(dir, "settings.json"))), agent.Dialect{}, settings)
		vscode.Hooks(s, dir, s.Files(dir, "hooks/**/*.json"))
		claude.SharedSettings(s, claude.UserSettings(s))
	}
	if s.ProjectHas(agent.ServersTable) {
		s.Load(append(s.Files(dir, "mcp-config.json"), s.Files(editorDir, "mcp.json")...), agent.Dialect{}, vscode.Servers)
	}
}

func merge(user, project []agent.Item) agent.Settings {
	merged := settings.Merge(user, project)
	claude.MergeShared(merged, user, project)
	vscode.Merge(merged, user, project)
	agent.MergeLimits(merged, project)
	for _, item := range project {
		if item.Table == modelsTable {
			merged.Set(item.ID, policy.Grants{Members: item.Value.Strings(), All: item.Value.IsEmpty(), AllIfUnset: true}, item)
		}
	}
	return merged
}
