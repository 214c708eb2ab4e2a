// Package allowlist applies the allowlists that a user or a machine follows. It works offline, and
// trusts only what the companion verified and compiled.
//
// A list is cached as an index, so that a decision decodes only the entries that concern it:
//
//	trustgate allowlist index 1
//	HEADER as JSON
//	KEY <tab> ENTRY as JSON      one line for each entry, sorted by key
//
// The subscription holds the index's SHA-256, which is checked on every load.
package allowlist

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const indexMagic = "trustgate allowlist index 1\n"

// The prefixes of the keys that are not packages.
const (
	urlPrefix     = "url/"
	digestPrefix  = "digest/"
	settingPrefix = "setting/"
)

// The modes.
const (
	Audit   = "audit"
	Advise  = "advise"
	Enforce = "enforce"
)

// Header is what a list says about itself.
type Header struct {
	Name    string    `json:"name"`
	Serial  int64     `json:"serial"`
	Expires time.Time `json:"expires"`
	Mode    string    `json:"mode"`
	Covers  []string  `json:"covers"`
	Contact string    `json:"contact"`
	Allows  int       `json:"allows"`
	Denies  int       `json:"denies"`
}

func (h Header) String() string {
	return fmt.Sprintf("allowlist %q (serial %d, %s, %d allow and %d deny entries, expires %s)",
		h.Name, h.Serial, h.Mode, h.Allows, h.Denies, h.Expires.UTC().Format(time.DateOnly))
}

// Expired reports whether the list has lapsed at the given time.
func (h Header) Expired(now time.Time) bool { return !now.Before(h.Expires) }

// Entry is a compiled entry. The short names keep the index, which is hashed on every load, small.
type Entry struct {
	Key  string `json:"-"`
	Deny bool   `json:"d,omitempty"`
	// Number counts from 1 among the allows, or among the denies.
	Number int `json:"n"`
	// Name is a package's name, a URL or a setting, where the key does not spell it.
	Name string `json:"s,omitempty"`
	// Version is one exact version, Content a commit or image digest, and Versions the source of Range.
	Version    string   `json:"v,omitempty"`
	Content    string   `json:"c,omitempty"`
	Versions   string   `json:"t,omitempty"`
	Range      *Range   `json:"r,omitempty"`
	Identity   string   `json:"i,omitempty"`
	Issuer     string   `json:"u,omitempty"`
	Value      *string  `json:"x,omitempty"`
	Preapprove bool     `json:"p,omitempty"`
	Args       []string `json:"a,omitempty"`
	Env        []string `json:"e,omitempty"`
	Reason     string   `json:"w,omitempty"`
}

// String names the entry as its author would look for it.
func (e Entry) String() string {
	verb := "allow"
	if e.Deny {
		verb = "deny"
	}
	kind, name, _ := strings.Cut(e.Key, "/")
	if e.Name != "" {
		name = e.Name
	}
	switch kind + "/" {
	case urlPrefix, digestPrefix:
	case settingPrefix:
		if e.Value != nil {
			name += " = " + *e.Value
		}
	default:
		name = strings.TrimSpace(Package{Type: kind, Name: name, Version: e.Version + e.Content}.String() + " " + e.Versions)
	}
	return fmt.Sprintf("%s entry %d (%s)", verb, e.Number, name)
}

// DigestKey is the index key of a digest.
func DigestKey(digest string) string {
	if strings.HasPrefix(strings.ToLower(digest), "sha256:") {
		digest = strings.ToLower(digest)
	}
	return digestPrefix + digest
}

// SettingKey is the index key of a setting.
func SettingKey(agent, key string) string { return settingPrefix + strings.ToLower(agent+":"+key) }

// Index is a compiled list. It is not safe for concurrent use.
type Index struct {
	Header
	data, lines []byte
	// decoded holds the entries found so far, since several agents usually read one item.
	decoded map[string][]Entry
}

// Bytes returns the index as it is stored.
func (x *Index) Bytes() []byte { return x.data }

// Encode writes an index. No key may hold a control character.
func Encode(header Header, entries []Entry) ([]byte, error) {
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	out := bytes.NewBufferString(indexMagic)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(header)
	for _, entry := range entries {
		if strings.ContainsFunc(entry.Key, func(r rune) bool { return r < ' ' }) {
			return nil, fmt.Errorf("%s has a control character", entry)
		}
		out.WriteString(entry.Key + "\t")
		err = errors.Join(err, encoder.Encode(entry))
	}
	return out.Bytes(), err
}

// Decode opens an index. It keeps data.
func Decode(data []byte) (*Index, error) {
	rest, found := bytes.CutPrefix(data, []byte(indexMagic))
	if !found || !bytes.HasSuffix(rest, []byte("\n")) {
		return nil, errors.New("is not an index that this version reads")
	}
	header, lines, _ := bytes.Cut(rest, []byte("\n"))
	index := &Index{data: data, lines: lines, decoded: map[string][]Entry{}}
	if err := json.Unmarshal(header, &index.Header); err != nil {
		return nil, fmt.Errorf("has a damaged header: %w", err)
	}
	// The first decoding of an entry is by far the slowest, and here it is off the decision's own path.
	if first, _, found := bytes.Cut(lines, []byte("\t")); found {
		index.find(string(first))
	}
	return index, nil
}

// find returns the entries with this key.
func (x *Index) find(key string) []Entry { return x.scan(key + "\t") }

// scan returns the entries whose line starts with prefix, by binary search over the bytes.
func (x *Index) scan(prefix string) []Entry {
	if entries, found := x.decoded[prefix]; found {
		return slices.Clone(entries)
	}
	want := []byte(prefix)
	low, high := 0, len(x.lines) // both are always at the start of a line
	for low < high {
		start := low + bytes.LastIndexByte(x.lines[low:(low+high)/2], '\n') + 1
		if bytes.Compare(x.lines[start:], want) < 0 {
			low = start + bytes.IndexByte(x.lines[start:], '\n') + 1
		} else {
			high = start
		}
	}
	var entries []Entry
	for line := range bytes.Lines(x.lines[low:]) {
		if !bytes.HasPrefix(line, want) {
			break
		}
		key, encoded, _ := bytes.Cut(line, []byte("\t"))
		entry := Entry{Key: string(key)}
		if json.Unmarshal(encoded, &entry) != nil {
			entry = Entry{Key: string(key), Deny: true, Reason: "the cached entry is damaged"}
		}
		entries = append(entries, entry)
	}
	if entries != nil {
		x.decoded[prefix] = slices.Clone(entries)
	}
	return entries
}
