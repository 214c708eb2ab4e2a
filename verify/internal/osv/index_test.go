package osv

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/trustgate/trustgate/verify/internal/match"
)

// FuzzIndex reads any bytes as a bucket. With one more byte of the file changed, the answer must be an error.
func FuzzIndex(f *testing.F) {
	f.Add([]byte("npm\ta\tMAL-1\t1\tm\t{\"ranges\":[[{\"introduced\":\"1.0.0\"}]]}\nnpm\t\tGHSA-1\t2\tw\t\n"), uint(5), byte(1))
	head := &Head{ID: "a", Buckets: 1, folder: f.TempDir()}
	if err := os.MkdirAll(filepath.Dir(head.indexPath()), 0o700); err != nil {
		f.Fatal(err)
	}
	find := func(t *testing.T, index []byte) ([]Entry, error) {
		head.Size = int64(len(index))
		if err := os.WriteFile(head.indexPath(), index, 0o600); err != nil {
			t.Fatal(err)
		}
		reader, err := head.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		return reader.Find(match.Package{Type: match.NPM, Name: "a"})
	}
	f.Fuzz(func(t *testing.T, lines []byte, at uint, flip byte) {
		var index []byte
		for _, field := range []uint32{slotSize, uint32(len(lines)), checksum(0, 1, lines)} {
			index = binary.BigEndian.AppendUint32(index, field)
		}
		index = append(index, lines...)
		entries, _ := find(t, index)
		for _, entry := range entries {
			entry.Covers(match.NPM, "1.0.0")
		}
		index[at%uint(len(index))] ^= flip
		if _, err := find(t, index); err == nil && flip != 0 && len(entries) > 0 {
			t.Error("the damage was not noticed")
		}
	})
}
