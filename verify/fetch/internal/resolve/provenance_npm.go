package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/provenance"
	"github.com/trustgate/trustgate/verify/signed"
)

func (s *Supplier) npmProvenance(ctx context.Context, scratch string, pin *lockfile.Pin,
	root signed.Document) (lockfile.Provenance, lockfile.Publisher, error) {
	var nobody lockfile.Publisher
	manifest, err := s.npmRelease(ctx, scratch, pin.Name, pin.Version)
	if errors.Is(err, errUnreadable) {
		// The answer may hold a wrong signature, so this is more than a check that could not be made.
		err = fmt.Errorf("%w: %w", signed.ErrInvalid, err)
	}
	if err != nil {
		return "", nobody, err
	}
	pin.Uploader = manifest.uploader()
	if len(manifest.Dist.Signatures) == 0 && manifest.Dist.Attestations == nil {
		return lockfile.ProvenanceNone, nobody, nil
	}
	settings, err := s.npmConfig(ctx, scratch)
	if err != nil {
		return "", nobody, err
	}
	registry := settings.registry(pin.Name)
	// The signatures are held against the pinned digest, not the one that the registry gives now.
	own, _ := pin.Root()
	if len(own.Digests) != 1 {
		return "", nobody, errors.New("the pin does not have exactly one digest that a signature could cover")
	}
	release := provenance.NPMRelease{Name: pin.Name, Version: pin.Version, Integrity: own.Digests[0]}
	release.Published = manifest.published(pin.Version)
	// With no keys the registry's own signatures stay unchecked, and the build's provenance can still verify.
	release.Keys, _, _ = download(ctx, registry+"/-/npm/v1/keys", "application/json")

	signatures, err := json.Marshal(manifest.Dist.Signatures)
	if err == nil {
		err = release.VerifySignatures(signatures)
	}
	if manifest.Dist.Attestations == nil || errors.Is(err, signed.ErrInvalid) {
		return lockfile.ProvenanceRegistry, nobody, err
	}
	// As in npm, they are asked of the user's registry, whichever host the manifest names.
	attestations, _, err := download(ctx, registry+"/-/npm/v1/attestations/"+strings.Replace(pin.Name, "/", "%2f",
		1)+"@"+pin.Version, "application/json")
	if err != nil {
		return "", nobody, err
	}
	publisher, err := release.VerifyAttestations(ctx, attestations, root)
	return lockfile.ProvenanceVerified, publisher, err
}
