package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/hostport"
	"github.com/trustgate/trustgate/internal/private"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// AnyHost, among a Grants' Hosts, lifts all limits on TCP and UDP.
const AnyHost = "any"

// maxGrants bounds each kind of grant of one item.
const maxGrants = 256

// Grants are what a confined item may use, besides the system's folders, its runtime, its own package, a private
// home and temporary folder, and the workspace to read.
type Grants struct {
	// Read and Write are files and folders. What it may write, it may read.
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// Hosts are written HOST[:PORT], where HOST is a name, *.NAME or an address; or are [AnyHost].
	Hosts []string `json:"hosts,omitempty"`
	// Env names further variables that it is given.
	Env []string `json:"env,omitempty"`
}

// Describe says in plain words what an item with these grants can do in the workspace at root.
func (g Grants) Describe(root string) string {
	parts := []string{"reads this project, any .env included"}
	if slices.ContainsFunc(g.Write, func(path string) bool { return userdir.Within(path, root) }) {
		parts[0] = "reads and writes this project, its .env, agent config and git hooks included"
	}
	for _, kind := range []struct {
		verb   string
		values []string
	}{{"reads", g.Read}, {"writes", g.Write}, {"is given your", g.Env}} {
		if values := slices.DeleteFunc(slices.Clone(kind.values), func(path string) bool { return path == root }); len(values) > 0 {
			parts = append(parts, kind.verb+" "+strings.Join(values, ", "))
		}
	}
	switch {
	case slices.Contains(g.Hosts, AnyHost):
		parts = append(parts, "reaches any host, this machine included")
	case len(g.Hosts) > 0:
		parts = append(parts, "reaches only "+strings.Join(g.Hosts, ", "))
	default:
		parts = append(parts, "no network")
	}
	if slices.ContainsFunc(slices.Concat(g.Read, g.Write), func(path string) bool { return !userdir.Within(root, path) }) {
		return strings.Join(append(parts, "cannot read the rest of your home folder"), "; ")
	}
	return strings.Join(append(parts, "cannot read your home folder"), "; ")
}

// GrantChange names a server or hook, and says how its grants are to change. With only a Name, nothing does.
type GrantChange struct {
	Options
	// Name is a server's name or an item's ID.
	Name string
	// Add confines the item if it was not. A relative path in these begins at the start folder.
	Add, Remove Grants
	// Unconfine lets it run with the user's rights, and drops its grants.
	Unconfine bool
}

// Granted is where a server or hook stands.
type Granted struct {
	Name string `json:"name"`
	// Root is the workspace's canonical path, and Items are the IDs of the items that have this name.
	Root  string   `json:"root"`
	Items []string `json:"items"`
	// These three are as in [Item].
	Confinement       Confinement `json:"confinement"`
	Grants            *Grants     `json:"grants,omitempty"`
	UnconfinedBecause string      `json:"unconfined_because,omitempty"`
	// Refused lists what it tried lately and still may not do, oldest first.
	Refused []Refusal `json:"refused"`
}

// Refusal is something that a confined program tried. The program chose it, so it is no advice to grant it.
type Refusal struct {
	Tried string    `json:"tried"`
	At    time.Time `json:"at"`
	// Cure is the command that would allow it.
	Cure []string `json:"cure"`
}

// Grant changes what an approved server or hook may use, in the workspace that holds dir, and returns where it then
// stands. The change is an approval: it is logged, and refused inside a seal or a sandbox. It holds from the
// item's next start.
func Grant(ctx context.Context, dir string, change GrantChange) (*Granted, error) {
	change.Expect, change.Since = "", nil
	w, err := load(ctx, dir, change.Options)
	if err != nil {
		return nil, err
	}
	isChange := change.Unconfine || len(change.Add.words())+len(change.Remove.words()) > 0
	if isChange {
		unlock, err := w.store.Lock()
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	j, err := w.decide()
	if err != nil {
		return nil, err
	}
	named, err := j.commandsNamed(change.Name)
	if err == nil && isChange {
		if j, err = j.grant(named, change); err == nil {
			named, err = j.commandsNamed(change.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	return j.granted(named), nil
}

// commandsNamed returns the findings that share their grants with the server or item of that name.
func (j *judgement) commandsNamed(name string) (named []*finding, err error) {
	key, known := "server "+name, []string{}
	for f := range j.all {
		if f.item.ID == name && f.change != StatusRemoved {
			key = confinementKey(f.item)
		}
	}
	for f := range j.all {
		if f.change != StatusRemoved && confinementKey(f.item) == key {
			named = append(named, f)
		} else if f.item.Command != nil && f.item.Role != "" {
			known = append(known, nameOf(f.item))
		}
	}
	if len(named) == 0 && len(known) == 0 {
		return nil, fault.New(fault.Usage, "there is no server or item %q here, and no other server or hook; is this the right folder?", name)
	}
	if len(named) == 0 {
		return nil, fault.New(fault.Usage, "there is no server or item %q here; choose from %s", name, brief(known))
	}
	return named, nil
}

// grant stores a change, and returns the judgement that then holds.
func (j *judgement) grant(named []*finding, change GrantChange) (*judgement, error) {
	// One that an allowlist holds back for its grants is as it was approved, and this is the way to mend it.
	approved := slices.DeleteFunc(slices.Clone(named), func(f *finding) bool {
		return f.pending() && (f.change != "" || f.status == StatusDenied || f.status == StatusDeclined)
	})
	if len(approved) == 0 || j.receipt == nil {
		return nil, fault.New(fault.Changed, "%s is not approved as it is; run `%s` first", change.Name, safetext.Command(j.nextCommand()...))
	}
	plan, key, why := j.confinement().Clone(), confinementKey(named[0].item), ""
	for f := range j.all {
		// Confining one item must leave the others as they are.
		if _, chosen := plan.Items[confinementKey(f.item)]; !chosen && !plan.Default && f.item.Command != nil && f.item.Role != "" && !f.pending() {
			plan.Items[confinementKey(f.item)] = receipt.Confined{Unconfined: true}
		}
	}
	var ids []string
	for _, f := range approved {
		if why = j.whyUnconfinable(f); why == "" || change.Unconfine || j.grantsOf(f) != nil {
			plan.Confine(key, f.item.ID)
			ids = append(ids, f.item.ID)
		}
	}
	detail := strings.Join(change.Add.words(), ", ")
	if removed := change.Remove.words(); len(removed) > 0 {
		detail = strings.TrimPrefix(detail+"; no longer "+strings.Join(removed, ", "), "; ")
	}
	switch {
	case change.Unconfine && detail != "":
		return nil, fault.New(fault.Usage, "an unconfined item has all your rights, and no grants; give --unconfine alone")
	case change.Unconfine:
		plan.Default, plan.Items[key], detail = j.confinement().Default, receipt.Confined{Unconfined: true}, "unconfined"
	case len(ids) == 0:
		return nil, fault.New(fault.Usage, "%s cannot be confined: %s", change.Name, why)
	}
	if err := j.changeGrants(&plan, key, change.Add, change.Remove); err != nil {
		return nil, err
	}
	j.planned = &plan
	after, err := j.decide()
	if err != nil {
		return nil, err
	}
	for f := range after.all {
		if confinementKey(f.item) == key && f.listed.Has(allowlist.Unmet) && (change.Unconfine || len(change.Add.words()) > 0) {
			unmet, _ := f.listed.First(allowlist.Unmet)
			return nil, fault.New(fault.Denied, "nothing was changed, since %s would be %s", change.Name, safetext.Redact(unmet.String()))
		}
	}
	j.receipt.Confinement = plan
	slices.Sort(ids)
	entry := auditlog.Entry{Event: "grant", Root: j.Root, Items: slices.Compact(ids), Detail: detail}
	return after, auditlog.CommitLocked(j.Env.Dirs, entry, func() error { return j.store.Save(j.receipt) })
}

// words lists grants for the log.
func (g Grants) words() (words []string) {
	for i, values := range [][]string{g.Read, g.Write, g.Hosts, g.Env} {
		for _, value := range values {
			words = append(words, []string{"read ", "write ", "host ", "variable "}[i]+value)
		}
	}
	return words
}

func (j *judgement) granted(named []*finding) *Granted {
	item := named[0].item
	g := &Granted{Name: nameOf(item), Root: j.Root, Confinement: ConfinementNone, Refused: []Refusal{}}
	for _, f := range named {
		if g.Grants = cmp.Or(g.Grants, j.grantsOf(f)); !slices.Contains(g.Items, f.item.ID) {
			g.Items = append(g.Items, f.item.ID)
		}
	}
	if g.Grants == nil {
		g.UnconfinedBecause = j.whyUnconfinable(named[0])
		return g
	}
	g.Confinement = ConfinementEnforced
	for _, refusal := range private.For(j.Env.Dirs, j.Root, item.Role == adapter.RoleServer, g.Name).Refusals() {
		if !g.Grants.cure(refusal) {
			g.Refused = append(g.Refused, Refusal{refusal.Tried, refusal.At, refusal.Cure(g.Name, j.IsUserScope())})
		}
	}
	return g
}

func (g Grants) cure(refusal private.Refusal) bool {
	if refusal.Kind != "host" {
		return userdir.Paths(g.Write).Has(refusal.Value) || refusal.Kind == "read" && userdir.Paths(g.Read).Has(refusal.Value)
	}
	needed, bad := hostport.Parse(refusal.Value)
	return slices.ContainsFunc(g.Hosts, func(host string) bool {
		granted, err := hostport.Parse(host)
		return host == AnyHost || err == nil && bad == nil && granted.Covers(needed)
	})
}

// changeGrants checks grants, and adds them to an entry of a plan or removes them from it.
func (w *workspace) changeGrants(plan *receipt.Confinement, key string, add, remove Grants) error {
	entry := plan.Items[key]
	for _, kind := range []struct {
		stored      *[]string
		add, remove []string
		clean       func(text string, isNew bool) (string, error)
	}{
		{&entry.Read, add.Read, remove.Read, w.cleanPath}, {&entry.Write, add.Write, remove.Write, w.cleanPath},
		{&entry.Hosts, add.Hosts, remove.Hosts, cleanHost}, {&entry.Env, add.Env, remove.Env, cleanVariable},
	} {
		values := slices.Clone(*kind.stored)
		for i, text := range slices.Concat(kind.add, kind.remove) {
			isNew := i < len(kind.add)
			value, err := kind.clean(text, isNew)
			switch at := slices.Index(values, value); {
			case err != nil:
				return fault.New(fault.Usage, "%w", err)
			case isNew && at < 0:
				values = append(values, value)
			case !isNew && at >= 0:
				values = slices.Delete(values, at, at+1)
			case !isNew:
				return fault.New(fault.Usage, "%s is not among its grants; `trust grant NAME` lists them", text)
			}
		}
		if *kind.stored = values; len(values) > maxGrants {
			return fault.New(fault.Usage, "that is more than the limit of %d grants of one kind", maxGrants)
		}
	}
	plan.Items[key] = entry
	return nil
}

// cleanPath returns a path as a receipt holds it. Its links are resolved now, so that none can be moved later.
func (w *workspace) cleanPath(text string, isNew bool) (string, error) {
	path := w.placeOf(text)
	real := userdir.Canonical(path)
	if isNew {
		if _, err := os.Stat(real); err != nil || text == "" { //nolint:forbidigo // no part of a check
			return "", fmt.Errorf("%q does not exist; make it first, or grant the folder that it will be in", text)
		}
		if folder := w.Env.Overlapping(real); folder != "" {
			return "", fmt.Errorf("%s cannot be granted, since the gate's own folder %s cannot be left out of it; grant a narrower one",
				text, folder)
		}
		if userdir.Within(w.Root, path) && !userdir.Within(w.Root, real) {
			return "", fmt.Errorf("%s leads out of the workspace, to %s; if you mean that, grant it by that name", text, real)
		}
	}
	// A grant that has since become a link is still removed by its own name.
	if isNew || !userdir.Within(w.Root, path) && !w.isGranted(path) {
		path = real
	}
	if inside, err := filepath.Rel(w.Root, path); err == nil && userdir.Within(w.Root, path) {
		return filepath.ToSlash(inside), nil
	}
	return path, nil
}

// isGranted reports whether the receipt holds a path as it is written.
func (w *workspace) isGranted(path string) bool {
	stored, _ := w.loadReceipt()
	for _, entry := range cmp.Or(stored, &receipt.Receipt{}).Confinement.Items {
		if slices.Contains(entry.Read, path) || slices.Contains(entry.Write, path) {
			return true
		}
	}
	return false
}

func (w *workspace) placeOf(text string) string {
	if rest, ok := strings.CutPrefix(text+"/", "~/"); ok {
		return filepath.Join(w.Env.Home, rest)
	}
	if filepath.IsAbs(text) {
		return filepath.Clean(text)
	}
	return filepath.Join(w.Start, text)
}

func cleanHost(text string, _ bool) (string, error) {
	if text == AnyHost {
		return text, nil
	}
	host, err := hostport.Parse(text)
	if err == nil && host.Name == AnyHost {
		err = fmt.Errorf("%q takes no port, and is written in lower case", AnyHost)
	}
	return host.String(), err
}

func cleanVariable(name string, _ bool) (string, error) {
	if name == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return "", errors.New("a variable is granted by its name alone, such as GITHUB_TOKEN")
	}
	return name, nil
}

// absolute returns an entry's grants for this checkout.
func (w *workspace) absolute(entry receipt.Confined) *Grants {
	place := func(stored []string) (paths []string) {
		for _, path := range stored {
			if !filepath.IsAbs(path) {
				path = filepath.Join(w.Root, filepath.FromSlash(path))
			}
			paths = append(paths, path)
		}
		return paths
	}
	return &Grants{place(entry.Read), place(entry.Write), slices.Clone(entry.Hosts), slices.Clone(entry.Env)}
}

// ProposeGrants returns what an item may need, going by the paths and URLs in its entry: to write a path in the
// workspace, to read one outside it, and to reach a host. The repository chose them, so ask about each.
func (r *Report) ProposeGrants(id string) (proposed Grants) {
	if r == nil || r.judged == nil {
		return proposed
	}
	j := r.judged
	readers := j.facts().readers[id]
	if len(readers) == 0 {
		return proposed
	}
	item := readers[0].finding.item
	words := slices.Clone(literalCommand(item)[1:])
	for _, field := range slices.Concat(entryOf(item).Get("env").Members(), entryOf(item).Get("environment").Members()) {
		words = append(words, field.Value.Str())
	}
	held := cmp.Or(j.grantsOf(readers[0].finding), &Grants{})
	propose := func(list *[]string, kind, value string) {
		if !slices.Contains(*list, value) && !held.cure(private.Refusal{Kind: kind, Value: value}) && len(*list) < 8 {
			*list = append(*list, value)
		}
	}
	places := strings.NewReplacer("${workspaceFolder}", j.Root, "${CLAUDE_PROJECT_DIR}", j.Start, "${HOME}", j.Env.Home)
	for _, word := range words {
		if _, value, isOption := strings.Cut(word, "="); isOption && strings.HasPrefix(word, "-") {
			word = value
		}
		if address, err := url.Parse(word); err == nil && address.Host != "" {
			if host, err := hostport.Parse(strings.Replace(address.Host, "localhost", "127.0.0.1", 1)); err == nil && host.Name != AnyHost {
				propose(&proposed.Hosts, "host", host.String())
			}
			continue
		}
		path, err := j.cleanPath(places.Replace(word), true)
		switch {
		case err != nil || slices.ContainsFunc(item.Covers, func(cover reach.Cover) bool { return cover.Path == path }):
		case filepath.IsAbs(path):
			propose(&proposed.Read, "read", path)
		default:
			propose(&proposed.Write, "write", filepath.Join(j.Root, path))
		}
	}
	return proposed
}
