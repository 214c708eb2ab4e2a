package liststore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trustgate/trustgate/verify/internal/match"
)

const indexMagic = "trustgate allowlist index "

// NewestSchema is the latest schema of a list that this version reads.
const NewestSchema = 2

// Index is a compiled list.
type Index struct {
	Header
	data, lines []byte
}

// Bytes returns the index as it is stored.
func (x *Index) Bytes() []byte { return x.data }

// fieldGroups encodes an entry as runs of fields, each of which other entries may repeat.
func (e Entry) fieldGroups() []string {
	each := func(letter string, values ...string) (text string) {
		for _, value := range values {
			for _, escape := range [][2]string{{"%", "%25"}, {"\t", "%09"}, {"\n", "%0A"}} {
				value = strings.ReplaceAll(value, escape[0], escape[1])
			}
			text += "\t" + letter + value
		}
		return text
	}
	when := func(present bool, letter, value string) string {
		if !present {
			return ""
		}
		return each(letter, value)
	}
	given := func(letter, value string) string { return when(value != "", letter, value) }
	terms := when(e.Deny, "d", "") + when(e.Preapprove, "y", "") + given("u", e.Issuer) + each("a", e.Args...) + each("e", e.Env...)
	if e.Range != nil {
		terms += each("r", strings.Join(e.Range.Releases, " ")+"|"+strings.Join(e.Range.Prereleases, " "))
	}
	if e.Except != nil {
		terms += each("z", asJSON(e.Except))
	}
	if e.Grants != nil {
		terms += each("p", asJSON(e.Grants))
	}
	terms += each("g", e.Groups...) + when(!e.Expires.IsZero(), "l", e.Expires.Format(time.RFC3339Nano))
	own := each("n", strconv.Itoa(e.Number)) + given("s", e.Name) + given("v", e.Version) + given("c", e.Content)
	if e.Value != nil {
		own += each("x", *e.Value)
	}
	return []string{own, terms + given("t", e.Versions), given("i", e.Identity), given("w", e.Reason)}
}

// asJSON is for values that always have a JSON form.
func asJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// Encode writes an index. No key may hold a control character.
func Encode(schema int64, header Header, entries []Entry) ([]byte, error) {
	const worthSharing = 10
	entries = append(slices.Clip(entries), treeMarks(entries)...)
	groups, uses := make([][]string, len(entries)), map[string]int{}
	for i, entry := range entries {
		if strings.ContainsFunc(entry.Key, func(r rune) bool { return r < ' ' }) {
			return nil, fmt.Errorf("%s has a control character", entry)
		}
		groups[i] = entry.fieldGroups()
		for _, group := range groups[i] {
			uses[group]++
		}
	}
	var lines [][2]string
	shared := map[string]string{}
	for i, entry := range entries {
		fields := ""
		for _, group := range groups[i] {
			if uses[group] > 1 && len(group) >= worthSharing {
				if shared[group] == "" {
					shared[group] = "&" + strconv.Itoa(len(shared))
					lines = append(lines, [2]string{shared[group], group})
				}
				group = "\t" + shared[group]
			}
			fields += group
		}
		lines = append(lines, [2]string{entry.Key, fields})
	}
	slices.SortStableFunc(lines, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	out := bytes.NewBuffer(fmt.Appendf(nil, "%s%d\n", indexMagic, schema))
	err := json.NewEncoder(out).Encode(header)
	for _, line := range lines {
		out.WriteString(line[0] + line[1] + "\n")
	}
	return out.Bytes(), err
}

// Decode opens an index. It keeps data.
func Decode(data []byte) (*Index, error) {
	rest, found := bytes.CutPrefix(data, []byte(indexMagic))
	schema, rest, _ := bytes.Cut(rest, []byte("\n"))
	if n, _ := strconv.Atoi(string(schema)); !found || n < 1 || n > NewestSchema || !bytes.HasSuffix(rest, []byte("\n")) {
		return nil, errors.New("is not an index that this version reads")
	}
	header, lines, _ := bytes.Cut(rest, []byte("\n"))
	index := &Index{data: data, lines: lines}
	if err := json.Unmarshal(header, &index.Header); err != nil {
		return nil, fmt.Errorf("has a damaged header: %w", err)
	}
	return index, nil
}

// linesWith returns the lines that start with prefix, by binary search over the bytes.
func (x *Index) linesWith(prefix string) (found []string) {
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
	for line := range bytes.Lines(x.lines[low:]) {
		if !bytes.HasPrefix(line, want) {
			break
		}
		found = append(found, string(line[:len(line)-1]))
	}
	return found
}

// Find returns the entries with this key.
func (x *Index) Find(key string) []Entry { return x.Scan(key + "\t") }

// All returns every entry.
func (x *Index) All() []Entry {
	return slices.DeleteFunc(x.Scan(""), func(e Entry) bool { return strings.HasPrefix(e.Key, "&") || strings.HasPrefix(e.Key, treePrefix) })
}

// Scan returns the entries whose line starts with prefix.
func (x *Index) Scan(prefix string) (entries []Entry) {
	for _, line := range x.linesWith(prefix) {
		key, fields, _ := strings.Cut(line, "\t")
		entry := Entry{Key: key}
		if !x.readFields(&entry, fields, true) {
			entry = Entry{Key: key, Deny: true, Reason: "the cached entry is damaged"}
		}
		entries = append(entries, entry)
	}
	return entries
}

func (x *Index) readFields(e *Entry, fields string, mayShare bool) (ok bool) {
	for field := range strings.SplitSeq(fields, "\t") {
		if field == "" {
			return false
		}
		var err error
		switch value := match.Unescape(field[1:]); field[0] {
		case '&':
			if lines := x.linesWith(field + "\t"); !mayShare || len(lines) != 1 || !x.readFields(e, lines[0][len(field)+1:], false) {
				return false
			}
		case 'n':
			e.Number, _ = strconv.Atoi(value)
		case 'd':
			e.Deny = true
		case 'y':
			e.Preapprove = true
		case 'a':
			e.Args = append(e.Args, value)
		case 'e':
			e.Env = append(e.Env, value)
		case 'g':
			e.Groups = append(e.Groups, value)
		case 'l':
			err = e.Expires.UnmarshalText([]byte(value))
		case 'z':
			err = json.Unmarshal([]byte(value), &e.Except)
		case 'p':
			err = json.Unmarshal([]byte(value), &e.Grants)
		case 'x':
			e.Value = &value
		case 'r':
			releases, prereleases, _ := strings.Cut(value, "|")
			e.Range = &match.Range{Releases: strings.Fields(releases), Prereleases: strings.Fields(prereleases)}
		default:
			i := strings.IndexByte("svctiuw", field[0])
			if i < 0 {
				return false
			}
			*[]*string{&e.Name, &e.Version, &e.Content, &e.Versions, &e.Identity, &e.Issuer, &e.Reason}[i] = value
		}
		if err != nil {
			return false
		}
	}
	return true
}
