package copilot

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/adapter/vscode"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// Adapter is Copilot.
var Adapter = &adapter.Adapter{
	Name:    "copilot",
	Nested:  []string{"agents.md", vscode.WorkspaceFiles},
	Project: project,
	User:    user,
	Merge:   merge,
	Tables:  []*adapter.Table{settings, languageServers, vscode.Servers, vscode.SettingsTable},
	Own:     func(env adapter.Env) []string { return append(vscode.Own(env, editor), configDir(env)) },
}

const (
	editor      = "Code"
	modelsTable = "copilot models"
)

var strict = adapter.Dialect{Rejects: adapter.StrictJSON}

func configDir(env adapter.Env) string { return env.Path("COPILOT_HOME", ".copilot") }

func project(s *adapter.Scan) {
	vscode.Project(s)
	// The command line reads from the git root and the start folder, and some kinds from the folders between.
	for _, dir := range s.Chain() {
		folder := adapter.File{File: s.Workspace.Workspace().Stat(dir)}
		vscode.Customizations(s, folder)
		claude.Servers(s, s.Below(folder, ".mcp.json"))
		s.Prose(s.Below(folder, "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"), adapter.Text{Imports: vscode.ImportHops})
		claude.SharedSkills(s, s.Below(folder, ".agents/skills/**/SKILL.md"))
		for _, github := range s.Folders(dir, ".github") {
			if dir != s.Root {
				github = github.Doubted(adapter.Sometimes)
			}
			commandLine(s, dir, github)
		}
		for _, shared := range s.Folders(dir, ".claude") {
			claude.SharedSettings(s, s.Below(shared, "settings.json", "settings.local.json"))
			s.Prose(s.Below(shared, "CLAUDE.md"), adapter.Text{Imports: vscode.ImportHops})
			s.Prose(s.Below(shared, "rules/**/*.md"), adapter.Text{Noun: "rule"})
			claude.SharedSkills(s, s.Below(shared, "skills/**/SKILL.md"))
			claude.SharedProse(s, s.Below(shared, "commands/**/*.md"), "command")
			claude.SharedAgents(s, s.Below(shared, "agents/**/*.md"))
		}
	}
	for _, dir := range s.Authored(s.With(s.Chain(), "agents.md")) {
		s.Prose(s.Files(dir, "AGENTS.md"), adapter.Text{Imports: vscode.ImportHops})
	}
}

// commandLine adds the files in a .github folder that only the command line and the cloud agent read.
func commandLine(s *adapter.Scan, dir string, github adapter.File) {
	files := s.Below(github, "copilot/config.json", "copilot/settings.json", "copilot/config.local.json", "copilot/settings.local.json")
	for i, file := range files {
		// The older name may no longer be read.
		if strings.HasPrefix(strings.ToLower(filepath.Base(file.Path)), "config") {
			files[i] = file.Doubted(adapter.Sometimes)
		}
	}
	s.LoadFrom(dir, files, strict, settings)
	claude.Servers(s, s.Below(github, "mcp.json"))
	s.LoadFrom(dir, s.Below(github, "lsp.json"), adapter.Dialect{}, languageServers)
	for _, folder := range s.Folders(github.Path, "extensions/*") {
		s.ScriptFolder(folder, fmt.Sprintf("extension %q", filepath.Base(folder.Path)), adapter.RolePlugin)
	}
	for _, file := range s.Below(github, "allowed_models.txt") {
		if models, ok := s.Lines(file); ok {
			s.Add(file, adapter.Item{Kind: adapter.Permission, Table: modelsTable, ByMerge: true, Value: parse.NewList(models...),
				Summary: "allows the models " + adapter.Brief(strings.Join(models, ", "))})
		}
	}
	for _, file := range s.Below(github, "workflows/copilot-setup-steps.y*ml") {
		setupSteps(s, file)
	}
}

// settings shares its name with the table for Claude Code's files, since their hook switches act as one.
var settings = &adapter.Table{Name: claude.SharedName, DropsOnBadValue: true, Keys: func() []adapter.Key {
	return append(claude.SharedKeys(),
		adapter.Guarding("deniedUrls disabledMcpServers disabledSkills", adapter.Permission, adapter.Union),
		adapter.Unordered("model", adapter.Redirect, adapter.IsString),
		adapter.Cosmetic("effortLevel", adapter.OneOf("low medium high xhigh")),
		adapter.Cosmetic("contextTier", adapter.OneOf("default long_context")),
		adapter.Cosmetic("mergeStrategy", adapter.OneOf("merge rebase")),
		adapter.Cosmetic("respectGitignore includeCoAuthoredBy", adapter.IsBool),
		adapter.Cosmetic("companyAnnouncements", adapter.IsStrings),
	)
}}

var languageServers = &adapter.Table{Name: "copilot language servers", Keys: func() []adapter.Key {
	return []adapter.Key{adapter.Custom("lspServers.*", nil, func(s *adapter.Scan, entry adapter.Entry) {
		item := s.ServerItem(entry)
		item.Title, item.Table = fmt.Sprintf("language server %q", entry.Name()), ""
		s.Add(entry.File, item)
	})}
}}

// setupSteps adds the workflow that prepares the cloud agent. It runs on GitHub's machines, so no package is
// pinned for it, and an action's version, which bots keep changing, does not count.
func setupSteps(s *adapter.Scan, file adapter.File) {
	doc, ok := s.Parse(file, adapter.Dialect{Format: adapter.YAML})
	if !ok {
		return
	}
	follower := s.Follow(file, nil)
	value := withoutActionVersions(doc.Root.Without("name", "on"))
	value.ContainsText(func(text string) bool {
		follower.Mentions(text)
		return false
	})
	s.Add(file, adapter.Item{Kind: adapter.Code, Title: "setup of the cloud agent", Value: value, Summary: "runs on GitHub's machines"}.Reaches(follower))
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

func user(s *adapter.Scan) {
	dir, editorDir := configDir(s.Env), vscode.UserDir(s.Env, editor)
	// The two settings files have one name and no key in common, so a given file stands for both.
	vscode.UserSettings(s, cmp.Or(s.Env.UserConfig, filepath.Join(editorDir, "settings.json")))
	if s.ProjectHas(claude.SharedName) {
		s.Load(s.UserFile(cmp.Or(s.Env.UserConfig, filepath.Join(dir, "settings.json"))), adapter.Dialect{}, settings)
		vscode.Hooks(s, dir, s.Files(dir, "hooks/**/*.json"))
		claude.SharedSettings(s, claude.UserSettings(s))
	}
	if s.ProjectHas(adapter.ServersTable) {
		s.Load(append(s.Files(dir, "mcp-config.json"), s.Files(editorDir, "mcp.json")...), adapter.Dialect{}, vscode.Servers)
	}
}

func merge(user, project []adapter.Item) adapter.Settings {
	merged := settings.Merge(user, project)
	claude.MergeShared(merged, user, project)
	vscode.Merge(merged, user, project)
	adapter.MergeLimits(merged, project)
	for _, item := range project {
		if item.Table == modelsTable {
			merged.Set(item.ID, policy.Grants{Members: item.Value.Strings(), All: item.Value.IsEmpty(), AllIfUnset: true}, item)
		}
	}
	return merged
}
