package publish_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/trustgate/trustgate/internal/dev/examplehome"
	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/allowlist/publish"
	"github.com/trustgate/trustgate/verify/fetch"
	"github.com/trustgate/trustgate/verify/signed"
)

// This drafts a list and signs it, follows it, and syncs after a change.
func Example() {
	defer examplehome.Use()()
	private, public := sigstoretest.KeyPair() // as from `cosign generate-key-pair`
	options := publish.SignOptions{
		Signer: func(list []byte) ([]byte, error) {
			return signed.SignWithKey(list, private, []byte(sigstoretest.Password))
		},
		CheckSetting: trust.CheckSetting,
	}

	draft := publish.Draft{Name: "acme", Mode: "advise", Expires: time.Now().AddDate(0, 3, 0)}
	if _, err := draft.Create("acme.toml"); err != nil {
		log.Fatal(err)
	}
	if _, err := publish.Sign("acme.toml", options); err != nil {
		log.Fatal(err)
	}
	list, err := fetch.FollowList(context.Background(), fetch.ListRequest{Source: "acme.toml", Keys: []string{string(public)}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("following", list.Name, "at serial", list.Serial)

	options.Bump = true
	if _, err := publish.Sign("acme.toml", options); err != nil {
		log.Fatal(err)
	}
	synced, err := fetch.SyncLists(context.Background(), fetch.SyncOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("now at serial", synced[0].Serial)
	// Output:
	// following acme at serial 1
	// now at serial 2
}
