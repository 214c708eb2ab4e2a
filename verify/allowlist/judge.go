package allowlist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// Outcome is what one list says about a subject. The values are part of the JSON output.
type Outcome string

// The outcomes.
const (
	Denied      Outcome = "denied"
	Audited     Outcome = "audited" // denied or unlisted, by a list that only reports
	Unmet       Outcome = "unmet"   // its approval lacks what the list requires; a better approval helps
	Preapproved Outcome = "preapproved"
	Listed      Outcome = "listed"
	Unlisted    Outcome = "unlisted" // not mentioned, which this list does not mind
)

const howToResolve = " (pin it with `trust review` or `trust lock`)"

// Finding is one list's answer. Its text is not escaped.
type Finding struct {
	List    string  `json:"list"`
	Outcome Outcome `json:"outcome"`
	// Entry is empty when the subject is in no entry.
	Entry string `json:"entry,omitempty"`
	// Detail says what matched, why nothing did, or why a pre-approval does not apply.
	Detail  string `json:"detail,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Contact string `json:"contact,omitempty"`
	Serial  int64  `json:"serial"`
	// Package is the package URL of what a deny matched, which may be a dependency, or else of what is launched.
	Package string `json:"package,omitempty"`
	// Exception names a deny that would match, but for its exception.
	Exception string `json:"exception,omitempty"`
	// Unchecked names a launch with no pin, if the list denies packages that could be among its dependencies.
	Unchecked string `json:"unchecked,omitempty"`
	// Unresolved means that a denial might end once a launch with no pin has been resolved.
	Unresolved bool `json:"-"`
}

func (f Finding) String() string {
	text := map[Outcome]string{
		Denied: "denied by allowlist %q", Audited: "reported by allowlist %q, which only audits",
		Unmet:       "held back by allowlist %q",
		Preapproved: "pre-approved by allowlist %q", Listed: "listed in allowlist %q", Unlisted: "not mentioned in allowlist %q",
	}[f.Outcome]
	text = fmt.Sprintf(text, f.List)
	for _, part := range [][2]string{{", ", f.Entry}, {": ", f.Detail}, {"; ", f.Exception},
		{"; reason: ", f.Reason}, {"; contact: ", f.Contact}} {
		if part[1] != "" {
			text += part[0] + part[1]
		}
	}
	return text
}

// LogEntry returns the finding as a record of the log, for the caller to complete.
func (f Finding) LogEntry(event string) auditlog.Entry {
	detail := strings.Trim(f.Entry+": "+f.Detail, ": ")
	return auditlog.Entry{Event: event, Package: f.Package, List: f.List, Serial: f.Serial, Reason: cmp.Or(f.Reason, detail), Detail: detail}
}

// Verdict holds one finding for each list.
type Verdict []Finding

// First returns the first finding with this outcome.
func (v Verdict) First(outcome Outcome) (Finding, bool) {
	i := slices.IndexFunc(v, func(f Finding) bool { return f.Outcome == outcome })
	if i < 0 {
		return Finding{}, false
	}
	return v[i], true
}

// Has reports whether any list gave this outcome.
func (v Verdict) Has(outcome Outcome) bool {
	_, found := v.First(outcome)
	return found
}

// Judge asks every list. Each answers by itself, so no list can lift what another denies.
func (ls Lists) Judge(s Subject, now time.Time) Verdict {
	verdict := make(Verdict, 0, len(ls))
	for _, list := range ls {
		finding := list.current.at(now).judge(s)
		if list.ahead != nil && finding.Outcome != Denied {
			later := list.ahead.at(now).judge(s)
			if later.Outcome == Denied || later.Outcome == Unmet || finding.Outcome == Preapproved {
				later.Unchecked = cmp.Or(later.Unchecked, finding.Unchecked)
				finding = later
			}
			finding.Unchecked = cmp.Or(finding.Unchecked, later.Unchecked)
		}
		verdict = append(verdict, finding)
	}
	return verdict
}

// matcher holds subjects against one version of a list, as it applies to this machine at one time.
type matcher struct {
	*liststore.Index
	stored *liststore.List
	// groups are the machine's. For the user's copy of a system list they are still the system's.
	groups []string
	now    time.Time
	// withoutExceptions applies the denies that this machine is excepted from. passedException is set once
	// a lookup has left one out.
	withoutExceptions, passedException bool
	// searched holds the denied members of each pin's tree.
	searched map[treeSearch][]match.Package
}

type treeSearch struct {
	pin               *lockfile.Pin
	withoutExceptions bool
}

func newMatcher(stored *liststore.List, groups []string) *matcher {
	if stored == nil {
		return nil
	}
	return &matcher{Index: stored.Index, stored: stored, groups: groups, searched: map[treeSearch][]match.Package{}}
}

func (x *matcher) at(now time.Time) *matcher {
	if !now.Equal(x.now) {
		x.now = now
		clear(x.searched)
	}
	return x
}

// find returns the entries with this key that are in force.
func (x *matcher) find(key string) []liststore.Entry { return x.inForce(x.Find(key)) }

func (x *matcher) inForce(entries []liststore.Entry) []liststore.Entry {
	return slices.DeleteFunc(entries, func(e liststore.Entry) bool {
		excepted := !x.withoutExceptions && e.Excepts(x.groups, x.now)
		x.passedException = x.passedException || excepted
		return excepted || !e.Applies(x.groups, x.now)
	})
}

func (x *matcher) judge(s Subject) Finding {
	finding := x.outcome(s)
	finding.List, finding.Serial = x.Name, x.Serial
	if finding.Package == "" && len(s.Launches) > 0 && s.Launches[0].Name != "" {
		finding.Package = packageURL(s.Launches[0].release())
	}
	if finding.Outcome == Denied {
		finding.Unresolved = x.Mode != liststore.Audit && x.mayPassResolved(s)
	} else if !s.asked {
		finding.Unchecked = x.unchecked(s)
	}
	if finding.Outcome == Denied || finding.Outcome == Unmet {
		if finding.Contact = x.Contact; x.Mode == liststore.Audit {
			finding.Outcome = Audited
		}
	} else if x.passedException {
		finding.Exception = x.exception(s)
	}
	return finding
}

func (x *matcher) outcome(s Subject) Finding {
	if d := x.denies(s); d != nil {
		return Finding{Outcome: Denied, Entry: d.entry.String(), Detail: d.detail, Reason: d.entry.Reason, Package: d.packageURL}
	}
	covered := slices.Contains(x.Covers, s.Role)
	entries, gap := x.allows(s)
	switch {
	case covered && len(entries) == 0 && x.Mode != liststore.Advise:
		return Finding{Outcome: Denied, Detail: "not listed: " + gap}
	case covered && !s.Running && x.stored.Overdue(x.now):
		return Finding{Outcome: Denied, Detail: x.overdue()}
	}
	finding := Finding{Outcome: Unlisted}
	if len(entries) > 0 {
		finding = Finding{Outcome: Listed, Entry: entries[0].String()}
	}
	if s.asked {
		finding.Detail = x.conditions(entries, covered)
		return finding
	}
	if lack := x.lack(s, entries, covered); lack != "" {
		finding.Outcome, finding.Detail = Unmet, lack
		return finding
	}
	for _, entry := range entries {
		if !entry.Preapprove {
			continue
		}
		obstacle := x.obstacle(entry, s)
		if obstacle == "" {
			return Finding{Outcome: Preapproved, Entry: entry.String()}
		}
		finding.Entry, finding.Detail = entry.String(), "not pre-approved, since "+obstacle
	}
	return finding
}

// mayPassResolved reports whether a denial could rest only on not knowing a launch's version or publisher.
func (x *matcher) mayPassResolved(s Subject) bool {
	if d := x.denies(s); d != nil && d.certain {
		return false
	}
	return slices.ContainsFunc(s.Launches, func(l Launch) bool {
		p := l.release()
		return l.Pin == nil && !l.Indirect && slices.ContainsFunc(p.CoveringNames(), func(name string) bool {
			return len(x.find(liststore.PackageKey(p.Type, name))) > 0
		})
	})
}

func (x *matcher) overdue() string {
	who := ""
	if x.stored.Scope.System() {
		who = "as the administrator, "
	}
	return fmt.Sprintf("its last good sync was at %s, and its max_age is %s; %srun `trust allowlist sync`",
		x.stored.Subscription.Synced.UTC().Format(time.RFC3339), x.MaxAge(), who)
}

// exception names the deny that the subject escapes only by its exception, if there is one.
func (x *matcher) exception(s Subject) string {
	strict := *x
	strict.withoutExceptions = true
	d := strict.denies(s)
	switch {
	case d == nil || d.entry.Except == nil:
		return ""
	case d.entry.Except.Until.IsZero():
		return "this machine is excepted from " + d.entry.String()
	}
	return fmt.Sprintf("this machine is excepted from %s until %s", d.entry, d.entry.Except.Until.Format(time.RFC3339))
}

// lack says what the subject's approval does not have, of what the list and its allow entries require.
func (x *matcher) lack(s Subject, entries []liststore.Entry, covered bool) string {
	if s.NoApproval {
		return ""
	}
	if covered && slices.Contains(x.Require, liststore.Pinned) {
		if i := slices.IndexFunc(s.Launches, func(l Launch) bool { return !l.pinned() }); i >= 0 {
			if l := s.Launches[i]; l.Pin != nil && l.Bypass != "" {
				return "it must run " + l.String() + " from its pin, and " + l.Bypass
			}
			return "it must be pinned, and " + s.Launches[i].String() + " is not"
		}
	}
	runsHere := s.URL == "" || len(s.Command) > 0
	if covered && slices.Contains(x.Require, liststore.Confined) && runsHere && s.Confined == nil {
		return "it must be confined"
	}
	if s.Confined == nil {
		return ""
	}
	excess := ""
	for _, entry := range entries {
		if entry.Grants == nil {
			continue
		}
		if excess = beyond(*s.Confined, *entry.Grants); excess == "" {
			return ""
		}
	}
	return excess
}

// beyond names a grant that the bound does not have.
func beyond(got, bound Grants) string {
	if slices.Contains(bound.Hosts, "any") {
		got.Hosts = nil
	}
	for _, kind := range []struct {
		name       string
		got, bound []string
	}{
		{"read", got.Read, slices.Concat(bound.Read, bound.Write)}, {"write", got.Write, bound.Write},
		{"reach", got.Hosts, bound.Hosts}, {"see the variable", got.Env, bound.Env},
	} {
		for _, value := range kind.got {
			if !slices.Contains(kind.bound, value) {
				return "the list does not let it " + kind.name + " " + value
			}
		}
	}
	return ""
}

// conditions are the parts of the list and of an allow entry that only a real launch can be held against.
func (x *matcher) conditions(entries []liststore.Entry, covered bool) string {
	var parts []string
	if covered && len(x.Require) > 0 {
		parts = append(parts, "an approval must be "+strings.Join(x.Require, " and "))
	}
	if len(entries) == 0 {
		return strings.Join(parts, "")
	}
	e := entries[0]
	if e.Identity != "" {
		parts = append(parts, "only from the verified publisher "+e.Identity)
	}
	if e.Preapprove {
		parts = append(parts, fmt.Sprintf("pre-approves the arguments %q with the variables %q", e.Args, e.Env))
	}
	if e.Grants != nil {
		granted := slices.Concat(e.Grants.Hosts, e.Grants.Read, e.Grants.Write, e.Grants.Env)
		parts = append(parts, "may be granted "+cmp.Or(strings.Join(granted, ", "), "nothing"))
	}
	if !e.Expires.IsZero() {
		parts = append(parts, "until "+e.Expires.Format(time.RFC3339))
	}
	return strings.Join(parts, "; ")
}
