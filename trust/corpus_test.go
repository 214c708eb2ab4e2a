package trust_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust"
)

// TestCorpus takes agent config from real repositories through a day's use.
func TestCorpus(t *testing.T) {
	for _, name := range []string{"repos", "oddities"} {
		file, err := os.Open(testtool.Shared(t, "corpus/"+name+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		total, withUnknown := 0, 0
		code := map[trust.Reach]int{}
		for decoder := json.NewDecoder(file); decoder.More(); total++ {
			var record struct {
				Repo            string
				Files, Symlinks files
			}
			if err := decoder.Decode(&record); err != nil {
				t.Fatal(err)
			}
			t.Run(name+"/"+record.Repo, func(t *testing.T) {
				f := newFixture(t, record.Files)
				f.link(record.Symlinks)
				if report := f.check(); slices.ContainsFunc(report.Items, func(item trust.Item) bool { return item.Kind == trust.KindUnknown }) {
					withUnknown++
					t.Log(describe(report))
				}
				approved := f.approve(trust.Approval{})
				for _, item := range approved.Items {
					if item.Kind == trust.KindCode {
						code[item.Reach]++
					}
				}
				digest := approved.Digest
				f.expect(trust.Allow)
				f.write(files{"src/unrelated.go": "package src\n", "NOTES.txt": "Hello.\n"})
				if f.expect(trust.Allow).Digest != digest {
					t.Error("an unrelated edit changed the digest")
				}
			})
		}
		t.Logf("%s: %d of %d have an unknown item", name, withUnknown, total)
		if t.Logf("%s: %d code items are covered, and %d open", name, code[trust.ReachCovered], code[trust.ReachOpen]); code[""] > 0 {
			t.Errorf("%d code items are neither", code[""])
		}
		if name == "repos" && withUnknown*10 > total {
			t.Error("more than one repository in ten has an unknown item")
		}
	}
}
