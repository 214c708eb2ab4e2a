package adapter

import (
	"fmt"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Format is a file format.
type Format uint8

// The formats. JSON takes comments and trailing commas, and reports them as quirks.
const (
	JSON Format = iota
	TOML
	YAML
	Dotenv
)

// Dialect is how an agent reads one file.
type Dialect struct {
	Format Format
	// Rejects are the quirks for which the agent skips the file or refuses to start.
	Rejects parse.Quirk
}

// The quirks that common parsers reject.
const (
	// StrictJSON is what JSON.parse and serde_json reject. An empty file is left out: it asks for nothing either way.
	StrictJSON = parse.Comment | parse.TrailingComma | parse.UTF16 | parse.BOM
	// NotUTF8 is what nearly every parser rejects.
	NotUTF8 = parse.UTF16
)

// Doc is a parsed file.
type Doc struct {
	File
	Root *parse.Value
	// Vars are path variables that hold for the commands in it, such as CLAUDE_PLUGIN_ROOT.
	Vars map[string]string
}

type documentKey struct {
	file   *snapshot.File
	format Format
}

type parsed struct {
	document *parse.Document
	err      error
}

// Parse reads a file whose top level is an object. If that fails, it adds an unknown item and reports false.
//
// A file with a quirk that the agent rejects is still returned, since another version may load it, but
// with the doubt Dropped and an unknown item that names the cause.
func (s *Scan) Parse(file File, dialect Dialect) (Doc, bool) {
	document, err := s.Decode(file, dialect.Format)
	if err == nil && !document.Root.Is(parse.Object) {
		err = &parse.Error{Line: document.Root.Line, Cause: "its top level is not an object"}
	}
	if err != nil {
		s.Unparsed(file, err)
		return Doc{}, false
	}
	doc := Doc{File: file, Root: document.Root}
	if found, ok := document.First(dialect.Rejects); ok && !doc.Root.IsEmpty() {
		doc = s.Drop(doc, found.Line, found.What)
	}
	if found, ok := document.First(parse.DuplicateKey); ok && dialect.Format != Dotenv {
		s.remarks[file.File] = fmt.Sprintf("line %d %s; the last one counts", found.Line, found.What)
	}
	return doc, true
}

// LoadFrom is Load for an editor's files, whose commands start in the folder dir.
func (s *Scan) LoadFrom(dir string, files []File, dialect Dialect, table *Table) {
	for _, file := range files {
		if doc, ok := s.Parse(file, dialect); ok {
			doc.Vars = map[string]string{FolderVariable: dir}
			s.Apply(doc.Top(table))
		}
	}
}

// Decode parses a file and adds nothing.
func (s *Scan) Decode(file File, format Format) (*parse.Document, error) {
	key := documentKey{file.File, format}
	if cached, ok := s.documents[key]; ok {
		return cached.document, cached.err
	}
	var result parsed
	if data, err := file.Bytes(); err != nil {
		result.err = &parse.Error{Cause: err.Error(), Limit: true}
	} else {
		result.document, result.err = s.parseCounted(file, format, len(data), func() (*parse.Document, error) {
			return [...]func([]byte) (*parse.Document, error){parse.JSON, parse.TOML, parse.YAML, parse.Dotenv}[format](data)
		})
	}
	s.documents[key] = result
	return result.document, result.err
}

// Unparsed adds a file that we could not parse. It can be approved by its bytes, unless it is past a limit.
func (s *Scan) Unparsed(file File, cause error) {
	failure := parse.AsError(cause)
	if failure.Limit || s.OfUser {
		s.unreadable(file, failure)
		return
	}
	s.Add(file, Item{Kind: Unknown, Line: failure.Line, Summary: failure.Cause, Covers: s.Whole(file),
		Notes: []string{"an agent may still load it; what it asks for, and the files it names, are not checked"}})
}

// droppedKey is the key of the item that Drop adds. It goes away when the file is mended, which loosens nothing.
const droppedKey = "(dropped)"

// Drop records that the agent would skip a file, with its restrictions, for the given cause.
func (s *Scan) Drop(doc Doc, line int, cause string) Doc {
	if s.OfUser {
		// If the agent skips the user's file, a project has less to loosen than we assume, but no more.
		return doc
	}
	if doc.Doubt&Dropped == 0 {
		s.Add(doc.File, Item{Kind: Unknown, Key: []string{droppedKey}, Title: s.Name(doc.Path), Line: line,
			Summary: cause + ", so the agent may skip this file and its restrictions"})
	}
	doc.File = doc.Doubted(Dropped)
	return doc
}
