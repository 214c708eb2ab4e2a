package opencode

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// The fields of an agent's definition that the merge takes, and those that need no item.
const (
	mergedFields   = "permission tools disable mode hidden name steps maxSteps"
	harmlessFields = "color temperature top_p displayName source"
	// unspokenFields are those of a Markdown agent that are no part of what the model is told.
	unspokenFields = "permission tools disable mode hidden steps maxSteps color temperature top_p model variant"
)

func isPromptKey(key string) bool { return key == "prompt" || key == "description" || key == "system" }

// agentEntry adds an agent that a config file defines or changes.
func (l loader) agentEntry(entry adapter.Entry) {
	item := l.definition(entry, entry.Name())
	switch name := item.Value.Get("name"); {
	case entry.Key[0] == "agents":
		// OpenCode converts the next generation's spelling, but passes over an entry that it finds malformed.
		item.Value = overlay(only(entry.Value, "mode hidden steps"), object("disable", entry.Value.Get("disabled")))
		item.ByMerge, item.Guard = false, true
	case name != nil && name.Str() != entry.Name():
		// The agent is then looked up by that name, and runs with that one's rules.
		item.ByMerge, item.Guard = false, true
	}
	l.Add(entry.File, item)
	for _, child := range entry.Children() {
		if isPromptKey(child.Name()) {
			l.Add(entry.File, PromptItem(child, child.Name()+" of "+agentTitle(entry.Name())))
		}
	}
}

func agentTitle(name string) string { return fmt.Sprintf("agent %q", adapter.Brief(name)) }

// PromptItem begins the item of text for the model that a config file holds.
func PromptItem(entry adapter.Entry, title string) adapter.Item {
	item := entry.Item(adapter.Instructions)
	item.Title, item.Summary = title, "says "+entry.Shown()
	item.Prose = !entry.Value.ContainsText(func(text string) bool {
		hidden := parse.Hidden(text)
		if len(hidden) > 0 {
			item.Notes = []string{"holds hidden characters: " + adapter.Brief(hidden[0].Text)}
		}
		return len(hidden) > 0 || hasToken(text)
	})
	return item
}

// definition adds the model and options of an agent, and begins the item of its rules.
func (l loader) definition(entry adapter.Entry, name string) adapter.Item {
	l.SpendOnProfiles(entry.File, 1, 0)
	title, options := agentTitle(name), parse.NewObject()
	for _, child := range entry.Children() {
		switch key := child.Name(); {
		case key == "permissions":
			l.UnknownKey(child, "is a spelling of rules that only the next generation reads")
		case wordlist.In(key, harmlessFields) && !child.Value.ContainsText(hasToken):
		case !isPromptKey(key) && !wordlist.In(key, mergedFields):
			options.Fields = append(options.Fields, parse.Field{Key: key, Value: child.Value, Line: child.Line})
		}
	}
	if !options.IsEmpty() {
		// Every key that the agent does not know is sent to the provider as an option.
		item := entry.Child(parse.Field{Key: "model", Value: options, Line: options.Fields[0].Line}).Item(adapter.Redirect)
		if item.Title = "model options of " + title; len(options.Fields) == 1 && options.Get("model") != nil {
			item.Title, item.Summary = "model of "+title, "is set to "+adapter.Brief(options.Get("model").String())
		} else {
			item.Summary = "are" + strings.TrimPrefix(item.Summary, "is")
		}
		l.Add(entry.File, item)
	}
	item := adapter.Item{Kind: adapter.Permission, Key: entry.Key, Value: only(entry.Value, mergedFields), Line: entry.Line,
		Table: configTable, ByMerge: true, Ordered: true, Title: "rules of " + title, Summary: "are your general ones"}
	if !item.Value.IsEmpty() {
		item.Summary = "are set to " + adapter.Brief(spell(item.Value))
	}
	return Exactly(item)
}

// header takes any front matter, for files whose keys are read together.
var header = &adapter.Table{Name: "opencode header", Keys: func() []adapter.Key { return []adapter.Key{adapter.Words("*")} }}

// agentFiles adds the Markdown agents of a config folder.
func (l loader) agentFiles(folder adapter.File) {
	for _, patterns := range [][]string{{"agent/**/*.md", "agents/**/*.md"}, {"mode/*.md", "modes/*.md"}} {
		var files []adapter.File
		var items []adapter.Item
		count := map[string]int{}
		for _, file := range l.below(folder, patterns...) {
			_, name, _ := strings.Cut(filepath.ToSlash(file.Path[len(folder.Path)+1:]), "/")
			if item, ok := l.agentFile(file, strings.TrimSuffix(name, filepath.Ext(name)), patterns[0] == "mode/*.md"); ok {
				files, items = append(files, file), append(items, item)
				count[l.fork.agentName(item.Value.Get("name").Str())]++
			}
		}
		for i, item := range items {
			if count[l.fork.agentName(item.Value.Get("name").Str())] > 1 {
				item.ByMerge, item.Guard = false, true
				item.Notes = []string{"another file defines this agent too, and the file system decides which one counts"}
			}
			l.Add(files[i], item)
		}
	}
}

// AgentFile adds a Markdown agent that lies outside a config folder, and goes by the given name.
func AgentFile(s *adapter.Scan, file adapter.File, name string) {
	if item, ok := (loader{Scan: s, fork: openCode}).agentFile(file, name, false); ok {
		if item.Value.Get("name").Str() != name {
			item.Value, item.ByMerge = overlay(item.Value, object("name", parse.NewString(name))), false
		}
		s.Add(file, item)
	}
}

// AgentRules adds the fields of a definition in another program's config that decide an agent's rules.
func AgentRules(s *adapter.Scan, entry adapter.Entry, name string) {
	entry.Value = only(entry.Value, "permission mode hidden steps")
	if !openCode.isAgent(entry.Value) {
		s.UnknownKey(entry, "has rules that are not valid")
		entry.Value = parse.NewObject()
	}
	item := loader{Scan: s, fork: openCode}.definition(entry, name)
	item.Table, item.Value = agentFileTable, overlay(item.Value, object("name", parse.NewString(name)))
	s.Add(entry.File, item)
}

// AgentOf returns the agent that an item of AgentFile or AgentRules defines.
func AgentOf(item adapter.Item) (name string, ok bool) {
	return item.Value.Get("name").Str(), item.Table == agentFileTable
}

// agentFile adds an agent's prompt, and begins the item of its rules if they can be read.
func (l loader) agentFile(file adapter.File, name string, isMode bool) (adapter.Item, bool) {
	prose, doc := l.ProseFile(file, adapter.Text{Noun: "agent", Header: header, Evaluates: true, Unspoken: unspokenFields})
	if prose == nil {
		return adapter.Item{}, false
	}
	l.markdownTokens(file, prose, false)
	if doc.Root == nil {
		return adapter.Item{}, false
	}
	// The body takes the place of any prompt in the front matter.
	top := adapter.Doc{File: file, Root: doc.Root.Without("prompt")}.Top(header)
	if given := top.Root.Get("name"); given != nil {
		name = given.String()
	}
	cause := l.refusal(file, prose.Body)
	switch {
	case !l.fork.isAgent(top.Root):
		if cause = "has front matter that is not a valid agent"; l.OfUser {
			return adapter.Item{}, false
		}
	case doc.Doubt&adapter.Dropped > file.Doubt&adapter.Dropped || slices.ContainsFunc(top.Root.Members(), isAmbiguous):
		cause = "has front matter that YAML parsers read differently"
	}
	if cause != "" && !l.OfUser {
		l.skipped(file, 1, cause)
	}
	item := l.definition(top, name)
	item.Key, item.Table, item.Value = []string{"permission"}, agentFileTable, overlay(item.Value, object("name", parse.NewString(name)))
	if isMode {
		item.Value = overlay(item.Value, object("mode", parse.NewString("primary")))
	}
	if given := top.Root.Get("name"); given != nil && !given.Is(parse.String) {
		item.ByMerge = false
	}
	return Exactly(item), true
}

// isAmbiguous reports whether a text field may be a date or a number to the agents' YAML 1.1 parser.
func isAmbiguous(field parse.Field) bool {
	text := strings.TrimLeft(field.Value.Str(), "+-.")
	return field.Value.Is(parse.String) && text != "" && text[0] <= '9' && strings.Trim(text, "0123456789:_.+-TtZxabcdefABCDEF ") == ""
}
