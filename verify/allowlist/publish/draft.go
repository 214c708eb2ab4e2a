package publish

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/internal/listfile"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// maxPlaces is how many of the places that use an entry its comment names.
const maxPlaces = 3

// Draft collects allow entries for the servers and plugins that are in use.
type Draft struct {
	Name, Mode, Contact string
	Expires             time.Time
	entries             map[string]*draftEntry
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
	if why := s.NeedsDigest(); why != "" {
		return nil, nil, why
	}
	for _, url := range s.Packages() {
		p, err := match.ParsePackageURL(url)
		if err != nil {
			return nil, nil, "it has no package URL"
		}
		version, _ := p.Semantic()
		lines, versions = append(lines, "package = "+quote(match.Package{Type: p.Type, Name: p.Name}.String())), append(versions, version)
	}
	if s.URL != "" {
		url, ok := match.EntryURL(s.URL)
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

// Create writes the draft to a new file, for a person to read before it is signed.
func (d *Draft) Create(path string) (allowlist.Header, error) {
	data := d.text()
	list, err := listfile.Parse(path, data)
	if err != nil {
		return allowlist.Header{}, fault.New(fault.Usage, "%w", errors.Unwrap(err))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return list.Header, fault.New(fault.Usage, "%s exists; edit it, or name another file", path)
	} else if err != nil {
		return list.Header, err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return list.Header, err
}

func (d *Draft) text() []byte {
	out := fmt.Appendf(nil, `schema = 2
name = %s
serial = 1
expires = %s
# audit only reports, advise applies the denies, and enforce also denies unlisted servers and plugins.
mode = %s
`, quote(d.Name), d.Expires.UTC().Format(time.RFC3339), quote(d.Mode))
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
		if !entry.anyVersion && listfile.IsRange(versions) {
			out = fmt.Appendf(out, "versions = %s\n", quote(versions))
		}
	}
	return out
}
