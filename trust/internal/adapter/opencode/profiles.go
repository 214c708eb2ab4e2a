package opencode

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// syntax is that of tool names and subjects alike.
const syntax = policy.Question | policy.OptionalTail

// ruleList is in the agents' order: the last rule that matches wins.
type ruleList = []policy.Rule

// on gives one rule for each pattern. The agents read a backslash as a slash.
func on(tool string, level policy.Level, patterns ...string) ruleList {
	rules := make(ruleList, len(patterns))
	for i, pattern := range patterns {
		rules[i] = policy.Rule{Tool: strings.ReplaceAll(tool, `\`, "/"), Subject: strings.ReplaceAll(pattern, `\`, "/"), Syntax: syntax, Level: level}
	}
	return rules
}

// each gives one rule for every use of each tool in a list separated by spaces.
func each(level policy.Level, tools string) ruleList {
	var rules ruleList
	for tool := range strings.FieldsSeq(tools) {
		rules = append(rules, on(tool, level, "*")...)
	}
	return rules
}

func where(rules ruleList, keep func(policy.Rule) bool) ruleList {
	return slices.DeleteFunc(slices.Clone(rules), func(rule policy.Rule) bool { return !keep(rule) })
}

// flatten turns a permission object into rules.
func (c *config) flatten(permission *parse.Value) ruleList {
	var rules ruleList
	for _, tool := range parse.JSOrder(permission.Members()) {
		for _, rule := range parse.JSOrder(asMap(tool.Value).Members()) {
			pattern := rule.Key
			if pattern == "~" || strings.HasPrefix(pattern, "~/") {
				pattern = c.places.home + pattern[1:]
			} else if rest, ok := strings.CutPrefix(pattern, "$HOME"); ok {
				pattern = c.places.home + rest
			}
			for _, level := range []policy.Level{policy.Deny, policy.Ask, policy.Allow} {
				if rule.Value.Str() == level.String() {
					rules = append(rules, on(tool.Key, level, pattern)...)
				}
			}
		}
	}
	return rules
}

// profile is one of the program's own agents, such as build or plan.
type profile struct {
	// Key is what config calls it, and name what it calls itself.
	key, name string
	// Mode is primary for one that the user can talk to, subagent for one that the model can call, or all.
	mode              string
	hidden, disabled  bool
	builtIn, hasRules bool
	steps             *parse.Value
	rules             ruleList
}

func builtIn(name, mode string, parts ...ruleList) *profile {
	return &profile{key: name, name: name, mode: mode, builtIn: true, hidden: isHelper(name), rules: slices.Concat(parts...)}
}

// isHelper reports whether an agent is one that the program itself calls, to write a title or a summary.
func isHelper(name string) bool { return name == "compaction" || name == "title" || name == "summary" }

// agentName is the key of the agent that config means by a name.
func (f fork) agentName(name string) string {
	if f == kilo && name == "build" {
		return "code"
	}
	return name
}

func (c *config) toolOutput() string { return c.places.data + "/tool-output/*" }

// outsideRules leave out the folders of skills and references, which are items of their own.
func (c *config) outsideRules() ruleList {
	open := []string{c.toolOutput(), c.places.temp + "/*"}
	if c.fork == kilo {
		open = append(open, c.places.config+"/*", c.places.home+"/.kilocode/*", c.places.home+"/.kilo/*")
	}
	return append(on("external_directory", policy.Ask, "*"), on("external_directory", policy.Allow, open...)...)
}

func readRules() ruleList {
	return slices.Concat(on("read", policy.Allow, "*"), on("read", policy.Ask, "*.env", "*.env.*"), on("read", policy.Allow, "*.env.example"))
}

// defaults begin every agent's list.
func (c *config) defaults() ruleList {
	rules := slices.Concat(each(policy.Allow, "*"), each(policy.Ask, "doom_loop"), c.outsideRules())
	if c.fork == kilo {
		return append(rules, c.kiloDefaults()...)
	}
	return slices.Concat(rules, each(policy.Deny, "question plan_enter plan_exit"), readRules())
}

func (c *config) openCodeProfiles(defaults, general ruleList) []*profile {
	return []*profile{
		builtIn("build", "primary", defaults, each(policy.Allow, "question plan_enter"), general),
		builtIn("plan", "primary", defaults, each(policy.Allow, "question plan_exit"), on("task", policy.Deny, "general"),
			on("external_directory", policy.Allow, c.places.data+"/plans/*"),
			each(policy.Deny, "edit"), on("edit", policy.Allow, ".opencode/plans/*.md", c.places.plans+"/*.md"), general),
		builtIn("general", "subagent", defaults, each(policy.Deny, "todowrite"), general),
		builtIn("explore", "subagent", defaults, each(policy.Deny, "*"), each(policy.Allow, "grep glob list bash webfetch websearch read"),
			c.outsideRules(), general),
		builtIn("compaction", "primary", defaults, each(policy.Deny, "*"), general),
		builtIn("title", "primary", defaults, each(policy.Deny, "*"), general),
		builtIn("summary", "primary", defaults, each(policy.Deny, "*"), general),
	}
}

// profiles returns every agent with its complete rules, in the program's own order.
func (c *config) profiles() []*profile {
	defaults, general := c.defaults(), c.general()
	var profiles []*profile
	if c.fork == kilo {
		profiles = c.kiloProfiles(defaults, general)
	} else {
		profiles = c.openCodeProfiles(defaults, general)
	}
	builtIns := len(profiles)
	// Kilo renames build only now, so of build and code, the later key replaces the other whole.
	var definitions fields
	for _, field := range c.agents.value().Members() {
		definitions.set(c.fork.agentName(field.Key), field.Value)
	}
	for _, field := range definitions.value().Members() {
		p := find(profiles[:builtIns], field.Key)
		if p == nil {
			p = &profile{key: field.Key, name: field.Key, mode: "all", rules: slices.Concat(defaults, general)}
			profiles = append(profiles, p)
		}
		own := c.flatten(field.Value.Get("permission"))
		p.define(field.Value, own)
		if c.fork == kilo {
			p.rules = append(p.rules, c.kiloLastWord(p.key, general, own)...)
		}
	}
	// They are the keys of an object, so one that is named by a number comes before the built-in ones.
	numbered := slices.IndexFunc(append(slices.Clone(profiles[builtIns:]), profiles[0]), func(p *profile) bool { return !isIndex(p.key) })
	profiles = slices.Concat(profiles[builtIns:builtIns+numbered], profiles[:builtIns], profiles[builtIns+numbered:])
	for _, p := range profiles {
		p.rules = c.finish(p.rules)
		if c.fork == kilo && (isHelper(p.key) || isHelper(p.name)) {
			p.rules = each(policy.Deny, "*")
		}
	}
	return profiles
}

func find(profiles []*profile, key string) *profile {
	if i := slices.IndexFunc(profiles, func(p *profile) bool { return p.key == key }); i >= 0 {
		return profiles[i]
	}
	return nil
}

func (p *profile) define(definition *parse.Value, own ruleList) {
	p.disabled, p.steps, p.hasRules, p.rules = definition.Get("disable").IsTrue(), definition.Get("steps"), len(own) > 0, append(p.rules, own...)
	if mode := definition.Get("mode"); mode != nil {
		p.mode = mode.Str()
	}
	if hidden := definition.Get("hidden"); hidden != nil {
		p.hidden = hidden.IsTrue()
	}
	if name := definition.Get("name"); name.Is(parse.String) {
		p.name = name.Text
	}
}

// finish opens the folder of saved tool output, unless a rule denies exactly that.
func (c *config) finish(rules ruleList) ruleList {
	if slices.Contains(rules, on("external_directory", policy.Deny, c.toolOutput())[0]) {
		return rules
	}
	return append(rules, on("external_directory", policy.Allow, c.toolOutput())...)
}

// first returns the agent that a session starts with, or nil if there is none. Where the configured one
// cannot be used, some commands refuse to start and others fall back, so we fall back.
func (c *config) first(profiles []*profile) *profile {
	candidates := []*profile{find(profiles, c.fork.agentName(c.top.get("default_agent").Str())), find(profiles, c.fork.agentName("build"))}
	if c.top.get("default_agent").Str() == "" {
		candidates = candidates[1:]
	}
	for _, p := range append(candidates, profiles...) {
		if p == nil || p.disabled || p.hidden || p.mode == "subagent" {
			continue
		}
		// The session then looks it up by the name that it gives itself.
		if named := find(profiles, c.fork.agentName(p.name)); named != nil && !named.disabled {
			return named
		}
		return p
	}
	return nil
}
