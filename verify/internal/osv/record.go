package osv

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/trustgate/trustgate/verify/internal/match"
)

// Ecosystem pairs a type of package with OSV's name for it, which is also its folder in a source.
type Ecosystem struct{ Type, Name string }

// Ecosystems are those whose packages both pins and OSV name.
var Ecosystems = []Ecosystem{{match.NPM, "npm"}, {match.PyPI, "PyPI"}, {match.Go, "Go"}}

// MaxRecord bounds one record's JSON.
const MaxRecord = 16 << 20

const maxID, maxSummary, maxSeverity = 128, 200, 20

// record is what we use of the OSV schema.
type record struct {
	ID, Summary, Modified, Withdrawn string
	Affected                         []struct {
		Package  struct{ Ecosystem, Name string }
		Versions []string
		Ranges   []struct {
			Type   string
			Events []Event
		}
	}
	// The schema leaves its shape to each database.
	Specific json.RawMessage `json:"database_specific"`

	modified, withdrawn time.Time
}

// Event is one boundary of a range of versions. One of its fields is set.
type Event struct {
	Introduced   string `json:"introduced,omitempty"`
	Fixed        string `json:"fixed,omitempty"`
	LastAffected string `json:"last_affected,omitempty"`
	Limit        string `json:"limit,omitempty"`
}

// Entry is what one record says about one package.
type Entry struct {
	ID      string `json:"-"`
	Malware bool   `json:"-"`

	Summary  string    `json:"summary,omitempty"`
	Severity string    `json:"severity,omitempty"`
	Versions []string  `json:"versions,omitempty"`
	Ranges   [][]Event `json:"ranges,omitempty"`
}

// ValidID reports whether an ID is safe in a path, a URL and a line of the index.
func ValidID(id string) bool {
	return id != "" && id[0] != '.' && len(id) <= maxID && match.ConsistsOf(id, "-_.:")
}

func parseRecord(data []byte) (r record, err error) {
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("is not an OSV record: %w", err)
	}
	if !ValidID(r.ID) {
		return r, errors.New("is not an OSV record: it has no usable id")
	}
	date := func(field, text string) time.Time {
		when, failure := time.Parse(time.RFC3339, text)
		if text != "" && failure != nil {
			err = fmt.Errorf("is not an OSV record: its %s is not a time", field)
		}
		return when
	}
	r.modified, r.withdrawn = date("modified", r.Modified), date("withdrawn", r.Withdrawn)
	return r, err
}

// entries returns what the record says about the packages of one ecosystem, by their normal names.
func (r record) entries(ecosystem Ecosystem) map[string]Entry {
	var specific struct {
		Severity string
		CWEs     []string `json:"cwe_ids"`
	}
	_ = json.Unmarshal(r.Specific, &specific) // a field of another shape is left out
	// GitHub's records of hijacked releases have no MAL ID, but the weakness "embedded malicious code".
	malware := strings.HasPrefix(r.ID, "MAL-") || slices.Contains(specific.CWEs, "CWE-506")
	entries := map[string]Entry{}
	for _, affected := range r.Affected {
		name := match.Package{Type: ecosystem.Type, Name: affected.Package.Name}.NormalName()
		usable := name != "" && len(name) <= match.MaxName && !strings.ContainsFunc(name, unicode.IsControl)
		if !usable || !strings.EqualFold(affected.Package.Ecosystem, ecosystem.Name) {
			continue
		}
		entry := entries[name]
		entry.ID, entry.Malware = r.ID, malware
		entry.Summary, entry.Severity = clip(r.Summary, maxSummary), strings.ToLower(clip(specific.Severity, maxSeverity))
		entry.Versions = append(entry.Versions, affected.Versions...)
		for _, versions := range affected.Ranges {
			if versions.Type != "GIT" && len(versions.Events) > 0 {
				entry.Ranges = append(entry.Ranges, versions.Events)
			}
		}
		entries[name] = entry
	}
	return entries
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

func (e Event) version() string { return e.Introduced + e.Fixed + e.LastAffected + e.Limit }

// fromStart reports whether the event stands before every version, prereleases of 0.0.0 included.
func (e Event) fromStart() bool { return e.Introduced == "0" }

// Covers says whether a release is affected. It is Maybe if a version cannot be placed among the others.
func (e Entry) Covers(kind, version string) match.Answer {
	if e.CoversAll() {
		return match.Yes
	}
	for _, listed := range e.Versions {
		if order, ok := match.Compare(kind, listed, version); listed == version || ok && order == 0 {
			return match.Yes
		}
	}
	answer := match.No
	for _, events := range e.Ranges {
		switch inRange(kind, events, version) {
		case match.Yes:
			return match.Yes
		case match.Maybe:
			answer = match.Maybe
		}
	}
	return answer
}

// CoversAll reports whether every release is affected. So it is for malware that names no versions.
func (e Entry) CoversAll() bool {
	return e.Malware && len(e.Versions)+len(e.Ranges) == 0 || slices.ContainsFunc(e.Ranges, func(events []Event) bool {
		return len(events) == 1 && events[0].fromStart()
	})
}

// CoversNewest reports whether a range has no end, so that whatever is published last is affected.
func (e Entry) CoversNewest(kind string) bool {
	const beyondAll = "999999999999.0.0"
	return e.Covers(kind, beyondAll) == match.Yes
}

// inRange walks the events in order, as the OSV schema prescribes.
func inRange(kind string, events []Event, version string) match.Answer {
	comparable := true
	compare := func(a, b string) int {
		order, ok := match.Compare(kind, a, b)
		comparable = comparable && ok
		return order
	}
	inside, limited, belowLimit := false, false, false
	var bounds []Event
	for _, event := range events {
		switch {
		case event.fromStart():
			inside = true
		case event.Limit != "":
			limited, belowLimit = true, belowLimit || event.Limit == "*" || compare(version, event.Limit) < 0
		default:
			bounds = append(bounds, event)
		}
	}
	slices.SortStableFunc(bounds, func(a, b Event) int {
		if order := compare(a.version(), b.version()); order != 0 {
			return order
		}
		// A last affected version ends the range after itself, and so after any other event there.
		return min(len(a.LastAffected), 1) - min(len(b.LastAffected), 1)
	})
	for _, event := range bounds {
		if order := compare(version, event.version()); order > 0 || order == 0 && event.LastAffected == "" {
			inside = event.Introduced != ""
		}
	}
	if !comparable {
		return match.Maybe
	}
	return match.Certain(inside && (!limited || belowLimit))
}
