// Package sigbundle holds the Sigstore checks that signed files and provenance share.
package sigbundle

import (
	"bytes"
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/trustgate/trustgate/lockfile"
)

// ErrInvalid is wrapped by every error for a signature that was checked and found wrong.
var ErrInvalid = errors.New("invalid signature")

// MediaType is that of the bundles that we write.
const MediaType = "application/vnd.dev.sigstore.bundle.v0.3+json"

// Invalid returns an error that wraps ErrInvalid.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// TrustedRoot reads the document that d supplies.
func TrustedRoot(d func() ([]byte, error)) (*root.TrustedRoot, error) {
	if d == nil {
		return nil, errors.New("a keyless signature needs a trusted root")
	}
	data, err := d()
	if err != nil {
		return nil, err
	}
	trusted, err := root.NewTrustedRootFromJSON(data)
	if err != nil {
		return nil, fmt.Errorf("the trusted root is malformed: %w", err)
	}
	return trusted, nil
}

// Concerns reports whether a bundle claims to be a signature of data. It verifies nothing.
func Concerns(bundleJSON, data []byte) bool {
	b, err := Parse(bundleJSON)
	return err == nil && !Differs(b, data)
}

// Differs reports whether the bundle claims another digest than that of data.
func Differs(b *bundle.Bundle, data []byte) bool {
	claimed, sum := b.GetMessageSignature().GetMessageDigest().GetDigest(), sha256.Sum256(data)
	return len(claimed) == len(sum) && !bytes.Equal(claimed, sum[:])
}

// Parse takes only Sigstore bundles. cosign's older bundle format has allowed forgeries.
func Parse(data []byte) (*bundle.Bundle, error) {
	var b bundle.Bundle
	if err := b.UnmarshalJSON(data); err != nil {
		return nil, Invalid("it is not a Sigstore bundle (cosign 2 needs --new-bundle-format): %w", err)
	}
	return &b, nil
}

// SignedByKey reports whether the bundle names a key, and not a certificate.
func SignedByKey(b *bundle.Bundle) bool { return b.GetVerificationMaterial().GetPublicKey() != nil }

// hasTimestamps must decide UseSignedTimestamps. Otherwise cosign accepts a bad timestamp, and refuses Rekor v2.
func hasTimestamps(b *bundle.Bundle) bool {
	return len(b.GetVerificationMaterial().GetTimestampVerificationData().GetRfc3161Timestamps()) > 0
}

// Anyone is for provenance, where the signer is the result and not a condition.
func Anyone() cosign.Identity { return cosign.Identity{SubjectRegExp: ".+", IssuerRegExp: ".+"} }

// VerifyCertified always requires the transparency log: without it cosign accepts expired intermediates.
func VerifyCertified(ctx context.Context, b *bundle.Bundle, artifact verify.ArtifactPolicyOption, identity cosign.Identity, source func() ([]byte, error),
) (*verify.VerificationResult, lockfile.Publisher, error) {
	trusted, err := TrustedRoot(source)
	if err != nil {
		return nil, lockfile.Publisher{}, err
	}
	options := &cosign.CheckOpts{TrustedMaterial: trusted, Identities: []cosign.Identity{identity}, UseSignedTimestamps: hasTimestamps(b)}
	result, err := cosign.VerifyNewBundle(ctx, options, artifact, b)
	if err != nil {
		return nil, lockfile.Publisher{}, Invalid("%w", err)
	}
	return result, CertifiedPublisher(*result.Signature.Certificate), nil
}

// CertifiedPublisher returns the signer that a certificate names.
func CertifiedPublisher(summary certificate.Summary) lockfile.Publisher {
	publisher := lockfile.Publisher{Identity: summary.SubjectAlternativeName, Issuer: summary.Issuer, Repository: summary.SourceRepositoryURI}
	// Certificates from before 2023 name a GitHub repository only in this way.
	if publisher.Repository == "" && summary.GithubWorkflowRepository != "" {
		publisher.Repository = "https://github.com/" + summary.GithubWorkflowRepository
	}
	return publisher
}

// Key is a public key.
type Key struct {
	Verifier signature.Verifier
	sum      [sha256.Size]byte
}

// ParseKeys reads public keys in PEM.
func ParseKeys(pems []string) ([]Key, error) {
	var keys []Key
	for i, text := range pems {
		parsed, err := cryptoutils.UnmarshalPEMToPublicKey([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("key %d is not a public key in PEM, such as cosign.pub: %w", i+1, err)
		}
		key, err := NewKey(parsed)
		if err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// NewKey readies a key with the algorithm that cosign would use.
func NewKey(key crypto.PublicKey) (Key, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return Key{}, err
	}
	verifier, err := signature.LoadDefaultVerifier(key, *cosign.GetDefaultLoadOptions(nil)...)
	return Key{verifier, sha256.Sum256(der)}, err
}

// Publisher names the key as a signer, unless its verification ended in err.
func (k Key) Publisher(err error) (lockfile.Publisher, error) {
	if err != nil {
		return lockfile.Publisher{}, err
	}
	return lockfile.Publisher{Identity: "key:sha256:" + hex.EncodeToString(k.sum[:])}, nil
}

// MadeClaim reports whether the bundle's unsigned hint names this key.
func (k Key) MadeClaim(b *bundle.Bundle) bool {
	return b.GetVerificationMaterial().GetPublicKey().GetHint() == k.Hint()
}

// Verify checks the key's signature and, given a trusted root, the bundle's log entries and timestamps.
func (k Key) Verify(ctx context.Context, b *bundle.Bundle, artifact verify.ArtifactPolicyOption, source func() ([]byte, error)) (*verify.VerificationResult, error) {
	options := &cosign.CheckOpts{SigVerifier: k.Verifier, IgnoreTlog: true, TrustedMaterial: &root.BaseTrustedMaterial{}}
	if logged := len(b.GetVerificationMaterial().GetTlogEntries()) > 0; source != nil && (logged || hasTimestamps(b)) {
		trusted, err := TrustedRoot(source)
		if err != nil {
			return nil, err
		}
		options.TrustedMaterial, options.IgnoreTlog, options.UseSignedTimestamps = trusted, !logged, hasTimestamps(b)
	}
	result, err := cosign.VerifyNewBundle(ctx, options, artifact, b)
	if err != nil {
		return nil, Invalid("%w", err)
	}
	return result, nil
}

// Hint is how a bundle names the key.
func (k Key) Hint() string { return base64.StdEncoding.EncodeToString(k.sum[:]) }
