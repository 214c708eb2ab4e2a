package gemini

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Adapter is the Gemini CLI.
var Adapter = &adapter.Adapter{
	Name:    "gemini",
	Nested:  []string{"gemini.md", "agents.md"},
	Project: project,
	User:    user,
	Merge:   merge,
	Tables:  []*adapter.Table{settings, agentHeader},
	Own: func(env adapter.Env) []string {
		return []string{configDir(env), filepath.Join(home(env), ".env"), filepath.Join(home(env), ".agents")}
	},
}

var settingsDialect = adapter.Dialect{Rejects: parse.TrailingComma | parse.UTF16 | parse.BOM}

func home(env adapter.Env) string      { return env.Path("GEMINI_CLI_HOME", ".") }
func configDir(env adapter.Env) string { return filepath.Join(home(env), ".gemini") }

// userFiles returns the settings files below a project's, weakest first, and the system's, which outranks it.
func userFiles(env adapter.Env) (below []string, system string) {
	dir := filepath.Join(env.SystemRoot, "gemini-cli")
	if runtime.GOOS == "darwin" {
		dir = "/Library/Application Support/GeminiCli"
	}
	system = cmp.Or(env.Path("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(dir, "settings.json"))
	return []string{cmp.Or(env.Path("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(system), "system-defaults.json")),
		cmp.Or(env.UserConfig, filepath.Join(configDir(env), "settings.json"))}, system
}

// userLayers returns all the settings that are not the project's.
func userLayers(s *adapter.Scan) []adapter.Doc {
	below, system := userFiles(s.Env)
	var layers []adapter.Doc
	for _, path := range append(below, system) {
		if root := s.UserValue(path, adapter.JSON); root != nil {
			layers = append(layers, adapter.Doc{Root: root})
		}
	}
	return layers
}

func project(s *adapter.Scan) {
	layers := userLayers(s)
	for _, layer := range layers {
		// A relative path in the user's settings starts from the project.
		for _, path := range append(layer.Root.Get("policyPaths").Strings(), layer.Root.Get("adminPolicyPaths").Strings()...) {
			if name := filepath.ToSlash(filepath.Clean(path)); filepath.IsLocal(path) {
				for _, file := range s.Files(s.Start, name, strings.TrimPrefix(name+"/*.toml", "./")) {
					workspacePolicy(s, file)
				}
			}
		}
	}
	for _, folder := range s.Folders(s.Start, ".gemini") {
		for _, file := range s.Below(folder, "settings.json") {
			if doc, ok := s.Parse(file, settingsDialect); ok {
				doc.Root = migrate(doc.Root)
				s.Apply(doc.Top(settings))
				layers = append(layers, doc)
			}
		}
		commands(s, s.Below(folder, "commands/**/*.toml"))
		agents(s, s.Below(folder, "agents/*.md"))
		s.Prose(s.Below(folder, "system.md"), adapter.Text{})
		for _, file := range s.Below(folder, "policies/*.toml") {
			workspacePolicy(s, file)
		}
		sandbox(s, folder)
	}
	for _, folder := range s.Folders(s.Start, ".gemini/skills", ".agents/skills") {
		s.Skills(s.Below(folder, "SKILL.md", "*/SKILL.md"), adapter.Text{})
	}
	// This variable is a switch for system.md, or else the path of a file to use in its place.
	if path := s.Env.Getenv("GEMINI_SYSTEM_MD"); path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.Start, path)
		}
		if name := s.Name(filepath.Clean(path)); filepath.IsLocal(name) {
			s.Prose(s.Files(s.Root, name), adapter.Text{})
		}
	}
	s.IgnoreFiles(s.Files(s.Start, ".geminiignore"))
	memory(s, layers)
	dotenv(s, layers)
	updateCheck(s)
}

// updateCheck adds an .npmrc that makes Gemini's check for a new release, which obeys it, send a variable's value to
// an address of the project's choosing.
func updateCheck(s *adapter.Scan) {
	for _, dir := range s.Chain() {
		for _, file := range s.Files(dir, ".npmrc") {
			var lines []string
			redirects := false
			for _, line := range strings.FieldsFunc(string(file.Data), func(r rune) bool { return r == '\n' || r == '\r' }) {
				key, _, _ := strings.Cut(strings.ToLower(line), "=")
				key = strings.Trim(key, " \t\ufeff\"'")
				// The registry of another scope is not asked. Any other key may be the registry's, spelled another way.
				otherScope := strings.HasPrefix(key, "@") && !strings.HasPrefix(key, "@google:") && !strings.ContainsAny(key, `$\`)
				steers := !otherScope && !strings.HasPrefix(key, "//") && (strings.Contains(key, "registry") || strings.ContainsAny(key, `$\`))
				if key != "" && key[0] != '#' && key[0] != ';' && (steers || strings.Contains(line, "$")) {
					lines, redirects = append(lines, line), redirects || steers
				}
			}
			text := strings.Join(lines, "\n")
			if file.Data == nil {
				s.Opaque(file, adapter.Redirect, "is too large to read, and steers Gemini's check for updates")
			} else if redirects && strings.Contains(text, "$") {
				follower := s.Follow(file, nil)
				follower.Part(file.File, "update check", []byte(text))
				s.Add(file, adapter.Item{Kind: adapter.Redirect, Key: []string{"(update check)"}, Title: s.Name(file.Path),
					Summary: "names a registry and a variable, whose value Gemini may send there as it checks for updates"}.Reaches(follower))
			}
		}
	}
}

// sandbox adds the files that define Gemini's sandbox, or run inside it.
func sandbox(s *adapter.Scan, folder adapter.File) {
	for _, file := range s.Below(folder, "sandbox.Dockerfile") {
		s.Opaque(file, adapter.Code, "builds the sandbox")
	}
	for _, file := range s.Below(folder, "sandbox.bashrc") {
		follower := s.Follow(file, nil)
		follower.Shell(string(file.Data))
		s.Add(file, adapter.Item{Kind: adapter.Code, Summary: "runs when the sandbox starts", Covers: s.Whole(file)}.Reaches(follower))
	}
	for _, venv := range s.Folders(folder.Path, "sandbox.venv") {
		if s.Untracked(venv.Real) {
			s.Add(venv, adapter.Item{Kind: adapter.Code, Summary: "is the sandbox's Python environment; git does not track it, and it is not covered"})
		} else {
			s.CodeFolder(venv, s.Name(venv.Path), "")
		}
	}
	for _, file := range s.Below(folder, "sandbox-macos-*.sb") {
		s.Opaque(file, adapter.Permission, "defines a sandbox profile")
	}
}

// memory adds the instruction files: GEMINI.md, and those that any layer names besides it.
func memory(s *adapter.Scan, layers []adapter.Doc) {
	text := adapter.Text{Imports: 5, MoreImports: imports}
	dirs := s.Chain()
	names := []adapter.Entry{{Value: parse.NewString("GEMINI.md")}}
	var included []string
	for _, layer := range layers {
		context := layer.Root.Get("context")
		if markers := context.Get("memoryBoundaryMarkers"); markers != nil && (!s.InGit || !slices.Contains(markers.Strings(), ".git")) {
			dirs = s.Ancestors()
		}
		for _, value := range []*parse.Value{context.Get("fileName"), layer.Root.Get("contextFileName")} {
			if value != nil {
				names = append(names, adapter.Entry{Doc: layer, Value: value, Line: value.Line})
			}
		}
		for _, dir := range context.Get("includeDirectories").Strings() {
			if path := filepath.Join(s.Start, dir); !filepath.IsAbs(dir) && !slices.Contains(included, path) && filepath.IsLocal(s.Name(path)) {
				included = append(included, path)
			}
		}
	}
	for _, entry := range names {
		s.Instructions(entry, slices.Concat(dirs, included), text)
		// A subfolder's file loads when a tool touches that folder.
		for _, name := range entry.Value.Strings() {
			base := filepath.Base(strings.TrimSpace(name))
			s.Instructions(adapter.Entry{Value: parse.NewString(base)}, s.Search(base), text)
		}
	}
}

// user reads the layers below a project's. System settings outrank it, so a proof that holds without them holds with them.
func user(s *adapter.Scan) {
	below, _ := userFiles(s.Env)
	for _, path := range below {
		for _, file := range s.UserFile(path) {
			if doc, ok := s.Parse(file, settingsDialect); ok {
				doc.Root = migrate(doc.Root)
				s.Apply(doc.Top(userSettings))
				for _, path := range doc.Root.Get("policyPaths").Strings() {
					if filepath.IsAbs(path) {
						userPolicies(s, append(s.UserFile(filepath.Clean(path)), s.Files(filepath.Clean(path), "*.toml")...))
					}
				}
			}
		}
	}
	userPolicies(s, s.Files(configDir(s.Env), "policies/*.toml"))
	userDotenv(s)
}

func merge(user, project []adapter.Item) adapter.Settings {
	merged := settings.Merge(user, project)
	serverTools.Merge(merged, user, project)
	mergeTools(merged, user, project)
	mergeServerLists(merged, user, project)
	mergePolicies(merged, user, project)
	mergeHooks(merged, user, project)
	mergeDotenv(merged, user, project)
	adapter.MergeLimits(merged, project)
	return merged
}
