package lockfile

import (
	"net/url"
	"slices"
	"strings"
)

// maxName bounds a name, a version or a URL. npm's own limit for a name is 214.
const maxName = 512

const computedPackage = "the package is not a plain name, or is only known when the command runs"

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAlnum(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

// only reports whether s is short and holds nothing but ASCII letters, digits and the given punctuation.
func only(s, punctuation string) bool {
	for i := range len(s) {
		if !isAlnum(s[i]) && strings.IndexByte(punctuation, s[i]) < 0 {
			return false
		}
	}
	return len(s) <= maxName
}

// word is only for a text that starts with a letter or digit, so that no tool reads it as an option.
func word(s, punctuation string) bool { return s != "" && isAlnum(s[0]) && only(s, punctuation) }

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

func isCommit(s string) bool { return (len(s) == 40 || len(s) == 64) && isHex(s) }

func fullVersion(s string) bool {
	core := s
	if end := strings.IndexAny(s, "-+"); end >= 0 {
		core = s[:end]
	}
	parts := strings.Split(core, ".")
	return len(parts) == 3 && only(s, ".-+") &&
		!slices.ContainsFunc(parts, func(p string) bool { return p == "" || strings.Trim(p, "0123456789") != "" })
}

func isPath(s string) bool {
	return strings.HasPrefix(s, ".") || strings.HasPrefix(s, "/") || strings.HasPrefix(s, `\`) || strings.HasPrefix(s, "~/") ||
		strings.HasPrefix(s, "file:") || len(s) > 2 && s[1] == ':' && (s[2] == '/' || s[2] == '\\')
}

func validNPMName(name string) bool {
	if scoped, ok := strings.CutPrefix(name, "@"); ok {
		scope, rest, _ := strings.Cut(scoped, "/")
		return scope != "" && only(scope, "._-~") && rest != "" && rest[0] != '.' && only(rest, "._-~")
	}
	return word(name, "._-~") && !isArchive(name) && name != "node_modules"
}

func validNPMRange(spec string) bool {
	return only(spec, ".-+_^~<>=|* ") && !strings.HasPrefix(spec, ".") && !strings.HasPrefix(spec, "-") && !isArchive(spec)
}

func isArchive(s string) bool {
	return slices.ContainsFunc([]string{".tgz", ".tar.gz", ".tar", ".whl", ".zip"}, func(suffix string) bool {
		return strings.HasSuffix(strings.ToLower(s), suffix)
	})
}

// cutNPM splits "@scope/name@rest".
func cutNPM(spec string) (name, rest string) {
	if at := strings.IndexByte(spec[min(1, len(spec)):], '@'); at >= 0 {
		return spec[:at+1], spec[at+2:]
	}
	return spec, ""
}

func (l *Launch) setNPM(spec string) {
	name, rest := cutNPM(spec)
	source := spec
	if validNPMName(name) && !strings.HasPrefix(spec, "git@") {
		if validNPMRange(rest) {
			l.Ecosystem, l.Name, l.Spec = NPM, name, rest
			return
		}
		source = rest
	}
	if target, ok := strings.CutPrefix(source, "npm:"); ok {
		if name, rest := cutNPM(target); validNPMName(name) && validNPMRange(rest) {
			l.Ecosystem, l.Name, l.Spec = NPM, name, rest
			return
		}
	}
	address, ref, _ := strings.Cut(source, "#")
	if gitURL, ok := npmGitURL(address); ok {
		l.Installer = NPM
		l.setGit(gitURL, ref)
		return
	}
	switch {
	case isPath(source):
		l.OwnCopy = true
	case strings.Contains(source, "://"):
		l.refuse("it is an archive at a URL")
	default:
		l.refuse(computedPackage)
	}
}

// npmGitURL expands the spellings that npm takes for a git repository.
func npmGitURL(address string) (string, bool) {
	for _, host := range [][2]string{{"github:", "github.com"}, {"gitlab:", "gitlab.com"}, {"bitbucket:", "bitbucket.org"}} {
		if path, ok := strings.CutPrefix(address, host[0]); ok {
			return "https://" + host[1] + "/" + path, true
		}
		if path, ok := strings.CutPrefix(address, "https://"+host[1]+"/"); ok && strings.Count(path, "/") == 1 {
			return address, true
		}
	}
	if rest, ok := strings.CutPrefix(address, "git+"); ok {
		return rest, true
	}
	if strings.HasPrefix(address, "git://") || strings.HasPrefix(address, "git@") {
		return address, true
	}
	if owner, name, _ := strings.Cut(address, "/"); word(owner, "-_") && name != "" && only(name, "._-") && !isArchive(name) {
		return "https://github.com/" + address, true
	}
	return "", false
}

func (l *Launch) setGit(address, ref string) {
	// npm also takes git's short form behind a scheme: ssh://git@host:owner/name.
	if short, ok := strings.CutPrefix(address, "ssh://"); ok {
		if _, err := url.Parse(address); err != nil {
			address = short
		}
	}
	if reason := gitURLProblem(address); reason != "" {
		l.refuse(reason)
		return
	}
	l.Ecosystem, l.Name = Git, address
	if ref != "" && (!word(ref, "._-/+@") || strings.Contains(ref, "..")) {
		l.refuse("its git ref is not a branch, a tag or a commit")
		return
	}
	l.Spec = ref
}

// gitURLProblem admits only transports that run no helper program, and hosts that ssh cannot take for an option.
func gitURLProblem(address string) string {
	const unsupported = "its git URL is not a plain https, http, ssh, git or file address"
	if !word(address, "._-~/:@%+") {
		return unsupported
	}
	if !strings.Contains(address, "://") {
		user, rest, _ := strings.Cut(address, "@")
		host, path, _ := strings.Cut(rest, ":")
		if word(user, "._-") && word(host, ".-") && path != "" && path[0] != '-' && path[0] != ':' {
			return ""
		}
		return unsupported
	}
	parsed, err := url.Parse(address)
	if err != nil || !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, parsed.Scheme) ||
		parsed.Scheme != "file" && !word(parsed.Hostname(), ".-_") {
		return unsupported
	}
	if parsed.User != nil {
		if _, secret := parsed.User.Password(); secret || parsed.Scheme != "ssh" || !word(parsed.User.Username(), "._-") {
			return "its git URL holds credentials, which a pin would store"
		}
	}
	return ""
}

// normalPython gives the spelling under which an index lists a name.
func normalPython(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name),
		func(r rune) bool { return r == '-' || r == '_' || r == '.' }), "-")
}

// setPython reads a requirement, or uv's "name@version". It returns the name as written, which is the default command.
func (l *Launch) setPython(requirement string) (written string) {
	rest := strings.TrimSpace(requirement)
	if isPath(rest) || isArchive(rest) && !strings.Contains(rest, "://") {
		l.refuse("it installs a folder or file, whose dependencies are fetched when it runs")
		return ""
	}
	if !strings.HasPrefix(rest, "git+") {
		end := strings.IndexAny(rest+"@", "[@<>=!~ ")
		written, rest = rest[:end], strings.TrimSpace(rest[end:])
		if !word(written, "._-") {
			l.refuse(computedPackage)
			return ""
		}
		if list, ok := strings.CutPrefix(rest, "["); ok {
			list, rest, _ = strings.Cut(list, "]")
			for extra := range strings.SplitSeq(list, ",") {
				if extra = strings.TrimSpace(extra); !word(extra, "._-") {
					l.refuse(computedPackage)
					return ""
				}
				l.Extras = append(l.Extras, normalPython(extra))
			}
		}
		rest = strings.TrimPrefix(strings.ReplaceAll(rest, " ", ""), "@")
	}
	if address, ok := strings.CutPrefix(rest, "git+"); ok {
		address, fragment, _ := strings.Cut(address, "#")
		ref := ""
		// The ref follows an @ in the path. An earlier @ ends a user name.
		if _, afterScheme, ok := strings.Cut(address, "://"); ok {
			_, path, _ := strings.Cut(afterScheme, "/")
			if _, ref, ok = strings.Cut(path, "@"); ok {
				address = strings.TrimSuffix(address, "@"+ref)
			}
		}
		l.Installer = PyPI
		l.setGit(address, ref)
		if strings.Contains(fragment, "subdirectory=") {
			l.refuse("it builds a subfolder of a git repository")
		}
		return written
	}
	if !only(rest, ".,<>=!~*+-_") || strings.HasPrefix(rest, "-") || strings.HasPrefix(rest, ".") || isArchive(rest) {
		l.refuse(computedPackage)
		return written
	}
	l.Ecosystem, l.Name, l.Spec = PyPI, normalPython(written), rest
	return written
}

func validGoPath(path string) bool {
	return word(path, "._-~/+") && !strings.Contains(path, "..") && !strings.Contains(path, "//")
}

func (l *Launch) setImage(reference string) {
	name, digest, _ := strings.Cut(reference, "@")
	tag := ""
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		name, tag = name[:colon], name[colon+1:]
	}
	if !word(name, "._-/:") || !only(tag, "._-") || digest != "" && !validDigest(OCI, digest) {
		l.refuse(computedPackage)
		return
	}
	l.Ecosystem, l.Name, l.Spec = OCI, name, tag
	if digest != "" {
		l.Spec = digest
	}
}
