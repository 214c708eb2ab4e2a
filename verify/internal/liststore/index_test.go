package liststore

import (
	"reflect"
	"testing"
)

// FuzzIndex holds that any text comes back from an index as it went in, and that any bytes can be searched.
func FuzzIndex(f *testing.F) {
	f.Add("p npm/a", "a reason that two entries share", "a\tb%0A\n", "&0\twx\np npm/a\t&0\tp{\"hosts\":[\"a\"]}\n")
	f.Add("u a", "", "", "\td\n")
	f.Fuzz(func(t *testing.T, key, reason, word, lines string) {
		if damaged, err := Decode([]byte(indexMagic + "2\n{}\n" + lines)); err == nil {
			damaged.All()
			damaged.Find(key)
		}
		entry := Entry{Key: "p " + key, Number: 1, Reason: reason, Args: []string{word}, Groups: []string{word, reason}}
		data, err := Encode(2, Header{}, []Entry{entry, {Key: "u", Number: 2, Reason: reason}})
		if err != nil {
			return
		}
		index, err := Decode(data)
		if err != nil {
			t.Fatal(err)
		}
		if found := index.Find(entry.Key); !reflect.DeepEqual(found, []Entry{entry}) {
			t.Errorf("%#v comes back as %#v", entry, found)
		}
	})
}
