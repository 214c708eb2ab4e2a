package trust

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/advisory"
)

const (
	// maxAdvisoriesShown bounds the advisories that only inform, for one item of a review.
	maxAdvisoriesShown = 5
	// advisoryLife is the age from which each decision on a package says that the data is old.
	advisoryLife = 7 * 24 * time.Hour
)

// advisor holds one judgement's launches against the advisory index.
type advisor struct {
	*judgement
	index *advisory.Index
	// answers spares the agents that share an item from asking again.
	answers map[advisorQuestion][]advisory.Match
	cleared map[string]bool
}

type advisorQuestion struct{ launch, pinID string }

func (j *judgement) newAdvisor() (*advisor, error) {
	index, err := advisory.Load(advisory.Options{Internal: j.Env.Dirs})
	return &advisor{j, index, map[advisorQuestion][]advisory.Match{}, map[string]bool{}}, err
}

func (f *finding) launchesPackages() bool {
	return f.change != StatusRemoved && len(f.item.Launches)+len(f.item.Indirect) > 0
}

// applyAdvisories denies what launches known malware, whatever approved it, and notes other advisories for a review.
func (j *judgement) applyAdvisories() (err error) {
	var a *advisor
	for f := range j.all {
		if !f.launchesPackages() {
			continue
		}
		if a == nil {
			if a, err = j.newAdvisor(); a.index == nil {
				return err
			}
		}
		if err := a.apply(f); err != nil {
			return err
		}
	}
	return nil
}

func (a *advisor) apply(f *finding) error {
	matches, err := a.matchesOf(f)
	if err != nil {
		return err
	}
	// The way off a bad release is the pin that trust.lock or a review offers in place of the approved one.
	if i := slices.IndexFunc(matches, advisory.Match.Denies); i >= 0 && !f.pending() && !f.derived {
		moved := *f
		moved.loosens()
		movedMatches, err := a.matchesOf(&moved)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(movedMatches, advisory.Match.Denies) {
			moved.item.Notes = append([]string{"as approved before, " + matches[i].String()}, moved.item.Notes...)
			*f, matches = moved, movedMatches
		}
	}
	var denials, notes []string
	for _, m := range matches {
		text := safetext.Redact(m.String())
		switch {
		case m.Denies():
			denials = append(denials, "denied since "+text)
			if f.malware == nil {
				f.malware = &m
			}
		case f.pending():
			notes = append(notes, text)
		case m.Unresolved && a.options.Since == nil:
			a.notice(f, ": "+text+"; `trust lock` pins it")
		}
	}
	if len(notes) > maxAdvisoriesShown {
		more := fmt.Sprintf("and %d more advisories, which `trust audit` lists", len(notes)-maxAdvisoriesShown)
		notes = append(notes[:maxAdvisoriesShown], more)
	}
	if len(denials) > 0 {
		f.status, f.effect, f.preapproved = StatusDenied, Looser, false
	}
	f.item.Notes = slices.Concat(denials, f.item.Notes, notes, a.dataNotes(f, len(matches)))
	return nil
}

// uses yields each launch of a finding without its pin, and the pin's ID.
func (a *advisor) uses(f *finding) iter.Seq2[advisory.Use, string] {
	return func(yield func(advisory.Use, string) bool) {
		for i, launch := range slices.Concat(f.item.Launches, f.item.Indirect) {
			id := ""
			if i < len(f.item.Launches) {
				id = a.pinID(f, launch)
			}
			if !yield(advisory.Use{Launch: launch, Root: a.Root}, id) {
				return
			}
		}
	}
}

// matchesOf leaves out the pins of a settled item that are known to hold no malware, whose trees a check need not read.
func (a *advisor) matchesOf(f *finding) (matches []advisory.Match, err error) {
	for use, id := range a.uses(f) {
		if _, asked := a.cleared[id]; !asked {
			a.cleared[id] = a.index.Cleared(id)
		}
		if a.cleared[id] && !f.pending() {
			continue
		}
		found, err := a.match(use, id)
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
	}
	return matches, nil
}

func (a *advisor) match(use advisory.Use, pinID string) (matches []advisory.Match, err error) {
	launch := use.Launch
	question := advisorQuestion{fmt.Sprint(use.Ecosystem(), launch, launch.With, launch.OwnCopy, launch.PrefersOwnCopy), pinID}
	if matches, asked := a.answers[question]; asked {
		return matches, nil
	}
	if use.Pin, err = a.pinByID(use.Launch.Key(), pinID); err != nil {
		return nil, err
	}
	matches, err = a.index.Match(use)
	// The project's own copy need not be the newest release.
	if err == nil && use.Pin == nil && len(matches) > 0 && a.meansOwnCopy(use.Launch) {
		use.Launch.OwnCopy = true
		matches, err = a.index.Match(use)
	}
	a.answers[question] = matches
	return matches, err
}

// dataNotes say what a pending item was checked against. For a settled one, only old data gets a notice.
func (a *advisor) dataNotes(f *finding, matched int) (notes []string) {
	for use, id := range a.uses(f) {
		data, covered := a.index.Covers(use.Ecosystem())
		if covered && inputs.Reached(a.at, data.Updated.Add(advisoryLife)) && a.options.Since == nil {
			notice := fmt.Sprintf("the advisory data is from %s; `trust audit` refreshes it", day(data.Updated))
			if !slices.Contains(a.notices, notice) {
				a.notices = append(a.notices, notice)
			}
		}
		if !f.pending() {
			continue
		}
		note := "advisories: " + data.Age(a.at)
		switch {
		case covered && id == "":
			note += "; with no pin, not checked beyond the package that it names"
		case covered && matched == 0:
			note = "advisories: none known, in " + data.Age(a.at)
		}
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// summary is Extension.Advisories for one of a finding's launches.
func (a *advisor) summary(f *finding, launch lockfile.Launch) (string, error) {
	use, id := advisory.Use{Launch: launch, Root: a.Root}, a.pinID(f, launch)
	matches, err := a.match(use, id)
	data, covered := a.index.Covers(use.Ecosystem())
	if !covered && len(matches) == 0 {
		return data.Age(a.at), err
	}
	var ids []string
	for _, m := range matches {
		switch {
		case m.Denies():
			m.ID = "malware " + m.ID
		case m.Waived:
			m.ID += " waived"
		case m.Unresolved:
			m.ID += " in some releases"
		}
		if !slices.Contains(ids, m.ID) {
			ids = append(ids, m.ID)
		}
	}
	if len(ids) > maxAdvisoriesShown {
		ids = append(ids[:maxAdvisoriesShown], fmt.Sprintf("%d more", len(ids)-maxAdvisoriesShown))
	}
	if id == "" {
		ids = append(ids, "not checked without a pin")
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(strings.Join(ids, ", "), "none known"), data.Age(a.at)), err
}

// noteMissingAdvisories tells a review that has pinned packages that nobody has looked them up.
func (j *judgement) noteMissingAdvisories() {
	if index, _ := advisory.Load(advisory.Options{Internal: j.Env.Dirs}); index != nil {
		return
	}
	for f := range j.all {
		hasTree := func(l lockfile.Launch) bool { return j.pinID(f, l) != "" && l.Ecosystem != lockfile.OCI }
		if f.pending() && slices.ContainsFunc(f.item.Launches, hasTree) {
			f.item.Notes = append(slices.Clip(f.item.Notes), "advisories: not checked; `trust audit` fetches them")
		}
	}
}
