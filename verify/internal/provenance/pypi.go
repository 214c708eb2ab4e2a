package provenance

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/sigbundle"
	"github.com/trustgate/trustgate/verify/signed"
)

// pythonAttestation is PEP 740's form. Its base64 fields are passed on undecoded.
type pythonAttestation struct {
	Version  int `json:"version"`
	Material struct {
		Certificate string            `json:"certificate"`
		Entries     []json.RawMessage `json:"transparency_entries"`
	} `json:"verification_material"`
	Envelope struct {
		Statement string `json:"statement"`
		Signature string `json:"signature"`
	} `json:"envelope"`
}

// bundle writes the same evidence as a Sigstore bundle.
func (a pythonAttestation) bundle() ([]byte, error) {
	type object = map[string]any
	return json.Marshal(object{
		"mediaType":            sigbundle.MediaType,
		"verificationMaterial": object{"certificate": object{"rawBytes": a.Material.Certificate}, "tlogEntries": a.Material.Entries},
		"dsseEnvelope": object{
			"payload": a.Envelope.Statement, "payloadType": "application/vnd.in-toto+json",
			"signatures": []object{{"sig": a.Envelope.Signature}},
		},
	})
}

// VerifyPythonFile checks a PEP 740 provenance object for the wheel or source archive with this name and
// SHA-256, and returns the first signer. Every attestation in it must be right.
func VerifyPythonFile(ctx context.Context, filename string, sum, provenanceJSON []byte, trustedRoot signed.Document) (lockfile.Publisher, error) {
	var provenance struct {
		Bundles []struct {
			Attestations []pythonAttestation `json:"attestations"`
		} `json:"attestation_bundles"`
	}
	var attestations []pythonAttestation
	err := json.Unmarshal(provenanceJSON, &provenance)
	for _, group := range provenance.Bundles {
		attestations = append(attestations, group.Attestations...)
	}
	if err != nil || len(attestations) == 0 || len(attestations) > maxSignatures {
		return lockfile.Publisher{}, errors.New("the index's reply is not a list of attestations")
	}
	var signers []lockfile.Publisher
	for _, attestation := range attestations {
		if attestation.Version != 1 {
			return lockfile.Publisher{}, errors.New("an attestation has a version that is not known here")
		}
		encoded, err := attestation.bundle()
		if err != nil {
			return lockfile.Publisher{}, err
		}
		b, err := sigbundle.Parse(encoded)
		if err != nil {
			return lockfile.Publisher{}, err
		}
		result, publisher, err := sigbundle.VerifyCertified(ctx, b, verify.WithArtifactDigest("sha256", sum), sigbundle.Anyone(), trustedRoot)
		if err != nil {
			return lockfile.Publisher{}, err
		}
		if !attests(result, "sha256", sum, func(name string) bool { return slices.Equal(filenameWords(name), filenameWords(filename)) }) {
			return lockfile.Publisher{}, sigbundle.Invalid("an attestation is not about %s", filename)
		}
		signers = append(signers, publisher)
	}
	return signers[0], nil
}

// filenameWords drops the differences in case and punctuation that Python's tools ignore.
func filenameWords(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' || r == '.' })
}
