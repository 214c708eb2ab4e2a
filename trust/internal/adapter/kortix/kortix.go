package kortix

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/opencode"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Adapter is Kortix.
var Adapter = &adapter.Adapter{Name: "kortix", Project: project, Merge: merge}

// Kortix's own limits on imports.
const (
	maxImportDepth = 8
	maxImports     = 200
)

// reader holds what one manifest and its imports have declared so far.
type reader struct {
	*adapter.Scan
	// imported is true for a file that is still being read, and false once it is done.
	imported map[string]bool
	declared map[string]string
	agents   []adapter.Entry
}

func project(s *adapter.Scan) {
	manifests := s.Files(s.Root, "kortix.yaml", "kortix.yml", "kortix.toml")
	// A setting on the server can move the manifest, so Kortix's own folders count without one.
	inUse := len(manifests) > 0 || len(s.Folders(s.Root, ".kortix")) > 0
	if !inUse && len(s.Folders(s.Root, "harnesses")) == 0 {
		return
	}
	r := &reader{Scan: s, imported: map[string]bool{}, declared: map[string]string{}}
	var root *parse.Value
	for _, file := range manifests {
		root = r.manifest(file, manifest, 0)
		if file.Doubt == 0 {
			break
		}
	}
	r.harnesses(root)
	r.extensionFolder(root)
	if !inUse {
		return
	}
	r.agentFiles(cmp.Or(safePath(root.Get("opencode", "config_dir").Str()), legacyDir))
	skills(s, s.Files(s.Root, "skills/**/SKILL.md", ".kortix/skills/**/SKILL.md"))
	s.Prose(s.Files(s.Root, "AGENTS.md", "CLAUDE.md"), adapter.Text{})
	s.Prose(s.Files(s.Root, "memory/**", ".kortix/memory/**"), adapter.Text{Noun: "memory file"})
}

func skills(s *adapter.Scan, files []adapter.File) {
	s.Skills(files, adapter.Text{Evaluates: true, Shell: true, Imports: 1})
}

// manifest reads the root manifest or an imported file, and then what it imports.
func (r *reader) manifest(file adapter.File, table *adapter.Table, depth int) *parse.Value {
	dialect := adapter.Dialect{Format: adapter.YAML, Rejects: adapter.NotUTF8 | parse.DuplicateKey}
	if strings.EqualFold(filepath.Ext(file.Path), ".toml") {
		dialect.Format = adapter.TOML
	}
	doc, ok := r.Parse(file, dialect)
	if !ok {
		return nil
	}
	if document, err := r.Decode(file, dialect.Format); err == nil && strings.Contains(string(file.Data), "<<") {
		if _, has := document.First(parse.Alias); has {
			r.Opaque(file, adapter.Unknown, "may have a YAML merge key, which Kortix does not apply, so read the file itself")
		}
	}
	top := doc.Top(table)
	top.Value = parse.NewObject()
	for _, section := range doc.Top(table).Children() {
		if section.Value = r.byName(section); !section.Value.Is(parse.Null) {
			top.Value.Fields = append(top.Value.Fields, parse.Field{Key: section.Name(), Value: section.Value, Line: section.Line})
		}
		if section.Name() == "agents" {
			r.agents = append(r.agents, section.Children()...)
		}
	}
	if depth == 0 && top.Value.Get("kortix_version") == nil {
		version := parse.NewString(unnumbered)
		if dialect.Format == adapter.TOML {
			version = parse.NewString("1")
		}
		top.Value.Fields = append(top.Value.Fields, parse.Field{Key: "kortix_version", Value: version})
	}
	r.Apply(top)
	r.imported[file.Path] = true
	for _, target := range doc.Root.Get("imports").Elements() {
		r.imports(top.Child(parse.Field{Key: "imports", Value: target, Line: target.Line}), depth+1)
	}
	r.imported[file.Path] = false
	return doc.Root
}

// byName gives a section's entries by their slug or name, whether it is a list or a map, so that no ID is a position.
func (r *reader) byName(section adapter.Entry) *parse.Value {
	if !wordlist.In(section.Name(), "agents apps connectors triggers sandboxes") || !section.Value.Is(parse.List) && !section.Value.Is(parse.Object) {
		return section.Value
	}
	named := parse.NewObject(section.Value.Members()...)
	for _, element := range section.Value.Elements() {
		name := strings.TrimSpace(cmp.Or(element.Get("slug").Str(), element.Get("name").Str(), adapter.Label(element.String())))
		if section.Name() == "agents" {
			element = element.Without("name")
		}
		named.Fields = append(named.Fields, parse.Field{Key: name, Value: element, Line: element.Line})
	}
	for i, field := range named.Fields {
		if field.Value.Is(parse.Null) {
			named.Fields[i].Value = parse.NewObject()
		}
		key := section.Name() + " " + field.Key
		if other, taken := r.declared[key]; taken && section.Doubt == 0 {
			r.UnknownKey(section.Child(field), "is also declared in "+other+", which is an error to Kortix")
		} else if section.Doubt == 0 {
			r.declared[key] = r.Name(section.Path)
		}
	}
	return named
}

// imports follows one entry of imports: a YAML file, or every one below a folder.
func (r *reader) imports(entry adapter.Entry, depth int) {
	target := strings.TrimSpace(entry.Value.Str())
	entry.Key = append(entry.Key, target)
	var files []adapter.File
	path := filepath.Join(r.Root, target)
	if filepath.IsLocal(target) && !strings.Contains(target, "..") && !strings.ContainsAny(target, `*?[{\`) {
		// Kortix reads paths from git, where letter case counts, but takes an ending in any case.
		if files = r.Files(path, "**/*.yaml", "**/*.yml"); r.Read(entry.File, path).State == snapshot.Regular {
			files = []adapter.File{r.Read(entry.File, path)}
		}
	}
	slices.SortFunc(files, func(a, b adapter.File) int { return strings.Compare(a.Path, b.Path) })
	item := entry.Item(adapter.Code)
	item.Title, item.Summary = "import of "+adapter.Brief(target), "makes that part of the manifest"
	r.Add(entry.File, item)
	if len(files) == 0 {
		r.UnknownKey(entry, "names no YAML file in the repository, which is an error to Kortix")
	}
	for _, file := range files {
		file.Doubt = entry.Doubt
		switch reading, seen := r.imported[file.Path]; {
		case reading:
			r.UnknownKey(entry, "leads back to a file that imports it, which is an error to Kortix")
		case seen:
		case depth > maxImportDepth || len(r.imported) > maxImports:
			r.Unparsed(file, &parse.Error{Limit: true, Cause: fmt.Sprintf("is past Kortix's limit of %d imported files, %d deep", maxImports, maxImportDepth)})
		default:
			r.imported[file.Path] = false
			r.manifest(file, imported, depth)
		}
	}
}

// safePath returns a config or agent path without its final slashes, or "" if Kortix would ignore it.
func safePath(path string) string {
	path = strings.TrimRight(strings.TrimSpace(path), "/")
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || path[0] == '-' || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_ .-") != "" {
			return ""
		}
	}
	return path
}

// agentFiles adds each agent's Markdown file, after any other that could define it.
func (r *reader) agentFiles(legacy string) {
	declared := map[string]bool{}
	for _, entry := range r.agents {
		name := entry.Name()
		declared[name] = true
		paths := []string{"agents/" + name + ".md", legacy + "/agents/" + name + ".md"}
		if path := safePath(entry.Value.Get("file").Str()); path != "" {
			paths = []string{path}
		}
		for _, path := range paths {
			if safePath(path) == "" {
				continue
			}
			files := r.Files(r.Root, path)
			for _, file := range files {
				opencode.AgentFile(r.Scan, file, name)
			}
			if slices.ContainsFunc(files, func(file adapter.File) bool { return file.Doubt == 0 }) {
				break
			}
		}
	}
	// Early versions need no declaration.
	for _, file := range r.Files(r.Root, "agents/*.md") {
		if name := strings.TrimSuffix(filepath.Base(file.Path), filepath.Ext(file.Path)); !declared[name] {
			opencode.AgentFile(r.Scan, file, name)
		}
	}
}
