// Package guard holds launches to the allowlists and the malware advisories, when they start and while they run.
//
// A decision covers a workspace's config and uses no network. That leaves out the user's own servers, the
// commands that a model types, and the dependencies of a package with no pin. Those are judged here, and
// every launch is logged.
package guard

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// Guard acts for one workspace.
type Guard struct {
	Dirs userdir.Dirs
	Root string
	// Env is the environment of the companion, which syncs lists and resolves packages.
	Env []string
	// Notify tells the user one line. Progress receives lines about packages, and may be nil.
	Notify   func(text ...string)
	Progress io.Writer
}

// Item is something that is about to run.
type Item struct {
	// Name is what messages and the log call it.
	Name string
	// Root is its workspace, if that may be another than the guard's.
	Root string
	allowlist.Subject
	// Judged means that a decision has covered it, and has told of what the lists only report.
	Judged bool
	// Shimmed means that its packages start through a shim, which will refuse one that it cannot check.
	Shimmed bool
}

// Command describes a command line that no decision covers, or one that runs with the given pin.
// Only denies apply to it.
func Command(argv []string, pin *lockfile.Pin) Item {
	item := Item{Subject: allowlist.Subject{Command: argv, NoApproval: true}}
	var names []string
	for _, launch := range lockfile.Launches(argv) {
		listed := allowlist.Launch{Launch: launch}
		if pin != nil && pin.Request == launch.Key() {
			listed.Pin = pin
		}
		item.Launches, names = append(item.Launches, listed), append(names, launch.String())
	}
	for _, launch := range lockfile.Installs(argv) {
		item.Launches, names = append(item.Launches, allowlist.Launch{Launch: launch, Indirect: true}), append(names, launch.String())
	}
	item.Name = safetext.Redact(strings.Join(names, ", "))
	return item
}

// Lists returns the allowlists as they are now.
func (g Guard) Lists() (allowlist.Lists, error) {
	return allowlist.Load(allowlist.Options{Internal: g.Dirs})
}

// Admit returns an error unless all the items may start. Where it matters what a launch with no pin
// would fetch, it finds out, and gives the launch that tree as its pin.
func (g Guard) Admit(ctx context.Context, lists allowlist.Lists, items []Item) error {
	if !slices.ContainsFunc(items, func(item Item) bool { return len(lists)+len(item.Launches) > 0 }) {
		return nil
	}
	index, err := g.advisories()
	if err != nil || len(lists) == 0 && index == nil {
		return err
	}
	for _, item := range items {
		// A tree that is resolved below is no pin that anybody approved.
		if unmet, held := lists.Judge(item.Subject, time.Now()).First(allowlist.Unmet); held && !item.Judged {
			unmet.Detail += "; `trust review --user` can pin and confine those in your own config"
			return g.block(item, unmet, "was not started")
		}
	}
	failures := g.resolveTrees(ctx, lists, index, items)
	var findings []auditlog.Entry
	for _, item := range items {
		verdict := lists.Judge(item.Subject, time.Now())
		if denial, denied := verdict.First(allowlist.Denied); denied {
			return g.block(item, denial, "was not started")
		}
		if err := g.refuseMalware(index, item, "was not started"); err != nil {
			return err
		}
		if err := g.admitUnresolved(index, item, failures); err != nil {
			return err
		}
		for _, finding := range verdict {
			if finding.Unchecked != "" {
				if err := g.unchecked(item, finding, failures); err != nil {
					return err
				}
			}
			if finding.Outcome == allowlist.Audited && !item.Judged {
				g.Notify(safetext.Redact(item.Name + " is " + finding.String()))
				findings = append(findings, g.entry("finding", item, finding))
			}
		}
	}
	_ = auditlog.AppendFolded(g.Dirs, findings...) // a list that only audits stops nothing
	return nil
}

// unchecked refuses an item whose tree could hold anything, unless that can be left to its shim.
func (g Guard) unchecked(item Item, finding allowlist.Finding, failures map[string]string) error {
	why := "it cannot be resolved"
	for _, launch := range item.Launches {
		for _, cause := range []string{launch.Unpinnable, failures[launch.Key()]} {
			if cause != "" && launch.Pin == nil {
				why = cause
			}
		}
	}
	detail := fmt.Sprintf("the list denies packages, and the dependencies of %s cannot be checked: %s", finding.Unchecked, why)
	if item.Shimmed {
		g.Notify(safetext.Redact(fmt.Sprintf("%s may not start under allowlist %q: %s", item.Name, finding.List, detail)))
		return nil
	}
	return g.block(item, allowlist.Finding{List: finding.List, Serial: finding.Serial, Outcome: allowlist.Denied, Detail: detail}, "was not started")
}

// block logs a denial, and returns it as an error. It stands even if the log cannot be written.
func (g Guard) block(item Item, denial allowlist.Finding, outcome string) error {
	entry := g.entry("block", item, denial)
	entry.Detail = item.Name + " " + outcome + ": " + entry.Detail
	_ = auditlog.AppendFolded(g.Dirs, entry)
	return fault.New(fault.Denied, "%s", safetext.Line(safetext.Redact(fmt.Sprintf("%s %s: it is %s", item.Name, outcome, denial))))
}

func (g Guard) entry(event string, item Item, finding allowlist.Finding) auditlog.Entry {
	entry := finding.LogEntry(event)
	entry.Root, entry.Items = g.Root, []string{item.Name}
	return entry
}

// LaunchEntries returns a record for each package that the item starts. The detail says how it is started.
func (g Guard) LaunchEntries(lists allowlist.Lists, item Item, detail string) []auditlog.Entry {
	var entries []auditlog.Entry
	verdict := lists.Judge(item.Subject, time.Now())
	// The list that has most to say about it is the one to name.
	i := slices.IndexFunc(verdict, func(f allowlist.Finding) bool { return f.Outcome != allowlist.Unlisted || f.Exception != "" })
	for _, launch := range item.Launches {
		one := allowlist.Subject{Launches: []allowlist.Launch{launch}}
		packages := one.Packages()
		if launch.Name == "" || launch.Indirect {
			continue
		}
		entry := auditlog.Entry{
			Event: "launch", Root: g.Root, Detail: detail, Package: packages[0],
			Dependencies: slices.Compact(slices.Sorted(slices.Values(append(one.Dependencies(), packages[1:]...)))),
		}
		if len(verdict) > 0 {
			finding := verdict[max(i, 0)]
			entry.List, entry.Serial, entry.Reason = finding.List, finding.Serial, finding.Exception
		}
		entries = append(entries, entry)
	}
	return entries
}
