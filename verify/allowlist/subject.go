package allowlist

import (
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// Subject is what the lists need to know about one item.
type Subject struct {
	// Role is "server", "plugin", "hook" or empty.
	Role   string
	Digest string
	// SharedDigest is the digest that a report gives the item, if agents read it in different ways.
	SharedDigest string
	// EarlierDigests are those that an earlier release gave the item, where they took in all that Digest does.
	EarlierDigests []string
	// PortableDigest covers the item and those of its files that exist. Digest also covers the names that are absent,
	// which differ with the folder that an agent starts in.
	PortableDigest string
	// FileDigests are those of the files that the item covers, as sha256:HEX.
	FileDigests []string
	Command     []string
	Launches    []Launch
	// URL is a remote server's or hook's address.
	URL string
	// Env names the variables that the item sets or reads.
	Env      []string
	Settings []Setting
	// Unparsed is the text of a config file that could not be parsed. Denies search it word by word.
	Unparsed string
	// Hides says what else the item runs or reaches, apart from Command and URL.
	Hides string
	// Obstacle says why no entry may pre-approve the item. Extra says what it has besides a command or
	// URL and variables, which only an entry with its digest can vouch for.
	Obstacle, Extra string
	// Confined holds the grants that the item is approved to run with. It is nil if the item is not confined.
	Confined *Grants
	// NoApproval means that no approval is in question, as in a pull request, so nothing is required of one.
	NoApproval bool
	// Running means that it has started already. A list's max_age refuses only new launches.
	Running bool

	// asked marks a package or URL that somebody asks about, as opposed to one that a repository uses.
	asked bool
}

// Ask returns the subject for a package URL or a web address, as a server would use it.
func Ask(text string) (Subject, error) {
	subject := Subject{Role: "server", asked: true}
	if _, ok := match.ParseAddress(text); ok || strings.Contains(text, "://") && !strings.HasPrefix(strings.ToLower(text), "pkg:") {
		subject.URL = text
		return subject, nil
	}
	p, err := match.ParsePackageURL(text)
	launch := lockfile.Launch{Ecosystem: lockfile.Ecosystem(p.Type), Name: p.Name, Spec: p.Version + strings.Join(p.Digests, ""), Launcher: lockfile.PluginLauncher}
	if p.Type == match.Docker {
		launch.Ecosystem = lockfile.OCI
	} else if p.Type == match.Go && match.IsDigits(p.Version[:min(1, len(p.Version))]) {
		launch.Spec = "v" + p.Version
	}
	subject.Launches = []Launch{{Launch: launch}}
	return subject, err
}

func (s Subject) digests() []string {
	digests := append([]string{s.Digest, s.SharedDigest, s.PortableDigest}, s.EarlierDigests...)
	slices.Sort(digests)
	return slices.Compact(digests)
}

// Launch is a use of a package, with its pin if it has one.
type Launch struct {
	lockfile.Launch
	Pin *lockfile.Pin
	// Indirect means that it stands in a script, or runs the project's own copy, and so gets no pin.
	Indirect bool
	// Publisher returns the signer that this machine verified, if any. It may be nil.
	Publisher func() lockfile.Publisher
}

// Grants are what a confined item may use: paths to Read and to Write, Hosts to reach, and variables in Env.
type Grants = liststore.Grants

// Setting is one plain value in an agent's configuration.
type Setting struct {
	Agent string
	Key   []string
	Value string
}

// dotted writes a key as an entry does, cut off where it becomes too long for one.
func dotted(key []string) string {
	var text strings.Builder
	for i, part := range key {
		if i > 0 {
			text.WriteByte('.')
		}
		if text.WriteString(part[:min(len(part), match.MaxName+1)]); text.Len() > match.MaxName {
			break
		}
	}
	return text.String()
}

func packageType(ecosystem lockfile.Ecosystem) string {
	if ecosystem == lockfile.OCI {
		return match.Docker
	}
	return string(ecosystem)
}

// release returns the release that the launch runs, as far as it and its pin say.
func (l Launch) release() match.Package {
	p := match.Package{Type: packageType(l.Ecosystem), Name: l.Name}
	switch byContent := p.Type == match.Docker || p.Type == match.Git; {
	case byContent && l.Exact():
		p.Digests = []string{l.Spec}
	case byContent:
		if p.Version = l.Spec; l.Pin != nil {
			p.Digests = []string{l.Pin.Version}
		}
	case l.Pin != nil && l.Pin.Serves(l.Launch):
		root, _ := l.Pin.Root()
		p.Version, p.Digests = l.Pin.Version, root.Digests
	case l.Exact():
		p.Version = strings.TrimLeft(l.Spec, "=")
	}
	return p
}

// companions are the further packages that the launch names, at their pinned versions.
func (l Launch) companions() []match.Package {
	ecosystem := l.Ecosystem
	if l.Installer != "" {
		ecosystem = l.Installer
	}
	var packages []match.Package
	for _, spec := range l.With {
		p := specPackage(ecosystem, spec)
		if p.Version == "" && l.Pin != nil {
			if i := slices.IndexFunc(l.Pin.Packages, func(m lockfile.Package) bool { return m.Name == p.Name && m.Path == "" }); i >= 0 {
				p.Version = l.Pin.Packages[i].Version
			}
		}
		packages = append(packages, p)
	}
	return packages
}

// Packages returns the package URL of each package that the subject names, with its version if that is known.
func (s Subject) Packages() []string {
	var urls []string
	for _, launch := range s.Launches {
		for _, p := range append([]match.Package{launch.release()}, launch.companions()...) {
			urls = append(urls, packageURL(p))
		}
	}
	return urls
}

// Dependencies returns the package URLs of the rest of the trees that the subject's pins hold.
func (s Subject) Dependencies() []string {
	var urls []string
	for _, launch := range s.Launches {
		for _, p := range dependencies(launch.Pin) {
			urls = append(urls, packageURL(p))
		}
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}

func packageURL(p match.Package) string {
	p.Name = p.NormalName()
	return p.String()
}

func dependencies(pin *lockfile.Pin) (members []match.Package) {
	if pin == nil {
		return nil
	}
	root, _ := pin.Root()
	for _, m := range pin.Packages {
		// A Go module with no digest of its own is never downloaded.
		if m.Name == root.Name && m.Version == root.Version && m.Path == "" || m.GoMod != "" && len(m.Digests) == 0 {
			continue
		}
		members = append(members, match.Package{Type: packageType(pin.PackageEcosystem()), Name: m.Name, Version: m.Version, Digests: m.Digests})
	}
	return members
}

// pinned reports whether the launch always runs the same code. An image's digest says as much as a pin, and a pin
// that the launch goes past says nothing.
func (l Launch) pinned() bool {
	obeyed := l.Bypass == "" || l.Launcher == lockfile.RepositoryLauncher
	return !l.Indirect && (l.Pin != nil && obeyed || l.Ecosystem == lockfile.OCI && l.Exact())
}

// Matcher returns a test for package URLs that passes what a deny entry with this package URL would match:
// every spelling of the name, and every version unless the pattern has one that the other surely does not.
func Matcher(pattern string) (func(packageURL string) bool, error) {
	want, err := match.ParsePackageURL(pattern)
	if err != nil {
		return nil, err
	}
	entry, name := liststore.Entry{Version: want.Version, Content: strings.Join(want.Digests, "")}, want.NormalName()
	return func(packageURL string) bool {
		got, err := match.ParsePackageURL(packageURL)
		return err == nil && got.Type == want.Type && entry.CoversVersion(got) != match.No &&
			slices.ContainsFunc(got.CoveringNames(), func(covering string) bool { return strings.EqualFold(covering, name) })
	}, nil
}

// specPackage reads an npm spec or a Python requirement. The name is empty for anything else.
func specPackage(ecosystem lockfile.Ecosystem, spec string) match.Package {
	launcher := "npx"
	if ecosystem == lockfile.PyPI {
		launcher = "uvx"
	}
	for _, launch := range lockfile.Launches([]string{launcher, "--", spec}) {
		return Launch{Launch: launch}.release()
	}
	return match.Package{}
}

// commandWords splits the command wherever a package's name could start.
func (s Subject) commandWords() []string {
	words := strings.FieldsFunc(match.WithDefaults(strings.Join(s.Command, " ")+" "+s.Unparsed), func(r rune) bool {
		return r <= ' ' || strings.ContainsRune("\"'`;&|(),", r)
	})
	slices.Sort(words)
	return slices.Compact(words)
}

// guessedPackages reads every word as a package, for a launch that could not be understood.
func (s Subject) guessedPackages() []match.Package {
	var packages []match.Package
	for _, word := range s.commandWords() {
		if name, value, found := strings.Cut(word, "="); found && !strings.HasPrefix(value, "=") && match.ConsistsOf(name, "-_") {
			word = value
		}
		// A registry serves an npm archive at NAME/-/FILE.
		if before, _, found := strings.Cut(match.Unescape(word), "/-/"); found {
			if word = path.Base(before); strings.HasPrefix(path.Base(path.Dir(before)), "@") {
				word = path.Base(path.Dir(before)) + "/" + word
			}
		}
		packages = append(packages, specPackage(lockfile.NPM, word), specPackage(lockfile.PyPI, word))
		if strings.Contains(word, "://") {
			// An archive or a raw file lies below its repository's address.
			const maxSteps = 10
			steps := strings.Split(word, "/")
			for end := 4; end < min(len(steps), maxSteps); end++ {
				packages = append(packages, match.Package{Type: match.Git, Name: strings.Join(steps[:end], "/")})
			}
			packages = append(packages, match.Package{Type: match.Git, Name: word})
		}
	}
	return packages
}

// installedPackages are those that the command runs straight from node_modules.
func (s Subject) installedPackages() []match.Package {
	var packages []match.Package
	for _, word := range s.commandWords() {
		for _, below := range strings.Split(strings.ReplaceAll(word, `\`, "/"), "node_modules/")[1:] {
			name, rest, _ := strings.Cut(strings.TrimPrefix(below, ".bin/"), "/")
			if strings.HasPrefix(name, "@") {
				rest, _, _ = strings.Cut(rest, "/")
				name += "/" + rest
			}
			packages = append(packages, match.Package{Type: match.NPM, Name: name})
		}
	}
	return packages
}

// NeedsDigest says why the item is more than the packages or the URL that it names, so that listing
// those would vouch for something else. It is empty if the item is no more than that.
func (s Subject) NeedsDigest() string {
	if s.Hides != "" {
		return s.Hides
	}
	if len(s.Launches) == 0 {
		if s.URL == "" || len(s.Command) > 0 {
			return "it is neither a package nor a URL"
		}
		return ""
	}
	for _, l := range s.Launches {
		dashed := strings.NewReplacer("_", "-", ".", "-")
		name, program := dashed.Replace(strings.ToLower(path.Base(l.release().NormalName()))), dashed.Replace(strings.ToLower(l.Program))
		ownProgram := program == "" || program == name || strings.HasPrefix(program, name+"-") && match.ConsistsOf(program, "-")
		switch {
		case l.Unpinnable != "":
			return l.Unpinnable
		case l.OwnCopy:
			return "it runs the project's own copy of " + l.Name
		case l.Indirect:
			return "it runs a script"
		case !ownProgram:
			return "it runs " + l.Program + ", which may not be the package's own program"
		case slices.ContainsFunc(l.Options, func(option string) bool { return strings.HasPrefix(option, "--entrypoint") }):
			return "it replaces the image's entry point"
		case len(l.Options) > 0 && l.Options[0] != "run" && !slices.Equal(l.Options[:min(len(l.Options), 2)], []string{"container", "run"}):
			return "it picks the container engine or its settings"
		}
	}
	if len(s.Command) == 0 && !slices.ContainsFunc(s.Launches, Launch.hasCommand) {
		return ""
	}
	launcher, _, _ := strings.Cut(s.Launches[0].Launcher, " ")
	if argv := unwrap(s.Command); len(argv) == 0 || argv[0] != launcher {
		return "its command does more than launch a package"
	}
	return ""
}

// hasCommand is false for what the agent fetches itself.
func (l Launch) hasCommand() bool {
	return l.Launcher != lockfile.PluginLauncher && l.Launcher != lockfile.RepositoryLauncher
}

// unwrap removes wrappers that add nothing. It returns nil for a shell line that is more than plain words.
func unwrap(argv []string) []string {
	plain := func(line string) []string {
		if !match.ConsistsOf(line, " -_.,:/@=+") {
			return nil
		}
		return unwrap(strings.Fields(line))
	}
	switch {
	case len(argv) == 3 && argv[1] == "-c" && slices.Contains([]string{"sh", "bash", "zsh", "/bin/sh", "/bin/bash"}, argv[0]):
		return plain(argv[2])
	case len(argv) > 2 && argv[0] == "cmd" && strings.EqualFold(argv[1], "/c"):
		return plain(strings.Join(argv[2:], " "))
	case len(argv) > 3 && slices.Equal(argv[:3], []string{"trust", "exec", "--"}):
		return argv[3:]
	}
	return argv
}

// passedVariables returns the names that a container's options pass in, and false if they do anything else.
func passedVariables(options []string) (names []string, ok bool) {
	for i := 0; i < len(options); i++ {
		switch option := options[i]; {
		case (option == "-e" || option == "--env") && i+1 < len(options):
			i++
			name, _, _ := strings.Cut(options[i], "=")
			names = append(names, name)
		case !slices.Contains([]string{"run", "-i", "--interactive", "--rm", "--init", "--read-only"}, option):
			return nil, false
		}
	}
	return names, true
}
