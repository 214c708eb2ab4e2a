package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/provenance"
	"github.com/trustgate/trustgate/verify/signed"
)

func (s *Supplier) npmProvenance(ctx context.Context, scratch string, pin lockfile.Pin, root signed.Document) (lockfile.Provenance, lockfile.Publisher, error) {
	var nobody lockfile.Publisher
	out, err := s.npm(ctx, scratch, "view", "--json", "--", pin.Name+"@"+pin.Version)
	if err != nil {
		return "", nobody, err
	}
	var manifest struct {
		Time map[string]any
		Dist struct {
			Signatures   []json.RawMessage
			Attestations *struct{}
		}
	}
	if err := json.Unmarshal(out, &manifest); err != nil {
		return "", nobody, fmt.Errorf("cannot read npm's answer: %w", err)
	}
	if len(manifest.Dist.Signatures) == 0 && manifest.Dist.Attestations == nil {
		return lockfile.ProvenanceNone, nobody, nil
	}
	registry, err := s.npmRegistry(ctx, scratch, pin.Name)
	if err != nil {
		return "", nobody, err
	}
	// The signatures are held against the pinned digest, not the one that the registry gives now.
	own, _ := pin.Root()
	if len(own.Digests) != 1 {
		return "", nobody, errors.New("the pin does not have exactly one digest that a signature could cover")
	}
	release := provenance.NPMRelease{Name: pin.Name, Version: pin.Version, Integrity: own.Digests[0]}
	published, _ := manifest.Time[pin.Version].(string)
	release.Published, _ = time.Parse(time.RFC3339, published)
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
	attestations, _, err := download(ctx, registry+"/-/npm/v1/attestations/"+strings.Replace(pin.Name, "/", "%2f", 1)+"@"+pin.Version, "application/json")
	if err != nil {
		return "", nobody, err
	}
	publisher, err := release.VerifyAttestations(ctx, attestations, root)
	return lockfile.ProvenanceVerified, publisher, err
}

// npmRegistry asks npm where it gets a package from.
func (s *Supplier) npmRegistry(ctx context.Context, scratch, name string) (string, error) {
	settings := []string{"registry"}
	if scope, _, scoped := strings.Cut(name, "/"); scoped {
		settings = []string{scope + ":registry", "registry"}
	}
	for _, setting := range settings {
		out, err := s.npm(ctx, scratch, "config", "get", setting)
		if err != nil {
			return "", err
		}
		if registry := strings.TrimSpace(string(out)); strings.Contains(registry, "://") {
			return strings.TrimRight(registry, "/"), nil
		}
	}
	return "", errors.New("npm names no registry")
}
