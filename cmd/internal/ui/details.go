package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust"
)

// How much of a row is shown before the rest is left to [v]iew.
const (
	commandWraps = 4
	grantWraps   = 12
	listLines    = 8
	diffLines    = 14
)

// details returns the lines below a row's title, and whether any were left out.
func (s Screen) details(report *trust.Report, r *row) (lines []line, cut bool) {
	switch r.form {
	case prose:
		return nil, false
	case folded:
		return nil, true
	case list:
		return s.limit(listed(r), listLines)
	}
	first := r.items[0]
	if s.ProseSummary && r.section == instructs && isProse(first) && first.Status == trust.StatusChanged {
		if diff := diffOf(report.Changes(first.ID), first.Path); len(diff) > diffLines && len(r.items) == 1 {
			return append(notes(r.items), proseSummary(diff)), true
		}
	}
	if isHook(first) && len(r.items) > 1 {
		if events := distinct(r.items, func(item trust.Item) []string { return []string{cmp.Or(item.Name, item.Title)} }); len(events) > 1 {
			lines = append(lines, line{"at " + strings.Join(events, ", "), dim, 4})
		}
	}
	if names := r.names(); len(names) > 1 && r.isOneSort() {
		lines = append(lines, line{some(names, 12), dim, 2})
	}
	// Entries that run one command may each have changed in their own way.
	changes := strings.Join(distinct(r.items, func(item trust.Item) []string {
		if item.Status == trust.StatusNew {
			return nil
		}
		return []string{report.Changes(item.ID)}
	}), "")
	switch {
	case first.Command != nil:
		lines = append(lines, commands(r.items)...)
	case first.Witness != nil:
		lines = append(lines, line{witnessText(*first.Witness), plain, 3})
		if changes == "" {
			lines = append(lines, line{first.Summary, dim, grantWraps})
		}
	case !isProse(first):
		lines = append(lines, line{first.Summary, plain, commandWraps})
	}
	if files := distinct(r.items, func(item trust.Item) []string { return item.Files }); changes == "" && slices.ContainsFunc(r.items, coversUnnamedFile) {
		lines = append(lines, line{"covers " + some(files, 3), dim, 2})
	}
	lines = append(append(lines, openLines(r.items)...), notes(r.items)...)
	whole := diffOf(changes, first.Path)
	diff, cut := s.limit(slices.Clone(whole), diffLines)
	if cut {
		diff = append(diff, filesIn(whole[diffLines:])...)
	}
	return append(lines, diff...), cut
}

// filesIn names the files in the part of a diff that is left out, so that a long change cannot hide another.
func filesIn(diff []line) []line {
	var files []string
	for _, l := range diff {
		if l.how == cyan {
			files = append(files, l.text)
		}
	}
	if len(files) == 0 {
		return nil
	}
	return []line{{"also in " + some(files, 6), cyan, 3}}
}

// proseSummary counts the lines of a diff.
func proseSummary(diff []line) line {
	counts := map[style]int{}
	for _, l := range diff {
		counts[l.how]++
	}
	return line{fmt.Sprintf("%s added, %d removed", Count(counts[green], "line"), counts[red]), plain, 0}
}

// openWarning is what an open item means for whoever approves it.
const openWarning = "runs this project's code, whatever it becomes"

// openLines says why some items are open.
func openLines(items []trust.Item) []line {
	reasons := distinct(items, func(item trust.Item) []string { return item.OpenBecause })
	// A package with no pin has a line of its own.
	reasons = slices.DeleteFunc(reasons, func(reason string) bool { return strings.HasSuffix(reason, "a package that is not pinned") })
	// A pin starts nothing itself.
	if len(reasons) == 0 || items[0].Status == trust.StatusRemoved || items[0].For != nil {
		return nil
	}
	text := "open: " + openWarning + ": " + reasons[0]
	if len(reasons) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(reasons)-1)
	}
	return []line{{text, yellow, 3}}
}

// coversUnnamedFile reports whether an item covers a file that its command does not spell out.
func coversUnnamedFile(item trust.Item) bool {
	command := commandLine(item)
	return slices.ContainsFunc(item.Files, func(file string) bool { return !strings.Contains(command, file) })
}

func (s Screen) limit(lines []line, most int) ([]line, bool) {
	if s.Full || len(lines) <= most+1 {
		return lines, false
	}
	return append(lines[:most], line{fmt.Sprintf("...and %d more lines", len(lines)-most), yellow, 1}), true
}

// commands shows every distinct command. Those that differ only in their last word, or their script's name, share a line.
func commands(items []trust.Item) []line {
	var heads []string
	tails, listed := map[string][]string{}, map[[2]string]bool{}
	for _, item := range items {
		text := commandLine(item)
		head, tail := splitLastWord(text)
		if head += " "; scriptFolder(item) != "" {
			head = scriptFolder(item)
			tail = text[len(head):]
		}
		if _, seen := tails[head]; !seen {
			heads = append(heads, head)
		}
		if pair := [2]string{head, tail}; !listed[pair] {
			listed[pair], tails[head] = true, append(tails[head], tail)
		}
	}
	var lines []line
	for _, head := range heads {
		text := strings.TrimSpace(head + tails[head][0])
		if len(tails[head]) > 1 {
			text = fmt.Sprintf("%s{%s}", head, strings.Join(tails[head], ", "))
		}
		lines = append(lines, line{text, bold, commandWraps + len(tails[head]) - 1})
	}
	return lines
}

func notes(items []trust.Item) []line {
	var lines []line
	alarms := distinct(items, func(item trust.Item) []string { return item.Alarms })
	matchers := distinct(items, func(item trust.Item) []string { return []string{item.Matcher} })
	matchers = slices.DeleteFunc(matchers, func(matcher string) bool { return matcher == "" })
	for _, note := range distinct(items, func(item trust.Item) []string { return item.Notes }) {
		if slices.ContainsFunc(matchers, func(matcher string) bool { return note == "on "+matcher }) {
			continue
		} else if items[0].Status == trust.StatusDenied {
			lines = append(lines, line{note, red, 0})
		} else if slices.Contains(alarms, note) {
			lines = slices.Insert(lines, 0, line{note, bold + ";" + red, commandWraps})
		} else {
			lines = append(lines, line{note, dim, 2})
		}
	}
	if lead := "for "; len(matchers) > 0 {
		if len(items) > 1 {
			lead = "with matchers "
		}
		lines = slices.Insert(lines, 0, line{lead + strings.Join(matchers, ", "), dim, 1})
	}
	if slices.ContainsFunc(items, func(item trust.Item) bool { return item.Pin == "none" }) {
		lines = append(lines, line{"unpinned: what this downloads can change at any time", yellow, 1})
	}
	return lines
}

// listed gives each distinct thing in a list its line.
func listed(r *row) []line {
	var texts []string
	names, listed := map[string][]string{}, map[[2]string]bool{}
	oneSort := r.isOneSort()
	for _, item := range r.items {
		name, text := r.nameOf(item, oneSort), item.Summary
		if item.Command != nil || item.Witness != nil && strings.HasPrefix(text, "are") {
			text = what(item)
		}
		if item.Command == nil && len(item.Files) > 0 && oneSort {
			text = strings.Join(baseNames(item.Files), ", ")
		}
		if len(item.Notes) > 0 && !oneSort {
			text += " (" + strings.Join(item.Notes, "; ") + ")"
		}
		if item.Reach == trust.ReachOpen {
			text += " [open: " + item.OpenBecause[0] + "]"
		}
		if _, seen := names[text]; !seen {
			texts = append(texts, text)
		}
		if pair := [2]string{text, name}; !listed[pair] {
			listed[pair], names[text] = true, append(names[text], name)
		}
	}
	var lines []line
	for _, text := range texts {
		lines = append(lines, line{some(names[text], 5) + ": " + text, plain, 2})
	}
	return lines
}

func (r *row) names() []string {
	oneSort := r.isOneSort()
	return distinct(r.items, func(item trust.Item) []string { return []string{r.nameOf(item, oneSort)} })
}

func baseNames(paths []string) []string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = path[strings.LastIndexByte(path, '/')+1:]
	}
	return names
}

// diffOf colours the lines of a diff. The header of the row's own file is left out.
func diffOf(changes, own string) []line {
	var lines []line
	for text := range strings.Lines(changes) {
		text = strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\t", "    ")
		switch {
		case text == "=== "+own:
		case strings.HasPrefix(text, "=== "):
			lines = append(lines, line{text[len("=== "):], cyan, 2})
		case text == "@@":
			lines = append(lines, line{"  ...", dim, 1})
		case strings.HasPrefix(text, "+"):
			lines = append(lines, line{"+ " + text[1:], green, commandWraps})
		case strings.HasPrefix(text, "-"):
			lines = append(lines, line{"- " + text[1:], red, 2})
		default:
			lines = append(lines, line{" " + text, dim, 1})
		}
	}
	return lines
}
