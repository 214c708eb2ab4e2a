package install

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/trustgate/trustgate/internal/userdir"
	manifests "github.com/trustgate/trustgate/trust/agents"
)

// Codex silently skips a hook, the user's too, unless config.toml holds its hash under a key made of
// its position in hooks.json. So our hooks need records, and the user's records must follow their hooks
// whenever one of ours leaves the list.

func changeCodex(p *Plan, m *manifests.Manifest, folder string) error {
	facts := m.Internal.Install
	hooksPath, hooks := filepath.Join(folder, facts.File), jsonHooks{
		agent: m.Name, events: facts.Events, grouped: true,
		handler: handler{Type: "command", Command: p.setup.hookLine(m.Name), Timeout: hookTimeout},
	}
	if err := p.changeJSON(hooksPath, hooks); err != nil {
		return err
	}
	file := p.files[userdir.Canonical(hooksPath)]
	// Codex resolves the links in CODEX_HOME, but not those in its default folder.
	if p.setup.Getenv("CODEX_HOME") != "" || folder != filepath.Join(p.setup.Dirs.Home, ".codex") {
		hooksPath = filepath.Join(userdir.Canonical(folder), facts.File)
	}
	oursBefore, theirsBefore := codexKeys(hooks, hooksPath, file.before)
	ours, theirs := codexKeys(hooks, hooksPath, file.after)
	if len(oursBefore)+len(ours) == 0 {
		return nil
	}
	moved := map[string]string{}
	for i, key := range theirsBefore {
		if key != theirs[i] {
			moved[key] = theirs[i]
		}
	}
	return p.change(filepath.Join(folder, "config.toml"), "the records that let Codex run those hooks", func(text string, u *undo) (string, error) {
		all, err := tables(text)
		if err != nil {
			return "", err
		}
		current := 0
		for _, t := range all {
			if hash, ok := ours[codexKey(t)]; ok && t.values["trusted_hash"] == hash && t.values["enabled"] != "false" {
				current++
			}
		}
		if file.before == file.after && current == len(ours) {
			return text, nil
		}
		// A record left at a position that another hook now takes could never match, and would be a duplicate.
		text, err = cutTables(text, u, func(t table) bool {
			key := codexKey(t)
			taken := ours[key] != "" || slices.Contains(slices.Collect(maps.Values(moved)), key)
			return oursBefore[key] != "" || taken && moved[key] == ""
		})
		if err != nil {
			return "", err
		}
		if all, err = tables(text); err != nil {
			return "", err
		}
		for _, t := range slices.Backward(all) {
			if key := moved[codexKey(t)]; key != "" {
				text = text[:t.lastKeyStart] + quote(key) + text[t.lastKeyEnd:]
			}
		}
		var records []string
		for _, key := range slices.Sorted(maps.Keys(ours)) {
			records = append(records, fmt.Sprintf("[hooks.state.%s]\ntrusted_hash = %s\n", quote(key), quote(ours[key])))
		}
		return appendTables(text, u, records...)
	})
}

func codexKey(t table) string {
	if len(t.key) == 3 && t.key[0] == "hooks" && t.key[1] == "state" {
		return t.key[2]
	}
	return ""
}

// codexKeys returns the record keys of our handlers with the hash of today's handler, and the user's keys in order.
func codexKeys(hooks jsonHooks, path, text string) (ours map[string]string, theirs []string) {
	f, err := parseJSON(text)
	if err != nil {
		return nil, nil
	}
	ours = map[string]string{}
	for _, event := range children(f.at("hooks")) {
		name := snakeCase(event.key)
		key := func(place []string) string { return strings.Join([]string{path, name, place[2], place[4]}, ":") }
		our, their := hooks.handlers(f, event.key)
		for _, place := range our {
			ours[key(place)] = codexHash(name, hooks.handler)
		}
		for _, place := range their {
			theirs = append(theirs, key(place))
		}
	}
	return ours, theirs
}

// codexHash is the SHA-256 of the hook as compact JSON, with sorted keys and its defaults filled in.
func codexHash(event string, h handler) string {
	const form = `{"event_name":%s,"hooks":[{"async":false,"command":%s,"timeout":%d,"type":"command"}]}`
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, form, quote(event), quote(h.Command), h.Timeout)))
}

func snakeCase(name string) string {
	var out strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}
