package opencode

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Both programs replace these tokens in a config file's text before they parse it.
const (
	envToken  = "{env:"
	fileToken = "{file:"
)

func hasToken(text string) bool {
	return strings.Contains(text, envToken) || strings.Contains(text, fileToken)
}

func (l loader) configs(files []adapter.File) {
	for _, file := range files {
		if l.OfUser {
			l.userConfig(file)
		} else {
			l.config(file, l.fork.table())
		}
	}
}

// terminals adds the config of the terminal UI, in which tokens are replaced too.
func (l loader) terminals(files []adapter.File) {
	for _, file := range files {
		l.config(file, terminal)
	}
}

func (l loader) config(file adapter.File, table *adapter.Table) {
	doc, ok := l.Parse(file, adapter.Dialect{Rejects: adapter.NotUTF8})
	if !ok {
		// A token outside quotes makes valid JSON only once it is replaced.
		l.pulledIn(file, string(file.Data), adapter.Code)
		return
	}
	if table == kiloConfig {
		doc.Root = withTelemetryDefault(doc.Root)
	}
	l.Apply(doc.Top(table))
	// Kilo decodes escapes before it looks for tokens.
	if text := string(file.Data); (hasToken(text) || doc.Root.ContainsText(hasToken)) && !tokensArePlain(text, doc.Root) {
		l.reshaped(file, text)
	}
	for _, entry := range doc.Top(nil).Children() {
		eachString(entry, l.tokensIn)
	}
}

func eachString(entry adapter.Entry, do func(adapter.Entry)) {
	if entry.Value.Is(parse.String) {
		do(entry)
	}
	for _, child := range entry.Children() {
		eachString(child, do)
	}
	for _, element := range entry.Value.Elements() {
		entry.Value = element
		eachString(entry, do)
	}
}

// tokensIn follows the tokens in one string of a config file.
func (l loader) tokensIn(entry adapter.Entry) {
	text, section := entry.Value.Text, entry.Key[0]
	if !hasToken(text) {
		return
	}
	// For a token in a server's headers, Kilo drops only that server.
	dropsServer := section == "mcp" && len(entry.Key) > 1 && entry.Root.Get("mcp", entry.Key[1], "headers").ContainsText(hasToken)
	if cause := l.refusal(entry.File, text); cause != "" && !dropsServer {
		l.skipped(entry.File, entry.Line, cause)
	}
	switch {
	case len(entry.Key) == 3 && slices.Contains([]string{"agent", "agents", "mode"}, section) && isPromptKey(entry.Name()):
		l.shown(entry.File, text, entry.Line)
	case wordlist.In(section, "mcp plugin plugins lsp formatter shell command commands"):
		l.pulledIn(entry.File, text, adapter.Code)
	default:
		l.pulledIn(entry.File, text, adapter.Redirect)
	}
}

// refusal returns the token for which Kilo would skip a project's file, if text holds one.
func (l loader) refusal(file adapter.File, text string) string {
	if l.fork != kilo || l.OfUser {
		return ""
	}
	if tokens := parse.Tokens(text, envToken); len(tokens) > 0 {
		return "uses " + envToken + adapter.Brief(tokens[0].Text) + "}"
	}
	for _, token := range parse.Tokens(text, fileToken) {
		if l.ViewOf(file).Stat(l.locate(filepath.Dir(file.Path), token.Text)).State != snapshot.Regular {
			return "uses " + fileToken + adapter.Brief(token.Text) + "}, which is not in the workspace"
		}
	}
	return ""
}

// skipped records that the agent passes over a file. That asks for nothing unless a restriction is lost with it.
// The item itself is in doubt, so the merge is also judged with the file loaded.
func (l loader) skipped(file adapter.File, line int, cause string) {
	l.Add(file, adapter.Item{Kind: adapter.Permission, Key: []string{"(skipped)"}, Title: l.Name(file.Path), Line: line, Table: skippedTable,
		ByMerge: true, Doubt: adapter.Dropped, Summary: cause + ", so the agent may skip this file and its restrictions"})
}

// shown adds the files that {file:} puts into a prompt.
func (l loader) shown(file adapter.File, text string, line int) {
	for _, token := range parse.Tokens(text, fileToken) {
		l.Import(file, filepath.Dir(file.Path), token.Text, line+token.Line-1)
	}
}

// pulledIn adds the files that {file:} puts into a setting or a command. One may be a secret, so it is never shown.
func (l loader) pulledIn(file adapter.File, text string, kind adapter.Kind) {
	for _, token := range parse.Tokens(text, fileToken) {
		target := l.Read(file, l.locate(filepath.Dir(file.Path), token.Text))
		item := adapter.Item{Kind: kind, Key: []string{"(file)", token.Text}, Title: fileToken + adapter.Brief(token.Text) + "}",
			Line: lineOf(file, fileToken+token.Text), Summary: "puts that file's text into the config"}
		follower := l.Follow(file, nil)
		switch {
		case target.State == snapshot.Outside && len(target.Links) == 0:
			item.Kind, item.Summary = adapter.Redirect, "puts a file from outside the workspace into the config; it is not read here"
		case target.State == snapshot.Regular:
			item.Covers = []reach.Cover{{Path: l.Name(target.Path), Sum: reach.Sum(target.File)}}
			if kind == adapter.Code {
				follower.Mentions(string(target.Data))
			}
		default:
			follower.File(target.Path)
		}
		l.Add(file, item.Reaches(follower))
	}
}

func lineOf(file adapter.File, text string) int {
	if before, _, found := strings.Cut(string(file.Data), text); found {
		return 1 + strings.Count(before, "\n")
	}
	return 1
}

// tokensArePlain reports whether each token lies within a string value, or on a line that is commented out.
// Anywhere else, replacing it can spell another key, close a comment or swallow what lies before the next }.
func tokensArePlain(text string, root *parse.Value) bool {
	live := 0
	for line := range strings.Lines(text) {
		for _, prefix := range []string{envToken, fileToken} {
			for _, rest := range strings.Split(line, prefix)[1:] {
				if name, _, closed := strings.Cut(rest, "}"); !closed || strings.ContainsAny(name, `"{`) {
					return false
				}
				if !strings.HasPrefix(strings.TrimSpace(line), "//") || strings.Contains(line, "*") {
					live++
				}
			}
		}
	}
	eachString(adapter.Entry{Value: root}, func(entry adapter.Entry) {
		live -= strings.Count(entry.Value.Text, envToken) + strings.Count(entry.Value.Text, fileToken)
	})
	// An escape could stand in for a token in that count, and an unset variable could join two halves of one.
	return live == 0 && !strings.Contains(text, `\u00`) && strings.Count(withoutVariables(text), fileToken) == strings.Count(text, fileToken)
}

func withoutVariables(text string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, envToken)
		_, after, closed := strings.Cut(rest, "}")
		if !found || !closed {
			return out.String() + text
		}
		out.WriteString(before)
		text = after
	}
}

// reshaped adds a file whose meaning is only known once its tokens are replaced. Its whole text counts.
func (l loader) reshaped(file adapter.File, text string) {
	const inserted = "\n  \"$schema\": \"https://opencode.ai/config.json\","
	if before, rest, _ := strings.Cut(text, "{"); strings.TrimSpace(before) == "" {
		text = "{" + strings.TrimPrefix(rest, inserted)
	}
	follower := l.Follow(file, nil)
	follower.Part(file.File, "text", []byte(text))
	follower.Mentions(withoutVariables(text))
	l.Add(file, adapter.Item{Kind: adapter.Unknown, Key: []string{"(tokens)"}, Title: l.Name(file.Path),
		Summary: "has {env:} or {file:} where replacing it can change any setting, so read the file itself"}.Reaches(follower))
	l.pulledIn(file, withoutVariables(text), adapter.Code)
}
