package ui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/supply"
)

// Prompt is a review that a person answers. Every answer is a whole line, so a stray key approves nothing.
type Prompt struct {
	Screen
	In io.Reader
	// Extra are further choices that the caller handles.
	Extra []Choice
	// Resolved means that the caller has already put pins on offer.
	Resolved bool
}

// Choice is one more answer to offer, such as {"r", "[r]estricted"}.
type Choice struct{ Key, Label string }

// errQuit ends the questions with nothing approved.
var errQuit = errors.New("quit")

// Run shows a report, asks, and stores the approval if one is given. It returns the decision that then holds,
// which is nil if nothing was approved, and the key of the extra choice if the person took one.
func (p Prompt) Run(ctx context.Context, report *trust.Report, options trust.Options) (_ *trust.Report, extra string, err error) {
	if !p.Resolved {
		resolved, err := report.Resolve(ctx, supply.Command{Progress: p.Out}, trust.ResolveOptions{})
		if err != nil {
			return nil, "", err
		}
		report = resolved
	}
	rows := p.rowsOf(report)
	p.show(report, rows)
	if len(rows) == 0 {
		return nil, "", nil
	}
	approval := trust.Approval{Options: options, Digest: report.Digest, Reviewed: report}
	if extra, err = p.ask(report, rows, &approval); errors.Is(err, errQuit) {
		p.println("Nothing was approved.")
		return nil, "", nil
	}
	if extra != "" || err != nil {
		return nil, extra, err
	}
	after, err := trust.Approve(ctx, filepath.Join(report.Root, filepath.FromSlash(report.Start)), approval)
	if err != nil {
		return nil, "", err
	}
	if p.Approved(after, report, approval.Grants != nil); len(approval.CommandOnly) > 0 {
		p.print(0, line{"The code of what you approved as a command only is no longer checked. `trust list` shows those items, " +
			"and `trust revoke --item ID` undoes that.", plain, 0})
	}
	// The approval stands either way, and the first start tries again.
	if err := after.Install(ctx, supply.Command{Progress: p.Out}); err != nil {
		p.print(0, line{err.Error(), yellow, 0})
	}
	return after, "", nil
}

// show prints the review. The worst is at its top, so one that does not fit says what has scrolled away.
func (p Prompt) show(report *trust.Report, rows []*row) {
	if p.Full {
		p.Page(report.Root, func(s Screen) { s.Review(report) })
		return
	}
	var text strings.Builder
	screen := p.Screen
	screen.Out = &text
	screen.Review(report)
	fmt.Fprint(p.Out, text.String())
	if p.Height == 0 || len(rows) == 0 || strings.Count(text.String(), "\n") < p.Height-2 {
		return
	}
	heading, _ := rows[0].section.heading()
	p.print(0, line{fmt.Sprintf("The worst is at the top, under %s. v shows it all in the pager.", heading), yellow, 0})
}

// page shows all of some rows.
func (p Prompt) page(report *trust.Report, rows ...*row) {
	p.Page(report.Root, func(s Screen) {
		if len(rows) > 1 {
			s.Review(report)
		}
		for _, r := range rows {
			s.view(report, r)
		}
	})
}

// Approved says what holds after an approval, which may have been asked to confine. Reviewed, if there was a
// review, spares repeating what it did not touch.
func (s Screen) Approved(report, reviewed *trust.Report, confining bool) {
	defer s.confinements(report, reviewed, confining)
	if report.Allowed() {
		s.println(s.paint(green, "Approved."), " You will be asked again only if something gets looser.")
		return
	}
	if report.User {
		s.println("Approved in part. `trust run` will not start their agents until you remove or approve these:")
	} else {
		s.println("Approved in part. An agent may not load this workspace while it holds:")
	}
	notDeclined := func(item trust.Item) bool { return item.Pending() && item.Status != trust.StatusDeclined }
	if s.Check(report); !report.User && !slices.ContainsFunc(report.Items, notDeclined) {
		s.println("On a terminal, `trust run` and the shims start an agent without what you declined.")
	}
}

func (p Prompt) ask(report *trust.Report, rows []*row, approval *trust.Approval) (extra string, err error) {
	menu := []string{"[a]pprove", "[p] approve, and accept later prose", "[c]hoose", "[v]iew N"}
	if !slices.ContainsFunc(rows, (*row).approvable) {
		menu = menu[3:]
	}
	commands := p.offerCommandOnly(rows)
	if len(commands) > 0 {
		menu = slices.Insert(menu, 1, "[o] approve, command only")
	}
	unconfined := confinable(rows...)
	if len(unconfined) > 0 {
		p.offerSandbox(report, unconfined)
		menu = slices.Insert(menu, 0, "[s] approve in a sandbox")
	}
	for _, choice := range p.Extra {
		menu = append(menu, choice.Label)
	}
	for {
		p.print(0, line{strings.Join(append(menu, "[q]uit"), "  "), plain, 0})
		answer, err := p.read("> ")
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(p.Extra, func(choice Choice) bool { return choice.Key == answer }); i >= 0 {
			return answer, nil
		}
		switch number, _ := strconv.Atoi(strings.TrimLeft(answer, "view ")); {
		case answer == "q" || answer == "quit" || answer == "n":
			return "", errQuit
		case answer == "s" && len(unconfined) > 0:
			if err := p.confine(report, unconfined, approval); err != nil {
				return "", err
			}
			fallthrough
		case answer == "a" || answer == "approve" || answer == "p" || answer == "o" && len(commands) > 0:
			if approval.AcceptProse = answer == "p"; answer == "o" {
				approval.CommandOnly = commands
			}
			return "", p.confirm(rows, slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !r.approvable() }), approval)
		case answer == "c" || answer == "choose":
			return "", p.choose(report, rows, approval)
		case number >= 1 && number <= len(rows):
			p.page(report, rows[number-1])
		case answer == "v" || answer == "view":
			p.page(report, rows...)
		case answer != "":
			p.println(fmt.Sprintf("Type one letter and Enter, or v and a number from 1 to %d.", len(rows)))
		}
	}
}

// offerCommandOnly says how to stop the reviews of open commands whose code keeps changing, and returns their IDs.
// It leaves out what is folded away, since the person has not seen that.
func (p Prompt) offerCommandOnly(rows []*row) (ids []string) {
	var numbers []string
	for i, r := range rows {
		if r.form != folded && !slices.ContainsFunc(r.items, func(item trust.Item) bool { return !item.OnlyFilesChanged }) {
			ids, numbers = append(ids, r.ids()...), append(numbers, strconv.Itoa(i+1))
		}
	}
	if len(ids) > 0 {
		const offer = "In %s, only the project's code changed. Type o to approve the command only: " +
			"later changes to that code will run with no review, whoever makes them."
		p.print(0, line{fmt.Sprintf(offer, strings.Join(numbers, ", ")), plain, 0})
	}
	return ids
}

func (r *row) approvable() bool { return r.section > unreadable }

func (p Prompt) choose(report *trust.Report, rows []*row, approval *trust.Approval) error {
	var chosen []*row
	for i := 0; i < len(rows); i++ {
		r := rows[i]
		canBeCommandOnly := !slices.ContainsFunc(r.items, func(item trust.Item) bool {
			return !item.OnlyFilesChanged && (item.Command == nil || len(item.Files) == 0)
		})
		if !r.approvable() {
			continue
		}
		p.println()
		p.row(report, i+1, r)
		question := "Approve? [y]es  [n]o  [v]iew > "
		if canBeCommandOnly {
			question = "Approve? [y]es  [n]o  [o]nly the command, whatever its files become  [v]iew > "
		}
		unconfined := confinable(r)
		if len(unconfined) > 0 {
			question = strings.Replace(question, "[y]es", "in a [s]andbox  [y]es", 1)
		}
		answer, err := p.read(question)
		if err == nil && answer == "s" && len(unconfined) > 0 {
			answer, err = "y", p.confine(report, unconfined, approval)
		}
		switch {
		case err != nil:
			return err
		case answer == "q":
			return errQuit
		case answer == "o" && canBeCommandOnly:
			chosen, approval.CommandOnly = append(chosen, r), append(approval.CommandOnly, r.ids()...)
		case answer == "y" || answer == "yes":
			chosen = append(chosen, r)
		case answer == "v":
			p.page(report, r)
			i--
		case answer != "n" && answer != "no":
			i--
		}
	}
	return p.confirm(rows, chosen, approval)
}

// confirm completes an approval of the chosen rows. An unpinned package takes a yes of its own.
func (p Prompt) confirm(rows, chosen []*row, approval *trust.Approval) error {
	if !slices.ContainsFunc(rows, (*row).approvable) {
		return errQuit
	}
	var unpinned []string
	ids := []string{}
	for _, r := range chosen {
		if ids = append(ids, r.ids()...); slices.ContainsFunc(r.items, func(item trust.Item) bool { return item.Pin == "none" }) {
			unpinned = append(unpinned, strconv.Itoa(slices.Index(rows, r)+1))
		}
	}
	if len(chosen) < len(rows) {
		approval.Items = ids
	}
	if len(unpinned) == 0 {
		return nil
	}
	p.print(0, line{fmt.Sprintf("Unpinned: %s. Whatever is published there later will run without a review.", strings.Join(unpinned, ", ")), yellow, 0})
	answer, err := p.read("Approve unpinned? [y/N] ")
	if approval.AllowUnpinned = answer == "y" || answer == "yes"; err == nil && !approval.AllowUnpinned {
		return errQuit
	}
	return err
}

// read asks for one line. It takes a byte at a time, so that what is typed after it stays for the agent.
func (p Prompt) read(question string) (string, error) {
	const longest = 256
	fmt.Fprint(p.Out, question)
	var answer []byte
	for b := make([]byte, 1); ; {
		_, err := io.ReadFull(p.In, b)
		switch {
		case errors.Is(err, io.EOF):
			p.println()
			return "", errQuit
		case err != nil:
			return "", err
		case b[0] == '\n':
			return strings.ToLower(strings.TrimSpace(string(answer))), nil
		case len(answer) < longest:
			answer = append(answer, b[0])
		}
	}
}
