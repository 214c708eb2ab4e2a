package kortix

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/agent/opencode"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const (
	manifestName = "kortix manifest"
	// unnumbered is the version of the newest format, which has none.
	unnumbered = "unnumbered"
)

// An imported file may hold only some of the sections.
var (
	manifest = &agent.Table{Name: manifestName, Keys: func() []agent.Key { return append(sectionKeys(), rootKeys()...) }}
	imported = &agent.Table{Name: manifestName, Keys: sectionKeys}
)

func sectionKeys() []agent.Key {
	return []agent.Key{
		agent.Custom("imports", agent.IsStrings, func(*agent.Scan, agent.Entry) {}),
		agent.Custom("agents.*", agent.IsObject, agentEntry),
		agent.Custom("connectors.*", agent.IsObject, connector),
		agent.Custom("triggers.*", agent.IsObject, trigger),
		agent.Custom("apps.*", agent.IsObject, func(s *agent.Scan, entry agent.Entry) { built(s, entry, "app") }),
		agent.Custom("tools", agent.MapOf(agent.IsString), tools),
	}
}

func rootKeys() []agent.Key {
	template := func(s *agent.Scan, entry agent.Entry) { built(s, entry, "sandbox") }
	return []agent.Key{
		{Paths: "kortix_version", Kind: agent.Permission, Shape: agent.Either(agent.Whole(1, 3), agent.OneOf("1 2 3 "+unnumbered)),
			Says: "decides what an agent may do where its entry says nothing",
			// A first manifest may have any version, but no version is tighter than another.
			Merge: func(_, project []*parse.Value) policy.Value {
				return policy.Grants{Members: []string{"the defaults of version " + project[len(project)-1].Str()}, AllIfUnset: true}
			}},
		agent.Custom("default_agent", agent.IsString, merged),
		agent.Custom("policies", agent.IsList, policies),
		agent.Custom("policy.default_mode", agent.OneOf("risk allow_all"), merged),
		{Paths: "approvals.ttl", Kind: agent.Permission, Shape: func(v *parse.Value) bool { return hours(v) > 0 },
			Merge: func(_, project []*parse.Value) policy.Value {
				return policy.Bound{Value: hours(project[len(project)-1]), Default: 24}
			}},
		agent.Granting("env.required env.optional", agent.Redirect, agent.Union).As("secrets").Saying("asks you for these secrets"),
		agent.Additive("opencode.config_dir pi.config_dir", agent.Code, agent.IsString).Saying("loads the code in that folder"),
		agent.Custom("harnesses.pi.packages", agent.IsList, packages),
		agent.Ranked("harnesses.pi.codemode", agent.Permission, "on", "off < on", "off < only"),
		agent.Limiting("harnesses.opencode.plugins", agent.Code, agent.Replace),
		agent.Custom("extensions.*", nil, func(s *agent.Scan, entry agent.Entry) {
			sources := entry.Value.Strings()
			for _, harness := range entry.Value.Without("description").Members() {
				sources = append(sources, cmp.Or(harness.Value.Str(), harness.Value.Get("source").Str()))
			}
			extension(s, entry, "extension", sources...)
		}),
		agent.Custom("skills.*", agent.IsString, func(s *agent.Scan, entry agent.Entry) {
			s.Add(entry.File, entry.Item(agent.Instructions))
			skills(s, s.Files(s.Root, path.Join(entry.Value.Text, "SKILL.md")))
		}),
		agent.Custom("commands.*", agent.IsObject, command),
		agent.Custom("sandboxes.*", agent.IsObject, template),
		agent.Custom("sandbox", agent.IsObject, func(s *agent.Scan, entry agent.Entry) {
			for _, value := range entry.Value.Get("templates").Elements() {
				name := cmp.Or(value.Get("slug").Str(), value.Get("name").Str(), agent.Label(value.String()))
				template(s, entry.Child(parse.Field{Key: name, Value: value, Line: value.Line}))
			}
			if entry.Value.Get("templates").Is(parse.List) {
				entry.Value = entry.Value.Without("templates")
			}
			if !entry.Value.IsEmpty() {
				template(s, entry)
			}
		}),
		agent.Custom("spaces runtimes", nil, func(s *agent.Scan, entry agent.Entry) {
			item := entry.Item(agent.Inert)
			if entry.Value.ContainsText(func(text string) bool { return strings.Contains(text, "//") || text == "config_dir" }) {
				item.Kind = agent.Redirect
			}
			s.Add(entry.File, item)
		}),
		agent.Cosmetic("project", agent.IsObject),
		agent.Cosmetic("runtime", agent.IsString),
	}
}

// hours reads a duration such as 30m or 7d. It is 0 for anything else.
func hours(v *parse.Value) float64 {
	if count, ok := strings.CutSuffix(v.Str(), "d"); ok {
		days, _ := strconv.ParseUint(count, 10, 16)
		return float64(days) * 24
	}
	duration, err := time.ParseDuration(v.Str())
	if err != nil || strings.Trim(v.Text[:len(v.Text)-1], "0123456789") != "" {
		return 0
	}
	return duration.Hours()
}

func merged(s *agent.Scan, entry agent.Entry) {
	s.Add(entry.File, opencode.Exactly(entry.Merged(agent.Permission)))
}

// tools adds the modules among the project's tools, and the choice of Kortix's own.
func tools(s *agent.Scan, entry agent.Entry) {
	var own []string
	for _, tool := range entry.Children() {
		if strings.HasPrefix(tool.Value.Text, "kortix:") {
			own = append(own, tool.Name()+" ("+tool.Value.Text+")")
		} else {
			extension(s, tool, "tool", tool.Value.Text)
		}
	}
	// A map that names none of them leaves them all.
	if len(own) > 0 {
		entry.Value = parse.NewList(slices.Sorted(slices.Values(own))...)
		merged(s, entry)
	}
}

func trigger(s *agent.Scan, entry agent.Entry) {
	value := entry.Value
	// One that is off starts nothing, and switching it on makes it new.
	if value.Get("enabled").IsFalse() {
		return
	}
	if value.Get("enabled").IsTrue() {
		entry.Value = value.Without("enabled")
	}
	item, follower := entry.Item(agent.Permission), s.Follow(entry.File, nil)
	item.Title, item.Summary = fmt.Sprintf("trigger %q", entry.Name()), "starts an agent with nobody watching: "+agent.Brief(entry.Value.Without("slug").Redacted("").String())
	follower.Chdir(s.Root)
	for _, steps := range []*parse.Value{value.Get("run"), value.Get("command")} {
		steps.ContainsText(func(text string) bool {
			item.Kind = agent.Code
			follower.Mentions(text)
			return false
		})
		if steps.Is(parse.String) {
			follower.Shell(steps.Text)
		}
	}
	s.Add(entry.File, item.Reaches(follower))
	for _, holder := range []*parse.Value{value, value.Get("run")} {
		s.Import(entry.File, s.Root, holder.Get("prompt_file").Str(), entry.Line)
	}
}

func command(s *agent.Scan, entry agent.Entry) {
	title, value := fmt.Sprintf("command %q", entry.Name()), entry.Value
	item := opencode.PromptItem(entry, title)
	item.Prose = item.Prose && value.Without("prompt", "description").IsEmpty()
	s.Add(entry.File, item)
	s.InlineShell(entry.Doc, entry.Key, title, parse.InlineShell(value.Get("prompt").Str()))
	s.Prose(s.Import(entry.File, s.Root, value.Get("prompt_file").Str(), entry.Line), agent.Text{Shell: true})
}

// grantNames are the lists of what an agent is given, each with its spellings.
const grantNames = "connectors secrets/env apps commands subagents extensions kortix_permissions/kortix_cli"

var agentFields = &agent.Table{Name: manifestName, Keys: func() []agent.Key {
	field := func(names string, shape agent.Shape, add func(*agent.Scan, agent.Entry)) agent.Key {
		return agent.Custom("agents.*."+strings.Join(strings.Fields(names), " agents.*."), shape, add)
	}
	plain := func(kind agent.Kind) func(*agent.Scan, agent.Entry) {
		return func(s *agent.Scan, entry agent.Entry) { s.Add(entry.File, titled(entry, entry.Item(kind))) }
	}
	grant := func(s *agent.Scan, entry agent.Entry) {
		s.Add(entry.File, opencode.Exactly(titled(entry, entry.Merged(agent.Permission))))
	}
	isGrant := agent.Either(agent.IsString, agent.IsStrings)
	isNames := agent.ListOf(func(v *parse.Value) bool {
		return v.Is(parse.String) && (v.Text == "*" || !strings.Contains(v.Text, "*"))
	})
	isExclusion := func(v *parse.Value) bool { return len(v.Members()) == 1 && isNames(v.Get("exclude")) }
	isWorkspace := func(v *parse.Value) bool {
		return v.Is(parse.Object) && (v.IsEmpty() || len(v.Fields) == 1 && v.Get("project_repository").Is(parse.Bool))
	}
	return []agent.Key{
		field(strings.ReplaceAll(grantNames, "/", " ")+" skills", isGrant, grant),
		field("tools", agent.Either(agent.OneOf("all none *"), isNames, isExclusion, agent.MapOf(agent.IsBool)), grant),
		field("enabled disable repository_access", agent.IsBool, grant),
		field("workspace", agent.Either(agent.OneOf("branch runtime read"), isWorkspace), grant),
		field("policy_sets", agent.MapOf(agent.IsString), grant),
		field("codemode harnesses.pi.codemode", agent.OneOf("on off only"), grant),
		field("harnesses.pi.exclude harnesses.opencode.exclude harnesses.opencode.plugins", agent.IsStrings, grant),
		field("harnesses.pi.packages", agent.IsList, packages),
		field("sandbox", nil, plain(agent.Code)),
		field("model variant options", nil, plain(agent.Redirect)),
		field("connectors_required connectors_personal", nil, plain(agent.Permission)),
		field("file", agent.IsString, plain(agent.Instructions)),
		field("prompt description", agent.IsString, func(s *agent.Scan, entry agent.Entry) {
			s.Add(entry.File, titled(entry, opencode.PromptItem(entry, "")))
		}),
		field("prompt_file", agent.IsString, func(s *agent.Scan, entry agent.Entry) {
			plain(agent.Instructions)(s, entry)
			s.Import(entry.File, s.Root, entry.Value.Text, entry.Line)
		}),
		// Kortix accepts network_egress and does not enforce it, so it never counts as a restriction.
		field("network_egress color temperature top_p", nil, plain(agent.Inert)),
		field("permission mode hidden steps", nil, func(*agent.Scan, agent.Entry) {}),
	}
}}

func titled(field agent.Entry, item agent.Item) agent.Item {
	item.Title = fmt.Sprintf("%s of agent %q", agent.KeyName(field.Key[2:]), field.Key[1])
	return item
}

func agentEntry(s *agent.Scan, entry agent.Entry) {
	// A key with no value is as good as absent.
	entry.Value = parse.NewObject(slices.DeleteFunc(slices.Clone(entry.Value.Fields), func(f parse.Field) bool { return f.Value.Is(parse.Null) })...)
	opencode.AgentRules(s, entry, entry.Name())
	entry.Table = agentFields
	s.Apply(entry)
}
