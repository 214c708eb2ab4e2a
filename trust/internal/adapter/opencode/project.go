package opencode

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// loader reads files as one of the two programs does.
type loader struct {
	*adapter.Scan
	fork fork
	// covered, if set, reports the files that need no item because another one stands for them.
	covered func(adapter.File) bool
}

func (l loader) below(folder adapter.File, patterns ...string) []adapter.File {
	files := l.Below(folder, patterns...)
	if l.covered != nil {
		files = slices.DeleteFunc(files, l.covered)
	}
	return files
}

func (l loader) project() {
	walk := l.Chain()
	if !l.InGit {
		walk = l.Ancestors()
	}
	stems := []string{"opencode"}
	if l.fork == kilo {
		l.legacy()
		stems = []string{"kilo", "opencode"}
		for _, dir := range walk {
			l.plainConfigs(l.Files(dir, plainConfig))
		}
	}
	for _, stem := range stems {
		for _, dir := range walk {
			l.configs(l.Files(dir, stem+".json", stem+".jsonc"))
		}
	}
	if l.fork == kilo && l.Main != l.Root {
		l.primaryCheckout()
	}
	// Folders load innermost first, so here the outer one wins.
	for _, dir := range slices.Backward(walk) {
		if l.fork == kilo {
			// Older releases of Kilo load it.
			for _, folder := range l.Folders(dir, ".opencode") {
				l.folder(folder.Doubted(adapter.Sometimes))
			}
		}
		for _, folder := range l.Folders(dir, l.fork.folderNames()...) {
			l.folder(folder)
		}
		l.skills(l.Files(dir, ".claude/skills/**/SKILL.md", ".agents/skills/**/SKILL.md"))
	}
	for _, dir := range l.Ancestors() {
		l.terminals(l.Files(dir, "tui.json", "tui.jsonc"))
	}
	l.cache()
	l.instructions(walk)
	for _, dir := range l.With(walk, "agents.md", "claude.md", "context.md")[len(walk):] {
		l.instructions([]string{dir})
	}
}

// cache adds the program's cache, whose packages it imports with no check, if that came with the repository.
// Build servers often keep their caches in the workspace, so that alone is no error.
func (l loader) cache() {
	base := l.Env.Path("XDG_CACHE_HOME")
	if base == "" {
		return
	}
	dir := filepath.Join(base, string(l.fork))
	if !userdir.Within(l.Root, dir) {
		dir = userdir.Canonical(dir)
	}
	if !userdir.Within(l.Root, dir) || l.Env.OwnsWorkspace(l.Root) {
		return
	}
	for _, folder := range l.Folders(l.Root, l.Name(dir)) {
		if len(folder.Links) > 0 || !l.Untracked(folder.Real) {
			l.CodeFolder(folder, "cache in "+l.Name(dir), adapter.RolePlugin)
		}
	}
}

// ConfigFolder adds what OpenCode loads from a config folder.
func ConfigFolder(s *adapter.Scan, folder adapter.File) {
	loader{Scan: s, fork: openCode}.folder(folder)
}

func (l loader) folder(folder adapter.File) {
	l.configs(l.below(folder, l.fork.fileNames()...))
	l.agentFiles(folder)
	if l.OfUser {
		return
	}
	if l.fork == kilo {
		l.plainConfigs(l.below(folder, plainConfig))
	}
	// The second loader takes a loose file for a skill.
	for _, file := range l.below(folder, "skill/*.md", "skills/*.md") {
		if !strings.EqualFold(filepath.Base(file.Path), "SKILL.md") {
			l.text(file, adapter.Text{Noun: "skill", Evaluates: true})
		}
	}
	l.commandFiles(l.below(folder, "command/**/*.md", "commands/**/*.md"))
	l.skills(l.below(folder, "skill/**/SKILL.md", "skills/**/SKILL.md"))
	l.terminals(l.below(folder, "tui.json", "tui.jsonc"))
	for _, file := range l.below(folder, "plugin/*.ts", "plugin/*.js", "plugins/*.ts", "plugins/*.js") {
		l.module(file, "plugin", adapter.RolePlugin, "runs inside the agent at every start")
	}
	for _, file := range l.below(folder, "tool/*.ts", "tool/*.js", "tools/*.ts", "tools/*.js") {
		l.module(file, "tool", adapter.RolePlugin, "runs inside the agent when it lists its tools")
	}
	l.packages(folder)
}

// instructions adds the instruction files of some folders, of which only the first name to be found loads.
func (l loader) instructions(dirs []string) {
	// A variable can switch CLAUDE.md off, so it hides nothing.
	for _, names := range [][]string{{"AGENTS.md"}, {"CLAUDE.md", "CONTEXT.md"}} {
		found := false
		for _, dir := range dirs {
			for _, file := range l.Files(dir, names...) {
				l.text(file, adapter.Text{})
				found = found || file.Doubt == 0
			}
		}
		if found {
			return
		}
	}
}

// primaryCheckout adds the folders that Kilo, in a linked worktree, also loads from the main checkout.
// A file that the worktree has too adds nothing.
func (l loader) primaryCheckout() {
	for _, dir := range slices.Backward(l.Chain()) {
		for _, name := range []string{".kilocode", ".kilo", ".claude/skills", ".agents/skills"} {
			path := filepath.Join(l.Main, dir[len(l.Root):], name)
			folder := adapter.File{File: l.Above(l.Main).Stat(path), Above: l.Main}
			if folder.State != snapshot.Folder {
				continue
			}
			sameCode := !slices.ContainsFunc(l.codeIn(folder), func(file *snapshot.File) bool { return !l.inWorktree(file) })
			l.covered = func(file adapter.File) bool {
				if filepath.Ext(file.Path) == ".md" && filepath.Base(file.Path) != "SKILL.md" {
					return l.inWorktree(file.File)
				}
				return sameCode && l.inWorktree(file.File)
			}
			if strings.HasSuffix(name, "skills") {
				l.skills(l.below(folder, "**/SKILL.md"))
			} else {
				l.folder(folder)
			}
		}
	}
}

func (l loader) inWorktree(primary *snapshot.File) bool {
	return reach.Sum(l.Workspace.Workspace().Read(l.Root+primary.Path[len(l.Main):])) == reach.Sum(primary)
}

// codeIn returns the scripts in a config folder, leaving out installed packages and Kilo's own worktrees.
func (l loader) codeIn(folder adapter.File) []*snapshot.File {
	var files []*snapshot.File
	view := l.ViewOf(folder)
	for _, child := range view.Find(folder.Path, "*") {
		matches := []snapshot.Match{child}
		if name := filepath.Base(child.Path); child.State == snapshot.Folder && name != "node_modules" && name != "worktrees" {
			matches = view.Find(child.Path, "**")
		}
		for _, match := range matches {
			if match.State == snapshot.Regular && !strings.Contains(filepath.ToSlash(match.Path[len(folder.Path):]), "/node_modules/") {
				if file := view.Read(match.Path); reach.IsCode(file) {
					files = append(files, file)
				}
			}
		}
	}
	return files
}
