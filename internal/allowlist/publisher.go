package allowlist

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
)

const publisherFormat = 1

// publisherRecord is what this machine verified about one release. A pin in trust.lock names no
// publisher, since a repository could claim any, so its publisher is looked up here.
type publisherRecord struct {
	Format    int                `json:"format"`
	Release   string             `json:"release"`
	Publisher lockfile.Publisher `json:"publisher"`
}

func publisherFolder(dirs userdir.Dirs) string { return filepath.Join(dirs.State(), "publishers") }

func publisherPath(dirs userdir.Dirs, pin lockfile.Pin) (path, release string) {
	root, _ := pin.Root()
	release = strings.Join(append([]string{string(pin.Ecosystem), pin.Name, pin.Version}, root.Digests...), " ")
	return filepath.Join(publisherFolder(dirs), SHA256([]byte(release))+".json"), release
}

// RememberPublisher records the publisher that was just verified for a pin.
func RememberPublisher(dirs userdir.Dirs, pin lockfile.Pin) error {
	path, release := publisherPath(dirs, pin)
	data, err := json.Marshal(publisherRecord{publisherFormat, release, pin.Publisher})
	if err != nil {
		return err
	}
	return statefile.Write(path, append(data, '\n'))
}

// VerifiedPublisher returns the publisher of a pin's very content, or the zero value if none was verified.
func VerifiedPublisher(dirs userdir.Dirs, pin lockfile.Pin) lockfile.Publisher {
	if pin.Provenance == lockfile.ProvenanceVerified {
		return pin.Publisher
	}
	path, release := publisherPath(dirs, pin)
	var record publisherRecord
	if data, err := statefile.Read(path, 1<<20); err != nil || json.Unmarshal(data, &record) != nil ||
		record.Format != publisherFormat || record.Release != release {
		return lockfile.Publisher{}
	}
	return record.Publisher
}

// PublishedBy reports whether the publisher has this issuer and identity. An identity that ends in a slash
// stands for everything below it.
func PublishedBy(p lockfile.Publisher, identity, issuer string) bool {
	if p.Identity == "" || p.Issuer != issuer {
		return false
	}
	prefix := strings.HasSuffix(identity, "/")
	if p.Repository != "" {
		if identity == p.Repository || prefix && strings.HasPrefix(p.Repository+"/", identity) {
			return true
		}
		// Anyone can call a reusable workflow, and the certificate then names the workflow, not the caller.
		if !strings.HasPrefix(p.Identity, p.Repository+"/") {
			return false
		}
	}
	return p.Identity == identity || strings.HasPrefix(p.Identity, identity+"@refs/") || prefix && strings.HasPrefix(p.Identity, identity)
}
