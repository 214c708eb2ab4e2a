package main

import (
	"fmt"
	"slices"
	"strings"
)

// manPages writes a page for each command from its --help, so the commands link no generator, and the
// pages cover those that the companion serves.
func manPages(version string, help func(path []string) ([]byte, error)) ([]entry, error) {
	type command struct {
		path    []string
		summary string
	}
	const maxDepth = 4
	var pages []entry
	for queue := []command{{nil, "Review what a repository would make your coding agent do"}}; len(queue) > 0; queue = queue[1:] {
		c := queue[0]
		text, err := help(c.path)
		if err != nil {
			return nil, err
		}
		if len(c.path) > maxDepth {
			return nil, fmt.Errorf("the help of `trust %s` lists its parent's commands", strings.Join(c.path, " "))
		}
		parts := sections(string(text))
		name := pageName(c.path)
		var page strings.Builder
		fmt.Fprintf(&page, ".TH %s 1 \"\" \"trustgate %s\"\n.SH NAME\n%s \\- %s\n", strings.ToUpper(name), roff(version), roff(name), roff(c.summary))
		writeVerbatim(&page, "SYNOPSIS", parts["Usage:"])
		writeProse(&page, "DESCRIPTION", parts[""])
		writeList(&page, "COMMANDS", parts["Available Commands:"], " ")
		writeList(&page, "OPTIONS", slices.Concat(parts["Flags:"], parts["Global Flags:"]), "  ")
		writeVerbatim(&page, "EXAMPLES", parts["Examples:"])

		var related []string
		if len(c.path) > 0 {
			related = append(related, pageName(c.path[:len(c.path)-1]))
		}
		for _, line := range parts["Available Commands:"] {
			if word, summary, _ := strings.Cut(strings.TrimSpace(line), " "); word != "help" && word != "" {
				path := append(slices.Clone(c.path), word)
				queue, related = append(queue, command{path, strings.TrimSpace(summary)}), append(related, pageName(path))
			}
		}
		fmt.Fprintf(&page, ".SH SEE ALSO\n.ad l\n.nh\n%s(1)\n", roff(strings.Join(related, "(1), ")))
		pages = append(pages, entry{"man/man1/" + name + ".1", 0o644, []byte(page.String())})
	}
	return pages, nil
}

func pageName(path []string) string { return strings.Join(append([]string{"trust"}, path...), "-") }

// sections splits help text at cobra's headings. The description is under "".
func sections(help string) map[string][]string {
	parts, heading := map[string][]string{}, ""
	for line := range strings.SplitSeq(help, "\n") {
		switch {
		case slices.Contains([]string{"Usage:", "Aliases:", "Examples:", "Available Commands:", "Flags:", "Global Flags:"}, line):
			heading = line
		case heading == "" || strings.HasPrefix(line, " "):
			parts[heading] = append(parts[heading], line)
		}
	}
	return parts
}

func writeVerbatim(page *strings.Builder, title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(page, ".SH %s\n.nf\n", title)
	for _, line := range lines {
		fmt.Fprintln(page, roff(strings.TrimPrefix(line, "  ")))
	}
	fmt.Fprintln(page, ".fi")
}

func writeProse(page *strings.Builder, title string, lines []string) {
	fmt.Fprintf(page, ".SH %s\n", title)
	for line := range strings.SplitSeq(strings.TrimSpace(strings.Join(lines, "\n")), "\n") {
		if line == "" {
			fmt.Fprintln(page, ".PP")
		} else {
			fmt.Fprintln(page, roff(strings.ReplaceAll(line, "\t", "    ")))
		}
	}
}

// writeList writes lines of a term, a gap and its meaning.
func writeList(page *strings.Builder, title string, lines []string, gap string) {
	if len(lines) > 0 {
		fmt.Fprintf(page, ".SH %s\n", title)
	}
	for _, line := range lines {
		term, meaning, _ := strings.Cut(strings.TrimSpace(line), gap)
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR\n%s\n", roff(term), roff(strings.TrimSpace(meaning)))
	}
}

// roff keeps text from being read as a request, and keeps quotes and dashes fit for pasting into a shell.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`).Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}
