package resolve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/provenance"
	"github.com/trustgate/trustgate/verify/internal/publishers"
	"github.com/trustgate/trustgate/verify/signed"
)

const (
	requestTimeout = 30 * time.Second
	// maxKeyFile bounds a public key or a trusted root.
	maxKeyFile = 1 << 20
)

// Provenance sets what can be verified about who published a pin's own package. It fails only for a
// signature that is wrong. One that cannot be checked leaves the pin unverified, with the cause.
func (s *Supplier) Provenance(ctx context.Context, pin *lockfile.Pin) error {
	var check func(context.Context, string, *lockfile.Pin, signed.Document) (lockfile.Provenance, lockfile.Publisher, error)
	switch pin.Ecosystem {
	case lockfile.NPM:
		check = s.npmProvenance
	case lockfile.PyPI:
		check = s.pythonProvenance
	case lockfile.OCI:
		check = s.imageProvenance
	default:
		return nil
	}
	var invalid error
	err := s.work(ctx, "checking the provenance of "+pin.Name+" "+pin.Version,
		func(ctx context.Context, scratch string) (err error) {
			if pin.Provenance, pin.Publisher, err = check(ctx, scratch, pin, sync.OnceValues(s.trustedRoot)); errors.Is(err,
				signed.ErrInvalid) {
				invalid = err
			}
			return err
		})
	pin.ProvenanceNote = ""
	if err != nil {
		pin.Provenance, pin.Publisher, pin.ProvenanceNote = lockfile.ProvenanceUnverified, lockfile.Publisher{}, safetext.Redact(err.Error())
	}
	if invalid != nil {
		return fault.New(fault.Verification, "the provenance of %s %s does not verify: %w; do not use this release until its publisher or registry explains it",
			pin.Name, pin.Version, invalid)
	}
	if pin.Provenance == lockfile.ProvenanceVerified {
		// Without the record a publisher only counts as unverified, which is safe.
		_ = publishers.Remember(s.dirs, *pin)
	}
	return nil
}

// trustedRoot is the administrator's, the user's or the public service's, in that order.
func (s *Supplier) trustedRoot() ([]byte, error) {
	for _, dir := range []string{s.dirs.System(), s.dirs.Config()} {
		if data, err := statefile.Read(filepath.Join(dir, "trusted_root.json"), maxKeyFile); !errors.Is(err, fs.ErrNotExist) {
			return data, err
		}
	}
	publicRootLock.Lock()
	defer publicRootLock.Unlock()
	return signed.PublicRoot(filepath.Join(s.dirs.Data(), "sigstore"))()
}

// publicRootLock keeps parallel pins from writing the TUF cache at once.
var publicRootLock sync.Mutex

func (s *Supplier) imageProvenance(ctx context.Context, _ string, pin *lockfile.Pin,
	root signed.Document) (lockfile.Provenance, lockfile.Publisher, error) {
	ref, err := name.NewDigest(pin.Name + "@" + pin.Version)
	if err != nil {
		return "", lockfile.Publisher{}, err
	}
	keys, err := s.publisherKeys()
	if err != nil {
		return "", lockfile.Publisher{}, err
	}
	publisher, err := provenance.VerifyImage(ctx, ref, keys, root, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if errors.Is(err, provenance.ErrUnsigned) {
		return lockfile.ProvenanceNone, publisher, nil
	}
	return lockfile.ProvenanceVerified, publisher, err
}

// publisherKeys are the keys that images may be signed with.
func (s *Supplier) publisherKeys() (keys []string, err error) {
	for _, parent := range []string{s.dirs.System(), s.dirs.Config()} {
		dir := filepath.Join(parent, "publisher-keys")
		files, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, file := range files {
			if !strings.HasSuffix(file.Name(), ".pub") {
				continue
			}
			key, err := statefile.Read(filepath.Join(dir, file.Name()), maxKeyFile)
			if err != nil {
				return nil, err
			}
			keys = append(keys, string(key))
		}
	}
	return keys, nil
}

// download fetches a registry's metadata. It also returns the address that answered, after redirects.
func download(ctx context.Context, address, accept string) ([]byte, *url.URL, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("Accept", accept)
	response, err := (&http.Client{Timeout: requestTimeout}).Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, nil, fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxManifest+1))
	if len(data) > maxManifest {
		err = fmt.Errorf("%s is larger than the limit of %s", request.URL.Redacted(), statefile.Size(maxManifest))
	}
	return data, response.Request.URL, err
}
