package adapter

import "strings"

// Knows reports whether a dotted key is one of the table's, lies below one, or has some below it. Letter case is
// ignored, and a dot may be part of a name, as in an allowlist's entries.
func (t *Table) Knows(key string) bool {
	parts := strings.Split(key, ".")
	for _, r := range t.tree().routes {
		path := strings.Split(strings.ReplaceAll(r.rest, `\.`, "."), ".")
		agree := path[0] != "*"
		for i := range min(len(path), len(parts)) {
			agree = agree && (path[i] == "*" || strings.EqualFold(path[i], parts[i]))
		}
		if agree {
			return true
		}
	}
	return false
}
