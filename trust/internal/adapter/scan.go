package adapter

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// The limits on what one agent loads: distinct @names in its prose, and inline commands in one file.
const (
	maxImports     = 20_000
	maxInlineShell = 1000
)

// Workspace is what the scans of one decision share, so that a file is parsed once however many agents read it.
type Workspace struct {
	*snapshot.Snapshot
	Env Env
	Own UserScope
	// Searches is set where one tree is scanned from several start folders.
	Searches *Searches
	// own returns the user's own config paths, for all agents.
	own       func() []string
	work      reach.Work
	documents map[documentKey]parsed
	prose     map[*snapshot.File]*Prose
	// remarks holds a note for the next item of a file, such as that it repeats a key.
	remarks map[*snapshot.File]string
	// WholeFiles holds, by path, the config files whose items have InWholeFile.
	WholeFiles map[string]WholeFile
	// readOnce holds the results of Once.
	readOnce map[string][]Item
	// stoppedAt is the file at which the work ran out.
	stoppedAt string
}

// NewWorkspace prepares the scans of a snapshot. It takes every adapter, since agents read each other's files.
// It reads nothing yet.
func NewWorkspace(snap *snapshot.Snapshot, env Env, adapters []*Adapter) *Workspace {
	return &Workspace{Snapshot: snap, Env: env, documents: map[documentKey]parsed{}, prose: map[*snapshot.File]*Prose{},
		remarks: map[*snapshot.File]string{},
		own:     sync.OnceValue(func() []string { return ownPaths(env, adapters) })}
}

func ownPaths(env Env, adapters []*Adapter) []string {
	home := userdir.Canonical(env.Home)
	own := []string{env.State(), env.Data()}
	for _, adapter := range adapters {
		if adapter.Own != nil {
			own = append(own, adapter.Own(env)...)
		}
	}
	own = slices.DeleteFunc(own, func(path string) bool { return path == "" })
	for i, path := range own {
		if home != env.Home && userdir.Within(env.Home, path) {
			own[i] = home + path[len(env.Home):]
		}
	}
	return own
}

// Scan gathers one agent's items, from the project or from the user's own config.
type Scan struct {
	*Workspace
	// OfUser is true while the user's own config is read. Nothing is followed then.
	OfUser bool
	// Project holds the project's items then, so that a file with no bearing on them can be passed over.
	Project []Item
	// AllServers asks also for those of the user's servers that have no bearing on the project's.
	AllServers bool
	items      []Item
	index      map[string]int
	err        error
	// imported holds what each file imports, once that has been added.
	imported    map[*snapshot.File][]File
	importCount int
	// inherited is the folder that Inherited returned.
	inherited string
	// reader names the agent, or the step that agents share.
	reader string
	// judged holds, for each search, the names that Searches left out of it.
	judged [][]string
	// readers is the number of agents that each item is judged for.
	readers int
	// profiles and sharedRules are what SpendOnProfiles has counted.
	profiles, sharedRules int
}

// ProjectItems returns what an agent would load from the start folder.
func (w *Workspace) ProjectItems(adapter *Adapter) []Item { return w.SharedItems(adapter, 1) }

// SharedItems is ProjectItems for an adapter whose items are judged for each of several agents.
func (w *Workspace) SharedItems(adapter *Adapter, agents int) []Item {
	s := &Scan{Workspace: w, reader: adapter.Name, readers: agents, index: map[string]int{}, imported: map[*snapshot.File][]File{}}
	adapter.Project(s)
	s.addPrinted()
	if len(adapter.Nested) > 0 {
		for _, folder := range w.Unsearched() {
			s.unreadable(File{File: folder}, folder.Err)
		}
	}
	if w.Exhausted() {
		s.put(w.unfinished())
	}
	return s.items
}

// UserItems returns the items of the user's own config that take part in the merge.
func (w *Workspace) UserItems(adapter *Adapter, project []Item) ([]Item, error) {
	s := &Scan{Workspace: w, OfUser: true, Project: project, index: map[string]int{}}
	if adapter.User != nil {
		adapter.User(s)
	}
	return slices.DeleteFunc(s.items, func(it Item) bool { return it.Table == "" }), s.err
}

// File is a file that an agent loads.
type File struct {
	*snapshot.File
	Doubt Doubt
	// Above is the folder that it was found from, if that is above the root.
	Above string
}

// Doubted returns the file with one more doubt.
func (f File) Doubted(doubt Doubt) File {
	f.Doubt |= doubt
	return f
}

// Chain returns the folders from the root down to the start folder.
func (s *Scan) Chain() []string { return foldersDown(s.Root, s.Start) }

// Ancestors returns the folders from the top of the file system down to the start folder.
func (s *Scan) Ancestors() []string { return foldersDown("", s.Start) }

func foldersDown(top, bottom string) []string {
	dirs := []string{bottom}
	for dir := bottom; dir != top && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}

// With returns dirs followed by the other folders below the start that hold one of the nested names.
func (s *Scan) With(dirs []string, names ...string) []string {
	return append(slices.Clip(dirs), slices.DeleteFunc(s.Nested(names...), func(dir string) bool { return slices.Contains(dirs, dir) })...)
}

// Unlisted is the view for files that no agent loads as its config, and that a report should not list.
// It reaches outside the workspace, except in a revision that stands in for the disk.
func (s *Scan) Unlisted() snapshot.View {
	if s.Source != nil {
		return s.Workspace.Workspace()
	}
	return s.User()
}

// Authored leaves out the folders within dependencies that the user installed.
func (s *Scan) Authored(dirs []string) []string {
	return slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		before, _, found := strings.Cut("/"+s.Name(dir)+"/", "/node_modules/")
		return found && userdir.Within(s.Start, s.Root+filepath.FromSlash(before)) && s.Untracked(filepath.Join(s.Root, before, "node_modules"))
	})
}

// ViewOf returns the view through which a file's references are read.
func (s *Scan) ViewOf(file File) snapshot.View {
	switch {
	case s.OfUser:
		return s.User()
	case s.IsUserScope() && file.File != nil:
		return s.Around(file.Path)
	case file.Above != "":
		return s.Above(file.Above)
	case s.inherits(file):
		return s.Workspace.Workspace().Beside(s.Main)
	}
	return s.Workspace.Workspace()
}

func (s *Scan) origin(dir string) File {
	if !s.OfUser && !s.IsUserScope() && userdir.Within(dir, s.Root) && dir != s.Root {
		return File{Above: dir}
	}
	if s.inherited != "" || s.IsUserScope() {
		return File{File: &snapshot.File{Path: dir}}
	}
	return File{}
}

// Files reads the regular files below dir that match each pattern in turn; see snapshot.View.Glob.
// Whatever matches but cannot be read, or leads outside, becomes an unknown item instead.
func (s *Scan) Files(dir string, patterns ...string) []File {
	return s.read(s.find(s.origin(dir), dir, patterns))
}

// Inherited returns a folder of the main checkout, from which a linked worktree loads files as if they were its own.
// Their items get the IDs that they have in the main checkout, so that one approval serves both.
func (s *Scan) Inherited(name string) []File {
	if s.Main == s.Root || s.Source != nil {
		return nil
	}
	s.inherited = filepath.Join(s.Main, name)
	folder := File{File: s.Workspace.Workspace().Beside(s.Main).Stat(s.inherited)}
	if folder.State == snapshot.Regular || !s.Usable(folder) {
		return nil
	}
	return []File{folder}
}

func (s *Scan) inherits(file File) bool {
	return s.inherited != "" && file.Above == "" && file.File != nil &&
		userdir.Within(s.inherited, file.Path) && !userdir.Within(s.Root, file.Path)
}

// Folders is Files for folders.
func (s *Scan) Folders(dir string, patterns ...string) []File {
	return slices.DeleteFunc(s.find(s.origin(dir), dir, patterns), func(folder File) bool {
		return folder.State == snapshot.Regular || !s.Usable(folder)
	})
}

// Projects returns the start folder and then the root, if that is another. Which of them an editor or its
// command line takes as the project depends on how it is started, so the root's files are in doubt.
func (s *Scan) Projects() []File {
	folders := []File{{File: s.Workspace.Workspace().Stat(s.Start)}}
	if s.Root != s.Start {
		folders = append(folders, File{File: s.Workspace.Workspace().Stat(s.Root), Doubt: Sometimes})
	}
	return folders
}

// Below is Files within a folder that Folders returned, whose doubts the files inherit.
func (s *Scan) Below(folder File, patterns ...string) []File {
	return s.read(s.find(folder, folder.Path, patterns))
}

func (s *Scan) read(found []File) []File {
	var files []File
	for _, file := range found {
		if file.State == snapshot.Regular {
			file.File = s.ViewOf(file).Read(file.Path)
		}
		if file.State != snapshot.Folder && s.Usable(file) {
			files = append(files, file)
		}
	}
	return files
}

func (s *Scan) find(from File, dir string, patterns []string) []File {
	var files []File
	for _, pattern := range patterns {
		for _, match := range s.Find(from, dir, pattern) {
			file := File{match.File, from.Doubt, from.Above}
			if match.Miscased {
				file.Doubt |= Miscased
			}
			if s.OfUser || !s.isOwn(file.Path) {
				files = append(files, file)
			}
		}
	}
	return files
}

func (s *Scan) isOwn(path string) bool {
	inWorkspace := userdir.Within(s.Root, path)
	return slices.ContainsFunc(s.own(), func(own string) bool {
		// A folder that holds the workspace, as ~/.codex/worktrees may, exempts nothing in it.
		return userdir.Within(own, path) && (!inWorkspace || userdir.Within(s.Root, own))
	})
}

// WithoutByproducts leaves out what tools drop into any folder.
func WithoutByproducts(files []File) []File {
	return slices.DeleteFunc(files, func(file File) bool { return reach.IsByproduct(file.File) })
}

// Read reads a path that a file refers to. The result may be in any state.
func (s *Scan) Read(from File, path string) File {
	return File{s.ViewOf(from).Read(path), from.Doubt, from.Above}
}

// UserFile reads one file of the user's own config, if it is there.
func (s *Scan) UserFile(path string) []File {
	if path == "" {
		return nil
	}
	return s.Files(filepath.Dir(path), filepath.Base(path))
}

// ProjectHas reports, while the user's config is read, whether the project has an item of a table.
func (s *Scan) ProjectHas(table string) bool {
	return slices.ContainsFunc(s.Project, func(item Item) bool { return item.Table == table })
}

// Usable reports whether a file or folder is there. If it is unreadable or leads outside, it adds that as an item.
func (s *Scan) Usable(file File) bool {
	switch file.State {
	case snapshot.Regular, snapshot.Folder:
		return true
	case snapshot.Unreadable:
		s.unreadable(file, file.Err)
	case snapshot.Outside:
		summary := "is outside the workspace, and is not read"
		if len(file.Links) > 0 {
			summary = fmt.Sprintf("is a link to %s, outside the workspace, which is not read", file.Links[len(file.Links)-1])
		}
		s.Add(file, Item{Kind: Unknown, Summary: summary})
	}
	return false
}

func (s *Scan) unreadable(file File, cause error) {
	failure := parse.AsError(cause)
	if s.OfUser {
		s.Fail(file, failure)
		return
	}
	s.Add(file, Item{Kind: Unknown, Line: failure.Line, Summary: failure.Cause, Unverifiable: true, Value: parse.NewString(failure.Cause)})
}

// Fail records that a file of the user's own cannot be read as the agent reads it.
func (s *Scan) Fail(file File, cause error) {
	if s.err == nil {
		s.err = fmt.Errorf("%s: %w", file.Path, cause)
	}
}

// Add completes an item from its file and adds it. An item with a Key has the ID PATH#KEY, and any other PATH.
func (s *Scan) Add(file File, item Item) {
	if !s.spendOnItem(file, &item) {
		return
	}
	item.Path, item.Above, item.Doubt = s.Name(file.Path), file.Above, item.Doubt|file.Doubt
	item.ID, item.Line = item.Path, max(1, item.Line)
	if s.inherits(file) {
		item.ID = filepath.ToSlash(file.Path[len(s.Main)+1:])
	}
	if len(item.Key) > 0 {
		item.ID += "#" + KeyName(item.Key)
	}
	if item.Title == "" && len(item.Key) > 0 {
		item.Title = KeyName(item.Key)
	} else if item.Title == "" {
		item.Title = item.Path
	}
	// What we do not understand may have been a restriction.
	item.Guard = item.Guard || item.Role == RoleHook || item.Kind == Unknown && len(item.Key) > 0 && item.Key[0] != droppedKey
	if remark := s.remarks[file.File]; remark != "" {
		item.Notes = append(slices.Clip(item.Notes), remark)
		delete(s.remarks, file.File)
	}
	item.ByMerge = item.ByMerge && item.Table != "" && !item.Unverifiable
	s.Spend(file, snapshot.CostSyntaxByte, item.finish(file.File))
	s.put(item)
}

// put keeps IDs unique. The same item twice is one item, and a different one under a taken ID gets a suffix.
func (s *Scan) put(item Item) {
	for {
		i, taken := s.index[item.ID]
		if !taken {
			s.index[item.ID], s.items = len(s.items), append(s.items, item)
			return
		}
		if earlier := &s.items[i]; earlier.Digest == item.Digest && earlier.Table == item.Table {
			// It passes as prose only if it does so in each way that it is loaded.
			item.AsProse = item.AsProse && earlier.AsProse
			earlier.AsProse = item.AsProse
			// What the agent also loads in another way is more than a plugin's part.
			if earlier.PartOf = ""; item.Kind.Severity() < earlier.Kind.Severity() {
				*earlier = item
			}
			return
		}
		item.ID += "~" + Label(item.Digest+item.Table)
	}
}

// FolderVariable is the path variable for the folder that an editor has open. Where it is set, code starts there.
const FolderVariable = "workspaceFolder"

// Follow returns a follower for code that a file names, starting in the start folder.
// Vars are path variables of the agent's own, such as CLAUDE_PLUGIN_ROOT.
func (s *Scan) Follow(file File, vars map[string]string) *reach.Follower {
	if s.OfUser {
		// The user's code is their own affair.
		return nil
	}
	follower := reach.New(s.ViewOf(file), &s.work, s.Start, vars)
	if s.IsUserScope() {
		// The user's extensions start in whichever project the agent has open.
		follower.Roams()
	}
	if dir := vars[FolderVariable]; dir != "" {
		follower.Chdir(dir)
	}
	return follower
}

// Whole is the cover of an item's own file, as bytes.
func (s *Scan) Whole(file File) []reach.Cover {
	return []reach.Cover{{Path: s.Name(file.Path), Sum: reach.Sum(file.File), File: file.File}}
}

// CodeFile adds a file that the agent runs or loads as code, with all that it imports.
func (s *Scan) CodeFile(file File, title string, role Role) {
	follower := s.Follow(file, nil)
	follower.Script(file.File)
	s.Add(file, Item{Kind: Code, Role: role, Title: title, Summary: "is loaded as code"}.Reaches(follower))
}

// CodeFolder adds everything below a folder as one item.
func (s *Scan) CodeFolder(folder File, title string, role Role) {
	follower := s.Follow(folder, nil)
	follower.Tree(folder.Path)
	if item := (Item{Kind: Code, Role: role, Title: title, Summary: "is loaded as code"}).Reaches(follower); len(item.Covers) > 0 {
		s.Add(folder, item)
	}
}

// ScriptFolder is CodeFolder that also takes in what the scripts there load from elsewhere.
func (s *Scan) ScriptFolder(folder File, title string, role Role) {
	follower := s.Follow(folder, nil)
	for _, match := range s.ViewOf(folder).Glob(folder.Path, "**") {
		if !reach.IsByproduct(match.File) && !s.isInstalled(folder, File{File: match.File}) {
			follower.Script(match.File)
		}
	}
	if item := (Item{Kind: Code, Role: role, Title: title, Summary: "is loaded as code"}).Reaches(follower); len(item.Covers) > 0 {
		s.Add(folder, item)
	}
}

// Opaque adds a file that is judged by its bytes alone.
func (s *Scan) Opaque(file File, kind Kind, summary string) {
	s.Add(file, Item{Kind: kind, Summary: summary, Covers: s.Whole(file), Guard: kind == Permission || kind == Unknown})
}
