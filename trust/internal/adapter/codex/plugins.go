package codex

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// plugins adds the catalogues in a folder with the plugins that they offer. Listing plugins is enough to
// install one that config enables, so the offer counts as code.
func plugins(s *adapter.Scan, dir string) {
	for _, file := range s.Files(dir, ".agents/plugins/marketplace.json", ".agents/plugins/api_marketplace.json",
		".claude-plugin/marketplace.json", ".cursor-plugin/marketplace.json") {
		catalogue(s, file, dir)
	}
	for _, manifest := range s.Files(dir, ".codex-plugin/plugin.json") {
		claude.Plugin(s, s.Read(manifest, dir))
	}
}

func catalogue(s *adapter.Scan, file adapter.File, base string) {
	doc, ok := s.Parse(file, adapter.Dialect{})
	if !ok {
		return
	}
	for _, listed := range doc.Root.Get("plugins").Elements() {
		name := listed.Get("name").Str() + "@" + doc.Root.Get("name").Str()
		source, follower := listed.Get("source"), s.Follow(file, nil)
		item := adapter.Item{Kind: adapter.Code, Role: adapter.RolePlugin, Name: name, Key: []string{"plugins", name}, Title: fmt.Sprintf("plugin %q", name),
			Value: listed.Without("description", "version", "author", "category", "keywords", "tags", "homepage"), Line: listed.Line}
		where := cmp.Or(source.Str(), source.Get("path").Str())
		if source.Is(parse.String) || source.Get("source").Str() == "local" {
			if folder := s.Read(file, filepath.Join(base, where)); s.Usable(folder) {
				claude.Plugin(s, folder, listed)
			}
		} else {
			where = download(follower, source)
		}
		item.Summary = "is offered from " + adapter.Brief(where)
		s.Add(file, item.Reaches(follower))
	}
}

// download records the launch of a plugin that is fetched, and says where from.
func download(follower *reach.Follower, source *parse.Value) string {
	if where := cmp.Or(source.Get("url").Str(), source.Get("repo").Str()); where != "" {
		follower.Launch(lockfile.Repository(where, cmp.Or(source.Get("sha").Str(), source.Get("ref").Str())))
		return where
	}
	spec := strings.TrimSuffix(source.Get("package").Str()+"@"+source.Get("version").Str(), "@")
	// A registry of the repository's choosing would not serve what we pin.
	if launch, ok := lockfile.Plugin(spec); ok && spec != "" && source.Get("registry") == nil {
		follower.Launch(launch)
		return spec
	}
	follower.Note("is not pinned")
	return source.String()
}

// enabledPlugin adds a [plugins.NAME] table. Switching a plugin off is no tightening, as it may hold the user's guards.
func enabledPlugin(s *adapter.Scan, entry adapter.Entry) {
	if enabled := entry.Value.Get("enabled"); enabled != nil && len(entry.Value.Members()) == 1 {
		entry.Value = enabled
		claude.EnabledPlugin(s, entry)
		return
	}
	item := entry.Item(adapter.Code)
	item.Role, item.Name, item.Title, item.Guard = adapter.RolePlugin, entry.Name(), fmt.Sprintf("plugin %q", entry.Name()), true
	s.Add(entry.File, item)
}

func marketplace(s *adapter.Scan, entry adapter.Entry) {
	if s.OfUser {
		return
	}
	entry.Value = entry.Value.Without("last_updated")
	source := entry.Value.Get("source").Str()
	item, follower := entry.Item(adapter.Code), s.Follow(entry.File, nil)
	item.Role, item.Name, item.Title = adapter.RolePlugin, entry.Name(), fmt.Sprintf("plugin marketplace %q", entry.Name())
	item.Summary = "offers plugins from " + adapter.Brief(source)
	if entry.Value.Get("source_type").Str() == "git" {
		ref := entry.Value.Get("ref").Str()
		if repo, suffix, found := strings.Cut(source, "@"); found && !strings.Contains(source, ":") {
			source, ref = repo, cmp.Or(ref, suffix)
		}
		follower.Launch(lockfile.Repository(source, ref))
		s.Add(entry.File, item.Reaches(follower))
		return
	}
	// Whether a relative source starts from the config's folder or the current one is not documented.
	dirs := []string{resolve(s, entry, source)}
	if filepath.IsLocal(source) {
		dirs = append(dirs, filepath.Join(s.Start, source))
	}
	for _, dir := range dirs {
		switch folder := s.Read(entry.File, dir); folder.State {
		case snapshot.Folder:
			plugins(s, dir)
		case snapshot.Outside:
			follower.Note("its folder is outside the workspace, and is not covered")
		case snapshot.Regular:
			follower.Script(folder.File)
		case snapshot.Unreadable:
			s.Usable(folder)
		}
	}
	s.Add(entry.File, item.Reaches(follower))
}
