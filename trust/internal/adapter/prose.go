package adapter

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Text says how an agent treats one kind of prose file. Whatever in it is more than prose becomes an
// item of its own, so that accepting prose accepts nothing else.
type Text struct {
	// Noun is what such a file is, such as "skill". Without one, it goes by its path.
	Noun string
	// Header describes the keys of its front matter. Without one, front matter is just text.
	Header *Table
	// Unspoken are the keys of its front matter that the adapter judges itself, separated by spaces. They are
	// no part of the prose, so a file that holds nothing else instructs nobody.
	Unspoken string
	// Evaluates is true when the agent runs front matter that has a language tag.
	Evaluates bool
	// Shell is true when the agent runs the inline shell in it.
	Shell bool
	// SpacedShell is Shell for an agent that wants white space before the !.
	SpacedShell bool
	// Vars are path variables for the commands in it.
	Vars map[string]string
	// Imports is how many hops of @path the agent follows.
	Imports int
	// MoreImports, if set, finds the imports that this agent takes and Markdown's rules would hide.
	MoreImports func(text string) []parse.Span
}

// Prose is a prose file, taken apart once for all agents.
type Prose struct {
	parse.Markdown
	item      Item
	hidden    []parse.Span
	header    *parse.Document
	headerErr error
	front     *Front
}

// Prose adds each file's text and its powers.
func (s *Scan) Prose(files []File, text Text) {
	for _, file := range files {
		s.ProseFile(file, text)
	}
}

// ProseFile is Prose for one file. It returns the file's parts and its front matter, whose Root is nil if
// it could not be read, or nil if the file itself could not.
func (s *Scan) ProseFile(file File, text Text) (*Prose, Doc) {
	prose, doc := s.takeApart(file), Doc{File: file}
	// Each agent searches the text again, which is quick beside taking it apart.
	if prose == nil || !s.Spend(file, snapshot.CostTextByte, len(prose.Text)/64) {
		return nil, doc
	}
	if doc.Vars = text.Vars; filepath.Base(file.Path) == "SKILL.md" {
		doc.Vars = map[string]string{"CLAUDE_SKILL_DIR": filepath.Dir(file.Path)}
		maps.Copy(doc.Vars, text.Vars)
	}
	title := s.proseTitle(file, text.Noun)
	if !s.OfUser {
		if item, speaks := s.spoken(file, prose, text.Unspoken); speaks {
			item.Title, item.Front = title, s.frontOf(file, prose, text.Noun)
			s.Add(file, item)
		}
		s.hiddenCharacters(file, prose.hidden, prose.item.Covers)
		if text.Shell {
			s.InlineShell(doc, nil, title, parse.InlineShell(prose.Text))
		} else if text.SpacedShell {
			s.InlineShell(doc, nil, title, parse.SpacedInlineShell(prose.Text))
		}
		if text.Imports > 0 {
			s.imports(file, text)
		}
	}
	switch {
	case prose.Tag != "" && (text.Evaluates || text.Header != nil):
		follower := s.Follow(file, nil)
		follower.Mentions(prose.FrontMatter)
		summary := fmt.Sprintf("has front matter tagged %q, which some agents run as code", Brief(prose.Tag))
		if strings.Contains(prose.Tag, "\r") {
			summary = "ends its lines with a lone CR, so agents disagree on its front matter; save it with LF or CRLF line ends"
		}
		s.Add(file, Item{Kind: Code, Key: []string{"(front matter)"}, Title: title, Covers: s.Whole(file), Summary: summary}.Reaches(follower))
	case text.Header != nil:
		doc = s.header(doc, prose, title, text.Header)
	}
	return prose, doc
}

// spoken returns the item of the text without some keys of its front matter, and whether any text is left.
func (s *Scan) spoken(file File, p *Prose, unspoken string) (Item, bool) {
	if unspoken == "" || p.Tag != "" || s.parseHeader(file, p) != nil {
		return p.item, true
	}
	// Front matter that is no object is read as having no keys.
	if _, loose := p.header.First(parse.LooseYAML | parse.DuplicateKey); loose || p.header.Root.IsEmpty() && strings.TrimSpace(p.FrontMatter) != "" {
		return p.item, true
	}
	item, rest := p.item, p.header.Root.Without(strings.Fields(unspoken)...)
	item.Covers = slices.Clone(item.Covers)
	item.Covers[0].Sum = digest(append(rest.AppendJSON(nil, true), p.Body...))[len("sha256:"):]
	return item, !rest.IsEmpty() || strings.TrimSpace(p.Body) != ""
}

func (s *Scan) parseHeader(file File, p *Prose) error {
	if p.header == nil && p.headerErr == nil {
		p.header, p.headerErr = s.parseCounted(file, YAML, len(p.FrontMatter), p.Header)
	}
	return p.headerErr
}

func (s *Scan) proseTitle(file File, noun string) string {
	if noun == "" {
		return s.Name(file.Path)
	}
	name, _, _ := strings.Cut(filepath.Base(file.Path), ".")
	if strings.EqualFold(name, "SKILL") || strings.EqualFold(name, "WORKFLOW") {
		name = filepath.Base(filepath.Dir(file.Path))
	}
	return fmt.Sprintf("%s %q", noun, cmp.Or(name, filepath.Base(file.Path)))
}

func (s *Scan) takeApart(file File) *Prose {
	if prose := s.prose[file.File]; prose != nil {
		return prose
	}
	data, err := file.Bytes()
	// Characters beyond ASCII take longer, as each may be a hidden one.
	if err == nil && (s.Stopped(file) || !s.Spend(file, snapshot.CostTextByte, len(data)+5*(len(data)-utf8.RuneCount(data)))) {
		err = snapshot.ErrTooMuchWork
	}
	if err != nil {
		s.unreadable(file, err)
		return nil
	}
	prose := &Prose{Markdown: parse.SplitMarkdown(data)}
	prose.hidden = parse.Hidden(prose.Text)
	lines := strings.Count(strings.TrimSuffix(prose.Text, "\n"), "\n") + min(1, len(prose.Text))
	sum := file.SHA256
	if prose.Text != string(data) {
		sum = digest([]byte(prose.Text))[len("sha256:"):]
	}
	prose.item = Item{Kind: Instructions, Prose: true, Summary: Count(lines, "line"),
		Covers: []reach.Cover{{Path: s.Name(file.Path), Sum: sum, File: file.File}}}
	if len(file.Links) > 0 {
		prose.item.Notes = []string{"is a link to " + s.Name(file.Real)}
		// A link can show the model any file, as an import can.
		if !isProseName(file.Real) && !strings.EqualFold(filepath.Base(file.Real), filepath.Base(file.Path)) {
			prose.item.Kind, prose.item.Prose, prose.item.Summary = Redirect, false, "shows another file to the model"
		}
	}
	s.prose[file.File] = prose
	return prose
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (s *Scan) hiddenCharacters(file File, hidden []parse.Span, covers []reach.Cover) {
	if len(hidden) == 0 {
		return
	}
	item := Item{Kind: Instructions, Key: []string{"(hidden)"}, Title: "hidden characters", Line: hidden[0].Line, Summary: Brief(hidden[0].Text), Covers: covers}
	for _, span := range hidden[1:min(len(hidden), 3)] {
		item.Notes = append(item.Notes, fmt.Sprintf("line %d: %s", span.Line, Brief(span.Text)))
	}
	if len(hidden) > 3 {
		item.Notes = append(item.Notes, "and more further down")
	}
	s.Add(file, item)
}

// pastLimit adds a part of a prose file that is too large to check.
func (s *Scan) pastLimit(file File, part string, line int, cause string) {
	s.Add(file, Item{Kind: Unknown, Key: []string{part}, Title: s.Name(file.Path), Line: line, Summary: cause, Unverifiable: true})
}

// InlineShell adds commands that an agent runs when it uses a piece of prose. Key is the prose's place in its file.
func (s *Scan) InlineShell(doc Doc, key []string, title string, commands []parse.Span) {
	if len(commands) == 0 {
		return
	}
	if len(commands) > maxInlineShell {
		s.pastLimit(doc.File, "(shell)", commands[0].Line, fmt.Sprintf("holds more than the limit of %d inline commands", maxInlineShell))
		return
	}
	follower := s.followCommand(doc.File, doc.Vars)
	var lines []string
	for _, command := range commands {
		follower.Shell(command.Text)
		lines = append(lines, command.Text)
	}
	script := strings.Join(lines, "\n")
	s.Add(doc.File, Item{Kind: Code, Key: append(slices.Clip(key), "(shell)"), Title: "inline shell in " + title, Line: commands[0].Line,
		Value: parse.NewList(lines...), Command: []string{"sh", "-c", script}, Summary: "runs " + Brief(script)}.Reaches(follower))
}

func (s *Scan) header(doc Doc, prose *Prose, title string, table *Table) Doc {
	err := s.parseHeader(doc.File, prose)
	if err == nil {
		if found, ok := prose.header.First(parse.DuplicateKey); ok {
			err = &parse.Error{Line: found.Line, Cause: "front matter " + found.What + ", which agents read differently"}
		}
	}
	switch failure := prose.headerErr; {
	case err != nil && s.OfUser:
		// A prose file of the user's that the agent cannot read either is no reason to stop.
	case failure != nil && parse.AsError(failure).Limit:
		s.unreadable(doc.File, failure)
	case err != nil:
		s.Add(doc.File, Item{Kind: Unknown, Key: []string{"(front matter)"}, Title: title, Line: parse.AsError(err).Line,
			Value: parse.NewString(prose.FrontMatter), Summary: parse.AsError(err).Cause})
	}
	if prose.headerErr != nil {
		return doc
	}
	if _, loose := prose.header.First(parse.LooseYAML | parse.DuplicateKey); loose {
		doc.File = doc.Doubted(Dropped)
	}
	doc.Root = prose.header.Root
	before := len(s.items)
	s.Apply(doc.Top(table))
	for i := before; i < len(s.items); i++ {
		if item := &s.items[i]; item.Path == s.Name(doc.Path) && !strings.Contains(item.Title, title) {
			item.Title += " of " + title
		}
	}
	return doc
}

// Words are front matter keys that are only prose. They add no item, as the file's text covers them.
func Words(paths string) Key { return Custom(paths, nil, func(*Scan, Entry) {}) }

// imports follows @path breadth first, so that each file is reached by its shortest way.
func (s *Scan) imports(start File, text Text) {
	seen, hops := map[string]bool{start.Path: true}, text.Imports
	for level := []File{start}; hops > 0 && len(level) > 0; hops-- {
		var next []File
		for _, file := range level {
			for _, imported := range s.importsOf(file, text) {
				if !seen[imported.Path] {
					seen[imported.Path], next = true, append(next, imported)
				}
			}
		}
		level = next
	}
}

func (s *Scan) importsOf(file File, text Text) []File {
	prose := s.takeApart(file)
	if files, done := s.imported[file.File]; done || prose == nil {
		return files
	}
	if s.Stopped(file) {
		return nil
	}
	signs := strings.Count(prose.Text, "@")
	if !s.Spend(file, snapshot.CostTextByte, min(signs, 1)*len(prose.Text)/2+64*signs) {
		return nil
	}
	var files []File
	spans := parse.Imports(prose.Text)
	if text.MoreImports != nil {
		spans = append(spans, text.MoreImports(prose.Text)...)
	}
	seen := map[string]bool{}
	for _, span := range spans {
		if seen[span.Text] {
			continue
		}
		if seen[span.Text], s.importCount = true, s.importCount+1; s.importCount > maxImports {
			s.pastLimit(file, importKey, span.Line, fmt.Sprintf("takes the @names in one agent's instructions past the limit of %d", maxImports))
			break
		}
		target, _, _ := strings.Cut(span.Text, "#")
		// Punctuation after a path is part of the sentence to one agent, and of the name to another.
		for _, name := range slices.Compact([]string{span.Text, target, strings.TrimRight(target, `.,;:!?)]*_"'>`)}) {
			// Agents also differ on whether a linked file imports from beside the link or its target.
			for _, path := range slices.Compact([]string{file.Path, file.Real}) {
				files = append(files, s.Import(file, filepath.Dir(path), name, span.Line)...)
			}
		}
	}
	s.imported[file.File] = files
	return files
}

const importKey = "(import)"

// Import adds a reference from a file to text that the agent shows the model, and that text.
// Target is relative to dir. It returns the files that it led to.
func (s *Scan) Import(from File, dir, target string, line int) []File {
	if target == "" || s.OfUser || !s.Spend(from, snapshot.CostReference, 1) {
		return nil
	}
	item := Item{Kind: Instructions, Key: []string{importKey, target}, Title: "import of " + target, Line: line}
	path := filepath.FromSlash(target)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	view := s.ViewOf(from)
	if strings.HasPrefix(target, "~/") || !userdir.Within(view.Bound, filepath.Clean(path)) {
		item.Kind, item.Summary = Redirect, "sends a file from outside the workspace to the model; it is not read here"
		s.Add(from, item)
		return nil
	}
	relative, err := filepath.Rel(view.Bound, path)
	if err != nil {
		return nil
	}
	// A star in the name is no pattern.
	found := []File{{view.Stat(filepath.Clean(path)), from.Doubt, from.Above}}
	if !strings.Contains(relative, "*") {
		found = s.find(from, view.Bound, []string{filepath.ToSlash(relative)})
	}
	files := s.read(found)
	for _, file := range files {
		item.Value = parse.NewList(append(item.Value.Strings(), s.Name(file.Path))...)
		s.ProseFile(file, Text{})
	}
	// Most of what follows an @ is a person or a package. It matters once such a file exists.
	if item.Summary = "shows that file to the model"; len(files) == 0 {
		item.Summary = "names a file that is absent"
	}
	if len(files) > 0 || strings.HasPrefix(target, "./") || strings.HasPrefix(target, "../") || isProseName(target) {
		s.Add(from, item)
	}
	return files
}

func isProseName(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	if filepath.Ext(name) == ".txt" && (strings.Contains(name, "requirements") || strings.Contains(name, "constraints") || name == "cmakelists.txt") {
		return false
	}
	return slices.Contains([]string{".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst"}, filepath.Ext(name)) ||
		strings.HasSuffix(name, "rules") || name == "license"
}
