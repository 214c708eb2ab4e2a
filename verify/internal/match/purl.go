// Package match compares packages, versions and URLs with the ones that a list names. Each comparison
// knows every spelling of the same thing, and says when it cannot tell.
package match

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// The kinds of package, named as in a package URL.
const (
	NPM    = "npm"
	PyPI   = "pypi"
	Go     = "golang"
	Docker = "docker"
	Git    = "git"
)

// Package is one release of a package, as far as it is known.
type Package struct {
	Type, Name string
	// Version is empty when it is unresolved. For an image or a git repository it is the tag.
	Version string
	// Digests name the content: integrity hashes, an image's digest, or a commit.
	Digests []string
}

// ParsePackageURL reads a package URL. The name may end in /* for everything below it.
func ParsePackageURL(text string) (Package, error) {
	if len(text) < 4 || !strings.EqualFold(text[:4], "pkg:") {
		return Package{}, errors.New("it is not a package URL, such as pkg:npm/%40acme/docs-mcp")
	}
	if strings.Contains(text, "#") {
		return Package{}, errors.New("a subpath (#...) is not supported; name the whole package")
	}
	rest, query, _ := strings.Cut(strings.TrimLeft(text[4:], "/"), "?")
	kind, name, _ := strings.Cut(rest, "/")
	var version string
	// An @ that starts a segment is an npm scope.
	if at := strings.LastIndexByte(name, '@'); at > 0 && name[at-1] != '/' {
		if name, version = name[:at], name[at+1:]; version == "" {
			return Package{}, errors.New("the version after @ is empty")
		}
	}
	name, nameErr := url.PathUnescape(strings.Trim(name, "/"))
	version, versionErr := url.PathUnescape(version)
	qualifiers, queryErr := url.ParseQuery(query)
	if err := errors.Join(nameErr, versionErr, queryErr); err != nil {
		return Package{}, err
	}
	p := Package{Type: strings.ToLower(kind), Name: name, Version: version}
	if err := p.settleType(qualifiers); err != nil {
		return Package{}, err
	}
	if err := p.checkSpelling(); err != nil {
		return Package{}, err
	}
	if p.Type == Docker && strings.Contains(version, ":") || p.Type == Git && IsHex(version) && len(version) >= 40 {
		p.Version, p.Digests = "", []string{strings.ToLower(version)}
	}
	return p, nil
}

// settleType folds the package URL types that name the same thing into one.
func (p *Package) settleType(qualifiers url.Values) error {
	repository := qualifiers.Get("repository_url")
	if _, rest, found := strings.Cut(repository, "://"); found {
		repository = rest
	}
	repository = strings.Trim(repository, "/")
	switch p.Type {
	case NPM, PyPI, Go, Git:
	case "github", "gitlab":
		p.Type, p.Name = Git, p.Type+".com/"+p.Name
	case "bitbucket":
		p.Type, p.Name = Git, "bitbucket.org/"+p.Name
	case Docker, "oci":
		// An oci URL's repository_url usually ends in the name; a docker URL's never does.
		if p.Type == "oci" && strings.HasSuffix(repository, "/"+p.Name) {
			p.Name = repository
		} else if repository != "" {
			p.Name = repository + "/" + p.Name
		}
		p.Type = Docker
		qualifiers.Del("repository_url")
	default:
		return fmt.Errorf("the type %q is not one of npm, pypi, golang, docker, oci, git, github, gitlab, bitbucket", p.Type)
	}
	for name := range qualifiers {
		return fmt.Errorf("the qualifier %q is not supported; remove it", name)
	}
	return nil
}

// checkSpelling refuses names that no launch could have, since such a deny would never match.
func (p Package) checkSpelling() error {
	name, wild := strings.CutSuffix(p.Name, "/*")
	segments := strings.Split(name, "/")
	last := segments[len(segments)-1]
	switch {
	case slices.Contains(segments, ""):
		return errors.New("the name is empty, or has an empty part")
	case len(p.Name) > MaxName:
		return fmt.Errorf("the name is longer than the limit of %d bytes", MaxName)
	case !ConsistsOf(name, "-._~/@:+"):
		return errors.New("the name has a character that no package name has; the only wildcard is a final /*")
	case !ConsistsOf(p.Version, "-._+:!/"):
		return errors.New("what follows @ must be one exact version; put a range in versions")
	case wild && p.Version != "":
		return errors.New("a name that ends in /* cannot have a version")
	case p.Type == PyPI && (wild || len(segments) > 1):
		return errors.New("a PyPI name has no slash")
	case p.Type == NPM && (name[0] == '@') != (wild || len(segments) > 1),
		p.Type == NPM && (len(segments) > 2 || wild && len(segments) > 1):
		return errors.New("an npm name is NAME, @SCOPE/NAME or @SCOPE/*")
	case p.Type == Docker && strings.Contains(last, ":") && !wild:
		return errors.New("an image's tag follows @, not a colon")
	case p.Type == Git && IsHex(p.Version) && len(p.Version) >= 7 && len(p.Version) < 40:
		return errors.New("write the commit in full")
	}
	return nil
}

// String is the package URL.
func (p Package) String() string {
	text := "pkg:" + p.Type + "/" + strings.ReplaceAll(p.Name, "@", "%40")
	switch {
	case p.Version != "":
		return text + "@" + p.Version
	case len(p.Digests) > 0 && (p.Type == Docker || p.Type == Git):
		return text + "@" + p.Digests[0]
	}
	return text
}

// NormalName is the name as the package's registry compares it. Letter case still counts in npm and Go.
func (p Package) NormalName() string {
	switch p.Type {
	case PyPI:
		name, _, _ := strings.Cut(strings.ToLower(p.Name), "[")
		return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-_. ", r) }), "-")
	case Docker:
		name := strings.ToLower(p.Name)
		if host, path, found := strings.Cut(name, "/"); found {
			return strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ".") + "/" + path
		}
		return name
	case Git:
		return repositoryName(p.Name)
	}
	return p.Name
}

// repositoryName reduces every way to write a git remote to HOST/PATH.
func repositoryName(remote string) string {
	remote = strings.ToLower(remote)
	if _, rest, found := strings.Cut(remote, "://"); found {
		remote = rest
	}
	host, path, _ := strings.Cut(remote, "/")
	host = host[strings.LastIndexByte(host, '@')+1:]
	host, port, _ := strings.Cut(host, ":")
	if !IsDigits(port) {
		path = port + "/" + path // git@host:owner/name
	}
	if end := strings.IndexAny(path, "#?@"); end > 0 {
		path = path[:end]
	}
	name := strings.TrimPrefix(strings.TrimRight(host, "."), "www.")
	for _, segment := range looseSegments(path) {
		name += "/" + segment
	}
	return strings.TrimSuffix(strings.TrimSuffix(name, ".git"), "/")
}

// CoveringNames lists the names under which an entry may cover the package.
func (p Package) CoveringNames() []string {
	name := p.NormalName()
	names := []string{name}
	name = name[:min(len(name), MaxName+1)]
	for {
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 {
			return names
		}
		name = name[:slash]
		names = append(names, name+"/*")
		// A Go entry names a module, and a launch names a package somewhere in it.
		if p.Type == Go {
			names = append(names, name)
		}
	}
}

// ConsistsOf reports whether text holds only ASCII letters, digits and the given marks.
func ConsistsOf(text, marks string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(marks, r)
	})
}

func IsDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func IsHex(text string) bool { return text != "" && strings.Trim(text, "0123456789abcdefABCDEF") == "" }

// MaxName bounds the package name or the setting in an entry, so nothing longer needs looking up.
const MaxName = 512
