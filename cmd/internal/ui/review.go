package ui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

const detailIndent = 5

// OwnExtensions stands where a workspace's path would.
const OwnExtensions = "Your own extensions"

// Review prints what needs attention, worst first. It reports whether anything was shortened.
func (s Screen) Review(report *trust.Report) (shortened bool) {
	s.header(report)
	rows := s.rowsOf(report)
	shortened = s.rows(report, rows)
	s.println()
	if len(rows) == 0 && report.Allowed() {
		s.println("Nothing needs review.")
	}
	if rest := restOf(report); rest != "" {
		s.print(0, line{rest, dim, 0})
	}
	s.Notices(report)
	s.waysPastADenial(report, rows)
	return shortened
}

// waysPastADenial says what to do next, since a refusal sends the user to the review, where nothing can be approved.
func (s Screen) waysPastADenial(report *trust.Report, rows []*row) {
	if report.Decision != trust.Deny || report.Base != "" {
		return
	}
	text := "What is denied cannot be approved. Remove it, or start without it: `trust run --restricted -- AGENT`."
	update := "trust review --update-pins"
	if report.User {
		text, update = "What is denied cannot be approved, so remove it.", update+" --user"
	}
	if slices.ContainsFunc(rows, func(r *row) bool { return r.section <= denied && r.items[0].Pin != "" && r.items[0].Pin != "none" }) {
		text += " `" + update + "` looks for a newer release."
	}
	s.print(0, line{text, plain, 0})
}

// Items prints the pending items as the review does, without its header and footer.
func (s Screen) Items(report *trust.Report) (shortened bool) { return s.rows(report, rowsOf(report)) }

func (s Screen) rows(report *trust.Report, rows []*row) (shortened bool) {
	for i, r := range rows {
		if i == 0 || rows[i-1].section != r.section {
			heading, colour := r.section.heading()
			s.println()
			s.println(s.paint(bold+";"+colour, heading))
		}
		shortened = s.row(report, i+1, r) || shortened
	}
	return shortened
}

func (s Screen) header(report *trust.Report) {
	status := "never approved"
	switch {
	case report.SameAs == report.Root:
		status = "a new checkout, the same as the one approved here before"
	case report.SameAs != "":
		status = "same as approved at " + Path(report.SameAs)
	case !report.Approved.IsZero():
		status = "approved " + Ago(report.Approved)
	case report.Allowed() && !report.User:
		status = "needs no approval"
	}
	where := Path(filepath.Join(report.Root, filepath.FromSlash(report.Start)))
	if report.User {
		where = OwnExtensions
	}
	origin := safetext.Line(report.Origin)
	if origin == "" || width(where+origin+status)+6 > s.Width {
		s.println(s.paint(bold, where), "   ", status)
		return
	}
	s.println(s.paint(bold, where), "   ", s.paint(dim, origin), "   ", status)
}

func (s Screen) row(report *trust.Report, number int, r *row) (shortened bool) {
	title, place, agents := safetext.Line(r.title()), safetext.Line(r.place()), r.agents()
	if r.form == folded {
		s.println(fmt.Sprintf("%3d  ", number), title)
		return true
	}
	if status := r.items[0].Status; status != trust.StatusNew && status != trust.StatusDenied {
		title += " (" + string(status) + ")"
	}
	if r.form == prose || r.items[0].Title == r.items[0].Path && len(r.items) == 1 && r.items[0].Line <= 1 {
		place = ""
	}
	pad := func(text string, columns int) string { return strings.Repeat(" ", max(2, columns-width(text))) }
	// The columns give way before anything moves to a second line.
	room := s.Width - detailIndent
	titleGap := pad(title, min(room*3/8, room-width(place)-width(agents)-2))
	placeGap := pad(title+titleGap+place, min(room*3/4, room-width(agents)))
	label := fmt.Sprintf("%3d  ", number)
	if width(title+titleGap+place+placeGap+agents) <= room {
		s.println(label, title, titleGap, s.paint(dim, place+placeGap+agents))
	} else {
		pieces := wrap(title, room)
		for i, piece := range pieces[:min(len(pieces), 3)] {
			if i > 0 {
				label = strings.Repeat(" ", detailIndent)
			}
			s.println(label, piece)
		}
		if place != "" {
			s.print(detailIndent, line{"in " + r.place() + ", for " + agents, dim, 2})
		}
	}
	lines, shortened := s.details(report, r)
	for _, l := range lines {
		shortened = s.print(detailIndent, l) || shortened
	}
	return shortened
}

// restOf counts what needs no attention.
func restOf(report *trust.Report) string {
	approved, tighter := 0, 0
	for _, item := range report.Items {
		switch {
		case item.Status == trust.StatusApproved:
			approved++
		case item.Status == trust.StatusFree && item.Effect == trust.Tighter:
			tighter++
		}
	}
	var parts []string
	if tighter == 1 {
		parts = append(parts, "1 setting only tightens, and applies without approval.")
	} else if tighter > 1 {
		parts = append(parts, fmt.Sprintf("%d settings only tighten, and apply without approval.", tighter))
	}
	if approved > 0 {
		parts = append(parts, Count(approved, "item")+" approved earlier.")
	}
	return strings.Join(parts, " ")
}

// Notices prints a report's notices.
func (s Screen) Notices(report *trust.Report) {
	for _, notice := range report.Notices {
		s.println("note: ", safetext.Line(notice))
	}
}

// Check prints one line for each thing that needs attention, and then the next step.
func (s Screen) Check(report *trust.Report) {
	const longest = 160
	rows := rowsOf(report)
	for _, r := range rows {
		first := r.items[0]
		text := fmt.Sprintf("%s: %s", r.place(), r.title())
		switch {
		case r.form == prose:
			text = r.title()
		case first.Title == first.Path && len(r.items) == 1:
			if text = r.place(); first.Line > 1 {
				text = fmt.Sprintf("%s:%d", text, first.Line)
			}
		}
		if r.form == repeats && !isProse(first) {
			text += ": " + what(first)
		}
		if r.section <= denied || r.section == unreadable && first.Kind != trust.KindUnknown {
			text += "; " + strings.Join(first.Notes, "; ")
		} else if pieces := wrap(text, longest); len(pieces) > 1 && r.section != unreadable && first.Witness == nil {
			text = pieces[0] + " ..."
		}
		_, colour := r.section.heading()
		s.println(s.paint(colour, fmt.Sprintf("%-8s %-12s ", first.Status, first.Kind)), safetext.Line(text))
	}
	s.Notices(report)
	if report.Allowed() {
		s.println(s.paint(green, "allow"), ": ", allowedBecause(report))
		return
	}
	s.println(s.paint(bold, string(report.Decision)), ": run `", safetext.Line(safetext.Command(report.Next...)), "`")
}

func allowedBecause(report *trust.Report) string {
	switch {
	case !report.Approved.IsZero() || slices.ContainsFunc(report.Items, func(item trust.Item) bool { return item.Status == trust.StatusApproved }):
		return "nothing is looser than what was approved"
	case len(report.Items) == 0 && report.User:
		return "you have no servers, plugins or skills of your own"
	case len(report.Items) == 0:
		return "there is no agent config here"
	}
	return "nothing is looser than your own config"
}

// view prints all of a row.
func (s Screen) view(report *trust.Report, r *row) {
	s.Full = true
	for _, item := range r.items {
		s.println()
		s.print(0, line{item.ID, bold, 0})
		s.print(0, line{fmt.Sprintf("%s, %s; read by %s", item.Status, item.Kind, strings.Join(item.Agents, ", ")), dim, 0})
		if item.Witness != nil {
			s.print(0, line{witnessText(*item.Witness), plain, 0})
		}
		for _, l := range slices.Concat(notes([]trust.Item{item}), diffOf(report.Changes(item.ID), "")) {
			s.print(0, l)
		}
		for text := range strings.Lines(report.Text(item.ID)) {
			// The margin keeps a file's lines from passing for ours.
			s.print(0, line{"| " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\t", "    "), plain, 0})
		}
	}
	s.println()
}

// Contents prints all of every pending item.
func (s Screen) Contents(report *trust.Report) {
	for _, r := range rowsOf(report) {
		s.view(report, r)
	}
}
