package signed_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/verify/internal/sigbundle"
	"github.com/trustgate/trustgate/verify/signed"
)

const (
	workflow     = "https://github.com/acme/lists/.github/workflows/publish.yml@refs/heads/main"
	githubIssuer = "https://token.actions.githubusercontent.com"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vector(t *testing.T, name string) []byte {
	t.Helper()
	return must(os.ReadFile(testtool.Shared(t, "vectors/"+name)))
}

func document(data []byte) signed.Document { return func() ([]byte, error) { return data, nil } }

func wantInvalid(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, signed.ErrInvalid) {
		t.Errorf("%s: got %v, want an invalid signature", what, err)
	}
}

type keyPair struct {
	private []byte
	public  string
}

// Making and opening a key is slow on purpose, so the tests share two.
var keyPairs = sync.OnceValue(func() (pairs [2]keyPair) {
	for i := range pairs {
		private, public := sigstoretest.KeyPair()
		pairs[i] = keyPair{private, string(public)}
	}
	return pairs
})

func TestConformance(t *testing.T) {
	dir := testtool.Shared(t, "vectors/sigstore-conformance/bundle-verify")
	cases := 0
	for _, entry := range must(os.ReadDir(dir)) {
		if !entry.IsDir() {
			continue
		}
		cases++
		read := func(name string, otherwise []byte) []byte {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name(), name))
			if errors.Is(err, fs.ErrNotExist) {
				return otherwise
			}
			return must(data, err)
		}
		signer := signed.Signer{Root: document(read("trusted_root.json", vector(t, "trust-root/trusted_root.json")))}
		if key := read("key.pub", nil); key != nil {
			signer.Keys = []string{string(key)}
		} else {
			const beacon = "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main"
			signer.Identity = strings.TrimSpace(string(read("identity", []byte(beacon))))
			signer.Issuer = strings.TrimSpace(string(read("issuer", []byte(githubIssuer))))
		}
		_, err := signed.Verify(t.Context(), read("artifact", read("../a.txt", nil)), read("bundle.sigstore.json", nil), signer)
		if (err != nil) != strings.HasSuffix(entry.Name(), "_fail") {
			t.Errorf("%s: got %v", entry.Name(), err)
		}
	}
	if cases != 70 {
		t.Errorf("ran %d cases, want 70", cases)
	}
}

func TestKeys(t *testing.T) {
	data, old, next := []byte("serial = 1\n"), keyPairs()[0], keyPairs()[1]
	bundle := must(signed.SignWithKey(data, next.private, []byte(sigstoretest.Password)))
	verify := func(data, bundle []byte, keys ...string) error {
		_, err := signed.Verify(t.Context(), data, bundle, signed.Signer{Keys: keys})
		return err
	}
	for _, keys := range [][]string{{next.public}, {old.public, next.public}, {next.public, old.public}} {
		if err := verify(data, bundle, keys...); err != nil {
			t.Errorf("with %d keys: %v", len(keys), err)
		}
	}
	wantInvalid(t, "a retired key", verify(data, bundle, old.public))
	wantInvalid(t, "other data", verify([]byte("serial = 2\n"), bundle, next.public))
	wantInvalid(t, "no bundle", verify(data, nil, next.public))
	wantInvalid(t, "cosign's older format", verify(data, []byte(`{"base64Signature":"MEUCIQ=="}`), next.public))
	if !sigbundle.Concerns(bundle, data) || sigbundle.Concerns(bundle, []byte("other")) {
		t.Error("Concerns does not tell the signed data from other data")
	}
	for what, err := range map[string]error{"no signer": verify(data, bundle), "a private key": verify(data, bundle, string(next.private))} {
		if err == nil || errors.Is(err, signed.ErrInvalid) {
			t.Errorf("%s: got %v, want a usage error", what, err)
		}
	}
	if _, err := signed.SignWithKey(data, next.private, []byte("wrong")); err == nil {
		t.Error("signed with a wrong password")
	}
}

func TestKeyless(t *testing.T) {
	authority, data := sigstoretest.Start(t), []byte("serial = 1\n")
	bundle := must(signed.SignKeyless(t.Context(), data, sigstoretest.Token(workflow), document(authority.SigningConfig), authority.Root))
	right := signed.Signer{Identity: workflow, Issuer: sigstoretest.Issuer, Root: authority.Root}
	publisher, err := signed.Verify(t.Context(), data, bundle, right)
	if err != nil || publisher.Identity != workflow || publisher.Name() != "https://github.com/acme/lists" {
		t.Fatalf("got %+v, %v", publisher, err)
	}
	for what, signer := range map[string]signed.Signer{
		"another identity":  {Identity: workflow + "2", Issuer: right.Issuer, Root: right.Root},
		"a part of it":      {Identity: "https://github.com/acme/", Issuer: right.Issuer, Root: right.Root},
		"another issuer":    {Identity: workflow, Issuer: githubIssuer, Root: right.Root},
		"another authority": {Identity: workflow, Issuer: right.Issuer, Root: sigstoretest.Start(t).Root},
		"a key":             {Keys: []string{keyPairs()[0].public}},
	} {
		_, err := signed.Verify(t.Context(), data, bundle, signer)
		wantInvalid(t, what, err)
	}
	_, err = signed.Verify(t.Context(), bytes.ToUpper(data), bundle, right)
	wantInvalid(t, "other data", err)
	_, err = signed.Verify(t.Context(), data, edit(bundle, "verificationMaterial.tlogEntries", []any{}), right)
	wantInvalid(t, "no log entry", err)

	right.Root = func() ([]byte, error) { return nil, errors.New("offline") }
	if _, err := signed.Verify(t.Context(), data, bundle, right); err == nil || errors.Is(err, signed.ErrInvalid) {
		t.Errorf("with no root: got %v, want an error that is not ErrInvalid", err)
	}
}
