package adapter

import (
	"cmp"
	"path/filepath"
	"time"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// UserScope is what scans learn of the user's own files, besides items.
type UserScope struct {
	// Plugins describes the installed plugins, by the ID of the item that stands for each.
	Plugins map[string]InstalledPlugin
	// Unreadable is the first of the user's config files that could not be read as its agent reads it.
	Unreadable error
	// SkipDependencies leaves out the folders of dependencies, which are slow to hash, where nothing is to be approved.
	SkipDependencies bool
	// Busy holds the files that agents write all day, by real path. Each has a test of whether the part that was
	// used is still the same on disk.
	Busy map[string]func() bool
}

// InstalledPlugin is what an agent says of a plugin that it has installed. None of it is proof.
type InstalledPlugin struct {
	Name, Version string
	// Folder is the name below which its items lie.
	Folder    string
	Installed time.Time
}

// NoteBusy adds a file to UserScope.Busy.
func (w *Workspace) NoteBusy(path string, unchanged func() bool) {
	if w.Own.Busy == nil {
		w.Own.Busy = map[string]func() bool{}
	}
	w.Own.Busy[path] = unchanged
}

// ReadsExtensions reports whether the user's config is being read for the extensions in it, which are then followed
// and judged as a project's are.
func (s *Scan) ReadsExtensions() bool { return s.OfUser && s.IsUserScope() }

// FollowExtension is Follow for a server or a plugin.
func (s *Scan) FollowExtension(file File, vars map[string]string) *reach.Follower {
	if !s.ReadsExtensions() {
		return s.Follow(file, vars)
	}
	return (&Scan{Workspace: s.Workspace}).Follow(file, vars)
}

// Section returns the entry for one section of a file of the user's. Its value is nil if there is none.
func (s *Scan) Section(section agentinfo.Section) Entry {
	path := s.Env.Expand(section.File, s.Env.Lookup)
	file, dialect := File{File: s.User().Read(path)}, Dialect{}
	if filepath.Ext(path) == ".toml" {
		dialect.Format = TOML
	}
	if file.State == snapshot.Absent {
		return Entry{}
	}
	own := &Scan{Workspace: s.Workspace, OfUser: true}
	doc, ok := own.Parse(file, dialect)
	if !ok {
		s.err, s.Own.Unreadable = cmp.Or(s.err, own.err), cmp.Or(s.Own.Unreadable, own.err)
		return Entry{}
	}
	top := doc.Top(nil)
	if section.Key == "" {
		return top
	}
	for _, entry := range top.Children() {
		if entry.Name() == section.Key {
			return entry
		}
	}
	return Entry{}
}

// JudgeOwnFiles makes items of the user's own files, which a project's scan passes over.
func (w *Workspace) JudgeOwnFiles() { w.own = func() []string { return nil } }
