package repeat

import (
	"crypto/sha256"
	"reflect"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

func sample() *Record {
	now := time.Unix(1_800_000_000, 5).UTC()
	return &Record{
		Key: Key{1}, From: now, Until: now.Add(life),
		Allow: Allow{Approved: now.Add(-life), Digest: "sha256:1", JSON: []byte("{}"), Notices: []string{"a", ""}},
		Facts: []inputs.Fact{{Question: inputs.Question{Kind: inputs.File, Subject: "/a\x00b", Limit: 7}, Answer: [32]byte{2}, Failure: "gone"}},
	}
}

func TestARecordReadsBackWholeOrNotAtAll(t *testing.T) {
	data := sample().encode()
	if got := decode(data); !reflect.DeepEqual(got, sample()) {
		t.Fatalf("got %+v", got)
	}
	for i := range data {
		if data[i]++; decode(data) != nil || decode(data[:i]) != nil {
			t.Errorf("damage at byte %d went unnoticed", i)
		}
		data[i]--
	}
}

var sampleFolders = map[string]snapshot.Listed{
	"/a":   {Stamp: snapshot.Stamp{Device: 1, Inode: 1 << 63, Changed: 3}, Entries: 4, Names: []string{"AGENTS.md"}, Folders: []string{"b", "\xff"}},
	"/a/b": {},
}

func TestFoldersReadBackWholeAndForTheirOwnSearch(t *testing.T) {
	data := encodeFolders(sampleFolders, "key")
	if got := decodeFolders(data, "key"); !reflect.DeepEqual(got, sampleFolders) {
		t.Fatalf("got %+v", got)
	}
	if decodeFolders(data, "other") != nil || decodeFolders(data[:len(data)-1], "key") != nil {
		t.Error("another search's folders, or damaged ones, were used")
	}
}

// FuzzDecode gives the decoders bodies with a right checksum.
func FuzzDecode(f *testing.F) {
	f.Add(sample().encode()[len(magic)+sha256.Size:])
	f.Add(encodeFolders(sampleFolders, "key")[len(magic)+sha256.Size:])
	f.Fuzz(func(t *testing.T, body []byte) {
		if folders := decodeFolders(seal(body), "key"); folders != nil && !reflect.DeepEqual(decodeFolders(encodeFolders(folders, "key"), "key"), folders) {
			t.Errorf("%+v do not read back", folders)
		}
		if record := decode(seal(body)); record != nil && !reflect.DeepEqual(decode(record.encode()), record) {
			t.Errorf("%+v does not read back", record)
		}
	})
}
