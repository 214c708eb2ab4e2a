package declared

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// Config is one of a manifest's config files, with the table of its keys.
type Config struct {
	*agents.Config
	Agent   *agents.Manifest
	Dialect adapter.Dialect
	Table   *adapter.Table
	// userTable takes the user's values as they are written. One that we do not know then compares with no other,
	// where it would otherwise pass for the default.
	userTable *adapter.Table
	// rules identifies how a third party's manifest compares values.
	rules string
}

// Configs returns the config files of a manifest. It builds no table yet.
func Configs(m *agents.Manifest) []*Config {
	configs := make([]*Config, len(m.Config))
	for i := range m.Config {
		c := &Config{Config: &m.Config[i], Agent: m, Dialect: dialect(m.Config[i].Format)}
		name := m.Name + " settings"
		if m.File != "" {
			// What was proved tighter by one manifest is no reference under the next, which may order it otherwise.
			c.rules = rulesOver(m, c.User)
			name += " " + c.rules
		}
		c.Table = &adapter.Table{Name: name, Keys: c.keys}
		c.userTable = &adapter.Table{Name: name, Keys: c.userKeys}
		configs[i] = c
	}
	return configs
}

func dialect(format string) adapter.Dialect {
	switch format {
	case "toml":
		return adapter.Dialect{Format: adapter.TOML, Rejects: adapter.NotUTF8}
	case "yaml":
		return adapter.Dialect{Format: adapter.YAML, Rejects: adapter.NotUTF8}
	case "jsonc":
		return adapter.Dialect{Rejects: adapter.NotUTF8}
	}
	return adapter.Dialect{Rejects: adapter.StrictJSON}
}

// rulesOver is a digest of the compared keys in all the config files that lie over one file of the user's.
func rulesOver(m *agents.Manifest, user string) string {
	rules := []string{user}
	for _, config := range m.Config {
		for _, key := range config.Keys {
			if config.User == user && isCompared(key) {
				rules = append(rules, fmt.Sprintf("%q %q %q %q %t", key.Paths, key.Order, key.Default, key.Set, key.Replace))
			}
		}
	}
	slices.Sort(rules)
	return adapter.ValueDigest(parse.NewList(rules...))[len("sha256:"):][:16]
}

func isCompared(key agents.Key) bool { return len(key.Order) > 0 || key.Set != "" }

func (c *Config) keys() []adapter.Key {
	keys := make([]adapter.Key, len(c.Keys))
	for i, key := range c.Keys {
		keys[i] = c.key(key)
	}
	return keys
}

func (c *Config) userKeys() []adapter.Key {
	keys := c.keys()
	for i := range keys {
		keys[i].Shape = nil
	}
	return keys
}

func (c *Config) key(k agents.Key) adapter.Key {
	paths, kind := strings.Join(k.Paths, " "), adapter.Kind(k.Kind)
	key := adapter.Key{Paths: paths, Kind: kind, Shape: shapeOf(k.Type)}
	switch {
	case len(k.Order) > 0:
		typed := key.Shape
		// A built-in agent may have further values, which compare with no other.
		if c.rules != "" {
			key.Shape = func(v *parse.Value) bool { return typed(v) && slices.Contains(k.Order, v.Text) }
		}
		key.Merge = func(user, project []*parse.Value) policy.Value {
			rank := policy.Rank{Value: k.Default, Default: k.Default, Chains: [][]string{k.Order}}
			for _, value := range slices.Concat(user, project) {
				if rank.Value = value.Text; !typed(value) {
					rank.Value = string(value.AppendJSON(nil, true))
				}
			}
			return rank
		}
	case k.Set == "guards":
		key = adapter.Guarding(paths, kind, adapter.Combine(!k.Replace))
	case k.Set == "grants":
		key = adapter.Granting(paths, kind, adapter.Combine(!k.Replace))
	case kind != adapter.Inert:
		key.Add = func(s *adapter.Scan, entry adapter.Entry) { c.addKey(s, k, entry) }
	}
	if key.Merge != nil && c.rules != "" {
		key.Add = func(s *adapter.Scan, entry adapter.Entry) {
			item := entry.Merged(kind)
			item.Rules = c.rules
			s.Add(entry.File, item)
		}
	}
	return key
}

func shapeOf(name string) adapter.Shape {
	switch name {
	case "string":
		return adapter.IsString
	case "boolean":
		return adapter.IsBool
	case "number":
		return adapter.IsNumber
	case "integer":
		return adapter.Whole(math.MinInt64, math.MaxInt64)
	case "array":
		return adapter.IsList
	case "object":
		return adapter.IsObject
	}
	return func(*parse.Value) bool { return true }
}

// ReadUser adds the user's own settings. With main, --user-config stands in for their file.
func (c *Config) ReadUser(s *adapter.Scan, main bool) {
	var paths []string
	for _, path := range []string{c.Agent.Internal.Settings.Defaults, c.User} {
		if path != "" {
			paths = append(paths, s.Env.Expand(path, s.Env.Lookup))
		}
	}
	if main && s.Env.UserConfig != "" {
		paths = append(paths[:max(0, len(paths)-1)], s.Env.UserConfig)
	}
	for _, path := range paths {
		for _, file := range s.UserFile(path) {
			if doc, ok := s.Parse(file, c.Dialect); ok {
				doc.Root = c.Migrated(doc.Root)
				s.Apply(doc.Top(c.userTable))
			}
		}
	}
}

// Holds reports whether a path with forward slashes is this config file, in some folder.
func (c *Config) Holds(path string) bool {
	path = "/" + path
	start := len(path) - len(c.Path) - 1
	return start >= 0 && strings.EqualFold(path[start:], "/"+c.Path)
}
