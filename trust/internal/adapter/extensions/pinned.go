package extensions

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Copy is an installed plugin that a project switches on, and takes from a git repository.
type Copy struct {
	Plugin
	// Launch is the project's request for that repository.
	Launch lockfile.Launch
	// entry is the plugin's entry in a catalogue of the project's. It is nil if the repository is a marketplace.
	entry *parse.Value
}

// Copies returns what an agent has installed for a project's items.
func Copies(w *adapter.Workspace, facts agentinfo.Extensions, items []adapter.Item) (copies []Copy, err error) {
	isRepository := func(launch lockfile.Launch) bool { return launch.Launcher == lockfile.RepositoryLauncher }
	if !slices.ContainsFunc(items, func(item adapter.Item) bool { return slices.ContainsFunc(item.Launches, isRepository) }) {
		return nil, nil
	}
	for _, plugin := range Plugins(&adapter.Scan{Workspace: w, OfUser: true}, facts) {
		named := slices.ContainsFunc(items, func(item adapter.Item) bool { return item.Role == adapter.RolePlugin && item.Name == plugin.Name })
		if !named || plugin.Project != "" && !slices.Contains([]string{w.Start, w.Root, w.Main}, plugin.Project) {
			continue
		}
		_, market, _ := strings.Cut(plugin.Name, "@")
		for _, item := range items {
			if item.Role != adapter.RolePlugin || item.Name != market && item.Name != plugin.Name {
				continue
			}
			entry := entryOf(item, plugin.Name)
			for _, launch := range item.Launches {
				fromThere := func(source lockfile.Launch) bool { return source.Key() == launch.Key() }
				if isRepository(launch) && (entry == nil && len(repositoryOf(item.Value)) > 0 || slices.ContainsFunc(repositoryOf(entry), fromThere)) {
					copies = append(copies, Copy{plugin, launch, entry})
				}
			}
		}
	}
	return copies, w.Own.Unreadable
}

// entryOf returns a plugin's entry in the catalogue that an item is, holds or covers.
func entryOf(item adapter.Item, name string) *parse.Value {
	if item.Name == name {
		return item.Value
	}
	entry := entryIn(item.Value.Get("source"), name)
	for _, cover := range item.Covers {
		if entry == nil && cover.File != nil && filepath.Ext(cover.Path) == ".json" {
			if document, err := parse.JSON(cover.File.Data); err == nil {
				entry = entryIn(document.Root, name)
			}
		}
	}
	return entry
}

// Compare holds the copy against a checkout of the pinned commit, and says how it differs. Covered is false if the
// commit only points to another source for the plugin.
func (c Copy) Compare(w *adapter.Workspace, checkout string) (covered bool, difference error) {
	s := &adapter.Scan{Workspace: w, OfUser: true}
	wanted := filepath.Join(checkout, c.entry.Get("source", "path").Str())
	if c.entry == nil {
		var entry adapter.Entry
		if entry, wanted = listed(s, checkout, c.Name); entry.Value == nil {
			return true, fmt.Errorf("that commit does not offer it")
		}
		sum := func(entry *parse.Value) string { return adapter.ValueDigest(Definitions(entry)) }
		if c.Entry.Value != nil && sum(c.Entry.Value) != sum(entry.Value) {
			return true, fmt.Errorf("its entry in %s differs", c.Entry.Path)
		}
		if wanted == "" {
			return false, nil
		}
	}
	// The agent installs dependencies beside what it copied, unless the commit has its own.
	err := s.Survey(c.Folder.Real, func(path string, mode fs.FileMode) bool {
		name := filepath.Base(path)
		isAdded := isMark(c.Folder.Real, path) || isDependencies(name, mode)
		if isAdded && s.User().Stat(wanted+path[len(c.Folder.Real):]).State == snapshot.Absent {
			s.PassOver(path)
			return false
		}
		return name != ".git"
	})
	if err != nil {
		return true, err
	}
	got, err := sums(s, c.Folder.Real)
	if err != nil {
		return true, err
	}
	want, err := sums(s, wanted)
	if err != nil {
		return true, err
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got[name] == "" {
			return true, fmt.Errorf("%s is missing", name)
		} else if got[name] != want[name] {
			return true, fmt.Errorf("%s differs", name)
		}
		delete(got, name)
	}
	if len(got) > 0 {
		return true, fmt.Errorf("%s was added", slices.Min(slices.Collect(maps.Keys(got))))
	}
	return true, nil
}

// sums returns the hash of each file below a folder. Agents copy what a link leads to, so links are followed.
func sums(s *adapter.Scan, dir string) (map[string]string, error) {
	found := map[string]string{}
	for _, match := range s.User().Glob(dir, "**") {
		name := filepath.ToSlash(strings.TrimPrefix(match.Path, dir+string(filepath.Separator)))
		if match.State != snapshot.Regular {
			return nil, fmt.Errorf("%s cannot be read: %w", match.Path, match.Err)
		}
		if name != ".git" && !reach.IsByproduct(match.File) {
			found[name] = match.SHA256
		}
	}
	return found, nil
}
