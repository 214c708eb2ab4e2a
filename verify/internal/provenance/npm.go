// Package provenance checks who published an npm package, a Python file or a container image. An error
// that wraps signed.ErrInvalid means that a signature is wrong; any other, that it could not be checked.
package provenance

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/sigbundle"
	"github.com/trustgate/trustgate/verify/signed"
)

// maxSignatures bounds the signatures or attestations of one artifact.
const maxSignatures = 100

// NPMRelease is one version of an npm package, with what its registry offers for it.
type NPMRelease struct {
	Name, Version string
	// Integrity is the tarball's, as sha512-BASE64.
	Integrity string
	// Published is compared with a key's expiry. It may be zero.
	Published time.Time
	// Keys is the registry's reply at /-/npm/v1/keys.
	Keys []byte
}

// errNoKey is not ErrInvalid: a mirror often passes signatures on without the keys.
var errNoKey = errors.New("the registry does not offer the key that signed it")

func (r NPMRelease) key(id string) (sigbundle.Key, error) {
	var reply struct {
		Keys []struct {
			ID      string     `json:"keyid"`
			Key     []byte     `json:"key"`
			Expires *time.Time `json:"expires"`
		} `json:"keys"`
	}
	if json.Unmarshal(r.Keys, &reply) != nil {
		return sigbundle.Key{}, errNoKey
	}
	for _, offered := range reply.Keys {
		if offered.ID != id {
			continue
		}
		if offered.Expires != nil && r.Published.After(*offered.Expires) {
			return sigbundle.Key{}, sigbundle.Invalid("the registry's key expired on %s, before the release", offered.Expires.Format(time.DateOnly))
		}
		parsed, err := x509.ParsePKIXPublicKey(offered.Key)
		if err != nil {
			return sigbundle.Key{}, fmt.Errorf("the registry's key is malformed: %w", err)
		}
		return sigbundle.NewKey(parsed)
	}
	return sigbundle.Key{}, errNoKey
}

// VerifySignatures checks the registry's own signatures, given as the JSON of dist.signatures.
// Every one whose key is on offer must be right, and there must be one.
func (r NPMRelease) VerifySignatures(signaturesJSON []byte) error {
	var signatures []struct {
		KeyID     string `json:"keyid"`
		Signature []byte `json:"sig"`
	}
	if err := json.Unmarshal(signaturesJSON, &signatures); err != nil || len(signatures) > maxSignatures {
		return sigbundle.Invalid("the registry's signatures are malformed")
	}
	result := errNoKey
	for _, offered := range signatures {
		key, err := r.key(offered.KeyID)
		if errors.Is(err, errNoKey) {
			continue
		} else if err != nil {
			return err
		}
		if key.Verifier.VerifySignature(bytes.NewReader(offered.Signature), strings.NewReader(r.Name+"@"+r.Version+":"+r.Integrity)) != nil {
			return sigbundle.Invalid("the registry's signature does not cover this name, version and content")
		}
		result = nil
	}
	return result
}

// VerifyAttestations checks the registry's reply at dist.attestations.url, and returns the signer of
// its build provenance. Every attestation must be right.
func (r NPMRelease) VerifyAttestations(ctx context.Context, replyJSON []byte, trustedRoot signed.Document) (lockfile.Publisher, error) {
	var reply struct {
		Attestations []struct {
			Bundle json.RawMessage `json:"bundle"`
		} `json:"attestations"`
	}
	if err := json.Unmarshal(replyJSON, &reply); err != nil || len(reply.Attestations) > maxSignatures {
		return lockfile.Publisher{}, errors.New("the registry's reply is not a list of attestations")
	}
	encoded, found := strings.CutPrefix(r.Integrity, "sha512-")
	sum, err := base64.StdEncoding.DecodeString(encoded)
	if !found || err != nil {
		return lockfile.Publisher{}, errors.New("the release has no SHA-512 that an attestation could name")
	}
	var builder lockfile.Publisher
	for _, attestation := range reply.Attestations {
		result, publisher, err := r.verifyAttestation(ctx, attestation.Bundle, sum, trustedRoot)
		if errors.Is(err, errNoKey) {
			continue
		} else if err != nil {
			return lockfile.Publisher{}, err
		}
		subject := "pkg:npm/" + strings.Replace(r.Name, "@", "%40", 1) + "@" + r.Version
		if !attests(result, "sha512", sum, func(name string) bool { return name == subject }) {
			return lockfile.Publisher{}, sigbundle.Invalid("an attestation is not about %s", subject)
		}
		if builder.Identity == "" && strings.HasPrefix(result.Statement.GetPredicateType(), "https://slsa.dev/provenance/") {
			builder = publisher
		}
	}
	if builder.Identity == "" {
		return builder, errors.New("no attestation names who built it")
	}
	return builder, nil
}

// verifyAttestation takes a build's attestation, which has a certificate, or the registry's, which has none.
func (r NPMRelease) verifyAttestation(ctx context.Context, bundleJSON, sum []byte, trustedRoot signed.Document,
) (*verify.VerificationResult, lockfile.Publisher, error) {
	b, err := sigbundle.Parse(bundleJSON)
	if err != nil {
		return nil, lockfile.Publisher{}, err
	}
	artifact := verify.WithArtifactDigest("sha512", sum)
	if !sigbundle.SignedByKey(b) {
		return sigbundle.VerifyCertified(ctx, b, artifact, sigbundle.Anyone(), trustedRoot)
	}
	key, err := r.key(b.GetVerificationMaterial().GetPublicKey().GetHint())
	if err != nil {
		return nil, lockfile.Publisher{}, err
	}
	result, err := key.Verify(ctx, b, artifact, trustedRoot)
	return result, lockfile.Publisher{}, err
}

// attests reports whether one subject of a verified statement has both the digest and the name.
// The statement must come from the result: only there is it sure to be the one that was signed.
func attests(result *verify.VerificationResult, algorithm string, sum []byte, named func(string) bool) bool {
	for _, subject := range result.Statement.GetSubject() {
		if named(subject.GetName()) && strings.EqualFold(subject.GetDigest()[algorithm], hex.EncodeToString(sum)) {
			return true
		}
	}
	return false
}
