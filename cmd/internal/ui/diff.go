package ui

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

// Diff prints a comparison with a base. Only prose can be shortened, since a log has no way to view the rest.
func (s Screen) Diff(report *trust.Report) error {
	var text strings.Builder
	out := s.Out
	s.Out, s.Full = &text, true
	s.println(s.paint(bold, Path(filepath.Join(report.Root, filepath.FromSlash(report.Start)))), "   against ", baseName(report))
	summarised := s.Items(report)
	if harmless := harmlessChanges(report); len(harmless) > 0 {
		s.println()
		s.println(s.paint(bold+";"+green, "NEEDS NO REVIEW"))
		for _, item := range harmless {
			s.print(detailIndent, line{harmlessLine(item), plain, 0})
		}
	}
	s.println()
	if summarised {
		s.println("Long changes to instruction text are counted; --full shows them.")
	}
	s.Notices(report)
	s.println(s.paint(bold, string(report.Decision)), ": ", diffVerdict(report))
	// CI runners take commands from a job's output: after :: at the start of a line, or ##[ and ##vso[ anywhere.
	for l := range strings.Lines(strings.NewReplacer("##[", `##\[`, "##vso[", `##vso\[`).Replace(text.String())) {
		if strings.HasPrefix(strings.TrimSpace(l), "::") {
			l = strings.Replace(l, "::", `\::`, 1)
		}
		if _, err := io.WriteString(out, l); err != nil {
			return err
		}
	}
	return nil
}

func baseName(report *trust.Report) string {
	const shortID = 12
	if filepath.IsAbs(report.Base) {
		return Path(report.Base)
	}
	return safetext.Line(report.Base[:min(len(report.Base), shortID)])
}

// harmlessChanges returns the items that differ from the base and need no review.
func harmlessChanges(report *trust.Report) []trust.Item {
	var items []trust.Item
	for _, item := range report.Items {
		if item.Change != "" && !item.Pending() {
			items = append(items, item)
		}
	}
	return items
}

func harmlessLine(item trust.Item) string {
	why := "no looser"
	switch {
	case item.Status == trust.StatusApproved:
		why = "pre-approved"
	case item.Kind == trust.KindInert:
		why = "cosmetic"
	case item.Effect == trust.Tighter:
		why = "tighter"
	}
	if item.Title == item.Path {
		return fmt.Sprintf("%s (%s, %s)", item.Path, item.Change, why)
	}
	return fmt.Sprintf("%s: %s (%s, %s)", item.Path, item.Title, item.Change, why)
}

// diffVerdict sums a comparison up. It holds no text from the repository.
func diffVerdict(report *trust.Report) string {
	pending, refused, denier := 0, 0, "an allowlist"
	for _, item := range report.Items {
		if item.Malware != "" {
			denier = "a malware advisory or an allowlist"
		}
		if item.Status == trust.StatusDenied {
			refused++
		} else if item.Pending() {
			pending++
		}
	}
	switch {
	case refused > 0 && pending > 0:
		return fmt.Sprintf("%s denies %s, with %d more to review", denier, Count(refused, "item"), pending)
	case refused > 0:
		return denier + " denies " + Count(refused, "item")
	case !report.Allowed():
		return Count(pending, "item") + " to review"
	case len(harmlessChanges(report)) > 0:
		return "no change to the agent config needs review"
	}
	return "the agent config is the same as in the base"
}
