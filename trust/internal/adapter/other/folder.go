package other

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// agentFolder adds everything in one agent's folder, each file by what it is. Dir is the folder that holds it.
func agentFolder(s *adapter.Scan, dir string, folder adapter.File) {
	// Skills and plugins take in their own folders.
	var taken []string
	skills := s.Below(folder, "skills*/**/SKILL.md")
	claude.SharedSkills(s, skills)
	for _, skill := range skills {
		taken = append(taken, filepath.Dir(skill.Path))
		for _, file := range s.Files(filepath.Dir(skill.Path), "mcp.json") {
			config(s, filepath.Dir(skill.Path), file)
		}
	}
	for _, plugin := range s.Folders(folder.Path, "plugins/*") {
		claude.Plugin(s, plugin)
		taken = append(taken, plugin.Path)
	}
	var visit func(parent adapter.File, depth int)
	visit = func(parent adapter.File, depth int) {
		for _, match := range s.Find(folder, parent.Path, "*") {
			file := adapter.File{File: match.File, Doubt: folder.Doubt}
			place := strings.ToLower(filepath.ToSlash(strings.TrimPrefix(file.Path, dir+string(filepath.Separator))))
			switch {
			case slices.Contains(taken, file.Path) || isState(s, file, place):
			case file.State == snapshot.Folder && depth >= maxDepth:
				s.Unparsed(file, &parse.Error{Limit: true, Cause: fmt.Sprintf("is nested deeper than the limit of %d folders", maxDepth)})
			case file.State == snapshot.Folder && len(file.Links) > len(parent.Links):
				// The search for a pattern bounds what links between folders can multiply.
				for _, linked := range s.Below(file, "**") {
					if !slices.ContainsFunc(taken, func(dir string) bool { return userdir.Within(dir, linked.Path) }) {
						agentFile(s, dir, linked, place+strings.ToLower(filepath.ToSlash(linked.Path[len(file.Path):])))
					}
				}
			case file.State == snapshot.Folder:
				visit(file, depth+1)
			default:
				if file = s.Read(file, file.Path); s.Usable(file) {
					agentFile(s, dir, file, place)
				}
			}
		}
	}
	visit(folder, 0)
}

const maxDepth = 40

// isState reports whether a path is one that an agent or a package manager writes as it works.
func isState(s *adapter.Scan, file adapter.File, place string) bool {
	_, below, _ := strings.Cut(place, "/")
	name := filepath.Base(place)
	written := wordlist.In(below, "logs tmp cache sessions worktrees init") || wordlist.In(name, "node_modules .venv .git") ||
		wordlist.In(filepath.Ext(name), ".db .db-wal .db-shm .log")
	// Some agents load every file among their hooks and rules. Elsewhere, what config names is covered by its own item.
	return written && !strings.Contains(place, "hooks/") && !strings.Contains(place, "rules") && (name == ".git" || !s.InGit || s.Untracked(file.Path))
}

// agentFile adds one file. Place is its path from the agent's folder down, in lower case.
func agentFile(s *adapter.Scan, dir string, file adapter.File, place string) {
	parts := strings.Split(place, "/")
	name, ending, section := parts[len(parts)-1], filepath.Ext(place), parts[min(1, len(parts)-1)]
	hasLine := strings.HasPrefix(string(file.Data[:min(len(file.Data), 2)]), "#!")
	isText := !hasLine && wordlist.In(ending, ".md .mdc .mdx .txt .prompt")
	inRules := parts[0] == ".clinerules" || wordlist.StartsWith(section, "rules steering system-prompt")
	switch {
	case reach.IsByproduct(file.File) || wordlist.In(name, ".gitignore .gitkeep .keep") && section != "hooks":
	case name == ".env":
		variables(s, file)
	case parts[0] == ".kiro" && section == "specs" && !reach.IsCode(file.File):
		// These are the plans that the agent writes and ticks off. It reads one when the user opens it.
	case parts[0] == ".agents" && section == "workflows" && len(parts) > 3 && (name == "workflow.yaml" || ending == ".json"):
		// Only Kilin reads these, and its adapter can tell a tighter change from a looser one.
	case isText:
		prose(s, file, section)
	case wordlist.In(ending, ".json .jsonc .yaml .yml .toml .hook") && !hasLine && (!inRules || section == "hooks" || parts[0] == ".continue"):
		config(s, dir, file)
	case section == "hooks":
		script(s, dir, file, "", adapter.RoleHook)
	case wordlist.In(section, "plugins tools") || parts[0] == ".pi" && section == "extensions":
		script(s, dir, file, "plugin "+filepath.Base(file.Path), adapter.RolePlugin)
	case reach.IsCode(file.File) || name == "crushrc":
		script(s, dir, file, "", "")
	case inRules:
		s.ProseFile(file, adapter.Text{Noun: "rule"})
	default:
		s.Opaque(file, adapter.Instructions, "is in the agent's folder, and may be shown to the model")
	}
}

func script(s *adapter.Scan, dir string, file adapter.File, title string, role adapter.Role) {
	follower := s.Follow(file, map[string]string{adapter.FolderVariable: dir})
	follower.Script(file.File)
	event := ""
	if role == adapter.RoleHook {
		event = filepath.Base(file.Path)
		title = event + " hook"
		if filepath.Ext(file.Path) == "" && !reach.IsCode(file.File) {
			follower.Argv([]string{"sh", file.Path})
		}
	}
	s.Add(file, adapter.Item{Kind: adapter.Code, Role: role, Event: event, Title: title, Summary: "can be run by the agent"}.Reaches(follower))
}

func prose(s *adapter.Scan, file adapter.File, section string) {
	files := []adapter.File{file}
	switch {
	case wordlist.In(section, "commands prompts workflows checks"):
		noun := strings.TrimSuffix(section, "s")
		claude.SharedProse(s, files, noun)
		bracedShell(s, file)
	case section == "agents":
		claude.SharedAgents(s, files)
	case wordlist.StartsWith(section, "rules steering"):
		s.Prose(files, adapter.Text{Noun: "rule"})
	case strings.HasPrefix(section, "qwen"):
		s.Prose(files, adapter.Text{Imports: importHops})
	default:
		s.Prose(files, adapter.Text{})
	}
}

// bracedShell adds the commands that Qwen Code runs from a prompt.
func bracedShell(s *adapter.Scan, file adapter.File) {
	s.InlineShell(adapter.Doc{File: file}, []string{"(braces)"}, s.Name(file.Path), bracedCommands(string(file.Data)))
}

// bracedCommands returns each !{command}. One that is never closed runs to the end.
func bracedCommands(text string) []parse.Span {
	var commands []parse.Span
	for line := 1; ; {
		before, rest, found := strings.Cut(text, "!{")
		if !found {
			return commands
		}
		depth := 1
		end := strings.IndexFunc(rest, func(r rune) bool {
			switch r {
			case '{':
				depth++
			case '}':
				depth--
			}
			return depth == 0
		})
		if end < 0 {
			end = len(rest)
		}
		line += strings.Count(before, "\n")
		commands = append(commands, parse.Span{Text: rest[:end], Line: line})
		line, text = line+strings.Count(rest[:end], "\n"), rest[end:]
	}
}
