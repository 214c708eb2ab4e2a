package declared

import (
	"slices"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// Merge adds the settings that result when all the project's files lie over the user's, and those of each file alone.
// A manifest does not say which files the agent loads from a start folder, so none may count on another to hide what
// it loosens.
func (c *Config) Merge(merged adapter.Settings, user, project []adapter.Item) {
	inTable := func(item adapter.Item) bool { return item.Table == c.Table.Name }
	if !slices.ContainsFunc(user, inTable) && !slices.ContainsFunc(project, inTable) {
		return
	}
	byFile := map[string][]adapter.Item{}
	for _, item := range project {
		if inTable(item) && c.Holds(item.Path) {
			byFile[item.Path] = append(byFile[item.Path], item)
		}
	}
	for key, setting := range c.Table.Merge(user, project) {
		merged[key+" of "+c.Path] = setting
	}
	if len(byFile) == 0 {
		return
	}
	own := c.Table.Merge(user, nil)
	for path, items := range byFile {
		for key, setting := range c.Table.Merge(user, items) {
			// Where the file does not set the key, it has no setting, which compares as empty. So we keep only its
			// difference from the user's value.
			loosened, tightened := difference(own[key].Value, setting.Value)
			name := key + " of " + c.Path + " in " + path
			merged[name+", loosened"] = adapter.Setting{Value: policy.Grants{Members: loosened}, Sources: setting.Sources}
			merged[name+", tightened"] = adapter.Setting{Value: policy.Guards{Members: tightened}, Sources: setting.Sources}
		}
	}
}

// difference returns the steps by which a value is looser and tighter than the user's own, which may be nil.
func difference(own, value policy.Value) (loosened, tightened []string) {
	switch value := value.(type) {
	case policy.Grants:
		before, _ := own.(policy.Grants)
		return without(value.Members, before.Members), without(before.Members, value.Members)
	case policy.Guards:
		before, _ := own.(policy.Guards)
		return without(before.Members, value.Members), without(value.Members, before.Members)
	case policy.Rank:
		before := value.Default
		if rank, ok := own.(policy.Rank); ok {
			before = rank.Value
		}
		order := value.Chains[0]
		switch from, to := slices.Index(order, before), slices.Index(order, value.Value); {
		case before == value.Value:
		case to < 0:
			return []string{value.Value}, []string{value.Value}
		case from < 0:
			return order[:to+1], order[to:]
		case to > from:
			return order[from+1 : to+1], nil
		default:
			return nil, order[to:from]
		}
	}
	return nil, nil
}

func without(members, others []string) []string {
	excluded := make(map[string]bool, len(others))
	for _, other := range others {
		excluded[other] = true
	}
	return slices.DeleteFunc(slices.Clone(members), func(member string) bool { return excluded[member] })
}
