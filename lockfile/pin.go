package lockfile

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxPackages bounds one dependency tree. The largest MCP servers on npm have about 1,500 packages.
const maxPackages = 20000

// Pin fixes what one request installs. It names no registry: the user's own tools know where to look,
// and the digests say what they must find.
type Pin struct {
	// Request is the Key of the launches that this pin serves.
	Request   string    `json:"request" toml:"request"`
	Ecosystem Ecosystem `json:"ecosystem" toml:"ecosystem"`
	Name      string    `json:"name" toml:"name"`
	// Version is the exact version, the commit of a git repository, or the digest of an image.
	Version string `json:"version" toml:"version"`
	// Installer says what Packages are when a git repository holds an NPM or PyPI package.
	Installer Ecosystem `json:"installer,omitempty" toml:"installer,omitempty"`
	// Python is the interpreter that was asked for, if any.
	Python string `json:"python,omitempty" toml:"python,omitempty"`
	// Published is zero when the source does not say.
	Published time.Time `json:"published,omitzero" toml:"published,omitempty"`
	// InstallScript is true when any package in the tree asks to run code when it is installed.
	InstallScript bool `json:"installScript,omitempty" toml:"install-script,omitempty"`
	// Provenance and Publisher are results of verification on this machine. They are never read from or
	// written to trust.lock, since a repository could claim anything there.
	Provenance Provenance `json:"provenance,omitempty" toml:"-"`
	Publisher  Publisher  `json:"publisher,omitzero" toml:"-"`
	// ProvenanceNote says why the provenance is unverified.
	ProvenanceNote string `json:"provenanceNote,omitempty" toml:"-"`
	// Uploader is the account that the registry says published it. Like the above, it is not in trust.lock.
	Uploader string `json:"uploader,omitempty" toml:"-"`
	// Packages is the whole tree, with the package itself if it comes from a registry.
	Packages []Package `json:"packages,omitempty" toml:"packages,omitempty"`
}

// Provenance says what is known about who built a package. The zero value means that nobody looked.
type Provenance string

// The states of provenance.
const (
	ProvenanceNone       Provenance = "none"       // the registry offers none
	ProvenanceRegistry   Provenance = "registry"   // the registry signed it, and names no publisher
	ProvenanceUnverified Provenance = "unverified" // it is offered, and could not be checked
	ProvenanceVerified   Provenance = "verified"   // Publisher holds the signer
)

// Publisher is the signer of a package's verified provenance.
type Publisher struct {
	Identity string `json:"identity"`
	Issuer   string `json:"issuer"`
	// Repository is the source repository that a CI system vouched for.
	Repository string `json:"repository,omitempty"`
}

// Package is one node of a dependency tree.
type Package struct {
	Name    string `json:"name" toml:"name"`
	Version string `json:"version" toml:"version"`
	// Digests are npm's integrity value, the hashes of a Python release's files, or a Go module's h1 hash.
	Digests []string `json:"digests,omitempty" toml:"digests,omitempty"`
	// GoMod is the h1 hash of a Go module's go.mod. A module that only takes part in version selection has no other.
	GoMod string `json:"goMod,omitempty" toml:"go-mod,omitempty"`
	// Path is an npm package's folder below node_modules, when that is not its name.
	Path string `json:"path,omitempty" toml:"path,omitempty"`
	// Bundled means that the package arrives inside the one above it, whose digest covers it.
	Bundled bool `json:"bundled,omitempty" toml:"bundled,omitempty"`
	// OS, CPU and Libc (npm) and Marker (Python) limit the package to some machines.
	OS            []string `json:"os,omitempty" toml:"os,omitempty"`
	CPU           []string `json:"cpu,omitempty" toml:"cpu,omitempty"`
	Libc          []string `json:"libc,omitempty" toml:"libc,omitempty"`
	Marker        string   `json:"marker,omitempty" toml:"marker,omitempty"`
	InstallScript bool     `json:"installScript,omitempty" toml:"install-script,omitempty"`
}

// PackageEcosystem is the ecosystem of the pin's Packages.
func (p Pin) PackageEcosystem() Ecosystem {
	if p.Ecosystem == Git {
		return p.Installer
	}
	return p.Ecosystem
}

// Installable reports whether the pin has files to install. An image is fetched by others.
func (p Pin) Installable() bool {
	return slices.Contains([]Ecosystem{NPM, PyPI, Go, Git}, p.Ecosystem)
}

// Root returns the entry in Packages of the requested package itself, or for Go of the module that holds it.
func (p Pin) Root() (root Package, ok bool) {
	for _, candidate := range p.Packages {
		named := candidate.Name == p.Name || p.Ecosystem == Go && strings.HasPrefix(p.Name, candidate.Name+"/")
		if named && candidate.Version == p.Version && candidate.Path == "" && len(candidate.Digests) > 0 &&
			len(candidate.Name) > len(root.Name) {
			root, ok = candidate, true
		}
	}
	return root, ok
}

// ID is the SHA-256, in hex, of all that decides which bytes are installed and run.
func (p Pin) ID() string {
	content := Pin{Request: p.Request, Ecosystem: p.Ecosystem, Name: p.Name, Version: p.Version, Installer: p.Installer,
		Python: p.Python, Packages: sortedPackages(p.Packages)}
	// Strings, booleans and a zero time always encode.
	data, _ := json.Marshal(content)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func sortedPackages(packages []Package) []Package {
	return slices.SortedStableFunc(slices.Values(packages), func(a, b Package) int {
		return slices.Compare([]string{a.Name, a.Version, a.Path, a.Marker}, []string{b.Name, b.Version, b.Path, b.Marker})
	})
}

// Serves reports whether this is a pin of what the launch asks for. It cannot tell whether a version
// lies in a range or carries a tag: only the registry knows.
func (p Pin) Serves(l Launch) bool {
	if l.Key() != p.Request || l.Ecosystem != p.Ecosystem || l.Name != p.Name || l.Installer != p.Installer ||
		l.Python != p.Python {
		return false
	}
	if !l.Exact() {
		return true
	}
	release := func(version string) string {
		version, _, _ = strings.Cut(strings.ToLower(strings.TrimLeft(version, "=v")), "+")
		for l.Ecosystem == PyPI && strings.HasSuffix(version, ".0") {
			version = strings.TrimSuffix(version, ".0")
		}
		return version
	}
	return release(l.Spec) == release(p.Version)
}

// Validate checks that every field is well formed, so that none can pass for an option, a path or a URL
// when it is handed to a package manager.
func (p Pin) Validate() error {
	if p.Request == "" || len(p.Request) > 8*maxName {
		return errors.New("request is missing or too long")
	}
	if !validName(p.Ecosystem, p.Name) {
		return fmt.Errorf("%q is not a name in the ecosystem %q", p.Name, p.Ecosystem)
	}
	if !validVersion(p.Ecosystem, p.Version) {
		return fmt.Errorf("%q is not an exact version", p.Version)
	}
	if p.Installer != "" && (p.Ecosystem != Git || p.Installer != NPM && p.Installer != PyPI) {
		return fmt.Errorf("installer %q does not apply", p.Installer)
	}
	if p.Python != "" && (!isDigit(p.Python[0]) || !only(p.Python, ".")) {
		return fmt.Errorf("%q is not a Python version", p.Python)
	}
	if len(p.Packages) > maxPackages {
		return fmt.Errorf("has more than the limit of %d packages", maxPackages)
	}
	places := map[string]bool{}
	for _, member := range p.Packages {
		if err := member.validate(p.PackageEcosystem()); err != nil {
			return fmt.Errorf("package %q: %w", member.Name, err)
		}
		place := member.Path
		if place == "" {
			place = member.Name
		}
		if p.PackageEcosystem() != NPM {
			place += " " + member.Version + " " + member.Marker
		}
		if places[place] {
			return fmt.Errorf("package %q is listed twice", member.Name)
		}
		places[place] = true
	}
	if _, ok := p.Root(); !ok && p.Ecosystem != Git && p.Ecosystem != OCI {
		return fmt.Errorf("packages lacks %s %s itself", p.Name, p.Version)
	}
	return nil
}

func (p Package) validate(ecosystem Ecosystem) error {
	if ecosystem == Git || ecosystem == OCI || !validName(ecosystem, p.Name) {
		return errors.New("is not a valid name here")
	}
	if !validVersion(ecosystem, p.Version) {
		return fmt.Errorf("%q is not an exact version", p.Version)
	}
	if len(p.Digests) == 0 && (ecosystem != NPM || !p.Bundled || p.Path == "") && (ecosystem != Go || p.GoMod == "") {
		return errors.New("has no digest")
	}
	for _, digest := range p.Digests {
		if !validDigest(ecosystem, digest) {
			return fmt.Errorf("%q is not a digest", digest)
		}
	}
	if p.GoMod != "" && !validDigest(Go, p.GoMod) {
		return fmt.Errorf("%q is not a digest", p.GoMod)
	}
	if p.Path != "" && (ecosystem != NPM || slices.ContainsFunc(strings.Split(p.Path, "/node_modules/"),
		func(name string) bool { return !validNPMName(name) })) {
		return fmt.Errorf("%q is not a folder below node_modules", p.Path)
	}
	if strings.Contains(p.Marker, " -") || strings.ContainsFunc(p.Marker,
		func(r rune) bool { return !only(string(r), ` ._'()<>=!~*-`) }) {
		return fmt.Errorf("%q is not an environment marker", p.Marker)
	}
	return nil
}

func validName(ecosystem Ecosystem, name string) bool {
	switch ecosystem {
	case NPM:
		return validNPMName(name)
	case PyPI:
		return word(name, "-")
	case Go:
		return validGoPath(name)
	case Git:
		return gitURLProblem(name) == ""
	case OCI:
		return word(name, "._-/:")
	}
	return false
}

func validVersion(ecosystem Ecosystem, version string) bool {
	if ecosystem == OCI {
		return validDigest(OCI, version)
	}
	return !strings.HasPrefix(version, "=") && !isArchive(version) && Launch{Ecosystem: ecosystem, Spec: version}.Exact()
}

func validDigest(ecosystem Ecosystem, digest string) bool {
	encoded := func(prefix string, size int) bool {
		text, ok := strings.CutPrefix(digest, prefix)
		sum, err := base64.StdEncoding.DecodeString(text)
		return ok && err == nil && len(sum) == size && only(text, "+/=")
	}
	switch ecosystem {
	case NPM:
		// Releases from before 2017 have only SHA-1.
		return encoded("sha512-", 64) || encoded("sha384-", 48) || encoded("sha256-", 32) || encoded("sha1-", 20)
	case Go:
		return encoded("h1:", 32)
	}
	sum, ok := strings.CutPrefix(digest, "sha256:")
	return ok && len(sum) == 64 && isHex(sum)
}
