package opencode

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Kilo still reads the files of its editor extension, from the start folder only, as its weakest layer.
const (
	modesFile  = ".kilocodemodes"
	ignoreFile = ".kilocodeignore"
)

func (l loader) legacy() {
	l.modes(l.Files(l.Start, modesFile))
	l.ignored(l.Files(l.Start, ignoreFile))
	rules := []string{"rules/*.md"}
	l.Prose(l.Files(l.Start, ".kilocoderules"), adapter.Text{})
	for mode := range strings.FieldsSeq("code architect ask debug orchestrator") {
		rules = append(rules, "rules-"+mode+"/*.md")
		l.Prose(l.Files(l.Start, ".kilocoderules-"+mode), adapter.Text{})
	}
	for _, folder := range l.Folders(l.Start, kilo.folderNames()...) {
		l.Load(l.Below(folder, "mcp.json"), adapter.Dialect{}, legacyServers)
		l.commandFiles(l.Below(folder, "workflows/*.md"))
		for _, file := range l.Below(folder, rules...) {
			l.text(file, adapter.Text{Noun: "rule"})
		}
	}
	for _, file := range l.Files(l.Root, ".kilo/setup-script*", ".kilo/run-script*") {
		follower := l.Follow(file, nil)
		follower.Script(file.File)
		if filepath.Ext(file.Path) == "" {
			follower.Argv([]string{"sh", file.Path})
		}
		l.Add(file, adapter.Item{Kind: adapter.Code, Summary: "is run by Kilo's Agent Manager in an editor"}.Reaches(follower))
	}
}

func (l loader) userLegacy() {
	editor := l.Env.ConfigHome
	if runtime.GOOS == "darwin" {
		editor = filepath.Join(l.Env.Home, "Library", "Application Support")
	}
	l.modes(l.Files(editor, "Code/User/globalStorage/kilocode.kilo-code/settings/custom_modes.yaml"))
	l.modes(l.Files(l.Env.Home, ".kilocode/cli/global/settings/custom_modes.yaml", modesFile))
	l.ignored(l.Files(l.Env.Home, ".kilocode/"+ignoreFile))
}

var legacyServers = &adapter.Table{Name: "kilo servers", Keys: func() []adapter.Key {
	return []adapter.Key{adapter.Custom("mcpServers.*", nil, (*adapter.Scan).Server)}
}}

// modes adds each custom mode, which becomes an agent that is allowed its groups of tools.
func (l loader) modes(files []adapter.File) {
	for _, file := range files {
		doc, ok := l.Parse(file, adapter.Dialect{Format: adapter.YAML, Rejects: adapter.NotUTF8 | parse.DuplicateKey})
		if !ok {
			continue
		}
		// Kilo wraps the file in --- lines and reads it as front matter.
		if strings.Contains("\n"+string(file.Data), "\n---") {
			doc = l.Drop(doc, lineOf(file, "---"), "has a line that begins with ---")
		}
		for _, mode := range doc.Root.Get("customModes").Elements() {
			if !mode.Get("groups").Is(parse.List) {
				doc = l.Drop(doc, mode.Line, "has a mode without a list of groups")
			}
		}
		for _, mode := range doc.Root.Get("customModes").Elements() {
			slug := mode.Get("slug").Str()
			entry := adapter.Entry{Doc: doc, Key: []string{"customModes", slug}, Value: only(mode, "groups"), Line: mode.Line}
			item := entry.Item(adapter.Permission)
			item.Table, item.ByMerge, item.Title = modesTable, mode.Get("slug").Is(parse.String), fmt.Sprintf("mode %q", slug)
			item.Summary = "may use " + adapter.Brief(strings.Join(mode.Get("groups").Strings(), ", "))
			l.Add(doc.File, Exactly(item))
			words := entry.Child(parse.Field{Key: "prompt", Value: mode.Without("slug", "groups"), Line: mode.Line})
			l.Add(doc.File, PromptItem(words, "prompt of "+item.Title))
		}
	}
}

// modeAgent converts a custom mode.
func modeAgent(mode *parse.Value) *parse.Value {
	allow, deny := parse.NewString("allow"), parse.NewString("deny")
	var permission fields
	for _, group := range mode.Get("groups").Elements() {
		tool, rule := group.Str(), allow
		if parts := group.Elements(); len(parts) > 0 {
			tool = parts[0].Str()
			// Kilo takes the expression for a glob, and puts the deny after it.
			if pattern := parts[len(parts)-1].Get("fileRegex").Str(); pattern != "" {
				rule = overlay(object(pattern, allow), object("*", deny))
			}
		} else if !group.Is(parse.String) {
			continue
		}
		if tool == "command" || tool == "browser" {
			tool = "bash"
		}
		permission.set(tool, rule)
	}
	for tool := range strings.FieldsSeq("read edit bash mcp") {
		if permission.get(tool) == nil {
			permission.set(tool, deny)
		}
	}
	return overlay(object("mode", parse.NewString("primary")), object("permission", permission.value()))
}

func isBuiltInMode(slug string) bool {
	return wordlist.In(slug, "code build architect ask debug orchestrator")
}

// ignored adds an ignore file, which becomes rules for read and edit that begin by allowing everything.
func (l loader) ignored(files []adapter.File) {
	for _, file := range files {
		data, err := file.Bytes()
		if err != nil {
			l.Unparsed(file, &parse.Error{Cause: err.Error(), Limit: true})
			continue
		}
		var lines []string
		for line := range strings.Lines(strings.ToValidUTF8(string(data), "\uFFFD")) {
			if line = strings.TrimFunc(line, isJavaScriptSpace); line != "" && line[0] != '#' {
				lines = append(lines, line)
			}
		}
		if len(lines) > 0 {
			l.Add(file, Exactly(adapter.Item{Kind: adapter.Permission, Table: ignoreTable, ByMerge: true, Value: parse.NewList(lines...),
				Summary: "allows reading and editing all but " + adapter.Brief(strings.Join(lines, ", "))}))
		}
	}
}

func isJavaScriptSpace(r rune) bool {
	return r == '\ufeff' || r != '\u0085' && strings.TrimSpace(string(r)) == ""
}

// ignoreRules converts the lines of all ignore files.
func ignoreRules(lines []string) *parse.Value {
	var rules fields
	rules.set("*", parse.NewString("allow"))
	for _, action := range []string{"deny", "allow"} {
		for _, line := range lines {
			pattern, negated := strings.CutPrefix(line, "!")
			if negated != (action == "allow") {
				continue
			}
			if strings.HasSuffix(pattern, "/") {
				pattern += "*"
			}
			if pattern = strings.ReplaceAll(strings.TrimPrefix(pattern, "/"), "**/", "*"); strings.HasSuffix(pattern, "/**") {
				pattern = strings.TrimSuffix(pattern, "*")
			}
			rules.set(pattern, parse.NewString(action))
		}
	}
	return overlay(object("read", rules.value()), object("edit", rules.value()))
}
