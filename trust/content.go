package trust

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// The limits on the text that a state keeps for later diffs.
const (
	maxKeptTextBytes = 256 << 10
	maxKeptTextTotal = 8 << 20
)

// FS holds the bytes that were judged, by their path from the root. Loading config from it closes the gap
// in which a file could change after the check. It lacks files above the root, and those over 4 MiB.
func (r *Report) FS() fs.FS {
	files := fstest.MapFS{}
	if r == nil || r.judged == nil {
		return files
	}
	for _, file := range r.judged.Files() {
		if name := r.judged.Name(file.Path); fs.ValidPath(name) && !filepath.IsAbs(name) && file.Data != nil {
			if files[name] = (&fstest.MapFile{Data: file.Data, Mode: 0o444}); file.Executable {
				files[name].Mode = 0o555
			}
		}
	}
	return files
}

// Affects reports whether a change at an absolute path could alter the decision. For a file that an agent writes
// all day, such as ~/.claude.json, it looks at whether the part that counts has changed.
func (r *Report) Affects(path string) bool {
	if r == nil || r.judged == nil {
		return true
	}
	if unchanged := r.judged.Own.Busy[path]; unchanged != nil && unchanged() {
		return false
	}
	return r.judged.Affects(path) || slices.ContainsFunc(r.judged.ownFolders(), func(dir string) bool {
		return userdir.Within(path, dir) || filepath.Dir(path) == dir
	})
}

// Folders returns the folders that the decision rests on, besides the start folder's tree. Some may not exist.
func (r *Report) Folders() []string {
	if r == nil || r.judged == nil {
		return nil
	}
	return append(r.judged.Folders(), r.judged.ownFolders()...)
}

// ownFolders are the gate's own folders that a decision reads.
func (j *judgement) ownFolders() []string {
	return append(allowlist.Folders(allowlist.Options{Internal: j.Env.Dirs}), advisory.Folder(advisory.Options{Internal: j.Env.Dirs}),
		j.Env.Config(), j.store.Location(j.Main), filepath.Join(j.store.Dir, "folders"))
}

// Text returns all of an item for a person to read: its value, and the files that it covers.
// Secrets are replaced by fingerprints. Control characters are not escaped.
func (r *Report) Text(id string) string {
	f := r.finding(id)
	if f == nil {
		return ""
	}
	var text strings.Builder
	if f.item.Value != nil {
		text.WriteString(f.item.Value.Outline())
	}
	for _, cover := range f.item.Covers {
		content, shown := textOf(cover, maxKeptTextTotal)
		if f.change == StatusRemoved {
			content, shown = r.judged.keptTexts().of(cover)
		}
		switch {
		case shown:
			fmt.Fprintf(&text, "--- %s\n%s", oneLine(cover.Path), content)
		case cover.Sum == reach.Absent:
			fmt.Fprintf(&text, "--- %s (absent)\n", oneLine(cover.Path))
		default:
			fmt.Fprintf(&text, "--- %s (not shown)\n", oneLine(cover.Path))
		}
	}
	return text.String()
}

// Changes returns how an item differs from the reference. Each line begins with +, -, a space, @@ for a gap,
// or === for a file. It is empty for a new item. Secrets and control characters are as in Text.
func (r *Report) Changes(id string) string {
	f := r.finding(id)
	if f != nil && f.withheld != nil {
		return toolChanges(f.withheld)
	}
	if f == nil || f.before == nil || f.change == "" {
		return ""
	}
	before, after := f.before.Item, f.item
	if f.change == StatusRemoved {
		return lineDiff(outline(before), "")
	}
	text := lineDiff(outline(before), outline(after))
	sums := map[string][2]string{}
	for _, cover := range before.Covers {
		sums[cover.Path] = [2]string{sums[cover.Path][0] + cover.Sum, ""}
	}
	for _, cover := range after.Covers {
		sums[cover.Path] = [2]string{sums[cover.Path][0], sums[cover.Path][1] + cover.Sum}
	}
	for _, cover := range slices.Concat(after.Covers, before.Covers) {
		// A name that had no file and has none is no change to read.
		if sum := sums[cover.Path]; sum[0] != sum[1] && sum[0]+sum[1] != reach.Absent && !r.isPendingTextOf(id, cover.Path) {
			text += r.judged.fileChanges(cover, before.Covers, sum[0], sum[1])
		}
		delete(sums, cover.Path)
	}
	return text
}

// isPendingTextOf reports whether a file of a plugin is prose that the review shows as an item of its own.
func (r *Report) isPendingTextOf(plugin, path string) bool {
	part := r.finding(path)
	return part != nil && part.item.Prose && part.item.PartOf == plugin && part.pending()
}

func (j *judgement) fileChanges(cover reach.Cover, earlier []reach.Cover, before, after string) string {
	header := "=== " + oneLine(cover.Path)
	old, hasOld := "", false
	for _, was := range earlier {
		if was.Path == cover.Path && !hasOld {
			old, hasOld = j.keptTexts().of(was)
		}
	}
	current, hasCurrent := textOf(cover, maxKeptTextBytes)
	switch {
	case after == reach.Absent:
		return header + " is gone\n"
	case after == "":
		return header + " is no longer used\n"
	case (before == "" || before == reach.Absent) && hasCurrent:
		return header + " (new)\n" + lineDiff("", current)
	case !hasOld || !hasCurrent:
		return header + " changed; its content is not shown\n"
	case old == current:
		return header + " changed in its mode, its link or its line ends\n"
	}
	return header + "\n" + lineDiff(old, current)
}

func (r *Report) finding(id string) *finding {
	if r == nil || r.judged == nil {
		return nil
	}
	j := r.judged
	j.byIDOnce.Do(func() {
		j.byID = map[string][]*finding{}
		for f := range j.all {
			j.byID[f.item.ID] = append(j.byID[f.item.ID], f)
		}
	})
	if j.byID[id] == nil {
		return nil
	}
	return worst(j.byID[id])
}

func outline(item adapter.Item) string {
	if item.Value == nil {
		return ""
	}
	return item.Value.Outline()
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", `\n`) }

// lineDiff is a unified diff without its headers, with one line of context.
func lineDiff(before, after string) string {
	lines := slices.Collect(strings.Lines(string(diff.Diff("a", []byte(before), "b", []byte(after)))))
	const headerLines = 4
	lines = lines[min(len(lines), headerLines):]
	isChange := func(i int) bool { return i >= 0 && i < len(lines) && (lines[i][0] == '+' || lines[i][0] == '-') }
	var text strings.Builder
	skipped := false
	for i, line := range lines {
		if !isChange(i) && (line[0] != ' ' || !isChange(i-1) && !isChange(i+1)) {
			skipped = text.Len() > 0
			continue
		}
		if skipped {
			text.WriteString("@@\n")
		}
		skipped = false
		text.WriteString(line)
	}
	return text.String()
}

// coverTexts holds the text of covered files, by textKey. One state can hold two versions of a file: a declined edit
// leaves the approved version in place, and so does an approval for another agent.
type coverTexts map[string]string

func textKey(cover reach.Cover) string { return cover.Path + "\x00" + cover.Sum }

func (t coverTexts) of(cover reach.Cover) (string, bool) {
	text, ok := t[textKey(cover)]
	if !ok {
		text, ok = t[cover.Path] // as earlier releases stored it
	}
	return text, ok
}

// keptTexts returns the files' text as it was in the reference.
func (j *judgement) keptTexts() coverTexts {
	j.textsOnce.Do(func() {
		if j.summary != nil {
			j.texts = j.store.Texts(j.receipt.Root, *j.summary)
		}
	})
	return j.texts
}

// textOf returns a covered file's text without secrets, unless it is binary, too large, or mostly secrets.
func textOf(cover reach.Cover, limit int) (string, bool) {
	file := cover.File
	if file == nil || cover.Private || file.State != snapshot.Regular || file.Data == nil || len(file.Data) > limit || holdsSecrets(file.Path) || holdsSecrets(file.Real) {
		return "", false
	}
	data := strings.Join(parse.Readings(file.Data), "\n")
	// A shell runs a script that has a NUL further down, so only the start tells a binary.
	if strings.IndexByte(data[:min(len(data), 64)], 0) >= 0 && !strings.HasPrefix(data, "#!") {
		return "", false
	}
	// A browser's saved session holds secrets under names that do not say so.
	if path.Ext(file.Path) == ".json" && strings.Contains(data, `"value"`) &&
		slices.ContainsFunc([]string{`"cookies"`, `"httpOnly"`, `"localStorage"`}, func(key string) bool { return strings.Contains(data, key) }) {
		return "", false
	}
	text := safetext.Redact(strings.ReplaceAll(data, "\r\n", "\n"))
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text, true
}

func holdsSecrets(file string) bool {
	name := strings.ToLower(filepath.Base(file))
	return strings.HasPrefix(name, ".env") && name != ".envrc" && path.Ext(name) != ".sh" || strings.HasPrefix(name, "id_") && path.Ext(name) == "" ||
		slices.Contains([]string{".env", ".pem", ".key", ".p12", ".pfx", ".netrc", ".pgpass", ".pypirc", ".git-credentials"}, path.Ext(name))
}

// textsToKeep returns the text of the files that the items cover, for later diffs. For an item that comes from a
// stored state, it takes the text from those that were kept earlier.
func textsToKeep(items []adapter.Item, earlier ...coverTexts) coverTexts {
	texts, total := coverTexts{}, 0
	for _, item := range items {
		for _, cover := range item.Covers {
			if _, kept := texts[textKey(cover)]; kept || total > maxKeptTextTotal {
				continue
			}
			text, ok := textOf(cover, maxKeptTextBytes)
			for i := 0; i < len(earlier) && !ok && cover.File == nil; i++ {
				text, ok = earlier[i].of(cover)
			}
			if ok {
				texts[textKey(cover)], total = text, total+len(text)
			}
		}
	}
	return texts
}
