// Package ui shows reports to people and asks for their answer.
//
// Every piece of text from a report goes through safetext before it is measured, coloured or printed.
package ui

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
)

// Screen is somewhere to print.
type Screen struct {
	Out   io.Writer
	Width int
	Color bool
	// Full shows every line of every item, where the review would otherwise shorten it to fit.
	Full bool
	// ProseSummary counts the lines of a long change to instruction text, also on a Full screen.
	ProseSummary bool
	// Absent are agents that are not installed. What only they would load is folded into one row.
	Absent []string
	// Height is the terminal's, and zero if the output is no terminal. Longer views go through the pager.
	Height int
}

// NewScreen fits a screen to w. It has colour on a terminal, unless NO_COLOR is set.
func NewScreen(w io.Writer) Screen {
	const narrowest, widest, piped = 40, 120, 100
	screen := Screen{Out: w, Width: piped}
	if file, ok := w.(interface{ Fd() uintptr }); ok && term.IsTerminal(int(file.Fd())) {
		screen.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		screen.Width = 80
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			screen.Width, screen.Height = min(max(width, narrowest), widest), height
		}
	}
	return screen
}

// IsTerminal reports whether a person can both see the output and answer.
func IsTerminal(in, out *os.File) bool {
	return term.IsTerminal(int(in.Fd())) && term.IsTerminal(int(out.Fd()))
}

type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (s Screen) paint(how style, text string) string {
	if !s.Color || how == plain || text == "" {
		return text
	}
	return "\x1b[" + string(how) + "m" + text + "\x1b[0m"
}

func (s Screen) println(parts ...string) { fmt.Fprintln(s.Out, strings.Join(parts, "")) }

// line is a line of a row, not yet escaped.
type line struct {
	text string
	how  style
	// wraps is the most screen lines that it may take, unless the screen is Full.
	wraps int
}

// print writes a line at an indent. If it is cut short it says by how much, and reports true.
func (s Screen) print(indent int, l line) (cut bool) {
	pieces := wrap(safetext.Line(l.text), s.Width-indent)
	if cut = !s.Full && l.wraps > 0 && len(pieces) > l.wraps; cut {
		const markWidth = len(" ...(+0000 characters)")
		last := wrap(pieces[l.wraps-1], s.Width-indent-markWidth)
		hidden := width(strings.Join(pieces[l.wraps:], "")) + width(strings.Join(last[1:], ""))
		pieces = append(pieces[:l.wraps-1], last[0]+s.paint(yellow, fmt.Sprintf(" ...(+%d characters)", hidden)))
	}
	for _, piece := range pieces {
		s.println(strings.Repeat(" ", indent), s.paint(l.how, piece))
	}
	return cut
}

// wrap breaks escaped text into lines of at most limit columns, at a space where there is one.
// Later lines are indented, so that text cannot be laid out to pass for a line of ours.
func wrap(text string, limit int) []string {
	var pieces []string
	for indent := ""; ; indent = "  " {
		room := max(limit, 12) - len(indent)
		columns, space, end := 0, 0, len(text)
		for i, r := range text {
			if r == ' ' && columns > room/2 {
				space = i
			}
			if columns += runeWidth(r); columns > room {
				end = cmp.Or(space, i)
				break
			}
		}
		pieces = append(pieces, indent+text[:end])
		if text = strings.TrimLeft(text[end:], " "); text == "" {
			return pieces
		}
	}
}

func width(text string) int {
	columns := 0
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

// runeWidth is how many columns a character takes, erring on the wide side.
func runeWidth(r rune) int {
	switch {
	case r < 0x300:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case r >= 0x1100 && r <= 0x115f || r >= 0x2600 && r <= 0x27bf || r >= 0x2e80 && r <= 0xd7a3 || r >= 0xf900:
		return 2
	}
	return 1
}

// Path shows a path the way people write it, with ~ for the home folder.
func Path(path string) string {
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 && userdir.Within(home, path) {
		path = "~" + path[len(strings.TrimSuffix(home, string(os.PathSeparator))):]
	}
	return safetext.Line(path)
}

// Ago says roughly how long ago something happened.
func Ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < 2*time.Minute:
		return "just now"
	case age < 2*time.Hour:
		return Count(int(age.Minutes()), "minute") + " ago"
	case age < 48*time.Hour:
		return Count(int(age.Hours()), "hour") + " ago"
	default:
		return Count(int(age.Hours()/24), "day") + " ago"
	}
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
