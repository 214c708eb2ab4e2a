package git

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/gitfile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Adapter applies to every agent.
var Adapter = &adapter.Adapter{Nested: []string{".git", "head"}, Project: project}

// maxDepth bounds includes, as git does, and the folders searched for submodules.
const maxDepth = 10

type search struct {
	*adapter.Scan
	// view reads git folders wherever they lie: a worktree's and a submodule's are outside their checkout.
	view snapshot.View
	seen map[string]bool
}

// repository is a git folder that git may find from somewhere in the workspace.
type repository struct {
	*search
	// dir is the git folder, and common the one that it shares its config with.
	dir, common string
	// tree is where commands start.
	tree string
	// shipped is true for a git folder that can be committed, and so come with a clone.
	shipped bool
}

func project(scan *adapter.Scan) {
	s := &search{scan, scan.Unlisted(), map[string]bool{}}
	upwards := s.Ancestors()
	// A revision that stands in for the disk has nothing outside it.
	if s.Source != nil {
		upwards = s.Chain()
	}
	// Git passes over a .git that is no repository, and goes on upwards.
	for _, dir := range slices.Backward(upwards) {
		found := s.checkout(dir)
		if found = s.bare(dir) || found; found && userdir.Within(dir, s.Root) {
			break
		}
	}
	for _, dir := range s.Nested(".git") {
		s.checkout(dir)
	}
	for _, dir := range s.Nested("head") {
		s.bare(dir)
	}
	// Git goes into the submodules that are not below the start folder too.
	if s.GitDir != "" {
		s.modules(filepath.Join(s.GitDir, "modules"), 0)
	}
}

// find looks for a name, within the workspace in any letter case.
func (s *search) find(dir, name string) []*snapshot.File {
	if userdir.Within(s.Root, dir) {
		var files []*snapshot.File
		for _, match := range s.Workspace.Workspace().Find(dir, name) {
			if file := s.view.Stat(filepath.Join(dir, filepath.Base(match.Path))); match.Path != dir && file.State != snapshot.Absent {
				files = append(files, file)
			}
		}
		return files
	}
	if file := s.view.Stat(filepath.Join(dir, name)); file.State != snapshot.Absent {
		return []*snapshot.File{file}
	}
	return nil
}

func (s *search) has(dir, name string) bool { return len(s.find(dir, name)) > 0 }

// pointer returns the folder that one of git's one-line files names, or "".
func (s *search) pointer(file *snapshot.File, prefix string) string {
	data, err := s.view.Read(file.Path).Bytes()
	if err != nil {
		s.Unparsed(adapter.File{File: file}, &parse.Error{Cause: err.Error(), Limit: true})
		return ""
	}
	target := gitfile.Target(file.Path, data, prefix)
	if target == "" {
		return ""
	}
	if folder := s.view.Stat(target); folder.State == snapshot.Folder {
		return folder.Real
	}
	return ""
}

// resolve joins paths without cleaning them, since a link gives ".." another meaning.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + filepath.FromSlash(path)
}

// checkout reads the repository that dir's .git is or names, and reports whether git would take it for one.
func (s *search) checkout(dir string) (valid bool) {
	for _, dotGit := range s.find(dir, ".git") {
		gitDir := ""
		switch dotGit.State {
		case snapshot.Folder:
			gitDir = dotGit.Real
		case snapshot.Regular:
			gitDir = s.pointer(dotGit, gitfile.GitDir)
		}
		if gitDir != "" {
			r := s.open(gitDir, dir)
			r.read()
			valid = valid || filepath.Base(dotGit.Path) == ".git" && r.isRepository() && r.hasValidHead()
		}
	}
	return valid
}

// bare reads dir itself if it is laid out as a git folder.
func (s *search) bare(dir string) bool {
	if !s.has(dir, "HEAD") {
		return false
	}
	r := s.open(dir, dir)
	if !r.isRepository() {
		return false
	}
	// A folder above the workspace, or the one that its .git names, is the user's own layout.
	r.shipped = userdir.Within(s.Root, dir) && dir != s.GitDir
	r.read()
	return r.hasValidHead()
}

func (s *search) modules(dir string, depth int) {
	for _, match := range s.view.Find(dir, "*") {
		switch {
		case match.State != snapshot.Folder || depth > maxDepth || s.seen["search "+match.Real]:
		case s.has(match.Real, "HEAD"):
			s.seen["search "+match.Real] = true
			s.open(match.Real, s.Root).read()
			s.modules(filepath.Join(match.Real, "modules"), depth+1)
		default:
			s.seen["search "+match.Real] = true
			s.modules(match.Real, depth+1)
		}
	}
}

func (s *search) open(dir, tree string) *repository {
	r := &repository{search: s, dir: dir, common: dir, tree: tree}
	for _, file := range s.find(dir, "commondir") {
		if common := s.pointer(file, ""); common != "" && (r.common == dir || filepath.Base(file.Path) == "commondir") {
			r.common = common
		}
	}
	return r
}

func (r *repository) isRepository() bool {
	laidOut := func(dir string) bool { return r.has(dir, "objects") && r.has(dir, "refs") }
	return laidOut(r.common) || r.common != r.dir && laidOut(r.dir)
}

func (r *repository) hasValidHead() bool {
	head := strings.TrimSpace(string(r.view.Read(filepath.Join(r.dir, "HEAD")).Data))
	return strings.HasPrefix(head, "ref: refs/") || len(head) >= 40 && strings.Trim(head, "0123456789abcdef") == ""
}

func (r *repository) read() {
	if r.seen[r.dir] {
		return
	}
	r.seen[r.dir] = true
	files := slices.Concat(r.find(r.common, "config"), r.find(r.dir, "config.worktree"))
	if r.shipped && r.common != r.dir {
		// Whether git finds a commondir of another letter case depends on the file system.
		files = append(files, r.find(r.dir, "config")...)
	}
	var variables []variable
	for _, file := range files {
		variables = append(variables, r.config(file.Path, 0, map[string]bool{})...)
	}
	for _, v := range variables {
		if tree := r.view.Stat(resolve(r.dir, v.Value)); v.Name == "core.worktree" && tree.State == snapshot.Folder {
			r.tree = tree.Real
		}
	}
	for _, v := range variables {
		if r.Stopped(v.file) {
			return
		}
		r.judge(v)
	}
	r.hooks()
}

// variable is an assignment with the file that holds it.
type variable struct {
	parse.GitVariable
	file adapter.File
}

// config returns a file's variables with those of its includes. Every includeIf counts, since its
// condition, such as the branch, can change at any time.
func (r *repository) config(path string, depth int, included map[string]bool) []variable {
	read := r.view.Read(path)
	if read.State == snapshot.Absent || read.State == snapshot.Folder || depth > maxDepth {
		return nil
	}
	// A file that is reached again may be so at a lesser depth, or through a link that moves its own includes.
	visit := fmt.Sprint(read.Real, r.view.Stat(filepath.Dir(path)).Real, depth)
	if included[visit] {
		return nil
	}
	included[visit] = true
	file := r.named(read)
	data, err := read.Bytes()
	if err != nil {
		r.Unparsed(file, &parse.Error{Cause: err.Error(), Limit: true})
		return nil
	}
	if !r.Spend(file, snapshot.CostSyntaxByte, 2*len(data)) {
		return nil
	}
	assignments, err := parse.GitConfig(data)
	if err != nil {
		r.Unparsed(file, err)
		return nil
	}
	var variables []variable
	for _, assignment := range assignments {
		v := variable{assignment, file}
		if section, _, name := split(v.Name); name != "path" || section != "include" && section != "includeif" {
			variables = append(variables, v)
		} else if target := resolve(r.view.Stat(filepath.Dir(path)).Real, v.Value); r.holds(v.Value, target) {
			variables = append(variables, r.config(target, depth+1, included)...)
		} else {
			item := v.item()
			item.Summary = "loads " + adapter.Brief(v.Value) + ", which is outside the workspace and is not read"
			r.Add(file, item)
		}
	}
	return variables
}

// holds reports whether an include stays in the workspace or its git folders.
func (r *repository) holds(written, target string) bool {
	if strings.HasPrefix(written, "~") || strings.HasPrefix(written, "%(prefix)") {
		return false
	}
	file := r.view.Stat(target)
	return file.State == snapshot.Unreadable || file.State != snapshot.Outside &&
		slices.ContainsFunc([]string{r.Root, r.Main, r.dir, r.common}, func(dir string) bool { return userdir.Within(dir, file.Real) })
}

// named returns a file under the name that it has in an ordinary checkout, so that a linked worktree has
// the same items as its main checkout, and no item names a place on this machine.
func (r *repository) named(file *snapshot.File) adapter.File {
	named := *file
	named.Links = nil
	moved := func(from string, to ...string) bool {
		if !userdir.Within(from, file.Path) {
			return false
		}
		named.Path = filepath.Join(r.Root, filepath.Join(to...), file.Path[len(from):])
		return true
	}
	if isOwn := r.dir == r.GitDir; isOwn {
		_ = moved(r.Root) || moved(r.dir, ".git") || moved(r.common, ".git") || moved(r.Main)
	} else if r.GitDir != "" && !userdir.Within(r.Root, file.Path) {
		moved(r.GitDir, ".git")
	}
	return adapter.File{File: &named}
}

// split takes a variable's name apart. The subsection may hold dots.
func split(name string) (section, subsection, last string) {
	end := strings.LastIndexByte(name, '.')
	section, subsection, _ = strings.Cut(name[:max(end, 0)], ".")
	return section, subsection, name[end+1:]
}
