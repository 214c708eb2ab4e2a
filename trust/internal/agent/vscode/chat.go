package vscode

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/agent/claude"
)

// Customizations adds the hooks, instructions, prompts, agents and skills in a project's .github folder.
func Customizations(s *agent.Scan, project agent.File) {
	for _, folder := range s.Folders(project.Path, ".github") {
		folder = folder.Doubted(project.Doubt)
		Hooks(s, project.Path, s.Below(folder, "hooks/**/*.json"))
		s.Prose(s.Below(folder, "copilot-instructions.md"), agent.Text{Imports: ImportHops})
		instructions(s, s.Below(folder, "instructions/**/*.md"))
		prompts(s, s.Below(folder, "prompts/**/*.md"))
		agents(s, s.Below(folder, "agents/**/*.md", "chatmodes/**/*.md"))
		claude.SharedSkills(s, s.Below(folder, "skills/**/SKILL.md"))
	}
}

// ImportHops is how far Copilot is taken to follow @path.
const ImportHops = 5

// Hooks adds files of hooks, whose commands start in dir.
func Hooks(s *agent.Scan, dir string, files []agent.File) {
	s.LoadFrom(dir, files, agent.Dialect{Rejects: agent.StrictJSON}, hooks)
}

var hooks = &agent.Table{Name: claude.SharedName, DropsOnBadValue: true, Keys: func() []agent.Key {
	return append(claude.SharedKeys(), agent.Cosmetic("version", agent.Whole(1, 1)), agent.Cosmetic("description name $comment", agent.IsString))
}}

var header = &agent.Table{Name: "copilot agent", Keys: func() []agent.Key {
	return []agent.Key{
		agent.Words(`name description title version author tags category license metadata color model mode agent agents target handoffs
			tools infer argument-hint user-invocable user-invokable disable-model-invocation applyTo excludeAgent tested_with`),
		agent.Custom("hooks.*", nil, (*agent.Scan).Hooks),
		agent.Custom("mcp-servers mcpServers", nil, claude.FrontMatterServers),
	}
}}

func instructions(s *agent.Scan, files []agent.File) { s.Prose(files, agent.Text{Noun: "rule"}) }

func prompts(s *agent.Scan, files []agent.File) {
	s.LimitedProse(files, agent.Text{Noun: "prompt", Header: header})
}

func agents(s *agent.Scan, files []agent.File) {
	s.LimitedProse(files, agent.Text{Noun: "agent", Header: header})
}

// loader adds what the editor finds at a place that a setting names, given as a pattern below the project.
type loader func(s *agent.Scan, project agent.File, pattern string)

func locationKeys() []agent.Key {
	markdown := func(add func(*agent.Scan, []agent.File)) loader {
		return func(s *agent.Scan, project agent.File, pattern string) {
			add(s, within(s, project, pattern, "**/*.md", ".md"))
		}
	}
	keys := []agent.Key{
		agent.Custom(`github.copilot.chat.codeGeneration.instructions github.copilot.chat.testGeneration.instructions
			github.copilot.chat.reviewSelection.instructions github.copilot.chat.commitMessageGeneration.instructions
			github.copilot.chat.pullRequestDescriptionGeneration.instructions`, agent.IsList, inlineInstructions),
	}
	for _, kind := range []struct {
		setting, usual string
		kind           agent.Kind
		load           loader
	}{
		{"chat.hookFilesLocations", ".github/hooks .claude/settings.json .claude/settings.local.json ~/.claude/settings.json ~/.copilot/hooks", agent.Code,
			func(s *agent.Scan, project agent.File, pattern string) {
				Hooks(s, project.Path, within(s, project, pattern, "**/*.json", ".json"))
			}},
		{"chat.instructionsFilesLocations", ".github/instructions .claude/rules", agent.Instructions, markdown(instructions)},
		{"chat.promptFilesLocations", ".github/prompts", agent.Instructions, markdown(prompts)},
		{"chat.agentFilesLocations", ".github/agents .claude/agents", agent.Instructions, markdown(agents)},
		{"chat.modeFilesLocations", ".github/chatmodes", agent.Instructions, markdown(agents)},
		{"chat.agentSkillsLocations", ".github/skills .claude/skills .agents/skills", agent.Instructions,
			func(s *agent.Scan, project agent.File, pattern string) {
				claude.SharedSkills(s, s.Below(project, pattern+"/**/SKILL.md"))
			}},
		{"chat.pluginLocations", "", agent.Code, func(s *agent.Scan, project agent.File, pattern string) {
			for _, folder := range s.Folders(project.Path, pattern) {
				claude.Plugin(s, folder)
			}
		}},
	} {
		keys = append(keys, location(kind.setting+".*", kind.kind, kind.load))
		// A place that is searched anyway is read by the adapter. Switching it off can drop the user's guards.
		for place := range strings.FieldsSeq(kind.usual) {
			path := kind.setting + "." + strings.ReplaceAll(place, ".", `\.`)
			keys = append(keys, agent.Switch(path, agent.Permission, true, true).Saying("decides whether the editor loads what is in "+place))
		}
	}
	return keys
}

func within(s *agent.Scan, project agent.File, pattern, below, ending string) []agent.File {
	if strings.HasSuffix(strings.ToLower(pattern), ending) {
		return s.Below(project, pattern)
	}
	return s.Below(project, pattern+"/"+below)
}

func location(path string, kind agent.Kind, load loader) agent.Key {
	key := agent.Unordered(path, kind, agent.IsBool)
	key.Add = func(s *agent.Scan, entry agent.Entry) {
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
			item.Kind, item.Summary = agent.Permission, "is switched off, with any guard that is kept there"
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
func inlineInstructions(s *agent.Scan, entry agent.Entry) {
	s.ProseValue(entry, agent.KeyName(entry.Key))
	for _, element := range entry.Value.List {
		s.Import(entry.File, folderOf(entry), element.Get("file").Str(), element.Line)
	}
}
