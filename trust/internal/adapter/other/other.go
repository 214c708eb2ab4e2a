package other

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/adapter/declared"
	"github.com/trustgate/trustgate/trust/internal/adapter/vscode"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Adapter is all of them.
var Adapter = &adapter.Adapter{
	Name: "other",
	Nested: []string{"agents.md", "qwen.md", ".goosehints", ".agents", ".amazonq", ".amp", ".augment", ".cline",
		".clinerules", ".continue", ".crush", ".devin", ".goose", ".kiro", ".pi", ".qwen", ".roo", ".windsurf", ".zed"},
	Project: func(s *adapter.Scan) { s.Include(s.Once("other", project)) },
	User:    user,
	Merge:   merge,
	Own:     own,
}

const (
	folderNames = `.agents .amazonq .amp .augment .cline .clinerules .continue .crush .devin .goose .kiro .pi .qwen
		.roo .windsurf .zed`
	// ruleFiles are plain instructions in a project's top folder, and importingFiles those that can pull in others.
	ruleFiles = `.rules .windsurfrules .clinerules .cursorrules .roorules* .continuerules CRUSH.md CRUSH.local.md
		.github/copilot-instructions.md .augment-guidelines`
	importingFiles = "AGENT.md CLAUDE.md CLAUDE.local.md GEMINI.md"
	ignoreFiles    = `.codeiumignore .windsurfignore .devinignore .clineignore .rooignore .continueignore .kiroignore .qwenignore .aiderignore
		.gooseignore .crushignore .augmentignore`
	configFiles = ".roomodes .continuerc.json .aider.conf.yml .aider.model.settings.yml .aider.model.metadata.json .crush.json crush.json"
	importHops  = 5
)

func own(env adapter.Env) []string {
	var paths []string
	for name := range strings.FieldsSeq(folderNames + " .aider.conf.yml .aider.model.settings.yml .aider.model.metadata.json") {
		paths = append(paths, filepath.Join(env.Home, name))
	}
	return paths
}

func project(s *adapter.Scan) {
	chain := s.Chain()
	for _, dir := range chain {
		topFolder(s, dir)
	}
	for _, dir := range s.Authored(s.With(chain, "agents.md", "qwen.md", ".goosehints")) {
		s.Prose(s.Files(dir, "AGENTS.md", "QWEN.md", ".goosehints"), adapter.Text{Imports: importHops})
	}
	names := strings.Fields(folderNames)
	for _, dir := range s.Authored(s.With(chain, names...)) {
		for _, folder := range s.Folders(dir, names...) {
			agentFolder(s, dir, folder)
		}
	}
	for _, opened := range s.Projects() {
		vscode.ExtensionSettings(s, opened, "roo-cline", "cline", "continue", "amp", "kiroAgent", "amazonQ", "windsurf", "codeium", "qwen-code")
	}
	// Auggie reads these too. Where it does not show, they are left to Claude Code.
	if s.HasLoaded(func(path string) bool {
		return strings.HasPrefix(path, ".augment") || strings.Contains(path, "/.augment")
	}) {
		for _, dir := range chain {
			s.Prose(s.Files(dir, ".claude/agents/**/*.md", ".claude/commands/**/*.md"), adapter.Text{})
		}
	}
	dotenv(s, chain)
}

func topFolder(s *adapter.Scan, dir string) {
	s.Prose(s.Files(dir, strings.Fields(ruleFiles)...), adapter.Text{})
	s.Prose(s.Files(dir, strings.Fields(importingFiles)...), adapter.Text{Imports: importHops})
	s.IgnoreFiles(s.Files(dir, strings.Fields(ignoreFiles)...))
	for _, file := range s.Files(dir, strings.Fields(configFiles)...) {
		config(s, dir, file)
	}
	// Qwen Code starts these servers too.
	claude.Servers(s, s.Files(dir, ".mcp.json"))
	for _, file := range s.Files(dir, ".crushrc", "crushrc") {
		follower := s.Follow(file, map[string]string{adapter.FolderVariable: dir})
		follower.Argv([]string{"bash", file.Path})
		s.Add(file, adapter.Item{Kind: adapter.Code, Guard: true, Summary: "is run by Bash when Crush starts"}.Reaches(follower))
	}
	s.Prose(adapter.WithoutByproducts(s.Files(dir, ".cursor/rules/**")), adapter.Text{Noun: "rule"})
	claude.SharedSkills(s, s.Files(dir, ".claude/skills/**/SKILL.md", ".cursor/skills/**/SKILL.md"))
}

// dotenv adds the .env files, if an agent that loads them shows in the workspace by its files or its variables.
func dotenv(s *adapter.Scan, dirs []string) {
	const prefixes = "AIDER_ QWEN_ CRUSH_"
	isSign := func(path string) bool {
		return slices.ContainsFunc(strings.Split(strings.ToLower(path), "/"), func(name string) bool {
			return wordlist.StartsWith(name, ".aider .qwen .crush") || wordlist.In(name, "qwen.md crush.md crush.local.md crush.json crushrc")
		})
	}
	inUse := false
	for _, dir := range dirs {
		// A .env may be a pipe or a link to a vault, which is no concern of ours unless one of these agents reads it.
		for _, match := range s.Workspace.Workspace().Find(dir, ".env") {
			inUse = inUse || s.HasLoaded(isSign) || match.State == snapshot.Regular && namesAgent(s, match.Path, prefixes)
		}
	}
	if inUse {
		for _, dir := range dirs {
			for _, file := range s.Files(dir, ".env") {
				variables(s, file)
			}
		}
	}
}

// namesAgent reads loosely, since the agents' parsers take lines that ours refuses.
func namesAgent(s *adapter.Scan, path, prefixes string) bool {
	data, err := s.Unlisted().Read(path).Bytes()
	if err != nil {
		return true
	}
	for line := range strings.FieldsFuncSeq(strings.ToUpper(string(data)), func(r rune) bool { return r == '\n' || r == '\r' }) {
		name, _, _ := strings.Cut(line, "=")
		if !strings.HasPrefix(strings.TrimSpace(name), "#") && slices.ContainsFunc(strings.Fields(name), func(word string) bool {
			return wordlist.StartsWith(strings.TrimLeft(word, "\ufeff'\""), prefixes)
		}) {
			return true
		}
	}
	return false
}

func variables(s *adapter.Scan, file adapter.File) {
	configures := func(name string) bool {
		return wordlist.StartsWith(strings.ToUpper(name), `AIDER_ QWEN_ CRUSH_ CATWALK_ CONTINUE_ GEMINI_ GOOGLE_ OPENAI_ ANTHROPIC_ OPENROUTER_ DASHSCOPE_
			DEEPSEEK_ AZURE_OPENAI_ AZURE_API_ OLLAMA_ LITELLM_ GROQ_ SANDBOX SEATBELT_`)

	}
	s.DotenvFile(file, adapter.EnvFile{Named: adapter.NamedVariables(s.Items()), Configures: configures,
		Restricts: func(name string) bool { return strings.Contains(name, "SANDBOX") }})
	// Aider takes each of its options from a variable too.
	if document, err := s.Decode(file, adapter.Dotenv); err == nil {
		for _, entry := range (adapter.Doc{File: file, Root: document.Root}).Top(nil).Children() {
			if option, ok := strings.CutPrefix(strings.ToLower(entry.Name()), "aider_"); ok {
				aiderVariable(s, entry, strings.ReplaceAll(option, "_", "-"))
			}
		}
	}
}

// aiderVariable adds the files that an option names, apart from the variable's own item.
func aiderVariable(s *adapter.Scan, entry adapter.Entry, option string) {
	found := newReferences(s, filepath.Dir(entry.Path), entry.File)
	found.visit(option, entry.Value)
	item := adapter.Item{Kind: adapter.Code, Key: []string{entry.Name(), "(files)"}, Line: entry.Line, Title: "files named by " + entry.Name(), Summary: "are run or obeyed"}
	if item = item.Reaches(found.follower); len(item.Covers) > 0 {
		s.Add(entry.File, item)
	}
}

func merge(user, project []adapter.Item) adapter.Settings {
	merged := declared.MergeFiles(project)
	for _, config := range declaredConfigs() {
		config.Merge(merged, user, project)
	}
	return merged
}
