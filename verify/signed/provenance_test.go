package signed_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/verify/internal/provenance"
	"github.com/trustgate/trustgate/verify/internal/publishers"
	"github.com/trustgate/trustgate/verify/signed"
)

func decode(data []byte) (value any) {
	if err := json.Unmarshal(data, &value); err != nil {
		panic(err)
	}
	return value
}

func at(value any, path string) any {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		if index, err := strconv.Atoi(step); err == nil {
			value = value.([]any)[index]
		} else {
			value = value.(map[string]any)[step]
		}
	}
	return value
}

// edit returns JSON with another value at a dotted path.
func edit(data []byte, path string, value any) []byte {
	root, dot := decode(data), strings.LastIndexByte(path, '.')
	at(root, path[:dot+1]).(map[string]any)[path[dot+1:]] = value
	return must(json.Marshal(root))
}

func base64At(data []byte, path string) []byte {
	return must(base64.StdEncoding.DecodeString(at(decode(data), path).(string)))
}

// flip changes one bit near the end of the base64 value at a path.
func flip(data []byte, path string) []byte {
	value := base64At(data, path)
	value[len(value)-8] ^= 1
	return edit(data, path, value)
}

// registryKeys rewrites the published keys in the form that a registry serves.
func registryKeys(t *testing.T) []byte {
	var keys []any
	for _, key := range at(decode(vector(t, "trust-root/npm-keys.json")), "keys").([]any) {
		keys = append(keys, map[string]any{"keyid": at(key, "keyId"), "key": at(key, "publicKey.rawBytes"), "expires": at(key, "publicKey.validFor.end")})
	}
	return must(json.Marshal(map[string]any{"keys": keys}))
}

func integrity(sum string) string {
	return "sha512-" + base64.StdEncoding.EncodeToString(must(hex.DecodeString(sum)))
}

func TestNPMRegistrySignature(t *testing.T) {
	data := vector(t, "npm/registry-signature.json")
	text := func(path string) string { return at(decode(data), path).(string) }
	signatures := func(data []byte) []byte { return must(json.Marshal(at(decode(data), "dist.signatures"))) }
	release := provenance.NPMRelease{
		Name: text("name"), Version: text("version"), Integrity: text("dist.integrity"),
		Published: time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC), Keys: registryKeys(t),
	}
	if err := release.VerifySignatures(signatures(data)); err != nil {
		t.Fatal(err)
	}
	wantInvalid(t, "an altered signature", release.VerifySignatures(signatures(flip(data, "dist.signatures.0.sig"))))
	for what, alter := range map[string]func(*provenance.NPMRelease){
		"another name":              func(r *provenance.NPMRelease) { r.Name += "x" },
		"another version":           func(r *provenance.NPMRelease) { r.Version = "1.0.1" },
		"other content":             func(r *provenance.NPMRelease) { r.Integrity = integrity(strings.Repeat("0", 128)) },
		"a release after the key's": func(r *provenance.NPMRelease) { r.Published = r.Published.AddDate(3, 0, 0) },
	} {
		altered := release
		alter(&altered)
		wantInvalid(t, what, altered.VerifySignatures(signatures(data)))
	}
	release.Keys = nil
	if err := release.VerifySignatures(signatures(data)); err == nil || errors.Is(err, signed.ErrInvalid) {
		t.Errorf("with no keys: got %v, want an error that is not ErrInvalid", err)
	}
}

func TestNPMAttestations(t *testing.T) {
	trusted := document(vector(t, "trust-root/trusted_root.json"))
	reply := func(names ...string) []byte {
		var attestations []string
		for _, name := range names {
			attestations = append(attestations, fmt.Sprintf(`{"bundle":%s}`, vector(t, name)))
		}
		return []byte(`{"attestations":[` + strings.Join(attestations, ",") + `]}`)
	}
	const envelope = "attestations.0.bundle.dsseEnvelope"
	for version, attestations := range map[string][]byte{
		"0.4.0": vector(t, "npm/valid-attestations.json"),
		"1.3.0": reply("sigstore-go/bundle-provenance.json", "sigstore-go/bundle-publish.json"),
		"2.0.0": reply("npm/sigstore-2.0.0.provenance.sigstore.json"),
	} {
		sum := at(decode(base64At(attestations, envelope+".payload")), "subject.0.digest.sha512").(string)
		if version == "2.0.0" {
			sum = strings.Fields(string(vector(t, "npm/SHA512SUMS")))[0]
		}
		release := provenance.NPMRelease{Name: "sigstore", Version: version, Integrity: integrity(sum), Keys: registryKeys(t)}
		publisher, err := release.VerifyAttestations(t.Context(), attestations, trusted)
		if err != nil || !publishers.Matches(publisher, "https://github.com/sigstore/sigstore-js/", githubIssuer) || publisher.Name() != "https://github.com/sigstore/sigstore-js" {
			t.Errorf("%s: got %+v, %v", version, publisher, err)
		}
		refuse := func(what string, release provenance.NPMRelease, attestations []byte) {
			_, err := release.VerifyAttestations(t.Context(), attestations, trusted)
			wantInvalid(t, version+" with "+what, err)
		}
		renamed, replaced := release, release
		renamed.Name, replaced.Integrity = "sigstorm", integrity(strings.Repeat("0", 128))
		refuse("another name", renamed, attestations)
		refuse("other content", replaced, attestations)
		refuse("an altered statement", release, flip(attestations, envelope+".payload"))
		refuse("an altered signature", release, flip(attestations, envelope+".signatures.0.sig"))
		if version == "0.4.0" {
			refuse("a mismatched digest", release, vector(t, "npm/mismatched-subject-digest-attestations.json"))
			refuse("a mismatched name", release, vector(t, "npm/mismatched-subject-name-attestations.json"))
		}
	}
}

func TestPythonAttestations(t *testing.T) {
	trusted := document(vector(t, "trust-root/trusted_root.json"))
	sums := map[string][]byte{}
	for line := range strings.Lines(string(vector(t, "pep740/SHA256SUMS"))) {
		sums[strings.Fields(line)[1]] = must(hex.DecodeString(strings.Fields(line)[0]))
	}
	for _, c := range []struct{ file, suffix, publisher string }{
		{"pypi_attestations-0.0.19.tar.gz", ".provenance", "https://github.com/trailofbits/pypi-attestations"},
		{"pypi_attestations-0.0.19.tar.gz", ".publish.attestation", "https://github.com/trailofbits/pypi-attestations"},
		{"pypi_attestations-0.0.19.tar.gz", ".slsa.attestation", "https://github.com/trailofbits/pypi-attestations"},
		{"gitlab_oidc_project-0.0.3.tar.gz", ".publish.attestation", "https://gitlab.com/"},
	} {
		offered, sum := vector(t, "pep740/"+c.file+c.suffix), sums[c.file]
		if c.suffix != ".provenance" {
			offered = fmt.Appendf(nil, `{"attestation_bundles":[{"attestations":[%s]}]}`, offered)
		}
		publisher, err := provenance.VerifyPythonFile(t.Context(), c.file, sum, offered, trusted)
		if err != nil || !strings.HasPrefix(publisher.Name(), c.publisher) || !publishers.Matches(publisher, publisher.Name()+"/", publisher.Issuer) {
			t.Errorf("%s%s: got %+v, %v", c.file, c.suffix, publisher, err)
		}
		refuse := func(what, file string, sum, offered []byte) {
			_, err := provenance.VerifyPythonFile(t.Context(), file, sum, offered, trusted)
			wantInvalid(t, c.file+c.suffix+" with "+what, err)
		}
		const envelope = "attestation_bundles.0.attestations.0.envelope"
		refuse("another name", "x"+c.file, sum, offered)
		refuse("other content", c.file, bytes.Repeat([]byte{1}, 32), offered)
		refuse("an altered statement", c.file, sum, flip(offered, envelope+".statement"))
		refuse("an altered signature", c.file, sum, flip(offered, envelope+".signature"))
	}
}
