package vscode

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
)

// Customizations adds the hooks, instructions, prompts, agents and skills in a project's .github folder.
func Customizations(s *adapter.Scan, project adapter.File) {
	for _, folder := range s.Folders(project.Path, ".github") {
		folder = folder.Doubted(project.Doubt)
		Hooks(s, project.Path, s.Below(folder, "hooks/**/*.json"))
		s.Prose(s.Below(folder, "copilot-instructions.md"), adapter.Text{Imports: ImportHops})
		instructions(s, s.Below(folder, "instructions/**/*.md"))
		prompts(s, s.Below(folder, "prompts/**/*.md"))
		agents(s, s.Below(folder, "agents/**/*.md", "chatmodes/**/*.md"))
		claude.SharedSkills(s, s.Below(folder, "skills/**/SKILL.md"))
	}
}

// ImportHops is how far Copilot is taken to follow @path.
const ImportHops = 5

// Hooks adds files of hooks, whose commands start in dir.
func Hooks(s *adapter.Scan, dir string, files []adapter.File) {
	s.LoadFrom(dir, files, adapter.Dialect{Rejects: adapter.StrictJSON}, hooks)
}

var hooks = &adapter.Table{Name: claude.SharedName, DropsOnBadValue: true, Keys: func() []adapter.Key {
	return append(claude.SharedKeys(), adapter.Cosmetic("version", adapter.Whole(1, 1)), adapter.Cosmetic("description name $comment", adapter.IsString))
}}

var header = &adapter.Table{Name: "copilot agent", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Words(`name description title version author tags category license metadata color model mode agent agents target handoffs
			tools infer argument-hint user-invocable user-invokable disable-model-invocation applyTo excludeAgent tested_with`),
		adapter.Custom("hooks.*", nil, (*adapter.Scan).Hooks),
		adapter.Custom("mcp-servers mcpServers", nil, claude.FrontMatterServers),
	}
}}

func instructions(s *adapter.Scan, files []adapter.File) { s.Prose(files, adapter.Text{Noun: "rule"}) }

func prompts(s *adapter.Scan, files []adapter.File) {
	s.LimitedProse(files, adapter.Text{Noun: "prompt", Header: header})
}

func agents(s *adapter.Scan, files []adapter.File) {
	s.LimitedProse(files, adapter.Text{Noun: "agent", Header: header})
}

// loader adds what the editor finds at a place that a setting names, given as a pattern below the project.
type loader func(s *adapter.Scan, project adapter.File, pattern string)

func locationKeys() []adapter.Key {
	markdown := func(add func(*adapter.Scan, []adapter.File)) loader {
		return func(s *adapter.Scan, project adapter.File, pattern string) {
			add(s, within(s, project, pattern, "**/*.md", ".md"))
		}
	}
	keys := []adapter.Key{
		adapter.Custom(`github.copilot.chat.codeGeneration.instructions github.copilot.chat.testGeneration.instructions
			github.copilot.chat.reviewSelection.instructions github.copilot.chat.commitMessageGeneration.instructions
			github.copilot.chat.pullRequestDescriptionGeneration.instructions`, adapter.IsList, inlineInstructions),
	}
	for _, kind := range []struct {
		setting, usual string
		kind           adapter.Kind
		load           loader
	}{
		{"chat.hookFilesLocations", ".github/hooks .claude/settings.json .claude/settings.local.json ~/.claude/settings.json ~/.copilot/hooks", adapter.Code,
			func(s *adapter.Scan, project adapter.File, pattern string) {
				Hooks(s, project.Path, within(s, project, pattern, "**/*.json", ".json"))
			}},
		{"chat.instructionsFilesLocations", ".github/instructions .claude/rules", adapter.Instructions, markdown(instructions)},
		{"chat.promptFilesLocations", ".github/prompts", adapter.Instructions, markdown(prompts)},
		{"chat.agentFilesLocations", ".github/agents .claude/agents", adapter.Instructions, markdown(agents)},
		{"chat.modeFilesLocations", ".github/chatmodes", adapter.Instructions, markdown(agents)},
		{"chat.agentSkillsLocations", ".github/skills .claude/skills .agents/skills", adapter.Instructions,
			func(s *adapter.Scan, project adapter.File, pattern string) {
				claude.SharedSkills(s, s.Below(project, pattern+"/**/SKILL.md"))
			}},
		{"chat.pluginLocations", "", adapter.Code, func(s *adapter.Scan, project adapter.File, pattern string) {
			for _, folder := range s.Folders(project.Path, pattern) {
				claude.Plugin(s, folder)
			}
		}},
	} {
		keys = append(keys, location(kind.setting+".*", kind.kind, kind.load))
		// A place that is searched anyway is read by the adapter. Switching it off can drop the user's guards.
		for place := range strings.FieldsSeq(kind.usual) {
			path := kind.setting + "." + strings.ReplaceAll(place, ".", `\.`)
			keys = append(keys, adapter.Switch(path, adapter.Permission, true, true).Saying("decides whether the editor loads what is in "+place))
		}
	}
	return keys
}

func within(s *adapter.Scan, project adapter.File, pattern, below, ending string) []adapter.File {
	if strings.HasSuffix(strings.ToLower(pattern), ending) {
		return s.Below(project, pattern)
	}
	return s.Below(project, pattern+"/"+below)
}

func location(path string, kind adapter.Kind, load loader) adapter.Key {
	key := adapter.Unordered(path, kind, adapter.IsBool)
	key.Add = func(s *adapter.Scan, entry adapter.Entry) {
		item, place := entry.Merged(kind), strings.ReplaceAll(entry.Name(), `\`, "/")
		place = strings.Replace(place, "${workspaceFolder}", ".", 1)
		project, target := s.Read(entry.File, folderOf(entry)), filepath.FromSlash(place)
		if !filepath.IsAbs(target) {
			target = filepath.Join(project.Path, target)
		}
		pattern, err := filepath.Rel(project.Path, target)
		switch {
		case s.OfUser:
		case entry.Value.IsFalse():
			item.Kind, item.Summary = adapter.Permission, "is switched off, with any guard that is kept there"
		case err != nil || strings.HasPrefix(place, "~") || !userdir.Within(s.Root, filepath.Clean(target)):
			item.Summary = "loads from outside the workspace, which is not read"
		default:
			item.Summary = "is loaded too"
			load(s, project, widened(filepath.ToSlash(pattern)))
		}
		s.Add(entry.File, item)
	}
	return key
}

// widened rewrites the parts of a glob that we cannot match, so that it finds at least what the editor does.
func widened(pattern string) string {
	parts := strings.Split(pattern, "/")
	for i, part := range parts {
		if strings.ContainsAny(part, "?[{") {
			return strings.Join(append(parts[:i], "**"), "/")
		}
	}
	return pattern
}

// inlineInstructions adds a list of {"text": ...} and {"file": ...} entries.
func inlineInstructions(s *adapter.Scan, entry adapter.Entry) {
	s.ProseValue(entry, adapter.KeyName(entry.Key))
	for _, element := range entry.Value.List {
		s.Import(entry.File, folderOf(entry), element.Get("file").Str(), element.Line)
	}
}
