package kilin

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Adapter is Kilin.
var Adapter = &adapter.Adapter{
	Name:    "kilin",
	Project: project,
	User:    user,
	Merge:   merge,
	Own:     func(env adapter.Env) []string { return []string{userWorkflows(env)} },
}

const (
	workflowName = "kilin workflow"
	// Kilin's own limits on a package's files.
	maxManifestBytes = 64 << 10
	maxSchemaBytes   = 256 << 10
)

var dialect = adapter.Dialect{Format: adapter.YAML, Rejects: parse.Alias | parse.DuplicateKey | adapter.NotUTF8}

func userWorkflows(env adapter.Env) string { return filepath.Join(env.Home, ".agents", "workflows") }

// project finds the nearest folder of workflows below the home folder. Kilin passes over one behind a link.
func project(s *adapter.Scan) {
	for _, dir := range adapter.Nearest(s.Ancestors()) {
		folders := s.Folders(dir, ".agents/workflows")
		for _, folder := range folders {
			for _, file := range s.Below(folder, "*/WORKFLOW.md") {
				manifest(s, file)
			}
			for _, file := range s.Below(folder, "*/WORKFLOW.yaml") {
				definition(s, file)
			}
		}
		isRoot := slices.ContainsFunc(folders, func(folder adapter.File) bool { return folder.Doubt == 0 && len(folder.Links) == 0 })
		if isRoot || dir == userdir.Canonical(s.Env.Home) {
			return
		}
	}
}

func packageName(file adapter.File) string { return filepath.Base(filepath.Dir(file.Path)) }

// refuse reports a package that Kilin will not run. It does not fall back on the user's of that name.
func refuse(s *adapter.Scan, file adapter.File, line int, cause string) {
	s.Add(file, adapter.Item{Kind: adapter.Unknown, Key: []string{"(dropped)"}, Title: s.Name(file.Path), Line: line,
		Summary: cause + ", so Kilin refuses this workflow"})
}

var manifestHeader = &adapter.Table{Name: "kilin manifest", Keys: func() []adapter.Key { return []adapter.Key{adapter.Words("name description")} }}

func manifest(s *adapter.Scan, file adapter.File) {
	_, doc := s.ProseFile(file, adapter.Text{Noun: "workflow", Header: manifestHeader})
	switch name := doc.Root.Get("name"); {
	case len(file.Links) > 0:
		refuse(s, file, 1, "is reached through a link")
	case file.Size > maxManifestBytes:
		refuse(s, file, 1, fmt.Sprintf("is larger than %d bytes", maxManifestBytes))
	case name != nil && name.Str() != packageName(file):
		refuse(s, file, name.Line, "has another name than its folder")
	}
}

// definition adds a workflow's graph as one item for the merge, and its prompts and schemas as prose.
func definition(s *adapter.Scan, file adapter.File) {
	doc, ok := s.Parse(file, adapter.Dialect{Format: dialect.Format})
	if !ok {
		return
	}
	name := packageName(file)
	if document, _ := s.Decode(file, dialect.Format); len(file.Links) > 0 {
		refuse(s, file, 1, "is reached through a link")
	} else if found, ok := document.First(dialect.Rejects); ok {
		refuse(s, file, found.Line, found.What)
	} else if fault := validate(doc.Root, name); fault != nil {
		refuse(s, file, fault.Line, fault.Cause)
	}
	title := fmt.Sprintf("workflow %q", name)
	item := adapter.Item{Kind: adapter.Permission, Title: title, Table: workflowName, ByMerge: true, Value: withoutProse(doc.Root)}
	var steps []string
	for _, node := range nodes(doc.Root, "") {
		if node.Get("kind").Str() != "agent" {
			continue
		}
		steps = append(steps, fmt.Sprintf("%s (%s, %s)", node.name, node.Get("runtime").Str(), node.Get("access").Str()))
		if node.Get("runtime").Str() == "opencode" {
			item.Notes = []string{"OpenCode loads its own config from the folder where this runs; check that folder for opencode too"}
		}
		if prompt := node.Get("prompt"); prompt != nil {
			s.ProseValue(adapter.Entry{Doc: doc, Key: []string{"nodes", node.name, "prompt"}, Value: prompt, Line: prompt.Line}, fmt.Sprintf("prompt %q", name+"/"+node.name))
		}
		schema(s, file, node.Get("output", "schema"))
	}
	if item.Summary = "runs no agent"; len(steps) > 0 {
		item.Summary = "runs agents without prompts: " + adapter.Brief(strings.Join(steps, ", "))
	}
	s.Add(file, item)
}

// schema adds the file that describes a node's output, which is pasted into the node's prompt.
func schema(s *adapter.Scan, from adapter.File, name *parse.Value) {
	if !name.Is(parse.String) {
		return
	}
	if !filepath.IsLocal(name.Text) {
		refuse(s, from, name.Line, "names a schema outside its package")
		return
	}
	file := s.Read(from, filepath.Join(filepath.Dir(from.Path), name.Text))
	if !s.Usable(file) || file.State != snapshot.Regular {
		return
	}
	if len(file.Links) > 0 || file.Size > maxSchemaBytes {
		refuse(s, file, 1, fmt.Sprintf("is reached through a link, or larger than %d bytes", maxSchemaBytes))
	}
	if doc, ok := s.Parse(file, adapter.Dialect{}); ok {
		s.ProseValue(doc.Top(nil), fmt.Sprintf("output schema %q", filepath.Base(file.Path)))
	}
}

// user notes only the names of the user's workflows: a project's takes the place of one whole.
func user(s *adapter.Scan) {
	for _, match := range s.User().Find(userWorkflows(s.Env), "*/WORKFLOW.yaml") {
		if match.State == snapshot.Regular {
			s.Add(adapter.File{File: match.File}, adapter.Item{Kind: adapter.Permission, Table: workflowName})
		}
	}
}
