package declared

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Migrated returns settings as the agent saves them when it starts, but without their version. So that rewrite changes
// no item. Settings with a version that we do not know are returned as they are.
func (c *Config) Migrated(root *parse.Value) *parse.Value {
	facts := c.Agent.Internal.Settings
	version := root.Get(facts.VersionKey)
	if facts.VersionKey == "" || version != nil && (!version.Is(parse.Number) || !slices.Contains(facts.Versions, version.Text)) {
		return root
	}
	root = root.Without(facts.VersionKey)
	if version != nil && version.Text != facts.Versions[0] || !c.HasOldKeys(root) {
		return root
	}
	migrated := root
	var moves [][2]string
	for _, move := range facts.Renamed {
		// An object under such a name as model is already the new form.
		if old := root.Get(move[0]); old != nil && (!old.Is(parse.Object) || !strings.HasPrefix(move[1], move[0]+".")) {
			migrated, moves = migrated.Without(move[0]), append(moves, move)
		}
	}
	for _, move := range moves {
		migrated = with(migrated, strings.Split(move[1], "."), root.Get(move[0]))
	}
	return migrated
}

// HasOldKeys reports whether settings have a key that makes the agent take them for the oldest version.
func (c *Config) HasOldKeys(root *parse.Value) bool {
	return slices.ContainsFunc(c.Agent.Internal.Settings.Renamed, func(move [2]string) bool {
		old := root.Get(move[0])
		return old != nil && !adapter.IsObject(old)
	})
}

// with returns an object that has value at path, in place of what was there.
func with(object *parse.Value, path []string, value *parse.Value) *parse.Value {
	if len(path) == 0 {
		return value
	}
	field := parse.Field{Key: path[0], Value: with(object.Get(path[0]), path[1:], value), Line: value.Line}
	return parse.NewObject(append(slices.Clone(object.Without(path[0]).Members()), field)...)
}
