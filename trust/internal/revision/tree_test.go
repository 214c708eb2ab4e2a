package revision

import (
	"path"
	"strings"
	"testing"
)

// Whatever a tree holds, each name that comes out of it is one step down, and leads to one entry.
func FuzzParseTree(f *testing.F) {
	id := strings.Repeat("\x01", 20)
	f.Add([]byte("100644 b\x00" + id + "40000 a\x00" + id + "120000 a\x00" + id))
	f.Add([]byte("40000 ..\x00" + id + "100644 a/b\x00" + id + "40000 .Git\x00" + id + "160000 \x00" + id))
	f.Add([]byte("100644 short\x00\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := parseTree(data, len(id))
		for _, e := range entries {
			if found, _ := findEntry(entries, e.name); found != e || path.Dir(path.Join("/top", e.name)) != "/top" || strings.EqualFold(e.name, ".git") {
				t.Errorf("got %+v", e)
			}
		}
	})
}
