package snapshot

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// maxGlobSteps bounds one pattern's search, which links between folders could make exponential.
const maxGlobSteps = 200_000

// Match is a path that a pattern found.
type Match struct {
	*File
	// Miscased is true when the path matches only if letter case is ignored.
	// Whether an agent loads it then depends on the file system.
	Miscased bool
}

// Glob reads the files below dir that match pattern, in any letter case. In the pattern, / separates
// names, * is any part of a name, and ** is any number of folders.
//
// Folders and absent paths are left out. What cannot be read or leads outside is returned, even a folder
// on the way, so that it cannot pass for nothing.
func (v View) Glob(dir, pattern string) []Match {
	var matches []Match
	for _, match := range v.Find(dir, pattern) {
		if match.State == Regular {
			match.File = v.Read(match.Path)
		}
		if match.State != Folder && match.State != Absent {
			matches = append(matches, match)
		}
	}
	return matches
}

// Find is Glob without reading, and with folders included.
func (v View) Find(dir, pattern string) []Match {
	from := v.folders[fileKey{v.Bound, dir, v.shared}]
	if from == nil {
		from = v.Stat(dir)
		v.folders[fileKey{v.Bound, dir, v.shared}] = from
	}
	search := globSearch{View: v}
	if !v.Spend(costName, 1) {
		return []Match{{File: &File{Path: dir, State: Unreadable, Err: ErrTooMuchWork}}}
	}
	search.visit(from, slices.AppendSeq(make([]string, 0, 6), strings.SplitSeq(pattern, "/")), false, nil)
	if search.steps > maxGlobSteps {
		cause := fmt.Errorf("holds more than the limit of %d entries", maxGlobSteps)
		return []Match{{File: &File{Path: dir, State: Unreadable, Err: cause}}}
	}
	slices.SortStableFunc(search.matches, func(a, b Match) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(search.matches, func(a, b Match) bool { return a.Path == b.Path })
}

type globSearch struct {
	View
	matches []Match
	steps   int
}

// visit matches the rest of the pattern below at. Parents are the real folders that ** came through.
func (g *globSearch) visit(at *File, pattern []string, miscased bool, parents []string) {
	if g.steps++; g.steps > maxGlobSteps || at.State == Absent {
		return
	}
	if len(pattern) == 0 || at.State == Outside || at.State == Unreadable {
		g.matches = append(g.matches, Match{at, miscased})
		return
	}
	if at.State != Folder {
		return
	}
	step, rest := pattern[0], pattern[1:]
	recursive := step == "**"
	if recursive {
		// A link back to a parent holds nothing that is not found without it.
		if slices.Contains(parents, at.Real) {
			return
		}
		if len(parents) > maxWalkDepth {
			g.steps = maxGlobSteps + 1
			return
		}
		if len(rest) == 0 {
			rest = []string{"*"}
		}
		g.visit(at, rest, miscased, nil)
		step, rest, parents = "*", pattern, append(parents, at.Real)
	}
	names, err := g.names(at.Real, step)
	if err != nil {
		g.matches = append(g.matches, Match{&File{Path: at.Path, State: Unreadable, Err: statefile.Cause(err)}, miscased})
	}
	for _, name := range names {
		if !g.Spend(costName, 3) {
			g.matches = append(g.matches, Match{&File{Path: at.Path, State: Unreadable, Err: ErrTooMuchWork}, miscased})
			return
		}
		if recursive && name == ".git" {
			continue
		}
		if child := g.child(at, name); child != nil {
			g.visit(child, rest, miscased || !matchName(step, name), parents)
		}
	}
}

// child resolves one name in a folder. It is nil if there is nothing of that name.
func (g *globSearch) child(folder *File, name string) *File {
	if name != "" && name != "." && name != ".." {
		switch found := g.lookup(folder.Real, name, false); {
		case found.err != nil:
		case !found.exists:
			return nil
		case found.mode.IsDir() || found.mode.IsRegular():
			child := &File{Path: join(folder.Path, name), Links: slices.Clip(folder.Links), State: Regular}
			if child.Real = child.Path; folder.Real != folder.Path {
				child.Real = join(folder.Real, name)
			}
			if found.mode.IsDir() {
				child.State = Folder
			}
			return child
		}
	}
	child := &File{Path: filepath.Join(folder.Path, name), Links: slices.Clone(folder.Links)}
	g.resolve(child, join(folder.Real, name))
	return child
}

// names returns the names in a real folder that match one step of a pattern.
func (g *globSearch) names(dir, step string) ([]string, error) {
	literal := !strings.Contains(step, "*")
	// Folders outside the workspace can be huge, and there the file system's own matching is the truth.
	if literal && (step == "" || step == "." || step == ".." || g.Bound != g.Root || !userdir.Within(g.Root, dir)) {
		return []string{step}, nil
	}
	if g.listings[dir] == nil && !g.Spend(costFile, 1) {
		return nil, ErrTooMuchWork
	}
	g.noteAsked(dir, step)
	list, folded := g.list(dir), fold(step)
	if literal {
		if names := list.variants[folded]; names != nil {
			return names, list.err
		}
		if (!listingAnswersFor(step) || list.err != nil) && g.lookup(dir, step, true).exists {
			return []string{step}, list.err
		}
		return nil, list.err
	}
	if !g.Spend(costName, len(list.names)/4) {
		return nil, ErrTooMuchWork
	}
	var names []string
	for _, name := range list.names {
		if matchName(folded, fold(name)) {
			names = append(names, name)
		}
	}
	return names, list.err
}

// matchName matches a pattern in which only * is special.
func matchName(pattern, name string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == name
	}
	name, ok := strings.CutPrefix(name, head)
	for ok {
		var part string
		if part, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, ok = strings.Cut(name, part)
	}
	return false
}
