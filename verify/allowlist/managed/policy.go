package managed

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// policy is what the lists say, in exact commands and URLs. Entries only suggest those. Whether one is allowed or
// denied is asked of the lists together, so that the answer is the one that a decision would give.
type policy struct {
	lists allowlist.Lists
	now   time.Time
	// closed means that a server must be listed.
	closed          bool
	allowed, denied []rule
	// denies name the deny entries of packages and URLs.
	denies   []string
	settings []deniedSetting
	// lockedKeys are the settings that the format has locked.
	lockedKeys []string
	gaps       []string
}

// rule stands for one entry, or for one server in use.
type rule struct {
	label string
	// commands are the ways to start it, the most usual first. A URL stands for all that is below it, unless exact.
	commands [][]string
	url      string
	exact    bool
	// names are what config is likely to call the server.
	names []string
	// anyVersion is the package's name, if every version of it passes.
	anyVersion string
}

type deniedSetting struct{ label, agent, key string }

func readPolicy(options Options, now time.Time) (*policy, error) {
	lists, err := allowlist.Load(options.Options)
	if err != nil {
		return nil, err
	}
	dirs, err := options.Internal.OrCurrent()
	if err != nil {
		return nil, err
	}
	stored, err := liststore.Survey(dirs)
	if err != nil {
		return nil, err
	}
	p := &policy{lists: lists, now: now}
	for _, server := range options.InUse {
		p.addInUse(server)
	}
	for _, list := range stored {
		if list.Err != nil {
			return nil, list.Err
		}
		p.addList(list)
	}
	return p, nil
}

func (p *policy) passes(s allowlist.Subject) bool {
	s.NoApproval, s.Running = true, true
	return !p.lists.Judge(s, p.now).Has(allowlist.Denied)
}

// passesCommand judges a command as a server's, or with no role against the denies alone.
func (p *policy) passesCommand(role string, argv []string) bool {
	s := allowlist.Subject{Role: role, Command: argv}
	for _, launch := range lockfile.Launches(argv) {
		s.Launches = append(s.Launches, allowlist.Launch{Launch: launch})
	}
	return p.passes(s)
}

func (p *policy) passesSetting(agent, key, value string) bool {
	return p.passes(allowlist.Subject{Settings: []allowlist.Setting{{Agent: agent, Key: strings.Split(key, "."), Value: value}}})
}

func (p *policy) addInUse(server Server) {
	r := rule{label: "the server " + server.Name, names: []string{server.Name}, url: server.URL, exact: true}
	if len(server.Command) > 0 {
		r.commands, r.url = [][]string{server.Command}, ""
	}
	// A pin is enforced only under the gate, so the command is judged as the agent would run it.
	server.Launches = slices.Clone(server.Launches)
	for i := range server.Launches {
		server.Launches[i].Pin = nil
	}
	switch {
	case slices.ContainsFunc(p.allowed, func(other rule) bool { return reflect.DeepEqual(other, r) }):
	case server.Role != "server" || len(server.Command) == 0 && server.URL == "":
	case p.passes(server.Subject):
		p.allowed = append(p.allowed, r)
	default:
		p.denied = append(p.denied, r)
		p.gap("%s is not allowed: the lists deny it, or pass it only at the version of its pin", r.label)
	}
}

func (p *policy) addList(list *liststore.List) {
	index := list.Index
	if index.Mode == liststore.Audit {
		p.gap("allowlist %q only audits, so nothing of it is exported", index.Name)
		return
	}
	closes := index.Mode == liststore.Enforce && slices.Contains(index.Covers, "server")
	p.closed = p.closed || closes
	if index.Denies > 0 {
		p.gap("allowlist %q: no deny reaches a server's dependencies, a plugin, a hook or a command that the model types", index.Name)
	}
	if index.Mode == liststore.Enforce && slices.ContainsFunc(index.Covers, func(role string) bool { return role != "server" }) {
		p.gap("allowlist %q: plugins and hooks need not be listed", index.Name)
	}
	if index.MaxAgeSeconds > 0 || len(index.Require) > 0 {
		p.gap("allowlist %q: max_age and require are left out", index.Name)
	}
	groups, seen := list.Subscription.Groups, map[string]bool{}
	for _, entry := range index.All() {
		label := fmt.Sprintf("allowlist %q, %s", index.Name, entry)
		if seen[label] || !entry.Deny && !closes {
			continue // an image is filed under each of its spellings
		}
		if seen[label] = true; len(entry.Groups) > 0 || !entry.Expires.IsZero() || entry.Except != nil {
			p.gap("%s is exported as it applies to this machine today", label)
		}
		if entry.Applies(groups, p.now) && !entry.Excepts(groups, p.now) {
			p.addEntry(label, entry)
		}
	}
}

func (p *policy) addEntry(label string, entry liststore.Entry) {
	kind, key, _ := strings.Cut(entry.Key, "/")
	name := cmp.Or(entry.Name, key)
	switch kind + "/" {
	case liststore.SettingPrefix:
		if agent, key, _ := strings.Cut(key, ":"); entry.Deny {
			p.settings = append(p.settings, deniedSetting{label, agent, key})
		}
	case liststore.DigestPrefix:
		p.gap("%s is left out: a digest cannot be expressed", label)
	case liststore.URLPrefix:
		r := rule{label: label, url: name, names: hostNames(key)}
		if entry.Deny {
			p.denied, p.denies = append(p.denied, r), append(p.denies, label)
		} else if p.passes(allowlist.Subject{Role: "server", URL: name}) {
			// An address that a variable completes is denied if any deny shares its host.
			r.exact = !p.passes(allowlist.Subject{URL: strings.TrimSuffix(name, "/") + "/${PATH}"})
			p.allowed = append(p.allowed, r)
		}
	default:
		p.addPackage(label, kind, name, entry)
	}
}

var versionLiteral = regexp.MustCompile(`\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?`)

func (p *policy) addPackage(label, kind, name string, entry liststore.Entry) {
	r := rule{label: label, names: packageNames(name)}
	versions := append(versionLiteral.FindAllString(entry.Versions, -1), entry.Version+entry.Content, "", "latest")
	for _, version := range versions {
		for _, argv := range launchCommands(kind, name, version) {
			argv = append(argv, entry.Args...)
			wanted := entry.Deny && !p.passesCommand("", argv) || !entry.Deny && p.passesCommand("server", argv)
			if wanted && !slices.ContainsFunc(r.commands, func(other []string) bool { return slices.Equal(other, argv) }) {
				r.commands = append(r.commands, argv)
			}
		}
	}
	switch {
	case len(r.commands) == 0:
		p.gap("%s is left out: it gives no exact command that the lists would pass or deny by itself", label)
	case entry.Deny:
		p.denied, p.denies = append(p.denied, r), append(p.denies, label)
	default:
		// With no version named, any deny of the package would have matched, and any range would not have.
		if bare := launchCommands(kind, name, ""); len(bare) > 0 && p.passesCommand("server", bare[0]) {
			r.anyVersion = name
		}
		p.allowed = append(p.allowed, r)
	}
}

// launchCommands returns the usual ways to start one version of a package, or with no version its latest.
func launchCommands(kind, name, version string) (commands [][]string) {
	var launchers []string
	marks := []string{"@"}
	switch kind {
	case match.NPM:
		launchers = []string{"npx -y", "npx --yes", "npx", "bunx", "pnpm dlx"}
	case match.PyPI:
		launchers, marks = []string{"uvx", "pipx run"}, []string{"==", "@"}
	case match.Go:
		if launchers = []string{"go run"}; version != "latest" {
			version = "v" + strings.TrimPrefix(version, "v")
		}
	case match.Docker:
		if launchers = []string{"docker run -i --rm", "docker run --rm -i"}; !strings.Contains(version, ":") {
			marks = []string{":"}
		}
	}
	for _, launcher := range launchers {
		for _, mark := range marks {
			switch {
			case strings.HasSuffix(name, "*") || version == "v" || mark == "==" && version == "latest":
			case version == "":
				commands = append(commands, append(strings.Fields(launcher), name))
			default:
				commands = append(commands, append(strings.Fields(launcher), name+mark+version))
			}
		}
	}
	return commands
}

// packageNames guesses a server's name from its package: docs-mcp and docs for @acme/docs-mcp.
func packageNames(name string) []string {
	whole := path.Base(name)
	words := slices.DeleteFunc(strings.Split(whole, "-"), func(word string) bool { return word == "mcp" || word == "server" })
	if len(words) == 0 {
		return []string{strings.TrimPrefix(path.Base(path.Dir(name)), "@")}
	}
	return slices.Compact([]string{whole, strings.Join(words, "-")})
}

// hostNames guesses a server's name from its host: docs and example for mcp.docs.example.com.
func hostNames(host string) []string {
	labels := strings.Split(host, ".")
	return slices.DeleteFunc(labels[:max(1, len(labels)-1)], func(label string) bool { return label == "mcp" || label == "api" || label == "www" })
}
