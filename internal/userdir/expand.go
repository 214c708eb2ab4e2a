package userdir

import (
	"os"
	"path/filepath"
	"strings"
)

// Expand returns the path that a manifest's spelling of one of the user's files stands for. That is absolute, or
// starts with ~, ${NAME} or ${NAME:-FALLBACK}. The result is empty if NAME has no value and no fallback. A slash at
// the end stays. Lookup gives a variable's absolute path, or "".
func (d Dirs) Expand(spelling string, lookup func(name string) string) string {
	base, rest := "", spelling
	if name, fallback, after, ok := SplitVariable(spelling); ok {
		switch name {
		case "XDG_CONFIG_HOME":
			base = d.ConfigHome
		case "XDG_DATA_HOME":
			base = d.DataHome
		case "XDG_STATE_HOME":
			base = d.StateHome
		default:
			base = lookup(name)
		}
		if base == "" && fallback == "" {
			return ""
		} else if base == "" {
			base = d.Expand(fallback, lookup)
		}
		rest = after
	} else if after, ok := strings.CutPrefix(spelling, "~"); ok {
		base, rest = d.Home, after
	}
	path := filepath.Join(base, filepath.FromSlash(rest))
	if strings.HasSuffix(spelling, "/") {
		path += "/"
	}
	return path
}

// SplitVariable takes apart a path that starts with ${NAME} or ${NAME:-FALLBACK}.
func SplitVariable(spelling string) (name, fallback, rest string, ok bool) {
	inner, ok := strings.CutPrefix(spelling, "${")
	end := strings.LastIndexByte(inner, '}')
	if !ok || end < 0 {
		return "", "", "", false
	}
	name, fallback, _ = strings.Cut(inner[:end], ":-")
	return name, fallback, inner[end+1:], true
}

// FromEnvironment is a lookup for Expand. It passes over a relative path, which would follow the current folder.
func FromEnvironment(name string) string {
	if value := os.Getenv(name); filepath.IsAbs(value) {
		return value
	}
	return ""
}
