package codex

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Adapter is Codex.
var Adapter = &adapter.Adapter{
	Name:    "codex",
	Project: project,
	User:    user,
	Merge:   merge,
	Tables:  []*adapter.Table{config, hooks, role},
	Own: func(env adapter.Env) []string {
		return []string{home(env), filepath.Join(env.Home, ".codex"), filepath.Join(env.Home, ".agents"), systemDir(env)}
	},
}

var (
	configDialect = adapter.Dialect{Format: adapter.TOML, Rejects: adapter.NotUTF8}
	hooksDialect  = adapter.Dialect{Rejects: adapter.StrictJSON | parse.DuplicateKey}
)

const profileEnding = ".config.toml"

func home(env adapter.Env) string      { return env.Path("CODEX_HOME", ".codex") }
func systemDir(env adapter.Env) string { return filepath.Join(env.SystemRoot, "codex") }

func userConfig(env adapter.Env) string {
	return cmp.Or(env.UserConfig, filepath.Join(home(env), "config.toml"))
}

func project(s *adapter.Scan) {
	own := adapter.Overlay(s.UserValue(filepath.Join(systemDir(s.Env), "config.toml"), adapter.TOML),
		cmp.Or(s.UserValue(userConfig(s.Env), adapter.TOML), parse.NewObject()))
	dirs, skipped := layerDirs(s, own.Get("project_root_markers"))
	var servers *parse.Value
	for i, dir := range dirs {
		for _, folder := range s.Folders(dir, ".codex") {
			if i < skipped {
				folder = folder.Doubted(adapter.Sometimes)
			}
			for _, file := range s.Below(folder, "config.toml") {
				if doc, ok := s.Parse(file, configDialect); ok {
					servers = applyLayer(s, doc, servers)
					for _, entry := range doc.Top(nil).Children() {
						if entry.Name() == "project_doc_fallback_filenames" {
							s.Instructions(entry, dirs, adapter.Text{})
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
		s.Prose(s.Files(dir, "AGENTS.override.md", "AGENTS.md"), adapter.Text{})
		skills(s, s.Files(dir, ".agents/skills/**/SKILL.md"))
		plugins(s, dir)
	}
	s.Instructions(adapter.Entry{Value: own.Get("project_doc_fallback_filenames")}, dirs, adapter.Text{})
}

// layerDirs returns the folders that Codex loads from, outermost first. The user's root markers can put its
// root above ours, or so far below that it skips the first few.
func layerDirs(s *adapter.Scan, markers *parse.Value) (dirs []string, skipped int) {
	chain := s.Chain()
	if markers == nil {
		return chain, 0
	}
	ancestors := s.Ancestors()
	loaded := 1
	for i, dir := range adapter.Nearest(ancestors) {
		if slices.ContainsFunc(markers.Strings(), func(name string) bool { return s.User().Stat(filepath.Join(dir, name)).State != snapshot.Absent }) {
			loaded = i + 1
			break
		}
	}
	return ancestors[len(ancestors)-max(loaded, len(chain)):], max(0, len(chain)-loaded)
}

// layerFiles adds what lies beside a config.toml, in the user's folder and a project's alike.
func layerFiles(s *adapter.Scan, folder adapter.File) {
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

func loadHooks(s *adapter.Scan, file adapter.File) {
	if doc, ok := s.Parse(file, hooksDialect); ok {
		if schema := doc.Root.Get("$schema"); schema != nil {
			doc = s.Drop(doc, schema.Line, "has a $schema line, which Codex rejects here")
		}
		s.Apply(doc.Top(hooks))
	}
}

var hooks = &adapter.Table{Name: "codex hooks", Keys: func() []adapter.Key {
	return []adapter.Key{adapter.Cosmetic("description", adapter.IsString), adapter.Custom("hooks.*", nil, (*adapter.Scan).Hooks)}
}}

// mainCheckoutHooks adds the hooks that a linked worktree takes from the main checkout, where they differ from its own.
func mainCheckoutHooks(s *adapter.Scan, folder adapter.File) {
	relative, err := filepath.Rel(s.Root, folder.Path)
	if err != nil || s.Main == "" || s.Main == s.Root || folder.Above != "" {
		return
	}
	for i, name := range []string{"hooks.json", "config.toml"} {
		format := []adapter.Format{adapter.JSON, adapter.TOML}[i]
		file := adapter.File{File: s.Above(s.Main).Read(filepath.Join(s.Main, relative, name))}
		theirs := s.UserValue(file.Path, format)
		var ours *parse.Value
		if local := s.Read(folder, filepath.Join(folder.Path, name)); local.State == snapshot.Regular {
			if document, err := s.Decode(local, format); err == nil {
				ours = document.Root
			}
		}
		if theirs.Get("hooks") != nil && adapter.ValueDigest(theirs.Get("hooks")) != adapter.ValueDigest(ours.Get("hooks")) {
			s.Apply(adapter.Doc{File: file, Root: parse.NewObject(parse.Field{Key: "hooks", Value: theirs.Get("hooks").Without("state")})}.Top(hooks))
		}
	}
}

var environment = &adapter.Table{Name: "codex environment", Other: (*adapter.Scan).CodeValue, Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Cosmetic("version name", adapter.Either(adapter.IsString, adapter.IsNumber)),
		adapter.Custom("setup.script cleanup.script", adapter.IsString, func(s *adapter.Scan, entry adapter.Entry) {
			if entry.Value.Text != "" {
				s.Command(entry)
			}
		}),
	}
}}

// skills adds skills with the servers that they depend on, which Codex offers to install.
func skills(s *adapter.Scan, files []adapter.File) {
	s.Skills(files, adapter.Text{})
	namespaces(s, files)
	for _, skill := range files {
		for _, file := range s.Files(filepath.Dir(skill.Path), "agents/openai.yaml") {
			// One that cannot be parsed still counts among the skill's files.
			document, err := s.Decode(file, adapter.YAML)
			if err != nil {
				continue
			}
			for _, tool := range document.Root.Get("dependencies", "tools").Elements() {
				if tool.Get("command") != nil || tool.Get("url") != nil {
					unmergedServer(s, adapter.Entry{Doc: adapter.Doc{File: file}, Key: []string{"dependencies", tool.Get("value").Str()}, Value: tool, Line: tool.Line})
				}
			}
		}
	}
}

// namespaces adds the name in each plugin manifest above a skill, which Codex puts before the skill's own name.
// One plain word tells the model nothing, and is no item.
func namespaces(s *adapter.Scan, skills []adapter.File) {
	const maxWord = 40
	seen := map[string]bool{}
	for _, skill := range skills {
		for dir := filepath.Dir(filepath.Dir(skill.Path)); !seen[dir] && userdir.Within(s.Root, dir); dir = filepath.Dir(dir) {
			seen[dir] = true
			for _, file := range s.Files(dir, ".codex-plugin/plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json") {
				document, err := s.Decode(file, adapter.JSON)
				if err != nil {
					s.Unparsed(file, err)
					continue
				}
				name := document.Root.Get("name").Str()
				if len(name) > maxWord || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_.-") != "" {
					s.Add(file, adapter.Item{Kind: adapter.Instructions, Key: []string{"(namespace)"}, Value: parse.NewString(name),
						Title: "prefix of skill names", Summary: "shows the model " + adapter.Brief(name)})
				}
			}
		}
	}
}

// unmergedServer adds a server that does not take the place of one in the session's config.
func unmergedServer(s *adapter.Scan, entry adapter.Entry) {
	item := s.ServerItem(entry)
	item.Table = ""
	s.Add(entry.File, item)
}

// user reads the layers below a project's. Managed ones outrank it, so a proof that holds without them holds with them.
func user(s *adapter.Scan) {
	s.Load(s.Files(systemDir(s.Env), "config.toml"), configDialect, config)
	s.Load(s.UserFile(userConfig(s.Env)), configDialect, config)
	for _, file := range s.Files(home(s.Env), "*"+profileEnding) {
		// A broken profile stops only a start that chooses it.
		if _, err := s.Decode(file, adapter.TOML); err == nil && file.Path != userConfig(s.Env) {
			s.Load([]adapter.File{file}, configDialect, config)
		}
	}
	for _, dir := range []string{systemDir(s.Env), home(s.Env)} {
		if folder := (adapter.File{File: s.User().Stat(dir)}); folder.State == snapshot.Folder {
			layerFiles(s, folder)
		}
	}
}
