package advisory_test

import (
	"fmt"
	"log"
	"time"

	"github.com/trustgate/trustgate/internal/dev/examplehome"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/advisory"
)

// Package fetch has an example that fills the index.
func ExampleIndex_Match() {
	defer examplehome.Use()()
	index, err := advisory.Load(advisory.Options{})
	if err != nil {
		log.Fatal(err)
	}
	use := advisory.Use{Launch: lockfile.Launches([]string{"npx", "-y", "docs-mcp@1.2.3"})[0]}
	matches, err := index.Match(use)
	if err != nil {
		log.Fatal(err)
	}
	// No matches mean nothing without data.
	data, _ := index.Covers(use.Ecosystem())
	fmt.Println(len(matches), "matches,", data.Age(time.Now()))
	// Output: 0 matches, not checked
}
