package repeat

import (
	"crypto/sha256"
	"reflect"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
)

func sample() *Record {
	now := time.Unix(1_800_000_000, 5).UTC()
	return &Record{
		Key: Key{1}, From: now, Until: now.Add(life), Approved: now.Add(-life), Digest: "sha256:1", Notices: []string{"a", ""},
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

// FuzzDecode gives the decoder bodies with a right checksum.
func FuzzDecode(f *testing.F) {
	f.Add(sample().encode()[len(magic)+sha256.Size:])
	f.Fuzz(func(t *testing.T, body []byte) {
		if record := decode(seal(body)); record != nil && !reflect.DeepEqual(decode(record.encode()), record) {
			t.Errorf("%+v does not read back", record)
		}
	})
}
