package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

// The limits that keep a report within one pull request comment, which holds 65,536 characters.
const (
	maxMarkdownBytes = 60_000
	maxBlockBytes    = 6000
	maxLineBytes     = 1000
)

// Markdown writes a comparison with a base for a pull request comment or a job summary.
//
// Text from the repository appears only in code spans and fences. Escapes would not do: forges find
// mentions and issue references after they have rendered the text.
func Markdown(out io.Writer, report *trust.Report) error {
	var text strings.Builder
	fmt.Fprintf(&text, "## Agent config: %s\n\nAgainst %s: %s.\n", report.Decision, codeSpan(baseName(report)), diffVerdict(report))
	var parts []string
	rows := rowsOf(report)
	for i, r := range rows {
		part := ""
		if i == 0 || rows[i-1].section != r.section {
			heading, _ := r.section.heading()
			part = "\n### " + heading[:1] + strings.ToLower(heading[1:]) + "\n"
		}
		parts = append(parts, part+markdownRow(report, r))
	}
	for _, notice := range report.Notices {
		parts = append(parts, "\nNote: "+codeSpan(notice)+"\n")
	}
	var harmless []line
	for _, item := range harmlessChanges(report) {
		harmless = append(harmless, line{text: harmlessLine(item)})
	}
	if len(harmless) > 0 {
		parts = append(parts, "\n### Needs no review\n"+fenced(harmless))
	}
	for i, part := range parts {
		if text.Len()+len(part) > maxMarkdownBytes {
			fmt.Fprintf(&text, "\n**This report is cut short: %d more did not fit.** The text format shows everything.\n", len(parts)-i)
			break
		}
		text.WriteString(part)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func markdownRow(report *trust.Report, r *row) string {
	lines, _ := Screen{Full: true}.details(report, r)
	where := " in " + codeSpan(r.place())
	if r.form == prose {
		where = ""
		for _, item := range r.items {
			lines = append(lines, line{text: item.Path})
		}
	}
	return fmt.Sprintf("\n**%s** %s%s, for %s\n%s", r.items[0].Status, codeSpan(r.title()), where, r.agents(), fenced(lines))
}

// fenced writes lines as a diff block, in which only added and removed lines begin with a sign.
func fenced(lines []line) string {
	if len(lines) == 0 {
		return ""
	}
	var body strings.Builder
	for i, l := range lines {
		if body.Len() > maxBlockBytes {
			fmt.Fprintf(&body, "! %d more lines; the text format shows them\n", len(lines)-i)
			break
		}
		isChange := l.how == green && strings.HasPrefix(l.text, "+ ") || l.how == red && strings.HasPrefix(l.text, "- ")
		if !isChange && !strings.HasPrefix(l.text, "  ") {
			body.WriteString("  ")
		}
		body.WriteString(clipped(l.text) + "\n")
	}
	fence := backticksFor(body.String(), 3)
	return "\n" + fence + "diff\n" + body.String() + fence + "\n"
}

// codeSpan writes any text as one inline code span.
func codeSpan(text string) string {
	text = clipped(text)
	ticks := backticksFor(text, 1)
	// A parser drops one space from each end.
	if text == "" || strings.Trim(text, "` ") != text {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// clipped escapes text as one line of bounded length.
func clipped(text string) string {
	// cmark stops matching code spans at 80 backticks, and fences at 255.
	const longestRun = 32
	run := strings.Repeat("`", longestRun)
	text = strings.ReplaceAll(safetext.Line(text), run, run[1:]+"<U+0060>")
	if len(text) > maxLineBytes {
		return fmt.Sprintf("%s ...(+%d more)", strings.ToValidUTF8(text[:maxLineBytes], ""), len(text)-maxLineBytes)
	}
	return text
}

// backticksFor returns a run of backticks that is longer than any in text.
func backticksFor(text string, least int) string {
	ticks := strings.Repeat("`", least)
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	return ticks
}
