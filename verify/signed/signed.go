// Package signed makes and checks Sigstore signatures: on files, such as allowlists.
//
// Start with [Verify], [SignWithKey] and [SignKeyless]. Bundles are interchangeable with those
// of `cosign sign-blob`. An error that wraps [ErrInvalid] means that a signature is wrong; any other
// means that it could not be checked. Neither is a success.
//
// Linking this package adds about 10 ms to a program's start, so the trust command leaves it to its companion.
package signed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/theupdateframework/go-tuf/v2/metadata/fetcher"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/sigbundle"
)

// ErrInvalid is wrapped by every error for a signature that was checked and found wrong.
var ErrInvalid = sigbundle.ErrInvalid

const serviceTimeout = 30 * time.Second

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
	keys, err := sigbundle.ParseKeys(signer.Keys)
	if err != nil {
		return lockfile.Publisher{}, err
	}
	if keyless := signer.Identity != "" && signer.Issuer != ""; keyless == (len(keys) > 0) {
		return lockfile.Publisher{}, errors.New("name the signer either by keys, or by an identity and its issuer")
	}
	b, err := sigbundle.Parse(bundleJSON)
	if err != nil {
		return lockfile.Publisher{}, err
	}
	if sigbundle.Differs(b, data) {
		return lockfile.Publisher{}, sigbundle.Invalid("the file is not the one that was signed")
	}
	switch byKey := sigbundle.SignedByKey(b); {
	case byKey && len(keys) == 0:
		return lockfile.Publisher{}, sigbundle.Invalid("it was signed with a key, not by %s", signer.Identity)
	case !byKey && len(keys) > 0:
		return lockfile.Publisher{}, sigbundle.Invalid("it was signed with a certificate, not with one of the keys")
	case !byKey:
		identity := cosign.Identity{Subject: signer.Identity, Issuer: signer.Issuer}
		_, publisher, err := sigbundle.VerifyCertified(ctx, b, verify.WithArtifact(bytes.NewReader(data)), identity, signer.Root)
		return publisher, err
	}
	var lastErr error
	for _, key := range keys {
		if _, lastErr = key.Verify(ctx, b, verify.WithArtifact(bytes.NewReader(data)), signer.Root); !errors.Is(lastErr, ErrInvalid) {
			return key.Publisher(lastErr)
		}
		if key.MadeClaim(b) {
			return lockfile.Publisher{}, lastErr
		}
	}
	return lockfile.Publisher{}, sigbundle.Invalid("it was not signed with a key that you named")
}
