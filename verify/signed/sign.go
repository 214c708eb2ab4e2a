package signed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/sign"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/trustgate/trustgate/verify/internal/sigbundle"
)

// SignWithKey returns a Sigstore bundle for data, given a key from `cosign generate-key-pair` and its
// password. It uses no network, and so writes to no transparency log.
func SignWithKey(data, privateKey, password []byte) ([]byte, error) {
	signer, err := cosign.LoadPrivateKey(privateKey, password, nil)
	if err != nil {
		return nil, fmt.Errorf("it is not a cosign private key, or the password is wrong: %w", err)
	}
	public, err := signer.PublicKey()
	if err != nil {
		return nil, err
	}
	key, keyErr := sigbundle.NewKey(public)
	algorithm, algorithmErr := signature.GetDefaultAlgorithmDetails(public, *cosign.GetDefaultLoadOptions(nil)...)
	signed, signErr := signer.SignMessage(bytes.NewReader(data))
	if err := errors.Join(keyErr, algorithmErr, signErr); err != nil {
		return nil, err
	}
	digest := algorithm.GetHashType().New()
	digest.Write(data)
	return encodeBundle(&protobundle.Bundle{
		MediaType: sigbundle.MediaType,
		VerificationMaterial: &protobundle.VerificationMaterial{
			Content: &protobundle.VerificationMaterial_PublicKey{PublicKey: &protocommon.PublicKeyIdentifier{Hint: key.Hint()}},
		},
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: algorithm.GetProtoHashType(), Digest: digest.Sum(nil)},
			Signature:     signed,
		}},
	})
}

// SignKeyless returns a Sigstore bundle for data, signed as the holder of an OIDC token. The authority
// and the logs are those in services. The log records the identity and the digest of data for good.
func SignKeyless(ctx context.Context, data []byte, token string, services, trustedRoot Document) ([]byte, error) {
	trusted, err := sigbundle.TrustedRoot(trustedRoot)
	if err != nil {
		return nil, err
	}
	options, err := services.bundleOptions()
	if err != nil {
		return nil, err
	}
	options.Context, options.TrustedRoot = ctx, trusted
	options.CertificateProviderOptions = &sign.CertificateProviderOptions{IDToken: token}
	keypair, err := sign.NewEphemeralKeypair(nil)
	if err != nil {
		return nil, err
	}
	signed, err := sign.Bundle(&sign.PlainData{Data: data}, keypair, options)
	if err != nil {
		return nil, err
	}
	return encodeBundle(signed)
}

func (d Document) bundleOptions() (options sign.BundleOptions, err error) {
	if d == nil {
		return options, errors.New("keyless signing needs a signing configuration")
	}
	data, err := d()
	if err != nil {
		return options, err
	}
	config, err := root.NewSigningConfigFromJSON(data)
	if err != nil {
		return options, fmt.Errorf("the signing configuration is malformed: %w", err)
	}
	now := time.Now()
	authority, err := root.SelectService(config.FulcioCertificateAuthorityURLs(), sign.FulcioAPIVersions, now)
	if err != nil {
		return options, fmt.Errorf("the signing configuration has no certificate authority: %w", err)
	}
	options.CertificateProvider = sign.NewFulcio(&sign.FulcioOptions{BaseURL: authority.URL, Timeout: serviceTimeout, Retries: 1})
	logs, err := root.SelectServices(config.RekorLogURLs(), config.RekorLogURLsConfig(), sign.RekorAPIVersions, now)
	if err != nil {
		return options, fmt.Errorf("the signing configuration has no transparency log: %w", err)
	}
	for _, log := range logs {
		rekor := &sign.RekorOptions{BaseURL: log.URL, Timeout: 3 * serviceTimeout, Retries: 1, Version: log.MajorAPIVersion}
		options.TransparencyLogs = append(options.TransparencyLogs, sign.NewRekor(rekor))
	}
	if len(config.TimestampAuthorityURLs()) == 0 {
		return options, nil
	}
	clocks, err := root.SelectServices(config.TimestampAuthorityURLs(), config.TimestampAuthorityURLsConfig(), sign.TimestampAuthorityAPIVersions, now)
	for _, clock := range clocks {
		stamps := &sign.TimestampAuthorityOptions{URL: clock.URL, Timeout: serviceTimeout, Retries: 1}
		options.TimestampAuthorities = append(options.TimestampAuthorities, sign.NewTimestampAuthority(stamps))
	}
	return options, err
}

func encodeBundle(content *protobundle.Bundle) ([]byte, error) {
	b, err := bundle.NewBundle(content)
	if err != nil {
		return nil, err
	}
	return b.MarshalJSON()
}
