// Package signed makes and checks Sigstore signatures: on files, such as allowlists, and on the
// provenance of npm packages, Python files and container images.
//
// For a file, start with [Verify], [SignWithKey] and [SignKeyless]. Bundles are interchangeable with those
// of `cosign sign-blob`. An error that wraps [ErrInvalid] means that a signature is wrong; any other
// means that it could not be checked. Neither is a success.
//
// Linking this package adds about 10 ms to a program's start, so the trust command leaves it to its companion.
package signed

import (
	"bytes"
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata/fetcher"

	"github.com/trustgate/trustgate/lockfile"
)

// ErrInvalid is wrapped by every error for a signature that was checked and found wrong.
var ErrInvalid = errors.New("invalid signature")

const serviceTimeout = 30 * time.Second

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// Document supplies a Sigstore trusted root or signing configuration, as JSON. It is called only when
// the document is needed.
type Document func() ([]byte, error)

// PublicRoot is the trusted root of the public Sigstore service. It is fetched by TUF, and kept in cacheDir for a day.
func PublicRoot(cacheDir string) Document { return publicDocument(cacheDir, "trusted_root.json") }

// PublicServices is the signing configuration of the public Sigstore service, fetched like [PublicRoot].
func PublicServices(cacheDir string) Document {
	return publicDocument(cacheDir, "signing_config.v0.2.json")
}

func publicDocument(cacheDir, target string) Document {
	return func() ([]byte, error) {
		download := fetcher.NewDefaultFetcher()
		download.SetHTTPClient(&http.Client{Timeout: serviceTimeout})
		options := tuf.DefaultOptions()
		options.CachePath, options.CacheValidity, options.Fetcher = cacheDir, 1, download
		client, err := tuf.New(options)
		if err != nil {
			return nil, fmt.Errorf("cannot fetch %s of the public Sigstore service: %w", target, err)
		}
		return client.GetTarget(target)
	}
}

func (d Document) trustedRoot() (*root.TrustedRoot, error) {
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

// Signer says whose signature is accepted: that of any of Keys, or else that of Identity.
type Signer struct {
	// Keys are public keys in PEM. Name the old and the new one while rotating.
	Keys []string
	// Identity and Issuer must equal those in the signing certificate.
	Identity, Issuer string
	// Root is required for an identity. With keys it is optional, and checks the log entries that a bundle has.
	Root Document
}

// Verify checks that a Sigstore bundle holds signer's signature of data, and returns who signed.
// A key's identity is "key:sha256:" and the digest of its DER form.
func Verify(ctx context.Context, data, bundleJSON []byte, signer Signer) (lockfile.Publisher, error) {
	keys, err := parseKeys(signer.Keys)
	if err != nil {
		return lockfile.Publisher{}, err
	}
	if keyless := signer.Identity != "" && signer.Issuer != ""; keyless == (len(keys) > 0) {
		return lockfile.Publisher{}, errors.New("name the signer either by keys, or by an identity and its issuer")
	}
	b, err := parseBundle(bundleJSON)
	if err != nil {
		return lockfile.Publisher{}, err
	}
	if differs(b, data) {
		return lockfile.Publisher{}, invalid("the file is not the one that was signed")
	}
	switch byKey := signedByKey(b); {
	case byKey && len(keys) == 0:
		return lockfile.Publisher{}, invalid("it was signed with a key, not by %s", signer.Identity)
	case !byKey && len(keys) > 0:
		return lockfile.Publisher{}, invalid("it was signed with a certificate, not with one of the keys")
	case !byKey:
		identity := cosign.Identity{Subject: signer.Identity, Issuer: signer.Issuer}
		_, publisher, err := verifyCertified(ctx, b, verify.WithArtifact(bytes.NewReader(data)), identity, signer.Root)
		return publisher, err
	}
	var lastErr error
	for _, key := range keys {
		if _, lastErr = key.verify(ctx, b, verify.WithArtifact(bytes.NewReader(data)), signer.Root); !errors.Is(lastErr, ErrInvalid) {
			return key.publisher(lastErr)
		}
		if key.madeClaim(b) {
			return lockfile.Publisher{}, lastErr
		}
	}
	return lockfile.Publisher{}, invalid("it was not signed with a key that you named")
}

// Concerns reports whether a bundle claims to be a signature of data. It verifies nothing.
func Concerns(bundleJSON, data []byte) bool {
	b, err := parseBundle(bundleJSON)
	return err == nil && !differs(b, data)
}

func differs(b *bundle.Bundle, data []byte) bool {
	claimed, sum := b.GetMessageSignature().GetMessageDigest().GetDigest(), sha256.Sum256(data)
	return len(claimed) == len(sum) && !bytes.Equal(claimed, sum[:])
}

// parseBundle takes only Sigstore bundles. cosign's older bundle format has allowed forgeries.
func parseBundle(data []byte) (*bundle.Bundle, error) {
	var b bundle.Bundle
	if err := b.UnmarshalJSON(data); err != nil {
		return nil, invalid("it is not a Sigstore bundle (cosign 2 needs --new-bundle-format): %w", err)
	}
	return &b, nil
}

func signedByKey(b *bundle.Bundle) bool { return b.GetVerificationMaterial().GetPublicKey() != nil }

// hasTimestamps must decide UseSignedTimestamps. Otherwise cosign accepts a bad timestamp, and refuses Rekor v2.
func hasTimestamps(b *bundle.Bundle) bool {
	return len(b.GetVerificationMaterial().GetTimestampVerificationData().GetRfc3161Timestamps()) > 0
}

// anyone is for provenance, where the signer is the result and not a condition.
func anyone() cosign.Identity { return cosign.Identity{SubjectRegExp: ".+", IssuerRegExp: ".+"} }

// verifyCertified always requires the transparency log: without it cosign accepts expired intermediates.
func verifyCertified(ctx context.Context, b *bundle.Bundle, artifact verify.ArtifactPolicyOption, identity cosign.Identity, source Document,
) (*verify.VerificationResult, lockfile.Publisher, error) {
	trusted, err := source.trustedRoot()
	if err != nil {
		return nil, lockfile.Publisher{}, err
	}
	options := &cosign.CheckOpts{TrustedMaterial: trusted, Identities: []cosign.Identity{identity}, UseSignedTimestamps: hasTimestamps(b)}
	result, err := cosign.VerifyNewBundle(ctx, options, artifact, b)
	if err != nil {
		return nil, lockfile.Publisher{}, invalid("%w", err)
	}
	return result, certifiedPublisher(*result.Signature.Certificate), nil
}

func certifiedPublisher(summary certificate.Summary) lockfile.Publisher {
	publisher := lockfile.Publisher{Identity: summary.SubjectAlternativeName, Issuer: summary.Issuer, Repository: summary.SourceRepositoryURI}
	// Certificates from before 2023 name a GitHub repository only in this way.
	if publisher.Repository == "" && summary.GithubWorkflowRepository != "" {
		publisher.Repository = "https://github.com/" + summary.GithubWorkflowRepository
	}
	return publisher
}

type publicKey struct {
	verifier signature.Verifier
	sum      [sha256.Size]byte
}

func parseKeys(pems []string) ([]publicKey, error) {
	var keys []publicKey
	for i, text := range pems {
		parsed, err := cryptoutils.UnmarshalPEMToPublicKey([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("key %d is not a public key in PEM, such as cosign.pub: %w", i+1, err)
		}
		key, err := newPublicKey(parsed)
		if err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func newPublicKey(key crypto.PublicKey) (publicKey, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return publicKey{}, err
	}
	verifier, err := signature.LoadDefaultVerifier(key, *cosign.GetDefaultLoadOptions(nil)...)
	return publicKey{verifier, sha256.Sum256(der)}, err
}

func (k publicKey) publisher(err error) (lockfile.Publisher, error) {
	if err != nil {
		return lockfile.Publisher{}, err
	}
	return lockfile.Publisher{Identity: "key:sha256:" + hex.EncodeToString(k.sum[:])}, nil
}

// madeClaim reports whether the bundle's unsigned hint names this key.
func (k publicKey) madeClaim(b *bundle.Bundle) bool {
	return b.GetVerificationMaterial().GetPublicKey().GetHint() == k.hint()
}

func (k publicKey) verify(ctx context.Context, b *bundle.Bundle, artifact verify.ArtifactPolicyOption, source Document) (*verify.VerificationResult, error) {
	options := &cosign.CheckOpts{SigVerifier: k.verifier, IgnoreTlog: true, TrustedMaterial: &root.BaseTrustedMaterial{}}
	if logged := len(b.GetVerificationMaterial().GetTlogEntries()) > 0; source != nil && (logged || hasTimestamps(b)) {
		trusted, err := source.trustedRoot()
		if err != nil {
			return nil, err
		}
		options.TrustedMaterial, options.IgnoreTlog, options.UseSignedTimestamps = trusted, !logged, hasTimestamps(b)
	}
	result, err := cosign.VerifyNewBundle(ctx, options, artifact, b)
	if err != nil {
		return nil, invalid("%w", err)
	}
	return result, nil
}
