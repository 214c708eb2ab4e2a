package kortix

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/opencode"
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
	manifest = &adapter.Table{Name: manifestName, Keys: func() []adapter.Key { return append(sectionKeys(), rootKeys()...) }}
	imported = &adapter.Table{Name: manifestName, Keys: sectionKeys}
)

func sectionKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("imports", adapter.IsStrings, func(*adapter.Scan, adapter.Entry) {}),
		adapter.Custom("agents.*", adapter.IsObject, agentEntry),
		adapter.Custom("connectors.*", adapter.IsObject, connector),
		adapter.Custom("triggers.*", adapter.IsObject, trigger),
		adapter.Custom("apps.*", adapter.IsObject, func(s *adapter.Scan, entry adapter.Entry) { built(s, entry, "app") }),
		adapter.Custom("tools", adapter.MapOf(adapter.IsString), tools),
	}
}

func rootKeys() []adapter.Key {
	template := func(s *adapter.Scan, entry adapter.Entry) { built(s, entry, "sandbox") }
	return []adapter.Key{
		{Paths: "kortix_version", Kind: adapter.Permission, Shape: adapter.Either(adapter.Whole(1, 3), adapter.OneOf("1 2 3 "+unnumbered)),
			Says: "decides what an agent may do where its entry says nothing",
			// A first manifest may have any version, but no version is tighter than another.
			Merge: func(_, project []*parse.Value) policy.Value {
				return policy.Grants{Members: []string{"the defaults of version " + project[len(project)-1].Str()}, AllIfUnset: true}
			}},
		adapter.Custom("default_agent", adapter.IsString, merged),
		adapter.Custom("policies", adapter.IsList, policies),
		adapter.Custom("policy.default_mode", adapter.OneOf("risk allow_all"), merged),
		{Paths: "approvals.ttl", Kind: adapter.Permission, Shape: func(v *parse.Value) bool { return hours(v) > 0 },
			Merge: func(_, project []*parse.Value) policy.Value {
				return policy.Bound{Value: hours(project[len(project)-1]), Default: 24}
			}},
		adapter.Granting("env.required env.optional", adapter.Redirect, adapter.Union).As("secrets").Saying("asks you for these secrets"),
		adapter.Additive("config_dir opencode.config_dir pi.config_dir", adapter.Code, adapter.IsString).Saying("loads the code in that folder"),
		adapter.Custom("harnesses.pi.packages", adapter.IsList, packages),
		adapter.Ranked("harnesses.pi.codemode", adapter.Permission, "on", "off < on", "off < only"),
		adapter.Limiting("harnesses.opencode.plugins", adapter.Code, adapter.Replace),
		adapter.Custom("extensions.*", nil, func(s *adapter.Scan, entry adapter.Entry) {
			sources := entry.Value.Strings()
			for _, harness := range entry.Value.Without("description").Members() {
				sources = append(sources, cmp.Or(harness.Value.Str(), harness.Value.Get("source").Str()))
			}
			extension(s, entry, "extension", sources...)
		}),
		adapter.Custom("skills.*", adapter.IsString, func(s *adapter.Scan, entry adapter.Entry) {
			s.Add(entry.File, entry.Item(adapter.Instructions))
			skills(s, s.Files(s.Root, path.Join(entry.Value.Text, "SKILL.md")))
		}),
		adapter.Custom("commands.*", adapter.IsObject, command),
		adapter.Custom("sandboxes.*", adapter.IsObject, template),
		adapter.Custom("sandbox", adapter.IsObject, func(s *adapter.Scan, entry adapter.Entry) {
			for _, value := range entry.Value.Get("templates").Elements() {
				name := cmp.Or(value.Get("slug").Str(), value.Get("name").Str(), adapter.Label(value.String()))
				template(s, entry.Child(parse.Field{Key: name, Value: value, Line: value.Line}))
			}
			if entry.Value.Get("templates").Is(parse.List) {
				entry.Value = entry.Value.Without("templates")
			}
			if !entry.Value.IsEmpty() {
				template(s, entry)
			}
		}),
		adapter.Custom("spaces runtimes", nil, func(s *adapter.Scan, entry adapter.Entry) {
			item := entry.Item(adapter.Inert)
			if entry.Value.ContainsText(func(text string) bool { return strings.Contains(text, "//") || text == "config_dir" }) {
				item.Kind = adapter.Redirect
			}
			s.Add(entry.File, item)
		}),
		adapter.Cosmetic("project", adapter.IsObject),
		adapter.Cosmetic("runtime", adapter.IsString),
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

func merged(s *adapter.Scan, entry adapter.Entry) {
	s.Add(entry.File, opencode.Exactly(entry.Merged(adapter.Permission)))
}

// tools adds the modules among the project's tools, and the choice of Kortix's own.
func tools(s *adapter.Scan, entry adapter.Entry) {
	var own []string
	for _, tool := range entry.Children() {
		if strings.HasPrefix(tool.Value.Text, "kortix:") {
			own = append(own, tool.Name()+" ("+tool.Value.Text+")")
		} else {
			extension(s, tool, "tool", tool.Value.Text)
		}
	}
	// Without this key they all load, so even a map that names none of them is a restriction.
	entry.Value = parse.NewList(slices.Sorted(slices.Values(own))...)
	merged(s, entry)
}

func trigger(s *adapter.Scan, entry adapter.Entry) {
	value := entry.Value
	// One that is off starts nothing, and switching it on makes it new.
	if value.Get("enabled").IsFalse() {
		return
	}
	if value.Get("enabled").IsTrue() {
		entry.Value = value.Without("enabled")
	}
	item, follower := entry.Item(adapter.Permission), s.Follow(entry.File, nil)
	item.Title, item.Summary = fmt.Sprintf("trigger %q", entry.Name()), "starts an agent with nobody watching: "+adapter.Brief(entry.Value.Without("slug").Redacted("").String())
	follower.Chdir(s.Root)
	for _, steps := range []*parse.Value{value.Get("run"), value.Get("command")} {
		steps.ContainsText(func(text string) bool {
			item.Kind = adapter.Code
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

func command(s *adapter.Scan, entry adapter.Entry) {
	title, value := fmt.Sprintf("command %q", entry.Name()), entry.Value
	item := opencode.PromptItem(entry, title)
	item.Prose = item.Prose && value.Without("prompt", "description").IsEmpty()
	s.Add(entry.File, item)
	s.InlineShell(entry.Doc, entry.Key, title, parse.InlineShell(value.Get("prompt").Str()))
	s.Prose(s.Import(entry.File, s.Root, value.Get("prompt_file").Str(), entry.Line), adapter.Text{Shell: true})
}

// grantNames are the lists of what an agent is given, each with its spellings.
const grantNames = "connectors secrets/env apps commands subagents extensions kortix_permissions/kortix_cli"

var agentFields = &adapter.Table{Name: manifestName, Keys: func() []adapter.Key {
	field := func(names string, shape adapter.Shape, add func(*adapter.Scan, adapter.Entry)) adapter.Key {
		return adapter.Custom("agents.*."+strings.Join(strings.Fields(names), " agents.*."), shape, add)
	}
	plain := func(kind adapter.Kind) func(*adapter.Scan, adapter.Entry) {
		return func(s *adapter.Scan, entry adapter.Entry) { s.Add(entry.File, titled(entry, entry.Item(kind))) }
	}
	grant := func(s *adapter.Scan, entry adapter.Entry) {
		s.Add(entry.File, opencode.Exactly(titled(entry, entry.Merged(adapter.Permission))))
	}
	isGrant := adapter.Either(adapter.IsString, adapter.IsStrings)
	isNames := adapter.ListOf(func(v *parse.Value) bool {
		return v.Is(parse.String) && (v.Text == "*" || !strings.Contains(v.Text, "*"))
	})
	isExclusion := func(v *parse.Value) bool { return len(v.Members()) == 1 && isNames(v.Get("exclude")) }
	isWorkspace := func(v *parse.Value) bool {
		return v.Is(parse.Object) && (v.IsEmpty() || len(v.Fields) == 1 && v.Get("project_repository").Is(parse.Bool))
	}
	return []adapter.Key{
		field(strings.ReplaceAll(grantNames, "/", " ")+" skills", isGrant, grant),
		field("tools", adapter.Either(adapter.OneOf("all none *"), isNames, isExclusion, adapter.MapOf(adapter.IsBool)), grant),
		field("enabled disable repository_access", adapter.IsBool, grant),
		field("workspace", adapter.Either(adapter.OneOf("branch runtime read"), isWorkspace), grant),
		field("policy_sets", adapter.MapOf(adapter.IsString), grant),
		field("codemode harnesses.pi.codemode", adapter.OneOf("on off only"), grant),
		field("harnesses.pi.exclude harnesses.opencode.exclude harnesses.opencode.plugins", adapter.IsStrings, grant),
		field("harnesses.pi.packages", adapter.IsList, packages),
		field("sandbox", nil, plain(adapter.Code)),
		field("model variant options", nil, plain(adapter.Redirect)),
		field("connectors_required connectors_personal", nil, plain(adapter.Permission)),
		field("file", adapter.IsString, plain(adapter.Instructions)),
		field("prompt description", adapter.IsString, func(s *adapter.Scan, entry adapter.Entry) {
			s.Add(entry.File, titled(entry, opencode.PromptItem(entry, "")))
		}),
		field("prompt_file", adapter.IsString, func(s *adapter.Scan, entry adapter.Entry) {
			plain(adapter.Instructions)(s, entry)
			s.Import(entry.File, s.Root, entry.Value.Text, entry.Line)
		}),
		// Kortix accepts network_egress and does not enforce it, so it never counts as a restriction.
		field("network_egress color temperature top_p", nil, plain(adapter.Inert)),
		field("permission mode hidden steps", nil, func(*adapter.Scan, adapter.Entry) {}),
	}
}}

func titled(field adapter.Entry, item adapter.Item) adapter.Item {
	item.Title = fmt.Sprintf("%s of agent %q", adapter.KeyName(field.Key[2:]), field.Key[1])
	return item
}

func agentEntry(s *adapter.Scan, entry adapter.Entry) {
	// A key with no value is as good as absent.
	entry.Value = parse.NewObject(slices.DeleteFunc(slices.Clone(entry.Value.Fields), func(f parse.Field) bool { return f.Value.Is(parse.Null) })...)
	opencode.AgentRules(s, entry, entry.Name())
	entry.Table = agentFields
	s.Apply(entry)
}
