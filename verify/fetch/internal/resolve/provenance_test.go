package resolve

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	ociremote "github.com/sigstore/cosign/v2/pkg/oci/remote"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/publishers"
)

const releaseWorkflow = "https://github.com/acme/docs/.github/workflows/release.yml@refs/tags/v1"

// trustedAuthority is made the user's own, so that the public service is never asked.
func (b bench) trustedAuthority() *sigstoretest.Authority {
	authority := sigstoretest.Start(b.t)
	if err := statefile.Write(filepath.Join(b.dirs.Config(), "trusted_root.json"), authority.TrustedRoot); err != nil {
		b.t.Fatal(err)
	}
	return authority
}

// wantProvenance checks a pin as trust.lock would hold it, with no claim of its own.
func (b bench) wantProvenance(pin lockfile.Pin, want lockfile.Provenance, note string) {
	b.t.Helper()
	pin.Provenance, pin.Publisher = "", lockfile.Publisher{}
	locked := pin
	err := b.Provenance(b.t.Context(), &pin)
	if err != nil || pin.Provenance != want || !strings.Contains(pin.ProvenanceNote, note) {
		b.t.Fatalf("got %q (%s), %v; want %q (%s)", pin.Provenance, pin.ProvenanceNote, err, want, note)
	}
	if verified := want == lockfile.ProvenanceVerified; (pin.Publisher.Identity == releaseWorkflow) != verified ||
		verified && publishers.Verified(b.dirs, locked) != pin.Publisher {
		b.t.Errorf("the publisher is %+v, and is remembered as %+v", pin.Publisher, publishers.Verified(b.dirs, locked))
	}
}

func (b bench) wantForged(pin lockfile.Pin) {
	b.t.Helper()
	if err := b.Provenance(b.t.Context(), &pin); fault.CodeOf(err) != fault.Verification || pin.Publisher.Identity != "" {
		b.t.Errorf("got %+v, %v; want a failed verification", pin.Publisher, err)
	}
}

func TestNPMProvenance(t *testing.T) {
	b := newBench(t, "npm")
	authority := b.trustedAuthority()
	b.publish("@acme/docs", "1.0.0", "")
	pin := b.mustPin("npx @acme/docs")
	if pin.Provenance != lockfile.ProvenanceNone {
		t.Errorf("with nothing on offer: got %q (%s)", pin.Provenance, pin.ProvenanceNote)
	}

	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	b.OfferNPM("@acme/docs", "1.0.0", "signatures", func(integrity string) any {
		sum := sha256.Sum256([]byte("@acme/docs@1.0.0:" + integrity))
		signature, _ := ecdsa.SignASN1(rand.Reader, key, sum[:])
		return []map[string]any{{"keyid": "one", "sig": signature}}
	})
	b.wantProvenance(pin, lockfile.ProvenanceUnverified, "does not offer the key")
	public, _ := x509.MarshalPKIXPublicKey(key.Public())
	b.SetFile("/npm/-/npm/v1/keys", fmt.Appendf(nil, `{"keys":[{"keyid":"one","expires":null,"key":%q}]}`, base64.StdEncoding.EncodeToString(public)))
	b.wantProvenance(pin, lockfile.ProvenanceRegistry, "")

	b.AttestNPM("@acme/docs", "1.0.0", func(predicate, subject, digest string) []byte {
		return authority.Attest(releaseWorkflow, predicate, subject, digest)
	})
	b.wantProvenance(pin, lockfile.ProvenanceVerified, "")

	swapped := pin
	swapped.Provenance = ""
	swapped.Packages = []lockfile.Package{{Name: pin.Name, Version: pin.Version, Digests: []string{"sha512-" + strings.Repeat("A", 86) + "=="}}}
	b.wantForged(swapped)
	if publisher := publishers.Verified(b.dirs, swapped); publisher.Identity != "" {
		t.Errorf("other content under the same version has the publisher %+v", publisher)
	}
}

func TestPythonProvenance(t *testing.T) {
	b := newBench(t, "uv")
	authority := b.trustedAuthority()
	b.Wheel("docs", "1.0", "def main(): pass")
	pin := b.mustPin("uvx docs")
	if pin.Provenance != lockfile.ProvenanceNone {
		t.Errorf("with nothing on offer: got %q (%s)", pin.Provenance, pin.ProvenanceNote)
	}
	const file = "docs-1.0-py3-none-any.whl"
	digest := pin.Packages[0].Digests[0]
	b.SetFile("/simple/docs/", bytes.Replace(b.File("/simple/docs/"), []byte(`"filename"`), []byte(`"provenance":"/provenance","filename"`), 1))
	b.wantProvenance(pin, lockfile.ProvenanceUnverified, "404")
	b.SetFile("/provenance", authority.PythonProvenance(releaseWorkflow, file, digest))
	b.wantProvenance(pin, lockfile.ProvenanceVerified, "")

	added := "sha256:" + strings.Repeat("0", 64)
	b.SetFile("/simple/docs/", fmt.Appendf(nil, `<a href="/%s#%s" data-provenance="/provenance">x</a><a href="/docs-1.0-cp3-none-any.whl#%s">y</a>`,
		file, strings.Replace(digest, ":", "=", 1), strings.Replace(added, ":", "=", 1)))
	b.wantProvenance(pin, lockfile.ProvenanceVerified, "")
	grown := pin
	grown.Packages = []lockfile.Package{{Name: "docs", Version: "1.0", Digests: []string{added, digest}}}
	b.wantProvenance(grown, lockfile.ProvenanceUnverified, "only some of its wheels")

	b.SetFile("/provenance", authority.PythonProvenance(releaseWorkflow, file, added))
	b.wantForged(pin)
}

func TestImageProvenance(t *testing.T) {
	b := newBench(t)
	authority := b.trustedAuthority()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	for signer, want := range map[*sigstoretest.Authority]func(lockfile.Pin){
		authority:             func(pin lockfile.Pin) { b.wantProvenance(pin, lockfile.ProvenanceVerified, "") },
		sigstoretest.Start(t): b.wantForged,
	} {
		tag, tagErr := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/acme/docs:1")
		image, imageErr := random.Image(64, 1)
		if err := errors.Join(tagErr, imageErr, remote.Write(tag, image)); err != nil {
			t.Fatal(err)
		}
		pin := b.mustPin("docker run " + tag.String())
		b.wantProvenance(pin, lockfile.ProvenanceNone, "")
		const predicate = "https://sigstore.dev/cosign/sign/v1"
		if err := ociremote.WriteAttestationNewBundleFormat(tag.Digest(pin.Version), signer.Attest(releaseWorkflow, predicate, "docs", pin.Version), predicate); err != nil {
			t.Fatal(err)
		}
		want(pin)
	}
}
