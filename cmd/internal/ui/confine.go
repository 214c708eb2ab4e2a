package ui

import (
	"fmt"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/hostport"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/run"
)

// whereConfined is the limit of the promise.
const whereConfined = "Confinement holds under `trust run` and through `trust exec`, and not when an editor starts the agent."

// confinable returns the items of some rows that are not confined, and could be on this machine.
func confinable(rows ...*row) (items []trust.Item) {
	for _, r := range rows {
		for _, item := range r.items {
			if r.approvable() && item.Confinement == trust.ConfinementNone && item.UnconfinedBecause == "" {
				items = append(items, item)
			}
		}
	}
	if len(items) == 0 {
		return nil
	}
	if _, err := run.Sandbox(); err != nil {
		return nil
	}
	return items
}

// offerSandbox says what the first choice of the menu would do.
func (p Prompt) offerSandbox(report *trust.Report, items []trust.Item) {
	what := items[0].Title
	if len(items) > 1 {
		what = "each server or hook"
	}
	p.print(0, line{fmt.Sprintf("With s, %s runs in a sandbox: it %s.", what, trust.Grants{}.Describe(report.Root)), plain, 0})
}

// confine adds items to those that an approval confines, and asks about each grant that their entries suggest.
func (p Prompt) confine(report *trust.Report, items []trust.Item, approval *trust.Approval) error {
	if approval.Grants == nil {
		approval.Grants = map[string]trust.Grants{}
	}
	// Several files may hold one server, and it has one set of grants.
	asked := map[string]bool{}
	for _, item := range items {
		grants := report.ProposeGrants(item.ID)
		for _, kind := range []struct {
			verb   string
			values *[]string
		}{{"write", &grants.Write}, {"read", &grants.Read}, {"reach", &grants.Hosts}} {
			var kept []string
			for _, value := range *kind.values {
				what := value
				if value == report.Root {
					what = "this project, its agent config and git hooks included"
				}
				question := fmt.Sprintf("Let %s %s %s? [y/N] ", item.Title, kind.verb, what)
				if asked[question] {
					continue
				}
				asked[question] = true
				answer, err := p.read(safetext.Line(question))
				if err != nil {
					return err
				}
				if answer == "y" || answer == "yes" {
					kept = append(kept, value)
				}
			}
			*kind.values = kept
		}
		approval.Grants[item.ID] = grants
	}
	return nil
}

// confinements says how each server and hook runs, in a workspace that confines some or was asked to.
func (s Screen) confinements(report, reviewed *trust.Report, wasAsked bool) {
	untouched := map[string]bool{}
	if reviewed != nil && !wasAsked {
		for _, item := range reviewed.Items {
			untouched[item.ID] = !item.Pending()
		}
	}
	confines := slices.ContainsFunc(report.Items, func(item trust.Item) bool { return item.Confinement == trust.ConfinementEnforced })
	var said []string
	for _, item := range report.Items {
		text := item.Title + " runs with your rights: " + item.UnconfinedBecause + "."
		switch {
		case item.Pending() || untouched[item.ID]:
			continue
		case item.Grants != nil:
			text = item.Title + " is confined: " + item.Grants.Describe(report.Root) + "."
		case item.UnconfinedBecause == "" || !confines && !wasAsked:
			continue
		}
		if !slices.Contains(said, text) {
			said = append(said, text)
			s.print(2, line{text, plain, 0})
		}
	}
	if confines && len(said) > 0 {
		s.print(0, line{whereConfined + " `trust grant NAME` shows and changes grants.", plain, 0})
		s.warnOfNoSandbox()
	}
}

func (s Screen) warnOfNoSandbox() {
	if _, err := run.Sandbox(); err != nil {
		s.print(0, line{"What is confined will not start on this machine: " + err.Error() + ".", yellow, 0})
	}
}

// Granted shows where a server or hook stands.
func (s Screen) Granted(g *trust.Granted) {
	if g.Grants == nil {
		text := g.Name + " is not confined, and runs with your rights."
		if g.UnconfinedBecause != "" {
			text += " It cannot be confined: " + g.UnconfinedBecause + "."
		}
		s.print(0, line{text, plain, 0})
		return
	}
	s.print(0, line{g.Name + " is confined: " + g.Grants.Describe(g.Root) + ".", plain, 0})
	s.warnOfNoSandbox()
	for _, text := range g.Grants.Hosts {
		if host, err := hostport.Parse(text); err == nil && host.IsLocalName() {
			s.print(0, line{"No name may lead to this machine, so " + text + " is refused; grant 127.0.0.1 in its place.", yellow, 0})
		}
	}
	if len(g.Refused) > 0 {
		s.println("Refused lately. Grant only what you expect it to need:")
	}
	for _, refusal := range g.Refused {
		s.print(2, line{refusal.At.Local().Format(time.DateTime) + "  " + refusal.Tried, plain, 0})
		// It is not wrapped, so that it can be copied.
		s.println("    " + safetext.Line(safetext.Command(refusal.Cure...)))
	}
}
