package server

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/toolpin"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
)

const (
	planFormat = 1
	maxPlan    = 64 << 20
)

// Plan is all that starting an approved package rests on. Shims read it from a file, because a server's
// entry can set any variable, HOME included.
type Plan struct {
	Format int
	Dirs   userdir.Dirs
	Root   string
	// Path is the user's PATH, and Shims the folder that was put before it, if any.
	Path, Shims string
	// Behind are the folders of the same run's other sessions, whose shims come later on PATH.
	Behind []string
	// User means that the plan is of the user's own extensions, and that Root is only a name.
	User   bool
	Books  []toolpin.Book
	Grants []grant
	// Locals are the approved commands that a wrapper may be handed.
	Locals []local
	// Upstream and Prefix are the user's own proxies, unless they have a password, and own prefix for shell lines.
	Upstream httpproxy.Config
	Prefix   string
	// Verified is set only in the plan of one local command's shims. It holds the folder of each request's package.
	Verified map[string]string
}

// grant is one approved launch.
type grant struct {
	// Words are the launch's own words up to the first that is computed. Open says that more may follow.
	Words []string
	Open  bool
	Pin   lockfile.Pin
	terms
	// Dropped is true for a launch that was approved earlier in the session, and that the config no longer has.
	Dropped bool
}

// words returns what tells one use of a package from another, with secrets as fingerprints.
func words(launch lockfile.Launch) []string {
	// Kilo adds --rm to a container's options.
	options := slices.DeleteFunc(slices.Clone(launch.Options), func(option string) bool { return option == "--rm" })
	return safetext.RedactArgs(slices.Concat(options, []string{launch.Program}, launch.Args))
}

func newGrant(launch lockfile.Launch, pin lockfile.Pin, t terms) grant {
	g := grant{Words: words(launch), Open: launch.Bypass != "", Pin: pin, terms: t}
	// Agents and shells expand these before the launcher sees them, perhaps to several words.
	computed := func(word string) bool { return strings.ContainsAny(word, "${}`~%*?[<") }
	if i := slices.IndexFunc(g.Words, computed); i >= 0 {
		g.Words, g.Open = g.Words[:i], true
	}
	return g
}

// match finds the approval of a launch.
func (p *Plan) match(launch lockfile.Launch) (best grant, ok bool) {
	given := words(launch)
	for _, g := range p.Grants {
		fits := slices.Equal(g.Words, given) || g.Open && len(given) > len(g.Words) && slices.Equal(g.Words, given[:len(g.Words)])
		switch {
		case !fits || g.Pin.Request != launch.Key():
		case !ok:
			best, ok = g, true
		default:
			best.terms = best.with(g.terms)
		}
	}
	return best, ok
}

// planFor returns the plan of a report's approved launches, and all of the report's packages.
func planFor(report *trust.Report, commands []trust.Command) (*Plan, []trust.Package, error) {
	dirs, err := userdir.Current()
	if err != nil {
		return nil, nil, err
	}
	packages, err := report.Packages()
	if err != nil {
		return nil, nil, err
	}
	plan := &Plan{Format: planFormat, Dirs: dirs, Root: report.Root, User: report.User, Path: os.Getenv("PATH")}
	plan.Books = []toolpin.Book{toolpin.For(dirs, report.Root)}
	// Several agents read one entry.
	items := map[string]terms{}
	for _, c := range commands {
		items[c.Item] = items[c.Item].with(termsOf(c))
	}
	seen := map[string]bool{}
	for _, p := range packages {
		if !isApproved(p) || !isCommand(p.Launch) {
			continue
		}
		t, hasCommand := items[p.Item]
		if !hasCommand {
			t = terms{Server: p.Server, Env: p.Env}
		}
		g := newGrant(p.Launch, *p.Pin, t)
		if identity := fmt.Sprintf("%q %q %q", p.Item, g.Pin.Request, g.Words); !seen[identity] {
			seen[identity], plan.Grants = true, append(plan.Grants, g)
		}
	}
	return plan, packages, nil
}

func isApproved(p trust.Package) bool {
	return p.Status == trust.StatusApproved && p.Pin != nil && !p.Offer
}

func isCommand(launch lockfile.Launch) bool {
	return launch.Launcher != lockfile.PluginLauncher && launch.Launcher != lockfile.RepositoryLauncher
}

// readPlan opens the plan that a shim names.
func readPlan(path string) (*Plan, error) {
	var plan Plan
	data, err := statefile.Read(path, maxPlan)
	if err == nil {
		err = json.Unmarshal(data, &plan)
	}
	if err == nil && plan.Format != planFormat {
		err = fmt.Errorf("%s was written by another version of trust", path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read this session's pins: %w; start the agent again with `trust run`", err)
	}
	return &plan, nil
}
