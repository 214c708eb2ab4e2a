// Package publishers remembers who this machine found to have published each release.
package publishers

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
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

// Folder holds one record for each release.
func Folder(dirs userdir.Dirs) string { return filepath.Join(dirs.State(), "publishers") }

func publisherPath(dirs userdir.Dirs, pin lockfile.Pin) (path, release string) {
	root, _ := pin.Root()
	release = strings.Join(append([]string{string(pin.Ecosystem), pin.Name, pin.Version}, root.Digests...), " ")
	return filepath.Join(Folder(dirs), fmt.Sprintf("%x.json", sha256.Sum256([]byte(release)))), release
}

// Remember records the publisher that was just verified for a pin.
func Remember(dirs userdir.Dirs, pin lockfile.Pin) error {
	path, release := publisherPath(dirs, pin)
	data, err := json.Marshal(publisherRecord{publisherFormat, release, pin.Publisher})
	if err != nil {
		return err
	}
	return statefile.Write(path, append(data, '\n'))
}

// Verified returns the publisher of a pin's very content, or the zero value if none was verified.
func Verified(dirs userdir.Dirs, pin lockfile.Pin) lockfile.Publisher {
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

// Matches reports whether the publisher has this issuer and identity. An identity that ends in a slash
// stands for everything below it.
func Matches(p lockfile.Publisher, identity, issuer string) bool {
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
