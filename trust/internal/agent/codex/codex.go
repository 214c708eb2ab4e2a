// Package codex models the OpenAI Codex CLI, in a folder that the user has marked as trusted.
package codex

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Adapter is Codex.
var Adapter = &agent.Adapter{
	Name:    "codex",
	Project: project,
	User:    user,
	Merge:   merge,
	Own: func(env agent.Env) []string {
		return []string{home(env), filepath.Join(env.Home, ".codex"), filepath.Join(env.Home, ".agents"), systemDir(env)}
	},
	Variables:   []string{"CODEX_HOME"},
	ConfigNames: []string{"config.toml"},
}

var (
	configDialect = agent.Dialect{Format: agent.TOML, Rejects: agent.NotUTF8}
	hooksDialect  = agent.Dialect{Rejects: agent.StrictJSON | parse.DuplicateKey}
)

const profileEnding = ".config.toml"

func home(env agent.Env) string      { return env.Path("CODEX_HOME", ".codex") }
func systemDir(env agent.Env) string { return filepath.Join(env.SystemRoot, "codex") }

func userConfig(env agent.Env) string {
	return cmp.Or(env.UserConfig, filepath.Join(home(env), "config.toml"))
}

func project(s *agent.Scan) {
	own := agent.Overlay(s.UserValue(filepath.Join(systemDir(s.Env), "config.toml"), agent.TOML),
		cmp.Or(s.UserValue(userConfig(s.Env), agent.TOML), parse.NewObject()))
	dirs, skipped := layerDirs(s, own.Get("project_root_markers"))
	var servers *parse.Value
	for i, dir := range dirs {
		for _, folder := range s.Folders(dir, ".codex") {
			if i < skipped {
				folder = folder.Doubted(agent.Sometimes)
			}
			for _, file := range s.Below(folder, "config.toml") {
				if doc, ok := s.Parse(file, configDialect); ok {
					servers = applyLayer(s, doc, servers)
					for _, entry := range doc.Top(nil).Children() {
						if entry.Name() == "project_doc_fallback_filenames" {
							s.Instructions(entry, dirs, agent.Text{})
						}
					}
				}
			}
			layerFiles(s, folder)
			skills(s, s.Below(folder, "skills/**/SKILL.md"))
			// The desktop app runs these scripts when it makes a worktree.
			s.Load(s.Below(folder, "environments/*.toml"), configDialect, environment)
			mainCheckoutHooks(s, folder)
		}
		s.Prose(s.Files(dir, "AGENTS.override.md", "AGENTS.md"), agent.Text{})
		skills(s, s.Files(dir, ".agents/skills/**/SKILL.md"))
		plugins(s, dir)
	}
	s.Instructions(agent.Entry{Value: own.Get("project_doc_fallback_filenames")}, dirs, agent.Text{})
}

// layerDirs returns the folders that Codex loads from, outermost first. The user's root markers can put its
// root above ours, or so far below that it skips the first few.
func layerDirs(s *agent.Scan, markers *parse.Value) (dirs []string, skipped int) {
	chain := s.Chain()
	if markers == nil {
		return chain, 0
	}
	ancestors := s.Ancestors()
	loaded := 1
	for i, dir := range agent.Nearest(ancestors) {
		if slices.ContainsFunc(markers.Strings(), func(name string) bool { return s.User().Stat(filepath.Join(dir, name)).State != snapshot.Absent }) {
			loaded = i + 1
			break
		}
	}
	return ancestors[len(ancestors)-max(loaded, len(chain)):], max(0, len(chain)-loaded)
}

// layerFiles adds what lies beside a config.toml, in the user's folder and a project's alike.
func layerFiles(s *agent.Scan, folder agent.File) {
	for _, file := range s.Below(folder, "hooks.json") {
		loadHooks(s, file)
	}
	for _, file := range s.Below(folder, "rules/*.rules") {
		loadRules(s, file)
	}
	for _, file := range s.Below(folder, "agents/**/*.toml") {
		loadRole(s, file, "")
	}
}

func loadHooks(s *agent.Scan, file agent.File) {
	if doc, ok := s.Parse(file, hooksDialect); ok {
		if schema := doc.Root.Get("$schema"); schema != nil {
			doc = s.Drop(doc, schema.Line, "has a $schema line, which Codex rejects here")
		}
		s.Apply(doc.Top(hooks))
	}
}

var hooks = &agent.Table{Name: "codex hooks", Keys: func() []agent.Key {
	return []agent.Key{agent.Cosmetic("description", agent.IsString), agent.Custom("hooks.*", nil, (*agent.Scan).Hooks)}
}}

// mainCheckoutHooks adds the hooks that a linked worktree takes from the main checkout, where they differ from its own.
func mainCheckoutHooks(s *agent.Scan, folder agent.File) {
	relative, err := filepath.Rel(s.Root, folder.Path)
	if err != nil || s.Main == "" || s.Main == s.Root || folder.Above != "" {
		return
	}
	for i, name := range []string{"hooks.json", "config.toml"} {
		format := []agent.Format{agent.JSON, agent.TOML}[i]
		file := agent.File{File: s.User().Read(filepath.Join(s.Main, relative, name))}
		theirs := s.UserValue(file.Path, format)
		var ours *parse.Value
		if local := s.Read(folder, filepath.Join(folder.Path, name)); local.State == snapshot.Regular {
			if document, err := s.Decode(local, format); err == nil {
				ours = document.Root
			}
		}
		if theirs.Get("hooks") != nil && agent.ValueDigest(theirs.Get("hooks")) != agent.ValueDigest(ours.Get("hooks")) {
			s.Apply(agent.Doc{File: file, Root: parse.NewObject(parse.Field{Key: "hooks", Value: theirs.Get("hooks").Without("state")})}.Top(hooks))
		}
	}
}

var environment = &agent.Table{Name: "codex environment", Other: (*agent.Scan).CodeValue, Keys: func() []agent.Key {
	return []agent.Key{
		agent.Cosmetic("version name", agent.Either(agent.IsString, agent.IsNumber)),
		agent.Custom("setup.script cleanup.script", agent.IsString, func(s *agent.Scan, entry agent.Entry) {
			if entry.Value.Text != "" {
				s.Command(entry)
			}
		}),
	}
}}

// skills adds skills with the servers that they depend on, which Codex offers to install.
func skills(s *agent.Scan, files []agent.File) {
	s.Skills(files, agent.Text{})
	for _, skill := range files {
		for _, file := range s.Files(filepath.Dir(skill.Path), "agents/openai.yaml") {
			// One that cannot be parsed still counts among the skill's files.
			document, err := s.Decode(file, agent.YAML)
			if err != nil {
				continue
			}
			for _, tool := range document.Root.Get("dependencies", "tools").Elements() {
				if tool.Get("command") != nil || tool.Get("url") != nil {
					unmergedServer(s, agent.Entry{Doc: agent.Doc{File: file}, Key: []string{"dependencies", tool.Get("value").Str()}, Value: tool, Line: tool.Line})
				}
			}
		}
	}
}

// unmergedServer adds a server that does not take the place of one in the session's config.
func unmergedServer(s *agent.Scan, entry agent.Entry) {
	item := s.ServerItem(entry)
	item.Table = ""
	s.Add(entry.File, item)
}

// user reads the layers below a project's. Managed ones outrank it, so a proof that holds without them holds with them.
func user(s *agent.Scan) {
	s.Load(s.Files(systemDir(s.Env), "config.toml"), configDialect, config)
	s.Load(s.UserFile(userConfig(s.Env)), configDialect, config)
	for _, file := range s.Files(home(s.Env), "*"+profileEnding) {
		// A broken profile stops only a start that chooses it.
		if _, err := s.Decode(file, agent.TOML); err == nil && file.Path != userConfig(s.Env) {
			s.Load([]agent.File{file}, configDialect, config)
		}
	}
	for _, dir := range []string{systemDir(s.Env), home(s.Env)} {
		if folder := (agent.File{File: s.User().Stat(dir)}); folder.State == snapshot.Folder {
			layerFiles(s, folder)
		}
	}
}
