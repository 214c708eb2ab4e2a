package server

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify"
)

// checkRegistries fails if settings ask for a pinned package from a registry that is not the user's own, since the
// pin may then be of another package with that name. Only the user's npm or uv can tell, so a pass is kept, as an
// empty file in the state folder that is named by the hash of the question.
func (p *Plan) checkRegistries(ctx context.Context, fetcher verify.Fetcher, packages []trust.Package) error {
	for _, member := range packages {
		if !isApproved(member) || len(member.Launch.Registries) == 0 {
			continue
		}
		question := fmt.Appendf(nil, "%s %q", member.Pin.ID(), member.Launch.Registries)
		passed := filepath.Join(p.Dirs.State(), "registries", fmt.Sprintf("%x", sha256.Sum256(question)))
		if _, err := os.Stat(passed); err == nil {
			continue
		}
		known := verify.KnownPin{Pin: *member.Pin, Registries: member.Launch.Registries}
		// A pin with no provenance would have it looked up on the network.
		known.Pin.Provenance = lockfile.ProvenanceUnverified
		answers, err := fetcher.Resolve(ctx, verify.ResolveRequest{Root: p.Root, Known: []verify.KnownPin{known}})
		if err != nil {
			return err
		}
		if answers[0].Pin == nil {
			return fault.New(fault.Unpinned, "the pin of %s may be of the wrong package, so it does not start: %s",
				member.Launch, answers[0].Error)
		}
		_ = statefile.WriteUnsynced(passed, nil) // it only saves time
	}
	return nil
}
