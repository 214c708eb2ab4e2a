// Package vscode models the files that VS Code loads from a project, for Copilot and for the editors built on it.
//
// Launch configurations, recommended extensions and tasks that the user must pick are everyday work, and
// are no items.
package vscode

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// WorkspaceFiles is the nested name that an adapter which calls Project must list.
const WorkspaceFiles = "*.code-workspace"

// editor gathers what the folders and workspace files of one project hold.
type editor struct {
	*adapter.Scan
	opened []string
	// tasks may depend on each other across files, and on settings.
	tasks    []task
	settings []*parse.Value
	steps    int
}

// Project adds what the editor loads on opening the project, one of its workspace files, or its dev container.
func Project(s *adapter.Scan) {
	e := &editor{Scan: s}
	for _, folder := range s.Projects() {
		e.folder(folder)
		devContainers(s, folder)
	}
	for _, dir := range s.Authored(s.With(s.Chain(), WorkspaceFiles)) {
		for _, file := range s.Files(dir, WorkspaceFiles) {
			e.workspace(file.Doubted(adapter.Sometimes))
		}
	}
	e.automaticTasks()
}

// open parses a file of the editor's, whose paths are relative to dir.
func open(s *adapter.Scan, file adapter.File, dir string) (adapter.Doc, bool) {
	doc, ok := s.Parse(file, adapter.Dialect{Rejects: adapter.NotUTF8})
	doc.Vars = map[string]string{adapter.FolderVariable: dir, "workspaceRoot": dir}
	return doc, ok
}

func folderOf(entry adapter.Entry) string { return entry.Vars[adapter.FolderVariable] }

func (e *editor) folder(project adapter.File) {
	if slices.Contains(e.opened, project.Path) {
		return
	}
	e.opened = append(e.opened, project.Path)
	for _, folder := range e.Folders(project.Path, ".vscode") {
		folder = folder.Doubted(project.Doubt)
		for _, file := range e.Below(folder, "settings.json") {
			if doc, ok := open(e.Scan, file, project.Path); ok {
				e.readSettings(doc, doc.Root)
			}
		}
		for _, file := range e.Below(folder, "tasks.json") {
			if doc, ok := open(e.Scan, file, project.Path); ok {
				e.readTasks(doc, doc.Root)
			}
		}
		e.LoadFrom(project.Path, e.Below(folder, "mcp.json"), adapter.Dialect{}, Servers)
		for _, extension := range e.Folders(folder.Path, "extensions/*") {
			e.ScriptFolder(extension, fmt.Sprintf("editor extension %q", filepath.Base(extension.Path)), adapter.RolePlugin)
		}
	}
}

func (e *editor) readSettings(doc adapter.Doc, values *parse.Value) {
	e.settings = append(e.settings, values)
	e.readTasks(doc, values.Get("tasks"))
	applySettings(e.Scan, doc, values.Without("tasks"))
}

func (e *editor) workspace(file adapter.File) {
	doc, ok := open(e.Scan, file, filepath.Dir(file.Path))
	if !ok {
		return
	}
	first := ""
	for _, listed := range doc.Root.Get("folders").Elements() {
		if dir := e.workspaceFolder(doc, listed); dir != "" {
			first = cmp.Or(first, dir)
			doc.Vars[adapter.FolderVariable+":"+cmp.Or(listed.Get("name").Str(), filepath.Base(dir))] = dir
		}
	}
	if first != "" {
		doc.Vars[adapter.FolderVariable], doc.Vars["workspaceRoot"] = first, first
	}
	for _, entry := range doc.Top(Servers).Children() {
		switch entry.Name() {
		case "folders", "launch", "extensions", "transient", "$schema":
		case "settings":
			e.readSettings(doc, entry.Value)
		case "tasks":
			e.readTasks(doc, entry.Value)
		case "mcp":
			applySettings(e.Scan, doc, parse.NewObject(parse.Field{Key: "mcp", Value: entry.Value, Line: entry.Line}))
		case "remoteAuthority":
			e.Add(doc.File, entry.Item(adapter.Redirect))
		default:
			// People put settings here by mistake.
			Setting(e.Scan, entry)
		}
	}
}

// workspaceFolder loads a folder that a workspace file lists, and returns it if it is in the project.
func (e *editor) workspaceFolder(doc adapter.Doc, listed *parse.Value) string {
	where := listed.Get("uri").Str()
	if path := listed.Get("path"); path.Is(parse.String) {
		where = strings.ReplaceAll(path.Text, `\`, "/")
		dir := filepath.FromSlash(where)
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(filepath.Dir(doc.Path), dir)
		}
		switch folder := e.Read(doc.File, filepath.Clean(dir)); {
		case folder.State == snapshot.Outside || strings.HasPrefix(where, "//") || strings.Contains(where, ":/") && !filepath.IsAbs(where):
		case folder.State == snapshot.Folder:
			e.folder(folder)
			if folder.Path != e.Start && folder.Path != e.Root {
				Customizations(e.Scan, folder)
			}
			return folder.Path
		default:
			e.Usable(folder)
			return ""
		}
	}
	if where != "" {
		e.Add(doc.File, adapter.Item{Kind: adapter.Permission, Key: []string{"folders", where}, Line: listed.Line, Title: "workspace folder " + adapter.Brief(where),
			Summary: "is outside the workspace; the agent can work in it, and its config is not read here"})
	}
	return ""
}

// Servers describes an mcp.json, with the servers under VS Code's key or the one that other agents use.
var Servers = &adapter.Table{Name: "vscode servers", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("servers.* mcpServers.*", nil, (*adapter.Scan).Server),
		adapter.Custom("inputs", adapter.IsList, inputs),
		adapter.Custom("sandbox", nil, restriction),
	}
}}

// inputs adds the inputs that do more than ask the user to type a value.
func inputs(s *adapter.Scan, list adapter.Entry) {
	for _, input := range list.Value.List {
		entry := list.Child(parse.Field{Key: input.Get("id").Str(), Value: input.Without("id", "description", "password"), Line: input.Line})
		if input.Get("type").Str() == "command" {
			s.CodeValue(entry)
		} else if choices := entry.Value.Without("type"); !choices.IsEmpty() {
			item := entry.Item(adapter.Redirect)
			item.Title, item.Summary = fmt.Sprintf("server input %q", entry.Name()), "offers "+adapter.Brief(choices.Redacted("").String())
			s.Add(entry.File, item)
		}
	}
}

// UserDir is where an editor keeps the user's settings. Product is the name of its folder, such as Code.
func UserDir(env adapter.Env, product string) string {
	if runtime.GOOS == "darwin" {
		return filepath.Join(env.Home, "Library", "Application Support", product, "User")
	}
	return filepath.Join(env.ConfigHome, product, "User")
}

// Own returns the folders of an editor's own config.
func Own(env adapter.Env, product string) []string {
	return []string{UserDir(env, product), filepath.Join(env.Home, ".vscode")}
}

// UserSettings adds the user's own settings file, if the project sets anything that it bears on.
func UserSettings(s *adapter.Scan, path string) {
	if !s.ProjectHas(settings.Name) {
		return
	}
	for _, file := range s.UserFile(path) {
		if doc, ok := open(s, file, s.Start); ok {
			applySettings(s, doc, doc.Root)
		}
	}
}

// Merge adds the settings that Project and UserSettings found.
//
// A value that holds only sometimes, in one workspace file or language, is judged on its own:
// it must not mask another, nor be masked.
func Merge(merged adapter.Settings, user, project []adapter.Item) {
	isOccasional := func(item adapter.Item) bool { return item.Table == settings.Name && item.Doubt&adapter.Sometimes != 0 }
	maps.Copy(merged, settings.Merge(user, slices.DeleteFunc(slices.Clone(project), isOccasional)))
	if !slices.ContainsFunc(project, isOccasional) {
		return
	}
	own, budget := settings.Merge(user, nil), &policy.Budget{}
	for _, item := range project {
		if !isOccasional(item) {
			continue
		}
		name := adapter.KeyName(item.Key)
		alone := settings.Merge(user, []adapter.Item{item})[name]
		alone.Like = name
		merged[name+" in "+item.ID] = alone
		if policy.Compare(own[name].Value, alone.Value, budget).Effect == policy.Tighter {
			merged.Set("restriction "+item.ID, policy.Guards{Members: []string{"the restriction"}}, item)
		}
	}
}
