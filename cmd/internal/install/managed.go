package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/managed"
)

const (
	allowedKey = "allowedMcpServers"
	deniedKey  = "deniedMcpServers"
	rulesWhat  = "the machine's allowlists, as far as the agent's own rules can express them"
)

// changeManaged plans an agent's managed hooks and server rules. What the administrator has set stays in force:
// ours is added beside it, or else left out with a warning.
func (p *Plan) changeManaged(a agent) error {
	facts := a.manifest.Internal.Install
	var rules map[string]any
	if facts.ManagedServers != "" && !p.removing && !p.record.HooksOnly {
		file, err := managed.Export(a.name, managed.Options{Options: allowlist.Options{Internal: p.setup.Dirs}})
		if err != nil {
			return err
		}
		if rules = file.Values; len(file.Gaps) > 0 {
			p.warn("its own rules cannot express all of the allowlists, and may stop listed servers; see `trust allowlist export --agent %s`", a.name)
		}
	}
	hooks, servers := p.setup.etc(facts.ManagedHooks), p.setup.etc(facts.ManagedServers)
	switch {
	case facts.ManagedHooks == "":
		return nil
	case filepath.Ext(hooks) == ".toml":
		return p.change(hooks, "hooks, and "+rulesWhat, func(text string, u *undo) (string, error) { return p.editRequirements(a, text, rules, u) })
	}
	if err := a.changeHooksFile(p, hooks); err != nil || facts.ManagedServers == "" {
		return err
	}
	if other := otherAllowlist(servers); other != "" && rules[allowedKey] != nil {
		// The agent joins the lists of all these files, so ours would widen that one.
		delete(rules, allowedKey)
		p.warn("%s has its own %s, which stays the only one", other, allowedKey)
	}
	return p.change(servers, rulesWhat, func(text string, u *undo) (string, error) { return p.editRules(text, rules, u) })
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, p.owner+": "+fmt.Sprintf(format, args...))
}

// otherAllowlist returns a file that is read together with the drop-in at path, and that lists the allowed servers.
func otherAllowlist(path string) string {
	folder, isDropIn := strings.CutSuffix(filepath.Dir(path), ".d")
	if !isDropIn {
		return ""
	}
	others := []string{folder + ".json"}
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		others = append(others, filepath.Join(filepath.Dir(path), entry.Name()))
	}
	for _, other := range others {
		if other != path && filepath.Ext(other) == ".json" && jsonSetting(other, new([]any), allowedKey) {
			return other
		}
	}
	return ""
}

// editRules takes out of a JSON file what an earlier install added, and then adds the rules.
func (p *Plan) editRules(text string, rules map[string]any, u *undo) (string, error) {
	if len(rules)+len(u.Keys)+len(u.Denied) == 0 {
		return text, nil
	}
	if isBlank(text) {
		u.Blank, u.Empty = new(text), map[string]string{"": ""}
		text += "{}\n"
	}
	f, err := parseJSON(text)
	if err != nil {
		return "", err
	}
	if err := removeRules(f, u); err != nil {
		return "", err
	}
	if len(children(f.at())) == 0 && u.Empty == nil {
		u.Empty = map[string]string{"": f.padding(f.at())}
	}
	for _, key := range slices.Sorted(maps.Keys(rules)) {
		switch {
		case f.at(key) == nil:
			u.Keys, err = append(u.Keys, key), f.add(nil, key, rules[key])
		case key == deniedKey && f.at(key).Value.Kind() == '[':
			err = appendDenied(f, rules[key], u)
		default:
			p.warn("the administrator's own %s stays as it is", key)
		}
		if err != nil {
			return "", err
		}
	}
	if u.Blank != nil && strings.Trim(f.text, decode.BOM+whitespace) == "{}" {
		return *u.Blank, nil
	}
	return f.text, nil
}

// appendDenied adds our entries to the administrator's list of denied servers.
func appendDenied(f *jsonFile, ours any, u *undo) error {
	var entries, theirs []any
	text, err := marshal(ours, "", "")
	if err == nil {
		err = json.Unmarshal([]byte(text), &entries)
	}
	if f.decode(&theirs, deniedKey); len(theirs) == 0 {
		if u.Empty == nil {
			u.Empty = map[string]string{}
		}
		u.Empty[deniedKey] = f.padding(f.at(deniedKey))
	}
	for _, entry := range entries {
		if err == nil && !slices.ContainsFunc(theirs, func(other any) bool { return reflect.DeepEqual(other, entry) }) {
			u.Denied, err = append(u.Denied, entry), f.add([]string{deniedKey}, "", entry)
		}
	}
	return err
}

func removeRules(f *jsonFile, u *undo) (err error) {
	for _, key := range slices.Backward(u.Keys) {
		if err == nil && f.at(key) != nil {
			err = f.remove(key)
		}
	}
	for _, c := range slices.Backward(children(f.at(deniedKey))) {
		var entry any
		if f.decode(&entry, deniedKey, c.key); err == nil && slices.ContainsFunc(u.Denied, func(ours any) bool { return reflect.DeepEqual(ours, entry) }) {
			err = f.remove(deniedKey, c.key)
		}
	}
	for key, padding := range u.Empty {
		if v := f.at(strings.Fields(key)...); err == nil && v != nil && len(children(v)) == 0 {
			err = f.setPadding(v, padding)
		}
	}
	u.Keys, u.Denied = nil, nil
	return err
}

// In TOML the plain keys must come before every table, so ours are in two blocks.
const (
	keysStart = "# >>> trustgate keys >>>"
	keysEnd   = "# <<< trustgate keys <<<"
)

// editRequirements rewrites our blocks in Codex's requirements.toml.
func (p *Plan) editRequirements(a agent, text string, rules map[string]any, u *undo) (string, error) {
	for _, markers := range [][2]string{{blockStart, blockEnd}, {keysStart, keysEnd}} {
		start := strings.Index(text, markers[0])
		if start < 0 {
			continue
		}
		length := strings.Index(text[start:], markers[1])
		if length < 0 {
			return "", errors.New("has lost the marker at the end of a trustgate block; take that block out")
		}
		end := len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text[start+length+len(markers[1]):], "\r"), "\n"))
		if markers[0] == keysStart {
			text = text[:start] + text[end:]
		} else {
			text = cutBlock(text, start, end, lineEnd(text), u)
		}
	}
	if p.removing {
		return text, nil
	}
	var theirs map[string]any
	if err := decodeTOML(text, &theirs); err != nil {
		return "", err
	}
	keys, tables := map[string]any{}, map[string]any{}
	if theirs["features"] == nil {
		// Else a project could switch the hooks off.
		tables["features"] = map[string]bool{"hooks": true}
	}
	for _, key := range slices.Sorted(maps.Keys(rules)) {
		if _, plain := rules[key].([]string); theirs[key] != nil {
			p.warn("the administrator's own %s stays as it is", key)
		} else if plain {
			keys[key] = rules[key]
		} else {
			tables[key] = rules[key]
		}
	}
	head, headErr := toml.Marshal(keys)
	tail, tailErr := toml.Marshal(tables)
	for _, event := range a.manifest.Internal.Install.Events {
		tail = fmt.Appendf(tail, "\n[[hooks.%s]]\nhooks = [{ type = \"command\", command = %s, timeout = %d }]\n",
			event, quote(p.setup.hookLine(a.name)), hookTimeout)
	}
	newline := lineEnd(text)
	text = appendBlock(text, blockStart+"\n"+strings.TrimPrefix(string(tail), "\n")+blockEnd+"\n", newline, u)
	if body := decode.TrimBOM(text); len(keys) > 0 {
		text = text[:len(text)-len(body)] + strings.ReplaceAll(keysStart+"\n"+string(head)+keysEnd+"\n", "\n", newline) + body
	}
	if err := errors.Join(headErr, tailErr, decodeTOML(text, new(map[string]any))); err != nil {
		return "", fmt.Errorf("cannot take our hooks beside what it has: with them it %w", err)
	}
	return text, nil
}

// ManagedDiagnosis says what the administrator has set for one agent.
type ManagedDiagnosis struct {
	// Hook is the state of the hook that `trust install --system` writes.
	Hook State `json:"hook"`
	// Servers is a managed file that limits the servers, whoever wrote it. It is empty if there is none.
	Servers string `json:"servers,omitempty"`
}

// diagnoseManaged returns nil for an agent without managed settings.
func (s Setup) diagnoseManaged(a agent, problem func(string, ...any)) *ManagedDiagnosis {
	facts := a.manifest.Internal.Install
	if facts.ManagedHooks == "" {
		return nil
	}
	s = s.system()
	d := &ManagedDiagnosis{Hook: Absent}
	if text, _, _ := readText(s.etc(facts.ManagedHooks)); strings.Contains(text, managedFlag) {
		d.Hook = Active
	}
	if facts.ManagedServers != "" {
		path := s.etc(facts.ManagedServers)
		text, _, _ := readText(path)
		if d.Servers = otherAllowlist(path); strings.Contains(text, "McpServers") || strings.Contains(text, "mcp_servers") {
			d.Servers = path
		}
	}
	if p, err := newPlan(s, false); err == nil && p.record.Places[a.name] != nil {
		p.owner, p.setup.Program = a.name, p.record.Program
		if err := p.changeManaged(a); err != nil || len(p.Changes()) > 0 || !exists(p.record.Program) {
			d.Hook = Outdated
			problem("its managed settings are not what the machine's install would write; as the administrator, run `trust install --system`")
		}
	}
	return d
}
