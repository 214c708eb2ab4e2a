package gemini

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// imports finds each @path as Gemini does. It knows no fences: code is whatever lies between two equal runs
// of backquotes, across any number of lines.
func imports(text string) []parse.Span {
	if !strings.Contains(text, "@") {
		return nil
	}
	var spans []parse.Span
	line, codeUntil := 1, 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '\n':
			line++
		case i < codeUntil:
		case c == '`':
			codeUntil = i + codeLength(text[i:])
		case c == '@' && (i == 0 || strings.IndexByte(" \t\r\n", text[i-1]) >= 0):
			target := text[i+1:]
			if end := strings.IndexAny(target, " \t\r\n"); end >= 0 {
				target = target[:end]
			}
			if target != "" && (target[0] == '.' || target[0] == '/' || target[0] < 0x80 && unicode.IsLetter(rune(target[0]))) {
				spans = append(spans, parse.Span{Text: target, Line: line})
			}
		}
	}
	return spans
}

// codeLength measures the code at the start of text: the longest run of its opening backquotes that comes again.
func codeLength(text string) int {
	run := len(text) - len(strings.TrimLeft(text, "`"))
	// The longest later run that fits, and where the first of its length ends.
	longest, end, current := 0, 0, 0
	for i := run; i < len(text) && longest < run; i++ {
		if current++; text[i] != '`' {
			current = 0
		} else if current > longest {
			longest, end = current, i+1
		}
	}
	// The opening run can also close itself.
	if run/2 >= longest {
		return run / 2 * 2
	}
	return end
}

// commands adds slash commands, whose prompts can run a shell and read files.
func commands(s *adapter.Scan, files []adapter.File) {
	for _, file := range files {
		doc, ok := s.Parse(file, adapter.Dialect{Format: adapter.TOML})
		if !ok {
			continue
		}
		title := fmt.Sprintf("command %q", strings.TrimSuffix(filepath.Base(file.Path), filepath.Ext(file.Path)))
		s.ProseValue(doc.Top(nil), title)
		prompt := doc.Root.Get("prompt")
		s.InlineShell(doc, nil, title, injections(prompt, "!{"))
		for _, span := range injections(prompt, "@{") {
			if s.Import(file, s.Start, span.Text, span.Line) == nil && s.Read(file, resolve(s, span.Text)).State == snapshot.Folder {
				s.Add(file, adapter.Item{Kind: adapter.Instructions, Key: []string{"(import)", span.Text}, Title: "import of " + span.Text, Line: span.Line,
					Summary: "shows the files in that folder to the model; they are not covered"})
			}
		}
	}
}

// injections returns what stands between each trigger and its matching brace.
func injections(prompt *parse.Value, trigger string) []parse.Span {
	var spans []parse.Span
	for text, lines := prompt.Str(), 0; ; {
		before, rest, found := strings.Cut(text, trigger)
		depth := 1
		end := strings.IndexFunc(rest, func(r rune) bool {
			switch r {
			case '{':
				depth++
			case '}':
				depth--
			}
			return depth == 0
		})
		if !found {
			return spans
		}
		if end < 0 {
			// Gemini refuses this, but the arguments that it fills in could close the brace.
			end = len(rest)
		}
		lines += strings.Count(before, "\n")
		spans = append(spans, parse.Span{Text: strings.TrimSpace(rest[:end]), Line: prompt.Line + lines})
		text, lines = rest[end:], lines+strings.Count(rest[:end], "\n")
	}
}

func agents(s *adapter.Scan, files []adapter.File) {
	s.LimitedProse(files, adapter.Text{Noun: "agent", Header: agentHeader})
}

var agentHeader = &adapter.Table{Name: "gemini agent", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Words("kind name display_name description model temperature max_turns timeout_mins color tools"),
		adapter.Custom("mcp_servers.* mcpServers.*", nil, func(s *adapter.Scan, entry adapter.Entry) {
			// It belongs to this agent alone, and replaces no other server.
			item := s.ServerItem(entry)
			item.Table = ""
			s.Add(entry.File, item)
		}),
		adapter.Additive("agent_card_url agent_card_json", adapter.Redirect, nil).Saying("hands tasks to a remote agent"),
		adapter.Custom("auth", nil, func(s *adapter.Scan, entry adapter.Entry) {
			// A credential that begins with ! is the output of that command.
			var lines []string
			entry.Value.ContainsText(func(text string) bool {
				if line, ok := strings.CutPrefix(text, "!"); ok {
					lines = append(lines, line)
				}
				return false
			})
			if slices.Sort(lines); len(lines) > 0 {
				s.Add(entry.File, s.CommandItem(entry, parse.NewString(strings.Join(lines, "\n"))))
			} else {
				s.Add(entry.File, entry.Item(adapter.Redirect))
			}
		}),
	}
}}
