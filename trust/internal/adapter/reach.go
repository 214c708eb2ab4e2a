package adapter

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Reach says whether an item's digest takes in all the project's code that the item can run.
type Reach string

// Covered is a proof, and Open is everything else. An item that runs no code has neither, nor has a record from
// the first release.
const (
	Covered Reach = "covered"
	Open    Reach = "open"
)

// followed is what an item keeps of its followers.
type followed struct {
	// isProof is true if one of them followed code. Printed are the files that they show to the model.
	isProof bool
	printed []reach.Printed
	// releasedCovers returns what the first release had in place of the item's first count covers.
	releasedCovers func() []reach.Cover
	count          int
	// digestWith returns the finished item's digest for some covers, and release what the first release made of it.
	digestWith func([]reach.Cover) string
	release    func() Release
}

// Reaches takes in what a follower found.
func (it Item) Reaches(follower *reach.Follower) Item {
	result := follower.Result()
	if follower != nil {
		before := it.releasedCovers()
		it.followed.releasedCovers = func() []reach.Cover { return slices.Concat(before(), follower.Released()) }
		it.followed.count = len(it.Covers) + len(result.Covers)
	}
	it.followed.isProof = it.followed.isProof || result.Followed
	it.followed.printed = append(slices.Clip(it.followed.printed), result.Printed...)
	it.Covers = append(slices.Clip(it.Covers), result.Covers...)
	it.Notes = append(slices.Clip(it.Notes), result.Notes...)
	it.OpenBecause = append(slices.Clip(it.OpenBecause), result.OpenBecause...)
	it.Launches = append(slices.Clip(it.Launches), result.Launches...)
	it.Indirect = append(slices.Clip(it.Indirect), result.Indirect...)
	it.LauncherFiles = append(slices.Clip(it.LauncherFiles), result.LauncherFiles...)
	if result.Problem != nil {
		it.Unverifiable = true
		it.Notes = append([]string{"cannot be checked: " + result.Problem.Error()}, it.Notes...)
	}
	return it
}

// releasedCovers returns a way to find the covers that the first release gave the item as it is so far.
func (it Item) releasedCovers() func() []reach.Cover {
	followers, own := it.followed.releasedCovers, slices.Clone(it.Covers[min(len(it.Covers), it.followed.count):])
	return func() []reach.Cover {
		if followers == nil {
			return own
		}
		return append(followers(), own...)
	}
}

// SortCovers orders the covers of an item that had several followers, and drops the repeats.
func (it *Item) SortCovers() {
	sorted := func(covers []reach.Cover) []reach.Cover {
		slices.SortStableFunc(covers, func(a, b reach.Cover) int { return strings.Compare(a.Path+a.Sum, b.Path+b.Sum) })
		return slices.CompactFunc(covers, isSameCover)
	}
	released := it.releasedCovers()
	it.Covers = sorted(it.Covers)
	it.followed.releasedCovers, it.followed.count = func() []reach.Cover { return sorted(released()) }, len(it.Covers)
}

func isSameCover(a, b reach.Cover) bool { return a.Path == b.Path && a.Sum == b.Sum }

// withCovers appends the covers of an item in a file to the rest of what its digest takes in.
func withCovers(meaning []byte, path string, covers []reach.Cover) []byte {
	meaning = slices.Clip(meaning)
	for _, cover := range covers {
		if cover.Path == path {
			cover.Path = ""
		}
		meaning = fmt.Appendf(meaning, "\n%q %s", cover.Path, cover.Sum)
	}
	return meaning
}

// finishReach gives the item its Reach. Meaning is what its digest takes in besides the covers.
func (it *Item) finishReach(meaning []byte) {
	switch {
	case it.Kind == Permission:
		it.OpenBecause = openRules(*it)
	case it.Kind != Code:
		it.OpenBecause = nil
	case len(it.OpenBecause) == 0 && !it.followed.isProof && it.Reach != Covered:
		it.OpenBecause = []string{"what it lets run is not followed"}
	}
	if it.Reach = ""; len(it.OpenBecause) > 0 {
		it.Reach, it.OpenBecause = Open, redactEach(slices.Compact(it.OpenBecause))
	} else if it.Kind == Code {
		it.Reach = Covered
	}
	// An item that is a script has no command to show.
	isOwnFile := func(cover reach.Cover) bool { return cover.Path == it.Path && cover.File != nil }
	if i := slices.IndexFunc(it.Covers, isOwnFile); i >= 0 && it.followed.isProof && it.Command == nil && it.Value == nil && it.Key == nil {
		if start := excerpt(it.Covers[i].File); start != "" && !strings.HasSuffix(it.Summary, start) {
			it.Summary += ": " + start
		}
	}
	if it.followed.releasedCovers == nil {
		return
	}
	path, covers, released := it.Path, it.Covers, it.releasedCovers()
	digestWith := func(covers []reach.Cover) string { return digest(withCovers(meaning, path, covers)) }
	it.followed.digestWith = digestWith
	it.followed.release = sync.OnceValue(func() (r Release) {
		r.Covers = released()
		r.Digest = digestWith(r.Covers)
		for _, cover := range covers {
			takesIn := func(old reach.Cover) bool {
				return isSameCover(old, cover) || old.Path == cover.Path && old.File != nil
			}
			if !slices.ContainsFunc(r.Covers, takesIn) {
				r.Missed = append(r.Missed, cover.Path)
			}
		}
		r.Missed = slices.Compact(r.Missed)
		return r
	})
}

// Release is what the first release made of an item. Its digests live on in receipts, CI settings and signed lists.
type Release struct {
	Digest string
	Covers []reach.Cover
	// Missed are the files that the item covers now, and did not then.
	Missed []string
}

// Released walks the item again as the first release did, so ask only where today's digest does not match.
func (it Item) Released() Release {
	if it.followed.release == nil {
		return Release{Digest: it.Digest, Covers: it.Covers}
	}
	return it.followed.release()
}

// ApprovedByRelease reports whether a record of the first release's holds all that the item covers today.
// Files that it covered needlessly may have changed since.
func (it Item) ApprovedByRelease(record Item) bool {
	if record.Reach != "" || it.followed.release == nil || it.followed.digestWith(record.Covers) != record.Digest {
		return false
	}
	released := it.Released()
	if released.Digest == record.Digest {
		return len(released.Missed) == 0
	}
	has := func(covers []reach.Cover, path string) bool {
		return slices.ContainsFunc(covers, func(cover reach.Cover) bool { return cover.Path == path })
	}
	needless := func(cover reach.Cover) bool { return has(released.Covers, cover.Path) && !has(it.Covers, cover.Path) }
	return len(released.Missed) == 0 && slices.EqualFunc(slices.DeleteFunc(slices.Clone(released.Covers), needless),
		slices.DeleteFunc(slices.Clone(record.Covers), needless), isSameCover)
}

// TurnedOpen reports whether an item was covered when it was approved, and is no longer.
func (it Item) TurnedOpen(record Item) bool { return record.Reach == Covered && it.Reach == Open }

// followCommand is Follow for the command of a hook or the like. Claude Code runs those in the folder that its
// shell has moved to. The agents named here start them in the project's.
func (s *Scan) followCommand(file File, vars map[string]string) *reach.Follower {
	follower := s.Follow(file, vars)
	staysPut := func(folder string) bool {
		return slices.Contains([]string{".codex", ".cursor", ".gemini", ".github", ".vscode", ".devcontainer"}, folder)
	}
	parts := strings.Split(s.Name(file.Path), "/")
	if vars["CLAUDE_PLUGIN_ROOT"] != "" || slices.Contains(parts, ".claude") || vars[FolderVariable] == "" && !slices.ContainsFunc(parts, staysPut) {
		follower.Roams()
	}
	return follower
}

// excerpt returns a script's first lines of code, for a review.
func excerpt(file *snapshot.File) string {
	const longest = 150
	var lines []string
	inComment := false
	for line := range strings.Lines(safetext.Redact(string(file.Data[:min(len(file.Data), 4<<10)]))) {
		line = strings.TrimSpace(line)
		// In a shell, /* is a pattern.
		if inComment || strings.HasPrefix(line, "/*") && wordlist.In(filepath.Ext(file.Path), ".js .mjs .cjs .ts .mts .cts") {
			_, rest, closed := strings.Cut(line, "*/")
			line, inComment = strings.TrimSpace(rest), !closed
		}
		if line != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "//") && !strings.ContainsRune(line, 0) {
			lines = append(lines, strings.TrimSuffix(line, ";"))
		}
	}
	text := strings.NewReplacer("{; ", "{ ", ",; ", ", ", ":; ", ": ", "(; ", "(", "[; ", "[").Replace(strings.Join(lines, "; "))
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + " ..."
	}
	return text
}

// openRules returns a reason for each of an item's allow rules that lets the project's code run unasked.
func openRules(item Item) (reasons []string) {
	const most = 5
	for _, pattern := range allowedCommands(item) {
		if len(reasons) < most && reach.RunsProjectCode(pattern) {
			reasons = append(reasons, "it allows "+Brief(pattern)+", which can run any of the project's files")
		}
	}
	return reasons
}

// allowedCommands returns the shell commands that a permission allows, as patterns in which * is any text.
// It knows the spellings of all agents, as several read the same files.
func allowedCommands(item Item) (patterns []string) {
	var visit func(key []string, value *parse.Value)
	visit = func(key []string, value *parse.Value) {
		for _, field := range value.Members() {
			visit(append(slices.Clip(key), field.Key), field.Value)
		}
		for _, element := range value.Elements() {
			visit(key, element)
		}
		if len(key) > 0 && value != nil && len(value.Members())+len(value.Elements()) == 0 {
			patterns = append(patterns, allowedBy(item, key, value)...)
		}
	}
	visit(item.Key, item.Value)
	if item.Value == nil && filepath.Ext(item.Path) == ".rules" {
		return []string{"*"}
	}
	return patterns
}

func allowedBy(item Item, key []string, value *parse.Value) []string {
	last, parent := key[len(key)-1], key[max(0, len(key)-2)]
	switch {
	case filepath.Ext(item.Path) == ".rules" && last == "allow":
		return []string{value.Str() + " *"}
	case slices.Contains([]string{"allow", "allowed", "allowed-tools", "allowedTools", "core"}, last):
		tool, command, hasCommand := strings.Cut(strings.TrimSuffix(value.Str(), ")"), "(")
		if !slices.Contains([]string{"*", "bash", "shell", "powershell", "run_shell_command", "shelltool", "exec_shell"}, strings.ToLower(tool)) {
			return nil
		}
		if !hasCommand {
			return []string{"*"}
		}
		// Only Claude Code's rules are whole commands. The others are prefixes.
		if command = strings.Replace(command, ":*", " *", 1); tool != "Bash" && !strings.HasSuffix(command, "*") {
			command += " *"
		}
		return []string{command}
	case value.Str() == "allow" && (parent == "bash" || parent == "shell") && len(key) > 1:
		return []string{last}
	case value.Str() == "allow" && (last == "bash" || last == "permission" || last == "*" && parent == "permission" || last == "decision"):
		return []string{"*"}
	case value.IsTrue() && strings.Contains(strings.Join(key, "."), "terminal.autoApprove."):
		_, command, _ := strings.Cut(strings.TrimSuffix(strings.Join(key, "."), ".approve"), "terminal.autoApprove.")
		return []string{command + " *"}
	}
	return nil
}
