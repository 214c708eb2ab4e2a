package provenance

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/cosign/v2/pkg/oci"
	ociremote "github.com/sigstore/cosign/v2/pkg/oci/remote"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/sigbundle"
	"github.com/trustgate/trustgate/verify/signed"
)

// ErrUnsigned means that an image has no signature at all.
var ErrUnsigned = errors.New("no signature is offered")

var errUnknownKey = errors.New("it is signed with a key that you do not have")

const imagePredicate = "https://sigstore.dev/cosign/sign/v1"

type image struct {
	hash v1.Hash
	keys []sigbundle.Key
	root signed.Document
}

// VerifyImage checks the signatures that cosign 2 or 3 attached to an image, and returns a signer: one of
// keys (public, in PEM) if there is one, or else any identity that the trusted root certifies. Since anyone
// who can push may attach a signature, one good signature outweighs bad ones.
func VerifyImage(ctx context.Context, ref name.Digest, keys []string, trustedRoot signed.Document, options ...remote.Option) (lockfile.Publisher, error) {
	parsed, keysErr := sigbundle.ParseKeys(keys)
	hash, hashErr := v1.NewHash(ref.DigestStr())
	if err := errors.Join(keysErr, hashErr); err != nil {
		return lockfile.Publisher{}, err
	}
	subject := image{hash, parsed, trustedRoot}
	registry := ociremote.WithRemoteOptions(append(slices.Clone(options), remote.WithContext(ctx))...)
	var signers []lockfile.Publisher
	var failure error
	note := func(publisher lockfile.Publisher, err error) {
		if err == nil {
			signers = append(signers, publisher)
		} else if failure == nil || errors.Is(err, signed.ErrInvalid) {
			failure = err
		}
	}
	tagged, err := taggedSignatures(ref, registry)
	if err != nil {
		note(lockfile.Publisher{}, fmt.Errorf("cannot fetch its signatures: %w", err))
	}
	for _, signature := range tagged[:min(len(tagged), maxSignatures)] {
		note(subject.verifyTagged(ctx, signature))
	}
	bundles, _, err := cosign.GetBundles(ctx, ref, &cosign.CheckOpts{RegistryClientOpts: []ociremote.Option{registry}})
	if _, none := errors.AsType[*cosign.ErrNoMatchingAttestations](err); err != nil && !none {
		note(lockfile.Publisher{}, fmt.Errorf("cannot fetch its signatures: %w", err))
	}
	bundles = slices.DeleteFunc(bundles, isOtherAttestation)
	for _, b := range bundles[:min(len(bundles), maxSignatures)] {
		note(subject.verifyBundle(ctx, b))
	}
	if len(signers) == 0 {
		return lockfile.Publisher{}, cmp.Or(failure, ErrUnsigned)
	}
	// Keys have no issuer, and so come first.
	return slices.MinFunc(signers, func(a, b lockfile.Publisher) int {
		return cmp.Or(cmp.Compare(a.Issuer, b.Issuer), cmp.Compare(a.Identity, b.Identity))
	}), nil
}

func taggedSignatures(ref name.Digest, registry ociremote.Option) ([]oci.Signature, error) {
	tag, err := ociremote.SignatureTag(ref, registry)
	if err != nil {
		return nil, err
	}
	signatures, err := ociremote.Signatures(tag, registry)
	if err != nil {
		return nil, err
	}
	return signatures.Get()
}

// verifyTagged checks a signature of cosign 2, which is stored under a tag beside the image.
func (m image) verifyTagged(ctx context.Context, signature oci.Signature) (lockfile.Publisher, error) {
	if _, err := signature.Payload(); err != nil {
		return lockfile.Publisher{}, fmt.Errorf("cannot fetch a signature: %w", err)
	}
	// This is the check that ties the signature to the image.
	if err := cosign.SimpleClaimVerifier(signature, m.hash, nil); err != nil {
		return lockfile.Publisher{}, sigbundle.Invalid("%w", err)
	}
	cert, err := signature.Cert()
	if err != nil {
		return lockfile.Publisher{}, sigbundle.Invalid("%w", err)
	}
	if cert == nil {
		for _, key := range m.keys {
			options := &cosign.CheckOpts{SigVerifier: key.Verifier, IgnoreTlog: true, ClaimVerifier: cosign.SimpleClaimVerifier}
			if _, err := cosign.VerifyImageSignature(ctx, signature, m.hash, options); err == nil {
				return key.Publisher(nil)
			}
		}
		return lockfile.Publisher{}, errUnknownKey
	}
	if entry, err := signature.Bundle(); err == nil && entry == nil {
		return lockfile.Publisher{}, errors.New("its signature carries no transparency log entry")
	}
	trusted, err := sigbundle.TrustedRoot(m.root)
	if err != nil {
		return lockfile.Publisher{}, err
	}
	stamp, stampErr := signature.RFC3161Timestamp()
	summary, summaryErr := certificate.SummarizeCertificate(cert)
	_, err = cosign.VerifyImageSignature(ctx, signature, m.hash, &cosign.CheckOpts{
		TrustedMaterial: trusted, Identities: []cosign.Identity{sigbundle.Anyone()}, Offline: true,
		ClaimVerifier: cosign.SimpleClaimVerifier, UseSignedTimestamps: stamp != nil,
	})
	if err := errors.Join(stampErr, summaryErr, err); err != nil {
		return lockfile.Publisher{}, sigbundle.Invalid("%w", err)
	}
	return sigbundle.CertifiedPublisher(summary), nil
}

// isOtherAttestation picks out statements about the image, such as a scan, whose signer is not its publisher.
func isOtherAttestation(b *bundle.Bundle) bool {
	envelope, err := b.Envelope()
	if err != nil {
		return true
	}
	statement, err := envelope.Statement()
	return err == nil && statement.GetPredicateType() != imagePredicate
}

// verifyBundle checks a signature of cosign 3, which is a bundle that refers to the image.
func (m image) verifyBundle(ctx context.Context, b *bundle.Bundle) (lockfile.Publisher, error) {
	sum, err := hex.DecodeString(m.hash.Hex)
	if err != nil {
		return lockfile.Publisher{}, err
	}
	artifact := verify.WithArtifactDigest(m.hash.Algorithm, sum)
	if !sigbundle.SignedByKey(b) {
		_, publisher, err := sigbundle.VerifyCertified(ctx, b, artifact, sigbundle.Anyone(), m.root)
		return publisher, err
	}
	for _, key := range m.keys {
		if _, err := key.Verify(ctx, b, artifact, nil); err == nil || key.MadeClaim(b) {
			return key.Publisher(err)
		}
	}
	return lockfile.Publisher{}, errUnknownKey
}
