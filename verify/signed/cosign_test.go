package signed_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/verify/internal/provenance"
	"github.com/trustgate/trustgate/verify/signed"
)

const insideNamespace = "SIGNED_TEST_NO_NETWORK"

// TestRealCosign needs cosign 2.6 and 3.0 on PATH as cosign2 and cosign3. It runs itself again in a
// network namespace, where they reach its own servers and nothing else.
func TestRealCosign(t *testing.T) {
	programs := map[string]string{"2": testtool.Need(t, "cosign2"), "3": testtool.Need(t, "cosign3")}
	if os.Getenv(insideNamespace) == "" {
		command := exec.Command(testtool.Need(t, "bwrap"), "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/",
			must(os.Executable()), "-test.run=^TestRealCosign$", "-test.v")
		command.Env = append(os.Environ(), insideNamespace+"=1")
		if out, err := command.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestRealCosign ") {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	for major, program := range programs {
		t.Run("cosign "+major, func(t *testing.T) {
			t.Parallel()
			c := cosignCLI{t: t, program: program, dir: t.TempDir(), offline: []string{"--yes", "--key=cosign.key", "--tlog-upload=false"}}
			if major == "2" {
				c.format = []string{"--new-bundle-format"}
			} else {
				c.offline = append(c.offline, "--use-signing-config=false")
			}
			if version := c.must("version"); !strings.Contains(version, " v"+major+".") && !strings.Contains(version, " "+major+".") {
				t.Fatalf("%s is not cosign %s:\n%s", program, major, version)
			}
			c.must("generate-key-pair")
			c.checkFiles()
			c.checkImages()
		})
	}
}

type cosignCLI struct {
	t               *testing.T
	program, dir    string
	offline, format []string
}

func (c cosignCLI) run(args ...string) (string, error) {
	command := exec.Command(c.program, args...)
	command.Dir, command.Env = c.dir, []string{"HOME=" + c.dir, "COSIGN_PASSWORD=" + sigstoretest.Password}
	out, err := command.CombinedOutput()
	return string(out), err
}

func (c cosignCLI) must(args ...string) string {
	c.t.Helper()
	out, err := c.run(args...)
	if err != nil {
		c.t.Fatalf("cosign %v: %v\n%s", args, err, out)
	}
	return out
}

func (c cosignCLI) read(name string) []byte { return must(os.ReadFile(filepath.Join(c.dir, name))) }

func (c cosignCLI) write(name string, data []byte) {
	if err := os.WriteFile(filepath.Join(c.dir, name), data, 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c cosignCLI) checkFiles() {
	t, authority, data := c.t, sigstoretest.Start(c.t), []byte("serial = 1\n")
	c.write("list", data)
	c.write("altered", []byte("serial = 2\n"))
	c.write("root", authority.TrustedRoot)
	c.write("by-key", must(signed.SignWithKey(data, c.read("cosign.key"), []byte(sigstoretest.Password))))
	c.write("keyless", must(signed.SignKeyless(t.Context(), data, sigstoretest.Token(workflow), document(authority.SigningConfig), authority.Root)))
	for _, flags := range [][]string{
		{"--bundle=by-key", "--key=cosign.pub", "--insecure-ignore-tlog"},
		{"--bundle=keyless", "--certificate-identity=" + workflow, "--certificate-oidc-issuer=" + sigstoretest.Issuer},
	} {
		verify := slices.Concat([]string{"verify-blob", "--trusted-root=root"}, c.format, flags)
		c.must(append(verify, "list")...)
		if _, err := c.run(append(verify, "altered")...); err == nil {
			t.Errorf("cosign %v accepted an altered file", verify)
		}
	}

	c.write("services", authority.SigningConfig)
	c.must(slices.Concat([]string{"sign-blob", "--bundle=their-key"}, c.offline, c.format, []string{"list"})...)
	c.must(slices.Concat([]string{"sign-blob", "--bundle=their-keyless", "--yes", "--signing-config=services", "--trusted-root=root",
		"--identity-token=" + sigstoretest.Token(workflow)}, c.format, []string{"list"})...)
	for bundle, signer := range map[string]signed.Signer{
		"their-key":     {Keys: []string{string(c.read("cosign.pub"))}},
		"their-keyless": {Identity: workflow, Issuer: sigstoretest.Issuer, Root: authority.Root},
	} {
		if _, err := signed.Verify(t.Context(), data, c.read(bundle), signer); err != nil {
			t.Errorf("%s: %v", bundle, err)
		}
		_, err := signed.Verify(t.Context(), c.read("altered"), c.read(bundle), signer)
		wantInvalid(t, bundle+" for an altered file", err)
	}
}

func (c cosignCLI) checkImages() {
	t, other := c.t, keyPairs()[0].public
	for _, referrers := range []bool{true, false} {
		image := startRegistry(t, referrers)()
		c.must(slices.Concat([]string{"sign"}, c.offline, []string{image.String()})...)
		publisher, err := provenance.VerifyImage(t.Context(), image, []string{other, string(c.read("cosign.pub"))}, nil)
		if err != nil || !strings.HasPrefix(publisher.Identity, "key:sha256:") {
			t.Errorf("got %+v, %v", publisher, err)
		}
		if _, err := provenance.VerifyImage(t.Context(), image, []string{other}, nil); err == nil || errors.Is(err, signed.ErrInvalid) || errors.Is(err, provenance.ErrUnsigned) {
			t.Errorf("with another key: got %v, want a signature that cannot be checked", err)
		}
	}
}
