// Package sigstoretest runs a small Sigstore for tests: a certificate authority with embedded
// certificate timestamps, and a transparency log, both behind their real HTTP interfaces on loopback.
package sigstoretest

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-openapi/runtime"
	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/rekor/pkg/generated/models"
	"github.com/sigstore/rekor/pkg/types"
	"github.com/sigstore/rekor/pkg/util"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/sign"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
)

// Issuer is the OIDC issuer of every token.
const Issuer = "https://issuer.example.com"

type object = map[string]any

// must is for steps that fail only if the test itself is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type key struct{ *ecdsa.PrivateKey }

func newKey() key { return key{must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))} }

func (k key) id() []byte {
	sum := sha256.Sum256(must(x509.MarshalPKIXPublicKey(k.Public())))
	return sum[:]
}

func (k key) sign(message []byte) []byte {
	sum := sha256.Sum256(message)
	return must(ecdsa.SignASN1(rand.Reader, k.PrivateKey, sum[:]))
}

func (k key) asLog(url string, since time.Time) map[string]*root.TransparencyLog {
	return map[string]*root.TransparencyLog{hex.EncodeToString(k.id()): {
		BaseURL: url, ID: k.id(), ValidityPeriodStart: since, HashFunc: crypto.SHA256, SignatureHashFunc: crypto.SHA256, PublicKey: k.Public(),
	}}
}

// Authority is one running instance.
type Authority struct {
	// TrustedRoot and SigningConfig describe it, as JSON.
	TrustedRoot, SigningConfig []byte

	url                    string
	ca                     *x509.Certificate
	caKey, ctKey, rekorKey key
}

// Start runs an authority until the test ends.
func Start(t testing.TB) *Authority {
	a := &Authority{caKey: newKey(), ctKey: newKey(), rekorKey: newKey()}
	since := time.Now().Add(-time.Hour)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{Organization: []string{"test"}, CommonName: "test"},
		NotBefore: since, NotAfter: since.AddDate(1, 0, 0), KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
	}
	a.ca = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, a.caKey.Public(), a.caKey))))
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v2/signingCert", a.certify)
	mux.HandleFunc("POST /api/v1/log/entries", a.record)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	a.url = server.URL
	authorities := []root.CertificateAuthority{&root.FulcioCertificateAuthority{Root: a.ca, URI: a.url, ValidityPeriodStart: since}}
	trusted := must(root.NewTrustedRoot(root.TrustedRootMediaType01, authorities, a.ctKey.asLog(a.url, since), nil, a.rekorKey.asLog(a.url, since)))
	a.TrustedRoot = must(trusted.MarshalJSON())
	service := []object{{"url": a.url, "majorApiVersion": 1, "validFor": object{"start": since.UTC()}, "operator": "test"}}
	a.SigningConfig = must(json.Marshal(object{
		"mediaType": root.SigningConfigMediaType02, "caUrls": service, "rekorTlogUrls": service, "rekorTlogConfig": object{"selector": "ANY"},
	}))
	return a
}

// Root returns the trusted root, in the shape of a signed.Document.
func (a *Authority) Root() ([]byte, error) { return a.TrustedRoot, nil }

// Token returns an OIDC token for an identity, which is a URL. The authority believes every token.
func Token(identity string) string {
	part := func(fields object) string { return base64.RawURLEncoding.EncodeToString(must(json.Marshal(fields))) }
	return part(object{"alg": "RS256"}) + "." + part(object{"sub": identity, "iss": Issuer}) + ".c2ln"
}

func (a *Authority) certify(w http.ResponseWriter, r *http.Request) {
	var claims struct{ Sub, Iss string }
	var request struct {
		PublicKeyRequest struct{ PublicKey struct{ Content string } }
	}
	token := must(base64.RawURLEncoding.DecodeString(strings.Split(r.Header.Get("Authorization"), ".")[1]))
	if err := errors.Join(json.Unmarshal(token, &claims), json.NewDecoder(r.Body).Decode(&request)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	public := must(cryptoutils.UnmarshalPEMToPublicKey([]byte(request.PublicKeyRequest.PublicKey.Content)))
	now := time.Now()
	template := &x509.Certificate{
		SerialNumber: big.NewInt(now.UnixNano()), URIs: []*url.URL{must(url.Parse(claims.Sub))},
		NotBefore: now.Add(-time.Minute), NotAfter: now.Add(10 * time.Minute),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		ExtraExtensions: []pkix.Extension{
			{Id: certificate.OIDIssuerV2, Value: must(asn1.MarshalWithParams(claims.Iss, "utf8"))},
			{Id: certificate.OIDIssuer, Value: []byte(claims.Iss)}, //nolint:staticcheck // Fulcio still writes it, and cosign 2 reads only this
		},
	}
	if repository, _, found := strings.Cut(claims.Sub, "/.github/"); found {
		template.ExtraExtensions = append(template.ExtraExtensions,
			pkix.Extension{Id: certificate.OIDSourceRepositoryURI, Value: must(asn1.MarshalWithParams(repository, "utf8"))})
	}
	issue := func() []byte { return must(x509.CreateCertificate(rand.Reader, template, a.ca, public, a.caKey)) }
	template.ExtraExtensions = append(template.ExtraExtensions, a.timestamp(must(x509.ParseCertificate(issue())), now))
	chain := []string{string(cryptoutils.PEMEncode(cryptoutils.CertificatePEMType, issue()))}
	_ = json.NewEncoder(w).Encode(object{"signedCertificateEmbeddedSct": object{"chain": object{"certificates": chain}}})
}

// timestamp is the extension that holds a signed certificate timestamp, laid out as in RFC 6962.
func (a *Authority) timestamp(precertificate *x509.Certificate, now time.Time) pkix.Extension {
	sized := func(width int, data []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(data)))[4-width:], data...)
	}
	when, noExtensions := binary.BigEndian.AppendUint64(nil, uint64(now.UnixMilli())), sized(2, nil)
	signed := a.ctKey.sign(slices.Concat([]byte{0, 0}, when, []byte{0, 1}, a.caKey.id(), sized(3, precertificate.RawTBSCertificate), noExtensions))
	const sha256Hash, ecdsaSignature = 4, 3
	stamp := slices.Concat([]byte{0}, a.ctKey.id(), when, noExtensions, []byte{sha256Hash, ecdsaSignature}, sized(2, signed))
	return pkix.Extension{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2}, Value: must(asn1.Marshal(sized(2, sized(2, stamp))))}
}

// record answers as a log whose only entry is this one.
func (a *Authority) record(w http.ResponseWriter, r *http.Request) {
	proposed := must(models.UnmarshalProposedEntry(r.Body, runtime.JSONConsumer()))
	body := must(types.CanonicalizeEntry(r.Context(), must(types.CreateVersionedEntry(proposed))))
	entry := object{"body": body, "integratedTime": time.Now().Unix(), "logID": hex.EncodeToString(a.rekorKey.id()), "logIndex": 0}
	// With sorted keys and these values, Marshal writes the canonical JSON that the promise covers.
	promise := a.rekorKey.sign(must(json.Marshal(entry)))
	leaf := sha256.Sum256(append([]byte{0}, body...))
	signer := must(signature.LoadECDSASignerVerifier(a.rekorKey.PrivateKey, crypto.SHA256))
	checkpoint := must(util.CreateAndSignCheckpoint(r.Context(), "localhost", 1, 1, leaf[:], signer))
	entry["verification"] = object{"signedEntryTimestamp": promise, "inclusionProof": object{
		"checkpoint": string(checkpoint), "hashes": []string{}, "logIndex": 0, "rootHash": hex.EncodeToString(leaf[:]), "treeSize": 1,
	}}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("ETag", "entry")
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(object{"entry": entry})
}

// Attest returns a bundle in which identity signs a statement about one subject. The digest is ALGORITHM:HEX.
func (a *Authority) Attest(identity, predicateType, subject, digest string) []byte {
	algorithm, sum, _ := strings.Cut(digest, ":")
	statement := must(json.Marshal(object{
		"_type": "https://in-toto.io/Statement/v1", "predicateType": predicateType, "predicate": object{},
		"subject": []object{{"name": subject, "digest": object{algorithm: sum}}},
	}))
	signed := must(sign.Bundle(&sign.DSSEData{Data: statement, PayloadType: "application/vnd.in-toto+json"}, must(sign.NewEphemeralKeypair(nil)),
		sign.BundleOptions{
			CertificateProvider:        sign.NewFulcio(&sign.FulcioOptions{BaseURL: a.url}),
			CertificateProviderOptions: &sign.CertificateProviderOptions{IDToken: Token(identity)},
			TransparencyLogs:           []sign.Transparency{sign.NewRekor(&sign.RekorOptions{BaseURL: a.url, Version: 1})},
		}))
	return must(must(bundle.NewBundle(signed)).MarshalJSON())
}

// PythonProvenance returns a PEP 740 provenance object in which identity publishes a file.
func (a *Authority) PythonProvenance(identity, filename, digest string) []byte {
	var b struct {
		VerificationMaterial struct {
			Certificate struct{ RawBytes string }
			TlogEntries json.RawMessage
		}
		DSSEEnvelope struct {
			Payload    string
			Signatures []struct{ Sig string }
		}
	}
	if err := json.NewDecoder(bytes.NewReader(a.Attest(identity, "https://example.com/publish/v1", filename, digest))).Decode(&b); err != nil {
		panic(err)
	}
	return fmt.Appendf(nil, `{"version":1,"attestation_bundles":[{"attestations":[{"version":1,
		"verification_material":{"certificate":%q,"transparency_entries":%s},"envelope":{"statement":%q,"signature":%q}}]}]}`,
		b.VerificationMaterial.Certificate.RawBytes, b.VerificationMaterial.TlogEntries, b.DSSEEnvelope.Payload, b.DSSEEnvelope.Signatures[0].Sig)
}

// Password protects the keys of KeyPair.
const Password = "test"

// KeyPair returns what `cosign generate-key-pair` writes.
func KeyPair() (private, public []byte) {
	keys := must(cosign.GenerateKeyPair(func(bool) ([]byte, error) { return []byte(Password), nil }))
	return keys.PrivateBytes, keys.PublicBytes
}
