package fetch_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/trustgate/trustgate/internal/dev/examplehome"
	"github.com/trustgate/trustgate/verify/fetch"
)

func ExampleFollowList() {
	key, err := os.ReadFile("../../testdata/formats/allowlist-v2/cosign.pub")
	if err != nil {
		log.Fatal(err)
	}
	source, err := filepath.Abs("../../testdata/formats/allowlist-v2/list.toml") // or an https:// or oci:// address
	if err != nil {
		log.Fatal(err)
	}
	defer examplehome.Use()()

	ctx := context.Background()
	list, err := fetch.FollowList(ctx, fetch.ListRequest{Source: source, Keys: []string{string(key)}, Groups: []string{"platform"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("following", list.Name, "at serial", list.Serial)

	// Later, and as often as you like:
	synced, err := fetch.SyncLists(ctx, fetch.SyncOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("updated:", synced[0].Updated)
	// Output:
	// following acme at serial 43
	// updated: false
}
