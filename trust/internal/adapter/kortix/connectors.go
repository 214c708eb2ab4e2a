package kortix

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/opencode"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// maxPairs bounds the pairs of agent and connector whose rules are compared.
const maxPairs = 5000

var connectorRules = &adapter.Table{Name: manifestName, Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("connectors.*.sensitive", adapter.IsBool, merged),
		adapter.Custom("connectors.*.policies", adapter.IsList, policies),
		adapter.Custom("connectors.*.policy_sets.*", func(set *parse.Value) bool {
			return set.Is(parse.Object) && set.Without("description", "policies").IsEmpty() && (set.Get("policies") == nil || set.Get("policies").Is(parse.List))
		}, func(s *adapter.Scan, entry adapter.Entry) {
			entry.Value = cmp.Or(entry.Value.Get("policies"), parse.NewList())
			policies(s, entry)
		}),
		adapter.Words("connectors.*.*"),
	}
}}

func connector(s *adapter.Scan, entry adapter.Entry) {
	entry.Table = connectorRules
	s.Apply(entry)
	entry.Value = entry.Value.Without("sensitive", "policies", "policy_sets")
	value := entry.Value
	item, follower := entry.Item(adapter.Redirect), s.Follow(entry.File, nil)
	item.Table, item.Role, item.Name, item.Title = manifestName, adapter.RoleServer, entry.Name(), fmt.Sprintf("connector %q", entry.Name())
	item.URL = cmp.Or(value.Get("url").Str(), value.Get("endpoint").Str(), value.Get("base_url").Str())
	// A description of the API holds its address too.
	if spec := value.Get("spec").Str(); strings.Contains(spec, "://") {
		item.URL = cmp.Or(item.URL, spec)
	} else if spec != "" {
		follower.File(filepath.Join(s.Root, spec))
	}
	if item.URL != "" {
		item.Summary = "connects to " + adapter.Brief(item.URL)
	}
	if item.URL != "" && (value.Get("auth") != nil || value.Get("headers") != nil) {
		item.Summary += ", with credentials"
	}
	s.Add(entry.File, item.Reaches(follower))
}

// policies adds a list of rules, of which the first to match wins.
func policies(s *adapter.Scan, entry adapter.Entry) {
	item := entry.Merged(adapter.Permission)
	if item.Title = "connector rules"; len(entry.Key) > 1 {
		item.Title = fmt.Sprintf("rules of connector %q", entry.Key[1])
	}
	if len(entry.Key) > 3 {
		item.Title = fmt.Sprintf("set %q of %s", entry.Name(), item.Title)
	}
	var shown []string
	for _, rule := range entry.Value.Elements() {
		shown = append(shown, rule.Get("action").Str()+" "+rule.Get("match").Str())
		if _, valid := levelOf(rule); !valid {
			item.Notes = []string{fmt.Sprintf("the rule on line %d is malformed, so Kortix skips it", rule.Line)}
		} else if !rule.Without("match", "action", "conditions", "description").IsEmpty() {
			item.ByMerge, item.Guard, item.Notes = false, true, []string{fmt.Sprintf("the rule on line %d has a key that we do not know", rule.Line)}
		}
	}
	item.Summary = "are set to " + adapter.Brief(cmp.Or(strings.Join(shown, ", "), "nothing"))
	s.Add(entry.File, opencode.Exactly(item))
}

func levelOf(rule *parse.Value) (level policy.Level, valid bool) {
	if !rule.Get("match").Is(parse.String) || strings.TrimSpace(rule.Get("match").Text) == "" {
		return 0, false
	}
	switch strings.ToLower(strings.TrimSpace(rule.Get("action").Str())) {
	case "block":
		return policy.Deny, true
	case "require_approval":
		return policy.Ask, true
	case "always_run":
		return policy.Allow, true
	}
	return 0, false
}

// A call's subject is SLUG.TOOL. Its tool says whether it only reads, which is all that the risk mode asks.
const (
	writingCall = "connector"
	readingCall = "connector read"
	anyCall     = "connector*"
)

// translate gives a list's rules in reverse, so that the last wins. Prefix is what the patterns leave out.
func translate(list *parse.Value, prefix string) []policy.Rule {
	var rules []policy.Rule
	for _, value := range slices.Backward(list.Elements()) {
		level, valid := levelOf(value)
		if !valid {
			continue
		}
		match := strings.TrimSpace(value.Get("match").Text)
		rule := policy.Rule{Tool: anyCall, Subject: strings.ToLower(prefix + match), Level: level}
		if last := strings.LastIndexByte(match, '/'); match[0] == '/' && last > 0 && len(match) > 2 && strings.Trim(match[last+1:], "abcdefghijklmnopqrstuvwxyz") == "" {
			rule.Subject, rule.When = strings.ToLower(prefix)+"*", prefix+match
		}
		if conditions := value.Get("conditions"); len(conditions.Elements()) > 0 || conditions != nil && !conditions.Is(parse.List) && !conditions.Is(parse.Null) {
			// Where Kortix cannot see the arguments, a condition holds for a restriction and not for a grant.
			rule.When += fmt.Sprintf(" if %s %t", conditions.AppendJSON(nil, true), level == policy.Allow)
		}
		rules = append(rules, rule)
	}
	return rules
}

// mergeConnectors adds the rules of each connector, as such and for each agent.
func mergeConnectors(settings adapter.Settings, project []adapter.Item, agents []*block) {
	const anyConnector = "rules of any connector"
	mode, general := adapter.Select(project, manifestName, "policy.default_mode"), adapter.Select(project, manifestName, "policies")
	var fallback []policy.Rule
	if adapter.Last(mode).Str() == "risk" {
		fallback = []policy.Rule{{Tool: anyCall, Subject: "*", Level: policy.Ask}, {Tool: readingCall, Subject: "*", Level: policy.Allow}}
	}
	overriding, shared := translate(adapter.Last(general), ""), adapter.IDs(slices.Concat(mode, general))
	rules := func(slug string, lists ...[]policy.Rule) policy.Rules {
		return policy.Rules{Default: policy.Allow, List: slices.Concat(fallback, slices.Concat(lists...), overriding),
			Samples: []policy.Call{{Tool: writingCall, Subject: strings.ToLower(slug) + ".delete"}, {Tool: readingCall, Subject: strings.ToLower(slug) + ".list"}}}
	}
	settings[anyConnector] = adapter.Setting{Value: rules("example"), Sources: shared, Profile: "any"}
	connectors, first := blocks(project, "connectors"), defaultAgent(project)
	if len(connectors)*len(agents) > maxPairs {
		var everything []string
		for _, item := range project {
			everything = append(everything, item.ID+item.Value.String())
		}
		settings.Set("all rules", policy.Opaque{Value: adapter.ValueDigest(parse.NewList(everything...))}, project...)
		agents = nil
	}
	for _, c := range connectors {
		var own []policy.Rule
		if c.get("sensitive").IsTrue() {
			own = []policy.Rule{{Tool: anyCall, Subject: strings.ToLower(c.name) + ".*", Level: policy.Ask}}
		}
		own = append(own, translate(c.get("policies"), c.name+".")...)
		name, sources := "rules of connector "+c.name, slices.Concat(shared, c.sources(""))
		settings[name] = adapter.Setting{Value: rules(c.name, own), Sources: sources, Like: anyConnector}
		for _, a := range agents {
			var set []policy.Rule
			if chosen := a.get("policy_sets").Get(c.name); chosen != nil {
				list := c.get("policy_sets." + strings.TrimSpace(chosen.Text))
				if set = translate(list, c.name+"."); list == nil {
					// Kortix blocks the connector for an agent whose set is missing.
					set = []policy.Rule{{Tool: anyCall, Subject: strings.ToLower(c.name) + ".*", Level: policy.Deny}}
				}
			}
			setting := adapter.Setting{Value: rules(c.name, own, set), Sources: slices.Concat(sources, a.sources("policy_sets")), Like: name, Profile: a.name}
			settings[name+" for agent "+a.name] = setting
			if a.name == strings.TrimSpace(adapter.Last(first).Str()) {
				setting.Sources = slices.Concat(setting.Sources, adapter.IDs(first))
				settings[name+" for the default agent"] = setting
			}
		}
	}
}
