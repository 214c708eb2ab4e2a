package allowlist_test

import (
	"fmt"
	"log"
	"time"

	"github.com/trustgate/trustgate/internal/dev/examplehome"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/allowlisttest"
)

func ExampleLists_Judge() {
	defer examplehome.Use()()
	err := allowlisttest.Follow(allowlist.Options{}, `
schema = 2
name = "acme"
serial = 1
expires = 2099-01-01
mode = "advise"
deny = [{ package = "pkg:npm/old-mcp", versions = "<2", reason = "SEC-114" }]`)
	if err != nil {
		log.Fatal(err)
	}

	lists, err := allowlist.Load(allowlist.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, url := range []string{"pkg:npm/old-mcp@1.9.0", "pkg:npm/old-mcp@2.0.0"} {
		subject, err := allowlist.Ask(url)
		if err != nil {
			log.Fatal(err)
		}
		denial, denied := lists.Judge(subject, time.Now()).First(allowlist.Denied)
		fmt.Printf("%s: %v %q\n", url, denied, denial.Reason)
	}
	// Output:
	// pkg:npm/old-mcp@1.9.0: true "SEC-114"
	// pkg:npm/old-mcp@2.0.0: false ""
}
