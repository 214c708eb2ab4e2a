package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// Extension is one row of [Inventory]: a server, plugin, marketplace or skill, or a hook that launches a package.
// One that launches several packages has a row for each. Its strings are not escaped.
type Extension struct {
	Agents []string `json:"agents"`
	// Scope is "user", "local" for what the user set up for one folder, or "project". Folder is that folder or project.
	Scope  string `json:"scope"`
	Folder string `json:"folder,omitempty"`
	// Kind is "server", "plugin", "marketplace", "skill" or "hook".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Item, Digest and Status are those of its [Item].
	Item   string `json:"item"`
	Digest string `json:"digest"`
	Status Status `json:"status"`
	// Package is the package URL of what it launches or comes from, and URL the address of a remote server.
	Package string `json:"package,omitempty"`
	URL     string `json:"url,omitempty"`
	// Version is the pin's, or the one that an installed plugin claims.
	Version string `json:"version,omitempty"`
	// Pin is as in Item, or "hashed" for files whose approved hashes are all that fixes them. It is empty where there is
	// nothing to fix, as for a remote server.
	Pin string `json:"pin,omitempty"`
	// Confinement is what it runs with, and so none while it is pending.
	Confinement Confinement `json:"confinement"`
	// Published is when that version was released, and Installed when the agent installed it. Either may be unknown.
	Published time.Time `json:"published,omitzero"`
	Installed time.Time `json:"installed,omitzero"`
	// Dependencies are the package URLs of the rest of the pin's tree.
	Dependencies []string `json:"dependencies,omitempty"`
	// Advisories lists the IDs that match, or is "none known", with the age of the data. With no data it is "not checked".
	Advisories string `json:"advisories"`
}

// InventoryOptions steer [Inventory].
type InventoryOptions struct {
	// Agents and Manifests are as in [Options].
	Agents, Manifests []string
}

// Inventory lists the user's own extensions, approved or not, and those in the workspaces that have a receipt, as they
// are now. It uses no network. If some cannot be read, it returns the others together with an error.
func Inventory(ctx context.Context, options InventoryOptions) ([]Extension, error) {
	userDir, _, err := UserScope()
	if err != nil {
		return nil, err
	}
	receipts, err := List(ctx)
	failures, dirs := []error{err}, []string{userDir}
	for _, r := range receipts {
		for _, state := range r.States {
			dir := filepath.Join(state.Checkout, filepath.FromSlash(state.Start))
			if !r.Gone && state.Lapses.IsZero() && !slices.Contains(dirs, dir) && !isMissing(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	extensions, seen := []Extension{}, map[[4]string]bool{}
	for _, dir := range dirs {
		report, err := Check(ctx, dir, Options{Agents: options.Agents, Manifests: options.Manifests})
		var found []Extension
		if err == nil {
			found, err = report.extensions()
		}
		if errors.Is(err, ErrUsage) || ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		} else if err != nil && dir != userDir {
			err = fmt.Errorf("%s: %w", dir, err)
		}
		failures = append(failures, err)
		// Several start folders of one workspace share most of its items.
		for _, e := range found {
			if key := [4]string{e.Scope, e.Folder, e.Item, e.Package}; !seen[key] {
				seen[key], extensions = true, append(extensions, e)
			}
		}
	}
	slices.SortStableFunc(extensions, func(a, b Extension) int {
		return cmp.Or(cmp.Compare(a.Folder, b.Folder), cmp.Compare(a.Agents[0], b.Agents[0]), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Name, b.Name))
	})
	return extensions, errors.Join(failures...)
}

func (r *Report) extensions() (extensions []Extension, err error) {
	advisor, err := r.judged.newAdvisor()
	if err != nil {
		return nil, err
	}
	for _, item := range r.Items {
		f := r.finding(item.ID)
		kind := extensionKind(f.item)
		if kind == "" || f.derived || f.change == StatusRemoved {
			continue
		}
		e := r.extensionOf(item, f, kind)
		if len(f.item.Launches) == 0 {
			extensions = append(extensions, e)
		}
		for _, launch := range f.item.Launches {
			// A pin that a review only showed does not hold yet.
			pin, err := r.judged.pinOf(f, launch)
			if err == nil {
				e.Advisories, err = advisor.summary(f, launch)
			}
			if err != nil {
				return nil, err
			}
			holds := !item.Pending() || item.Status == StatusDenied && f.change == ""
			if e.Pin, e.Version, e.Published = item.Pin, "", (time.Time{}); pin != nil && holds {
				e.Version, e.Published = pin.Version, pin.Published
			} else {
				e.Pin, pin = pinNone, nil
			}
			e.Package, e.Dependencies = packagesOf(launch, pin)
			extensions = append(extensions, e)
		}
	}
	return extensions, nil
}

func (r *Report) extensionOf(item Item, f *finding, kind string) Extension {
	e := Extension{
		Agents: item.Agents, Scope: "project", Folder: r.Root, Kind: kind, Name: safetext.Redact(cmp.Or(f.item.Name, strings.TrimPrefix(item.Title, kind+" "))),
		Item: item.ID, Digest: item.Digest, Status: item.Status, URL: f.item.URL, Confinement: ConfinementNone, Advisories: "not checked",
	}
	if key := f.item.Key; r.User && len(key) == 4 && key[0] == "projects" {
		e.Scope, e.Folder = "local", key[1]
	} else if r.User {
		e.Scope, e.Folder = "user", ""
	}
	if item.Confinement == ConfinementEnforced && !item.Pending() {
		e.Confinement = ConfinementEnforced
	}
	folder := item.Path
	if kind == "skill" {
		folder = path.Dir(item.Path)
		e.Name = path.Base(folder)
	}
	if plugin, ok := r.judged.Own.Plugins[item.ID]; ok {
		e.Version, e.Installed = plugin.Version, plugin.Installed
	}
	if i := slices.IndexFunc(f.item.Indirect, func(l lockfile.Launch) bool { return l.Launcher == lockfile.RepositoryLauncher }); i >= 0 {
		e.Package, _ = packagesOf(f.item.Indirect[i], nil)
	}
	// A plugin or a skill is as approved only if all its parts are.
	for _, part := range r.Items {
		isFolder := kind == "skill" || kind == "plugin" && f.item.Value == nil
		if isFolder && part.Pending() && !(Item{Status: e.Status}).Pending() && strings.HasPrefix(part.Path+"/", folder+"/") {
			e.Status = StatusChanged
		}
	}
	hashed := slices.ContainsFunc(f.item.Covers, func(cover reach.Cover) bool { return cover.Sum != reach.Absent })
	if hashed && e.Status == StatusApproved && (f.before == nil || !f.before.CommandOnly) {
		e.Pin = "hashed"
	} else if hashed || f.item.Command != nil {
		e.Pin = pinNone
	}
	return e
}

// extensionKind returns Extension.Kind, or "" for an item that is no extension.
func extensionKind(item adapter.Item) string {
	switch {
	case item.Role == adapter.RoleServer && (item.Command != nil || item.URL != ""):
		return "server"
	case item.Role == adapter.RolePlugin && strings.HasPrefix(item.Title, "plugin marketplace "):
		return "marketplace"
	case item.Role == adapter.RolePlugin:
		return "plugin"
	case item.ID == item.Path && path.Base(item.Path) == "SKILL.md":
		return "skill"
	case len(item.Launches) > 0:
		return "hook"
	}
	return ""
}

// packagesOf returns the package URLs of a launch and of the rest of its tree.
func packagesOf(launch lockfile.Launch, pin *lockfile.Pin) (own string, dependencies []string) {
	if launch.Name == "" {
		return "", nil
	}
	subject := allowlist.Subject{Launches: []allowlist.Launch{{Launch: launch, Pin: pin}}}
	own = subject.Packages()[0]
	return safetext.Redact(own), slices.DeleteFunc(subject.Dependencies(), func(url string) bool { return url == own })
}
