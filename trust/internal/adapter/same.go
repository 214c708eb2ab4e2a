package adapter

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
)

// An item is what it does, and its digest is how it is written. To tell whether two spellings do the same, DoesTheSame
// puts the stored spelling back into today's item, one harmless difference at a time. If that gives the stored digest,
// nothing else differs, secrets included. So digests never have to change when one more difference is found harmless.

// Setup is what surrounds two items that are compared.
type Setup struct {
	// Shared gives a file the one name that it has from every checkout of the repository.
	Shared func(name string) string
	// OtherStart is true if the stored item was approved from another start folder.
	OtherStart bool
	// Layered is true if another file defines a server of this name. A default that is written out may override it.
	Layered bool
	// ThirdParty is true for an agent that is known only by its manifest, which says nothing of its defaults.
	ThirdParty bool
}

// MayBeOneItem reports whether two items have the same place in the same file, or in files that are siblings.
func MayBeOneItem(a, b Item) bool {
	return a.Table == b.Table && a.Kind == b.Kind && a.Place() == b.Place()
}

// Place names where an item is, without what a harmless edit can change: a sibling file, or a hook's label.
func (it Item) Place() string {
	key := it.Key
	if it.Table == HooksTable && len(key) > 1 {
		key = key[:len(key)-1]
	}
	return siblingGroup(it.Path) + "#" + KeyName(key)
}

// siblingGroup gives one name to the config files that are layers of the same settings.
func siblingGroup(name string) string {
	dir, file := path.Split(name)
	if ext := path.Ext(file); ext != ".json" && ext != ".jsonc" {
		return name
	}
	stem := strings.TrimSuffix(strings.TrimSuffix(file, path.Ext(file)), ".local")
	if stem == "opencode" || stem == "kilo" {
		if slices.Contains([]string{".opencode", ".kilo", ".kilocode"}, path.Base(dir)) {
			dir, _ = path.Split(strings.TrimSuffix(dir, "/"))
		}
		stem = "opencode"
	}
	return dir + stem + ".json"
}

// DoesTheSame reports whether the item differs from a stored one, at the same Place, only in harmless ways.
func (it Item) DoesTheSame(old Item, setup Setup) bool {
	if it.Unverifiable || it.Origin.File == nil || it.Kind != old.Kind || it.Table != old.Table {
		return false
	}
	if it.Core != "" && it.Core == old.Core && it.Path == old.Path {
		return true
	}
	if !it.loadsNothingNew(old, setup) {
		return false
	}
	spelt := Item{Path: old.Path, Key: it.Origin.key, Value: it.Origin.value, Covers: old.Covers, Ordered: it.Ordered}
	switch {
	case setup.ThirdParty || it.Kind == Unknown:
	case it.Table == HooksTable:
		spelt.Key, spelt.Value = old.Key, respellHook(spelt.Value, old.Value, it.Path)
	case it.Role == RoleServer:
		spelt.Value = respellServer(spelt.Value, old.Value, setup.Layered)
	case len(it.Key) > 0 && it.Key[0] == importKey:
		if slices.EqualFunc(it.Value.Strings(), old.Value.Strings(), func(a, b string) bool { return setup.Shared(a) == setup.Shared(b) }) {
			spelt.Value = old.Value
		}
	case len(it.Key) > 0 && it.Key[len(it.Key)-1] == "model":
		if sameProvider(old.Value, spelt.Value) {
			spelt.Value = old.Value
		}
		spelt.Value = putBack(spelt.Value, old.Value, "model", sameProvider)
	}
	spelt.finish(it.Origin.File)
	return spelt.Digest == old.Digest
}

// loadsNothingNew compares the files that two items cover.
func (it Item) loadsNothingNew(old Item, setup Setup) bool {
	type entry struct{ name, sum string }
	name := func(of Item, cover reach.Cover) string {
		if cover.Path == of.Path {
			return ""
		}
		return setup.Shared(cover.Path)
	}
	found := map[entry]bool{}
	for _, cover := range old.Covers {
		found[entry{name(old, cover), cover.Sum}] = false
	}
	for _, cover := range it.Covers {
		known := func(sum string) bool {
			at := entry{name(it, cover), sum}
			_, ok := found[at]
			if ok {
				found[at] = true
			}
			return ok
		}
		switch {
		case known(cover.Sum) || cover.Sum == reach.Absent:
		case cover.Path == it.Path && it.Front.narrows(old.Front) && len(old.Covers) == 1 && known(old.Covers[0].Sum):
		case !slices.ContainsFunc(it.withOtherLineEnds(cover), known):
			return false
		}
	}
	for at, stillThere := range found {
		// From another folder a relative path finds nothing. That is no loss, unless it was a guard.
		if !stillThere && at.sum != reach.Absent && (old.Guard || it.Guard || !setup.OtherStart) {
			return false
		}
	}
	return true
}

// withOtherLineEnds returns the sums that a file has with LF and with CRLF, if its language reads both alike.
// A shell does not, and neither does the system in a #! line.
func (it Item) withOtherLineEnds(cover reach.Cover) (sums []string) {
	file := cover.File
	alike := []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".py", ".json", ".jsonc", ".toml", ".yaml", ".yml", ".md"}
	if file == nil || file.Data == nil || !slices.Contains(alike, path.Ext(cover.Path)) {
		return nil
	}
	if first, _, _ := bytes.Cut(file.Data, []byte("\n")); file.Executable || bytes.HasPrefix(first, []byte("#!")) {
		if it.Guard || !bytes.HasPrefix(first, []byte("#!")) || !bytes.Contains(first, []byte("node")) && !bytes.Contains(first, []byte("python")) {
			return nil
		}
	}
	lf := bytes.ReplaceAll(file.Data, []byte("\r\n"), []byte("\n"))
	if bytes.IndexByte(lf, '\r') >= 0 {
		return nil
	}
	for _, data := range [][]byte{lf, bytes.ReplaceAll(lf, []byte("\n"), []byte("\r\n"))} {
		other := *file
		other.SHA256 = strings.TrimPrefix(digest(data), "sha256:")
		sums = append(sums, reach.Sum(&other))
	}
	return sums
}

// harmless reports whether a field may go from one value to another. Nil is a field that is absent.
type harmless func(before, now *parse.Value) bool

// putBack gives each of now's fields its stored value, where the change is harmless.
func putBack(now, old *parse.Value, fields string, isHarmless harmless) *parse.Value {
	for field := range strings.FieldsSeq(fields) {
		if before := old.Get(field); now.Is(parse.Object) && old.Is(parse.Object) && isHarmless(before, now.Get(field)) {
			if now = now.Without(field); before != nil {
				now.Fields = append(now.Fields, parse.Field{Key: field, Value: before})
			}
		}
	}
	return now
}

// between allows any change among values of one shape, and absence.
func between(shape Shape) harmless {
	return func(before, now *parse.Value) bool {
		return (before == nil || shape(before)) && (now == nil || shape(now))
	}
}

func isDisplayText(v *parse.Value) bool { return IsString(v) && !substitutes(v.Text) && !hides(v.Text) }

func isText(text string) Shape {
	return func(v *parse.Value) bool { return IsString(v) && v.Text == text }
}

func isEmpty(shape Shape) Shape { return func(v *parse.Value) bool { return shape(v) && v.IsEmpty() } }

// noShorter allows a timeout to grow. An absent one is the agent's default, which lies between the two given.
func noShorter(shortest, longest int64) harmless {
	// A timer of over 2^31 milliseconds fires at once, and some of these timeouts are in seconds.
	const most = 2_000_000
	return func(before, now *parse.Value) bool {
		switch {
		case before == nil:
			return Whole(longest, most)(now)
		case now == nil:
			return Whole(1, shortest)(before)
		}
		return Whole(1, most)(before) && Whole(1, most)(now) &&
			(len(now.Text) > len(before.Text) || len(now.Text) == len(before.Text) && now.Text >= before.Text)
	}
}

func respellServer(now, old *parse.Value, layered bool) *parse.Value {
	now = putBack(now, old, "description", between(isDisplayText))
	// A server guards nothing, so its default timeout need not be known.
	now = putBack(now, old, "timeout startup_timeout_sec startup_timeout_ms tool_timeout_sec", noShorter(1<<31, 1))
	if layered {
		return now
	}
	if now.Get("command") != nil && now.Get("url") == nil {
		now = putBack(now, old, "type", between(isText("stdio")))
	}
	now = putBack(now, old, "args", between(isEmpty(IsList)))
	now = putBack(now, old, "env environment headers", between(isEmpty(IsObject)))
	now = putBack(now, old, "enabled", between((*parse.Value).IsTrue))
	return putBack(now, old, "disabled trust", between((*parse.Value).IsFalse))
}

// respellHook takes the values that Hooks makes: a handler, alone or with the group that says when it runs.
func respellHook(now, old *parse.Value, file string) *parse.Value {
	split := func(v *parse.Value) (when, handler *parse.Value) {
		if len(v.Members()) == 2 && v.Get("when").Is(parse.Object) && v.Get("handler") != nil {
			return v.Get("when"), v.Get("handler")
		}
		return parse.NewObject(), v
	}
	when, handler := split(now)
	oldWhen, oldHandler := split(old)
	// Defaults run from 30 to 600 seconds. Gemini CLI and its forks count in milliseconds.
	timeout := noShorter(30, 600)
	if folder := path.Base(path.Dir(file)); folder != ".claude" && folder != ".codex" {
		timeout = noShorter(0, 600_000)
	}
	handler = putBack(handler, oldHandler, "timeout timeoutSec", timeout)
	handler = putBack(handler, oldHandler, "statusMessage", between(isDisplayText))
	handler = putBack(handler, oldHandler, "async once", between((*parse.Value).IsFalse))
	if when = putBack(when, oldWhen, "matcher", matchesTheSame); when.IsEmpty() {
		return handler
	}
	return parse.NewObject(parse.Field{Key: "when", Value: when}, parse.Field{Key: "handler", Value: handler})
}

// matchesTheSame allows another spelling of "every tool", and another order of plain names.
func matchesTheSame(before, now *parse.Value) bool {
	names := func(v *parse.Value) []string {
		switch {
		case v == nil || IsString(v) && (v.Text == "" || v.Text == "*"):
			return []string{"*"}
		case !IsString(v) || !wordlist.IsPlain(v.Text, "_|"):
			return nil
		}
		return slices.Compact(slices.Sorted(strings.SplitSeq(v.Text, "|")))
	}
	return names(now) != nil && slices.Equal(names(before), names(now))
}

// observingEvents are the hook events, in each agent's spelling, that come too late or too early to stop a tool call.
var observingEvents = []string{
	"SessionStart", "SessionEnd", "PostToolUse", "PostToolUseFailure", "Notification", "Stop", "SubagentStop", "PreCompact",
	"sessionStart", "sessionEnd", "postToolUse", "afterFileEdit", "stop", "AfterTool", "AfterAgent", "PreCompress",
}

// OnlyObserves reports whether the item is a hook that cannot stop an action.
func (it Item) OnlyObserves() bool {
	return it.Table == HooksTable && len(it.Key) > 1 && slices.Contains(observingEvents, it.Key[len(it.Key)-2])
}
