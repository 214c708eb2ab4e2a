package signed_test

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	cosignbundle "github.com/sigstore/cosign/v2/pkg/cosign/bundle"
	"github.com/sigstore/cosign/v2/pkg/oci/mutate"
	ociremote "github.com/sigstore/cosign/v2/pkg/oci/remote"
	"github.com/sigstore/cosign/v2/pkg/oci/static"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature/payload"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/verify/internal/provenance"
	"github.com/trustgate/trustgate/verify/signed"
)

// startRegistry returns a function that pushes a new image.
func startRegistry(t *testing.T, referrers bool) func() name.Digest {
	server := httptest.NewServer(registry.New(registry.WithReferrersSupport(referrers), registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	repository := must(name.NewRepository(strings.TrimPrefix(server.URL, "http://") + "/acme/server"))
	return func() name.Digest {
		image := must(random.Image(64, 1))
		ref := repository.Digest(must(image.Digest()).String())
		if err := remote.Write(ref, image); err != nil {
			t.Fatal(err)
		}
		return ref
	}
}

// attachTagged stores, as cosign 2 would, a keyless signature of the image claimed.
func attachTagged(t *testing.T, authority *sigstoretest.Authority, image, claimed name.Digest) error {
	claim := must(payload.Cosign{Image: claimed}.MarshalJSON())
	bundle := must(signed.SignKeyless(t.Context(), claim, sigstoretest.Token(workflow), document(authority.SigningConfig), authority.Root))
	const entry = "verificationMaterial.tlogEntries.0."
	signature := must(static.NewSignature(claim, base64.StdEncoding.EncodeToString(base64At(bundle, "messageSignature.signature")),
		static.WithCertChain(cryptoutils.PEMEncode(cryptoutils.CertificatePEMType, base64At(bundle, "verificationMaterial.certificate.rawBytes")), nil),
		static.WithBundle(&cosignbundle.RekorBundle{
			SignedEntryTimestamp: base64At(bundle, entry+"inclusionPromise.signedEntryTimestamp"),
			Payload: cosignbundle.RekorPayload{
				Body:           at(decode(bundle), entry+"canonicalizedBody"),
				IntegratedTime: must(strconv.ParseInt(at(decode(bundle), entry+"integratedTime").(string), 10, 64)),
				LogID:          hex.EncodeToString(base64At(bundle, entry+"logId.keyId")),
			},
		})))
	return ociremote.WriteSignatures(image.Repository, must(mutate.AttachSignatureToEntity(must(ociremote.SignedEntity(image)), signature)))
}

func attachStatement(authority *sigstoretest.Authority, predicate string, image, claimed name.Digest) error {
	return ociremote.WriteAttestationNewBundleFormat(image, authority.Attest(workflow, predicate, "image", claimed.DigestStr()), predicate)
}

func attachBundle(_ *testing.T, authority *sigstoretest.Authority, image, claimed name.Digest) error {
	return attachStatement(authority, "https://sigstore.dev/cosign/sign/v1", image, claimed)
}

func TestKeylessImages(t *testing.T) {
	authority, stranger := sigstoretest.Start(t), sigstoretest.Start(t)
	for _, referrers := range []bool{true, false} {
		push := startRegistry(t, referrers)
		for generation, attach := range map[string]func(*testing.T, *sigstoretest.Authority, name.Digest, name.Digest) error{
			"cosign 2": attachTagged, "cosign 3": attachBundle,
		} {
			good, borrowed, foreign := push(), push(), push()
			if err := errors.Join(attach(t, authority, good, good), attach(t, authority, borrowed, good), attach(t, stranger, foreign, foreign)); err != nil {
				t.Fatal(err)
			}
			if publisher, err := provenance.VerifyImage(t.Context(), good, nil, authority.Root); err != nil || publisher.Identity != workflow {
				t.Errorf("%s: got %+v, %v", generation, publisher, err)
			}
			_, err := provenance.VerifyImage(t.Context(), borrowed, nil, authority.Root)
			wantInvalid(t, generation+" with another image's signature", err)
			_, err = provenance.VerifyImage(t.Context(), foreign, nil, authority.Root)
			wantInvalid(t, generation+" with another authority's certificate", err)
		}
		scanned := push()
		if err := attachStatement(authority, "https://example.com/scan/v1", scanned, scanned); err != nil {
			t.Fatal(err)
		}
		for _, image := range []name.Digest{push(), scanned} {
			if _, err := provenance.VerifyImage(t.Context(), image, nil, authority.Root); !errors.Is(err, provenance.ErrUnsigned) {
				t.Errorf("got %v, want ErrUnsigned", err)
			}
		}
	}
}
