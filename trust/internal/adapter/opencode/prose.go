package opencode

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// maxAlternatives bounds the patterns that the braces in one glob stand for.
const maxAlternatives = 64

// text adds a prose file, with what its tokens and placeholders bring in.
func (l loader) text(file adapter.File, text adapter.Text) {
	prose, doc := l.ProseFile(file, text)
	if prose == nil {
		return
	}
	l.markdownTokens(file, prose, text.Shell)
	if text.Shell {
		l.hiddenShell(doc, nil, l.Name(file.Path), prose.Text)
	}
}

// markdownTokens follows {file:} in Markdown, where only Kilo replaces it.
func (l loader) markdownTokens(file adapter.File, prose *adapter.Prose, runsShell bool) {
	switch {
	case l.fork != kilo || l.OfUser:
	case runsShell:
		l.pulledIn(file, prose.Body, adapter.Code)
	default:
		l.shown(file, prose.Body, prose.BodyLine)
	}
}

// hiddenShell adds the inline shell that only appears once $1 or $ARGUMENTS has been replaced by nothing.
func (l loader) hiddenShell(doc adapter.Doc, key []string, title, template string) {
	parts := strings.Split(strings.ReplaceAll(template, "$ARGUMENTS", "$0"), "!$")
	for i, part := range parts[1:] {
		if rest := strings.TrimLeft(part, "$0123456789"); strings.HasPrefix(rest, "`") {
			parts[i+1] = rest
		} else {
			parts[i+1] = "$" + part
		}
	}
	if len(parts) == 1 {
		return
	}
	if commands := parse.InlineShell(strings.Join(parts, "!")); len(commands) > len(parse.InlineShell(template)) {
		l.InlineShell(doc, append(slices.Clip(key), "(arguments)"), title, commands)
	}
}

var commandHeader = &adapter.Table{Name: "opencode command", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Additive("agent", adapter.Permission, nil).Saying("runs the command with that agent's rules, whichever one you chose"),
		adapter.Additive("model variant", adapter.Redirect, nil),
		adapter.Words("*"),
	}
}}

func (l loader) commandFiles(files []adapter.File) {
	for _, file := range files {
		l.text(file, adapter.Text{Noun: "command", Header: commandHeader, Evaluates: true, Shell: true, Imports: 1})
		l.attachments(file, string(file.Data))
	}
}

// attachments adds what @path attaches to a command. The path starts at the root, not beside the file.
func (l loader) attachments(file adapter.File, template string) {
	// The agents' pattern knows no code fences.
	for _, span := range parse.Imports(strings.NewReplacer("```", "", "~~~", "").Replace(template)) {
		target, _, _ := strings.Cut(span.Text, ",")
		l.Import(file, l.Root, strings.TrimRight(target, "."), span.Line)
	}
}

// commandEntry adds a command that a config file defines.
func (l loader) commandEntry(entry adapter.Entry) {
	if l.OfUser {
		return
	}
	title, template := fmt.Sprintf("command %q", entry.Name()), entry.Value.Get("template").Str()
	if choices := only(entry.Value, "agent model variant"); !choices.IsEmpty() {
		item := entry.Child(parse.Field{Key: "agent", Value: choices, Line: entry.Line}).Item(adapter.Redirect)
		if item.Title, item.Summary = title, "runs with "+adapter.Brief(choices.String()); choices.Get("agent") != nil {
			item.Kind = adapter.Permission
		}
		l.Add(entry.File, item)
	}
	entry.Value = entry.Value.Without("agent", "model", "variant")
	item := PromptItem(entry, title)
	item.Summary = "says " + adapter.Brief(template)
	l.Add(entry.File, item)
	commands := parse.InlineShell(template)
	for i := range commands {
		commands[i].Line = entry.Line
	}
	l.InlineShell(entry.Doc, entry.Key, title, commands)
	l.hiddenShell(entry.Doc, entry.Key, title, template)
	l.attachments(entry.File, template)
}

// skills adds skills, each of which is a slash command too.
func (l loader) skills(files []adapter.File) {
	text := adapter.Text{Noun: "skill", Evaluates: true, Shell: true, Imports: 1}
	l.Skills(files, text)
	for _, file := range files {
		if content := string(file.Data); hasToken(content) || strings.Contains(content, "!$") {
			l.text(file, text)
		}
	}
}

func isAddress(text string) bool {
	text = strings.ToLower(text)
	return strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
}

// source begins the item of one place that a list of instructions or skills names.
func source(list adapter.Entry, value *parse.Value, kind adapter.Kind, summary string) adapter.Item {
	item := list.Child(parse.Field{Key: value.Text, Value: value, Line: value.Line}).Item(kind)
	item.Title, item.Summary = fmt.Sprintf("%s from %s", list.Key[0], adapter.Brief(value.Text)), summary
	return item
}

func (l loader) skillSources(entry adapter.Entry) {
	if l.OfUser {
		return
	}
	if !optional(entry.Value, "paths urls", adapter.IsStrings) || len(entry.Value.Without("paths", "urls").Members()) > 0 {
		l.UnknownKey(entry, "has a value that we do not know")
	}
	for _, value := range slices.Concat(entry.Value.Elements(), entry.Value.Get("paths").Elements(), entry.Value.Get("urls").Elements()) {
		dir := l.locate(l.Start, value.Text)
		item := source(entry, value, adapter.Instructions, "are loaded")
		switch {
		case isAddress(value.Text):
			item.Kind, item.URL, item.Summary = adapter.Code, value.Text, "are downloaded, can change at any time, and can run code"
		case hasToken(value.Text) || !userdir.Within(l.Root, dir):
			item.Kind, item.Summary = adapter.Code, "can run code, and are outside the workspace, so they are not read here"
		default:
			l.skills(l.Files(dir, "**/SKILL.md"))
		}
		l.Add(entry.File, item)
	}
}

// instructionList adds each entry of instructions, and the files that it matches from any folder on the walk.
func (l loader) instructionList(entry adapter.Entry) {
	if l.OfUser {
		return
	}
	for _, value := range entry.Value.List {
		item := source(entry, value, adapter.Instructions, "are shown to the model")
		patterns := widen(filepath.ToSlash(value.Text))
		leaves := func(pattern string) bool { return !userdir.Within(l.Root, l.locate(l.Start, pattern)) }
		switch {
		case isAddress(value.Text):
			item.Kind, item.Summary = adapter.Redirect, "are downloaded for the model, and can change at any time"
		case len(patterns) > maxAlternatives:
			item.Unverifiable, item.Summary = true, fmt.Sprintf("are past the limit of %d alternatives in one pattern", maxAlternatives)
		case hasToken(value.Text) || slices.ContainsFunc(patterns, leaves):
			item.Kind, item.Summary = adapter.Redirect, "are sent to the model from outside the workspace; they are not read here"
		}
		l.Add(entry.File, item)
		if isAddress(value.Text) || item.Unverifiable {
			continue
		}
		for _, dir := range l.Chain() {
			for _, pattern := range patterns {
				if pattern = l.locate(dir, pattern); userdir.Within(l.Root, pattern) {
					for _, file := range l.Files(l.Root, l.Name(pattern)) {
						l.text(file, adapter.Text{})
					}
				}
			}
		}
	}
}

// widen rewrites a glob as patterns of * and ** that match all that it does. It gives up past maxAlternatives.
func widen(glob string) []string {
	globs := []string{glob}
	for i := 0; i < len(globs) && len(globs) <= maxAlternatives; {
		closing := strings.IndexByte(globs[i], '}')
		opening := strings.LastIndexByte(globs[i][:max(closing, 0)], '{')
		if opening < 0 {
			i++
			continue
		}
		var expanded []string
		for choice := range strings.SplitSeq(globs[i][opening+1:closing], ",") {
			if len(globs[i][opening+1:closing]) == len(choice) {
				// A range such as {1..3}, or braces that stand for themselves.
				choice = "*"
			}
			expanded = append(expanded, globs[i][:opening]+choice+globs[i][closing+1:])
		}
		globs = slices.Replace(globs, i, i+1, expanded...)
	}
	for i, glob := range globs {
		names := strings.Split(glob, "/")
		for j, name := range names {
			if first := strings.IndexAny(name, `?[(!@+\{}`); first >= 0 {
				names[j] = strings.TrimRight(name[:first], "*") + "*" + name[strings.LastIndexAny(name, `?])!@+\{}[(`)+1:]
			}
		}
		globs[i] = path.Clean(strings.Join(names, "/"))
	}
	return globs
}
