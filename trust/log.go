package trust

import (
	"iter"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// LogEntry is one record of the log. It always has a Seq, a Time, an Event and its place in the hash chain,
// Previous and Hash. Where they apply it has Host, User, Root, Digest, Detail, Items, Package, Dependencies,
// List, Serial, Reason and Repeats.
type LogEntry = auditlog.Entry

// LogOptions choose records. The zero value takes them all.
type LogOptions struct {
	// Events are the kinds to take, such as "launch". None means all.
	Events []string
	// Package is a package URL. It takes the records of that package, and of the launches that depend on it.
	// With no version it means every version. A record whose version is not known counts as a match.
	Package string
	Since   time.Time
	// Verify checks the hash chain of the whole log, and ends with [ErrVerification] if it is broken.
	Verify bool
	// Internal is for this module's own commands. Other programs leave it nil.
	Internal *checking.Options
}

// Log yields the records of what the gate approved, started, blocked and synced for this user, oldest first.
// An error ends it.
func Log(options LogOptions) iter.Seq2[LogEntry, error] {
	return func(yield func(LogEntry, error) bool) {
		dirs, err := checking.Copy(options.Internal).Dirs.OrCurrent()
		if err != nil {
			yield(LogEntry{}, fault.New(fault.Settings, "%w", err))
			return
		}
		wanted, err := options.filter()
		if err != nil {
			yield(LogEntry{}, err)
			return
		}
		for entry, err := range auditlog.Read(dirs, options.Verify) {
			if (err != nil || wanted(entry)) && !yield(entry, err) {
				return
			}
		}
	}
}

func (o LogOptions) filter() (func(LogEntry) bool, error) {
	isPackage, err := allowlist.Matcher(o.Package)
	if o.Package != "" && err != nil {
		return nil, fault.New(fault.Usage, "cannot look for %q: %w", o.Package, err)
	}
	return func(entry LogEntry) bool {
		return !entry.Time.Before(o.Since) && (len(o.Events) == 0 || slices.Contains(o.Events, entry.Event)) &&
			(o.Package == "" || isPackage(entry.Package) || slices.ContainsFunc(entry.Dependencies, isPackage))
	}, nil
}

// LogBlock records that the caller acted on this report's refusal. The detail says what was not started or was
// ended. Each denied item gets a record that names its package, and the list or the advisory.
func (r *Report) LogBlock(detail string) error {
	if r == nil || r.judged == nil {
		return nil
	}
	entries := r.logEntries("block", allowlist.Denied, allowlist.Unmet)
	for f := range r.judged.all {
		if m := f.malware; m != nil && !slices.ContainsFunc(entries, func(e LogEntry) bool { return e.Reason == m.ID && e.Items[0] == f.item.ID }) {
			entries = append(entries, LogEntry{Event: "block", Root: r.Root, Digest: m.Digest, Items: []string{f.item.ID},
				Package: m.Package, Reason: m.ID, Detail: m.String()})
		}
	}
	for i := range entries {
		entries[i].Detail = detail + ": " + entries[i].Detail
	}
	if len(entries) == 0 {
		entry := auditlog.Entry{Event: "block", Root: r.Root, Digest: r.Digest, Detail: detail}
		for _, item := range r.Items {
			if item.Pending() {
				entry.Items = append(entry.Items, item.ID)
			}
		}
		entries = append(entries, entry)
	}
	return auditlog.AppendFolded(r.judged.Env.Dirs, entries...)
}

// logFindings records what the lists only report. Such a list stops nothing, and so neither does a failure here.
func (r *Report) logFindings() {
	if r != nil && r.judged != nil {
		_ = auditlog.AppendFolded(r.judged.Env.Dirs, r.logEntries("finding", allowlist.Audited)...)
	}
}

func (r *Report) logEntries(event string, outcomes ...allowlist.Outcome) (entries []auditlog.Entry) {
	const maxEntries = 50
	for _, item := range r.Items {
		for _, finding := range item.Findings {
			if slices.Contains(outcomes, finding.Outcome) && len(entries) < maxEntries {
				entry := finding.LogEntry(event)
				entry.Root, entry.Digest, entry.Items = r.Root, r.Digest, []string{item.ID}
				entries = append(entries, entry)
			}
		}
	}
	return entries
}
