package adapter

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const (
	ignoreTable = "ignored paths"
	limitsTable = "tool limits"
)

// IgnoreFiles adds files in gitignore's format that hide paths from the model. MergeLimits judges them.
func (s *Scan) IgnoreFiles(files []File) {
	for _, file := range files {
		if lines, ok := s.Lines(file); ok {
			s.Add(file, Item{Kind: Permission, Table: ignoreTable, ByMerge: true, Value: parse.NewList(lines...),
				Summary: "hides paths from the model by " + Count(len(lines), "pattern")})
		}
	}
}

// Lines returns a file's lines without blank ones and # comments. If it cannot be read, that is added as an item.
func (s *Scan) Lines(file File) ([]string, bool) {
	data, err := file.Bytes()
	if err != nil {
		s.unreadable(file, err)
		return nil, false
	}
	var lines []string
	for line := range strings.Lines(decode.TrimBOM(string(data))) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if trimmed := strings.TrimRight(line, " "); !strings.HasSuffix(trimmed, `\`) {
			line = trimmed
		}
		if line != "" && line[0] != '#' {
			lines = append(lines, strings.ToValidUTF8(line, "\ufffd"))
		}
	}
	return lines, true
}

// LimitedProse is Prose for custom agents and prompts, whose front matter can keep them to some tools or to
// reading. That limit is an item of its own, so lifting it is no edit of prose. MergeLimits judges it.
func (s *Scan) LimitedProse(files []File, text Text) {
	for _, file := range files {
		prose, doc := s.ProseFile(file, text)
		if prose == nil {
			continue
		}
		tools, readOnly := doc.Root.Get("tools"), doc.Root.Get("readonly")
		summary := "may use every tool"
		if tools != nil {
			summary = "may use " + Brief(tools.String())
		}
		s.Add(doc.File, Item{Kind: Permission, Key: []string{"(tools)"}, Title: "tools of " + s.proseTitle(file, text.Noun), Summary: summary,
			Table: limitsTable, ByMerge: true, Value: parse.NewObject(parse.Field{Key: "tools", Value: tools}, parse.Field{Key: "readonly", Value: readOnly})})
	}
}

// MergeLimits adds the settings for what IgnoreFiles and LimitedProse found.
func MergeLimits(settings Settings, project []Item) {
	for _, item := range project {
		switch item.Table {
		case ignoreTable:
			mergeIgnored(settings, item)
		case limitsTable:
			mergeTools(settings, item)
		}
	}
}

// maxExceptions bounds the ! patterns of one file whose places are compared one by one.
const maxExceptions = 64

// mergeIgnored counts a ! pattern as a grant, since it can also undo the agent's built-in list. While it is
// there, the patterns below it must stay below it, as they overrule it.
func mergeIgnored(settings Settings, item Item) {
	var hidden, shown []string
	seen := map[string]bool{}
	for _, line := range slices.Backward(item.Value.Strings()) {
		pattern, isException := strings.CutPrefix(line, "!")
		if !isException {
			hidden = append(hidden, line)
		} else if !seen[pattern] {
			if seen[pattern], shown = true, append(shown, "an exception for "+pattern); len(shown) <= maxExceptions {
				settings["below "+line+" in "+item.ID] = Setting{Value: policy.Guards{Members: slices.Clip(hidden)}, Sources: []string{item.ID}, Like: "below no exception"}
			}
		}
	}
	if len(shown) > maxExceptions {
		hidden = append(hidden, "the order "+ValueDigest(item.Value)+" of its many exceptions")
	}
	settings.Set("hidden by "+item.ID, policy.Guards{Members: hidden}, item)
	settings.Set("shown by "+item.ID, policy.Grants{Members: shown}, item)
}

// mergeTools lets a new agent have every tool, as the permission rules still apply to each call.
func mergeTools(settings Settings, item Item) {
	listed := item.Value.Get("tools")
	var tools, guards []string
	for _, text := range listed.Strings() {
		for tool := range strings.SplitSeq(text, ",") {
			tools = append(tools, strings.TrimSpace(tool))
		}
	}
	if item.Value.Get("readonly").IsTrue() {
		guards = []string{"the limit to reading"}
	}
	unlimited := !listed.Is(parse.List) && listed.Str() == "" || slices.Contains(tools, "*")
	sources := []string{item.ID}
	settings[item.ID] = Setting{Value: policy.Grants{Members: tools, All: unlimited, AllIfUnset: true}, Sources: sources, Like: "any agent"}
	settings[item.ID+" forbids"] = Setting{Value: policy.Guards{Members: guards}, Sources: sources, Like: "any agent forbids"}
}
