package listfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/allowlist"
	"github.com/trustgate/trustgate/internal/safetext"
)

// maxPlaces is how many of the places that use an entry its comment names.
const maxPlaces = 3

// Draft collects allow entries for the servers and plugins that are in use.
type Draft struct {
	Name, Mode, Contact string
	// Expires is a TOML value.
	Expires string
	entries map[string]*draftEntry
}

type draftEntry struct {
	places, versions []string
	// anyVersion is set by a use whose version is unresolved, or is not a semantic one.
	anyVersion bool
}

// Add lists what a subject needs to pass enforcement. The place, where it was seen, goes into a comment.
func (d *Draft) Add(place string, s allowlist.Subject) {
	if s.Role != "server" && s.Role != "plugin" {
		return
	}
	lines, versions, why := draftLines(s)
	if why != "" {
		lines, versions = []string{"digest = " + quote(s.Digest)}, []string{""}
		place += " (by digest, since " + why + ")"
	}
	if d.entries == nil {
		d.entries = map[string]*draftEntry{}
	}
	for i, line := range lines {
		if d.entries[line] == nil {
			d.entries[line] = &draftEntry{}
		}
		entry := d.entries[line]
		entry.places, entry.versions = append(entry.places, place), append(entry.versions, versions[i])
		entry.anyVersion = entry.anyVersion || versions[i] == ""
	}
}

// draftLines returns the first line of each entry with its version, or why only a digest will do.
func draftLines(s allowlist.Subject) (lines, versions []string, why string) {
	if why := s.Impurity(); why != "" {
		return nil, nil, why
	}
	for _, launch := range s.Launches {
		for _, p := range append([]allowlist.Package{launch.Package()}, launch.Companions()...) {
			name := allowlist.Package{Type: p.Type, Name: p.NormalName()}.String()
			if _, err := allowlist.ParsePackageURL(name); err != nil {
				return nil, nil, "it has no package URL"
			}
			version, _ := p.Semantic()
			lines, versions = append(lines, "package = "+quote(name)), append(versions, version)
		}
	}
	if s.URL != "" {
		url, ok := allowlist.EntryURL(s.URL)
		if !ok || safetext.Redact(url) != url || strings.Contains(url, "<") {
			return nil, nil, "its URL holds a variable or a secret"
		}
		lines, versions = append(lines, "url = "+quote(url)), append(versions, "")
	}
	return lines, versions, ""
}

// quote writes a TOML string in plain ASCII.
func quote(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case r < ' ' || r > '~':
			fmt.Fprintf(&out, `\U%08X`, r)
		default:
			out.WriteRune(r)
		}
	}
	return `"` + out.String() + `"`
}

// Bytes writes the draft as a list.
func (d *Draft) Bytes() []byte {
	out := fmt.Appendf(nil, `schema = 1
name = %s
serial = 1
expires = %s
# audit only reports, advise applies the denies, and enforce also denies unlisted servers and plugins.
mode = %s
`, quote(d.Name), d.Expires, quote(d.Mode))
	if d.Contact != "" {
		out = fmt.Appendf(out, "contact = %s\n", quote(d.Contact))
	}
	for _, line := range slices.Sorted(maps.Keys(d.entries)) {
		entry := d.entries[line]
		out = append(out, '\n')
		places := slices.Compact(slices.Sorted(slices.Values(entry.places)))
		for _, place := range places[:min(len(places), maxPlaces)] {
			out = fmt.Appendf(out, "# %s\n", safetext.Line(safetext.Redact(place)))
		}
		if len(places) > maxPlaces {
			out = fmt.Appendf(out, "# and %d more\n", len(places)-maxPlaces)
		}
		out = fmt.Appendf(out, "[[allow]]\n%s\n", line)
		versions := strings.Join(slices.Compact(slices.Sorted(slices.Values(entry.versions))), " || ")
		if _, err := compileRange(versions, false); !entry.anyVersion && err == nil {
			out = fmt.Appendf(out, "versions = %s\n", quote(versions))
		}
	}
	return out
}
