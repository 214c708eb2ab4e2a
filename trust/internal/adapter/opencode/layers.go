package opencode

import (
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// The project's layers, weakest first. Layers of the user's lie before, between and after them.
const (
	legacyLayer  = "legacy files"
	filesLayer   = "config files"
	foldersLayer = "config folders"
)

func layerOf(item adapter.Item) string {
	switch folder := strings.ToLower(path.Base(path.Dir(item.Path))); {
	case item.Table == modesTable || item.Table == ignoreTable:
		return legacyLayer
	case item.Table == agentFileTable || folder == ".opencode" || folder == ".kilo" || folder == ".kilocode":
		return foldersLayer
	}
	return filesLayer
}

// interleave puts all items in the order in which the agent loads them.
func interleave(user, project []adapter.Item) []adapter.Item {
	var all []adapter.Item
	placed := map[string]bool{}
	for _, item := range user {
		if item.Table != turnTable {
			all = append(all, item)
			continue
		}
		placed[item.Key[0]] = true
		for _, own := range project {
			if layerOf(own) == item.Key[0] {
				all = append(all, own)
			}
		}
	}
	for _, own := range project {
		if !placed[layerOf(own)] {
			all = append(all, own)
		}
	}
	return all
}

// config is what the layers add up to, as far as rules depend on it.
type config struct {
	fork   fork
	places places
	// top holds the merged top-level keys, by name.
	top fields
	// agents and modes hold the definitions. Written is agents without the Markdown ones.
	agents, written, modes fields
	servers                fields
}

// places are the folders that rules name. Plans is relative to the root.
type places struct{ home, config, data, plans, temp string }

func (f fork) load(user, project []adapter.Item) *config {
	name := string(f)
	c := &config{fork: f, places: places{"~", "~/.config/" + name, "~/.local/share/" + name, "~/.local/share/" + name + "/plans", "/tmp/" + name}}
	items := interleave(user, project)
	c.addLegacy(items)
	for _, item := range items {
		switch item.Table {
		case placesTable:
			if p := item.Value.Strings(); len(p) >= 5 {
				c.places = places{p[0], p[1], p[2], p[3], p[4]}
			}
		case adapter.ServersTable:
			c.servers.merge(serverName(item), item.Value)
		case agentFileTable:
			c.addAgentFile(item.Value.Get("name").Str(), definitionOf(item.Value))
		case configTable:
			c.addKey(item, items)
		}
	}
	for _, mode := range c.modes.list {
		c.agents.merge(mode.Key, overlay(mode.Value, object("mode", parse.NewString("primary"))))
	}
	return c
}

// addLegacy converts Kilo's legacy files. The user's and the project's are converted together.
func (c *config) addLegacy(items []adapter.Item) {
	var lines []string
	for _, item := range items {
		switch {
		case item.Table == ignoreTable:
			lines = append(lines, item.Value.Strings()...)
		case item.Table == modesTable && !isBuiltInMode(item.Key[1]):
			c.agents.set(item.Key[1], modeAgent(item.Value))
			c.written.set(item.Key[1], modeAgent(item.Value))
		}
	}
	if len(lines) > 0 {
		c.top.set("permission", ignoreRules(lines))
	}
}

func (c *config) addKey(item adapter.Item, items []adapter.Item) {
	key, name := item.Key[0], item.Key[len(item.Key)-1]
	// OpenCode prefers an agent's old spelling in the same file, and Kilo knows no other.
	if key == "agents" && c.fork == openCode && !slices.ContainsFunc(items, func(other adapter.Item) bool {
		return other.Path == item.Path && slices.Equal(other.Key, []string{"agent", name})
	}) {
		key = "agent"
	}
	switch {
	case key == "agent":
		c.agents.merge(name, definitionOf(item.Value))
		c.written.merge(name, definitionOf(item.Value))
	case key == "mode":
		c.modes.merge(name, definitionOf(item.Value))
	case key == "mcp":
		c.servers.merge(serverName(item), item.Value)
	case key == "permission":
		c.top.merge(key, asMap(item.Value))
	case len(item.Key) == 1:
		c.top.merge(key, orNull(item.Value))
	}
}

// serverName returns the server that an item defines or switches.
func serverName(item adapter.Item) string {
	if item.Table == configTable {
		return item.Key[1]
	}
	return item.Key[len(item.Key)-1]
}

// orNull mends a null that a receipt has read back as no value.
func orNull(v *parse.Value) *parse.Value {
	if v == nil {
		return &parse.Value{Type: parse.Null}
	}
	return v
}

// asMap spells a lone action as the rule for every tool.
func asMap(permission *parse.Value) *parse.Value {
	if permission.Is(parse.Object) {
		return permission
	}
	return object("*", orNull(permission))
}

func (c *config) addAgentFile(name string, definition *parse.Value) {
	written := c.written.get(name)
	c.agents.merge(name, definition)
	// Kilo lets JSON config keep a file from making an agent primary, and then JSON has the last word.
	if c.fork == kilo && written != nil && definition.Get("mode").Str() == "primary" && written.Get("mode").Str() != "primary" {
		c.agents.merge(name, overlay(object("mode", parse.NewString("all")), written))
	}
}

// definitionOf folds the older spellings in one definition into the newer ones, as is done before it is merged.
func definitionOf(v *parse.Value) *parse.Value {
	permission := switchedRules(v.Get("tools"))
	if given := v.Get("permission"); given != nil {
		for _, field := range asMap(given).Members() {
			permission.put(field)
		}
	}
	definition := overlay(object("steps", v.Get("maxSteps")), v.Without("tools", "maxSteps", "permission"))
	return overlay(definition, object("permission", permission.value()))
}

// switchedRules converts the legacy map of tools.
func switchedRules(tools *parse.Value) *fields {
	rules := &fields{}
	for _, field := range parse.JSOrder(tools.Members()) {
		if field.Key == "write" || field.Key == "patch" {
			field.Key = "edit"
		}
		if field.Value.IsTrue() {
			rules.set(field.Key, parse.NewString("allow"))
		} else {
			rules.set(field.Key, parse.NewString("deny"))
		}
	}
	return rules
}

// general returns the rules that every agent gets. The legacy map is the base, so it fixes the order of keys.
func (c *config) general() ruleList {
	return c.flatten(overlay(switchedRules(c.top.get("tools")).value(), c.top.get("permission")))
}
