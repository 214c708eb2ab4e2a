package codewhale

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const (
	commandHeaderName = "codewhale command"
	constitutionName  = "codewhale constitution"
)

// instructions adds all the prose that Codewhale may load. That includes other agents' files, which one
// switch in the user's config brings in.
func instructions(s *adapter.Scan) {
	for _, dir := range s.Chain() {
		s.Prose(s.Files(dir, "AGENTS.md", "CLAUDE.md", ".codewhale/instructions.md", ".deepseek/instructions.md", ".agents/AGENTS.md",
			".claude/CLAUDE.md", ".claude/instructions.md"), adapter.Text{})
	}
	s.Prose(s.Files(s.Start, ".cursorrules", ".clinerules", ".cursor/rules", ".windsurf/rules", ".gemini", ".gemini/*.md",
		".github/copilot-instructions.md", ".github/muse-instructions.md"), adapter.Text{})
	s.Prose(s.Files(s.Start, ".codewhale/rules/*.md", ".claude/rules/*.md", ".cursor/rules/**/*.md", ".cursor/rules/**/*.mdc",
		".clinerules/**/*.md", ".windsurf/rules/**/*.md"), adapter.Text{Noun: "rule"})
	s.Prose(s.Files(s.Start, ".gemini/agents/*.md"), adapter.Text{Noun: "agent"})
	s.Prose(s.Files(s.Start, ".gemini/*/*.md"), adapter.Text{})
	for _, folder := range s.Folders(s.Start, ".codewhale", ".deepseek") {
		s.Prose(s.Below(folder, "handoff.md", "anchors.md", "notes.md"), adapter.Text{})
	}
	for _, folder := range s.Folders(s.Start, ".agents/skills", "skills", ".opencode/skills", ".claude/skills", ".cursor/skills", ".codewhale/skills") {
		s.Skills(s.Below(folder, "**/SKILL.md"), adapter.Text{})
	}
	s.Prose(s.Files(s.Start, ".codewhale/commands/*.md", ".deepseek/commands/*.md", ".claude/commands/*.md", ".cursor/commands/*.md"),
		adapter.Text{Noun: "command", Header: commandHeader})

	dirs := s.Chain()
	if !s.InGit {
		dirs = s.Ancestors()
	}
	for _, file := range s.FirstFound(adapter.Nearest(dirs), ".codewhale/constitution.json") {
		if doc, ok := s.Parse(file, adapter.Dialect{Rejects: adapter.StrictJSON | parse.DuplicateKey}); ok {
			s.ProseValue(doc.Top(nil), "")
			s.Apply(doc.Top(constitution))
		}
	}
}

func ignore(*adapter.Scan, adapter.Entry) {}

// Other agents' commands carry keys of their own, which Codewhale passes over.
var commandHeader = &adapter.Table{Name: commandHeaderName, Other: ignore, Keys: func() []adapter.Key {
	return []adapter.Key{adapter.Custom("allowed-tools", nil, claude.ToolList("lets the model use: "))}
}}

// A constitution is prose but for its write holds, which one value of the wrong type takes away.
var constitution = &adapter.Table{Name: constitutionName, DropsOnBadValue: true, Other: ignore, Keys: func() []adapter.Key {
	optional := func(shape adapter.Shape) adapter.Shape {
		return func(v *parse.Value) bool { return v == nil || v.Is(parse.Null) || shape(v) }
	}
	isHold := func(v *parse.Value) bool {
		return adapter.IsString(v.Get("text")) && (v.Get("paths") == nil || adapter.IsStrings(v.Get("paths"))) &&
			(v.Get("action") == nil || adapter.OneOf("ask block")(v.Get("action")))
	}
	return []adapter.Key{
		adapter.Custom("schema_version", optional(adapter.Whole(0, math.MaxUint32)), ignore),
		adapter.Custom("authority escalate_when verification_policy.before_claiming_done", optional(adapter.IsStrings), ignore),
		adapter.Custom("branch_policy", optional(adapter.IsString), ignore),
		adapter.Custom("protected_invariants", optional(adapter.ListOf(adapter.Either(adapter.IsString, isHold))), addHolds),
	}
}}

func addHolds(s *adapter.Scan, entry adapter.Entry) {
	var holds []string
	for _, invariant := range entry.Value.Elements() {
		if strings.TrimSpace(invariant.Get("text").Str()) == "" {
			continue
		}
		for _, path := range invariant.Get("paths").Strings() {
			// A block also keeps the promise of an ask.
			if holds = append(holds, "the hold on "+path); invariant.Get("action").Str() == "block" {
				holds = append(holds, "the block on "+path)
			}
		}
	}
	if slices.Sort(holds); len(holds) > 0 {
		item := entry.Merged(adapter.Permission)
		item.Title, item.Value, item.Summary = "write holds", parse.NewList(holds...), "keeps "+adapter.Brief(strings.Join(holds, ", "))
		s.Add(entry.File, item)
	}
}

func mergeProse(merged adapter.Settings, project []adapter.Item) {
	for _, item := range adapter.Select(project, commandHeaderName, "allowed-tools") {
		merged.Set(item.ID, policy.Grants{Members: item.Value.Strings()}, item)
	}
	holds := adapter.Select(project, constitutionName, "protected_invariants")
	merged.Set("write holds", policy.Guards{Members: adapter.Last(holds).Strings()}, holds...)
}

// profiles adds sub-agent profiles, and the fleets that pick a provider for them.
func profiles(s *adapter.Scan, folder adapter.File) {
	for _, file := range s.Below(folder, "agents/*.toml") {
		if doc, ok := s.Parse(file, tomlDialect); ok {
			name := cmp.Or(doc.Root.Get("id").Str(), strings.TrimSuffix(filepath.Base(file.Path), filepath.Ext(file.Path)))
			s.ProseValue(doc.Top(nil), fmt.Sprintf("agent %q", name))
			s.Apply(doc.Top(profile))
		}
	}
	for _, file := range s.Below(folder, "fleets/selected") {
		s.Opaque(file, adapter.Redirect, "picks a fleet, and with it the provider and model, in place of yours")
	}
}

// byName adds what Codewhale loads by name or by path, both from its own folder and from the top of the workspace.
func byName(s *adapter.Scan, folder adapter.File) {
	for _, kind := range []struct{ pattern, summary string }{
		{"fleets/*.toml", "picks the providers, models and agents of a fleet: "},
		{"routers/*.toml", "picks the provider that sees a summary of each task: "},
	} {
		for _, file := range s.Below(folder, kind.pattern) {
			if doc, ok := s.Parse(file, tomlDialect); ok {
				item := doc.Top(nil).Item(adapter.Redirect)
				item.Summary = kind.summary + doc.Top(nil).Shown()
				s.Add(file, item)
			}
		}
	}
	for _, file := range s.Below(folder, "workflows/*.workflow.js", "workflows/*.workflow.ts") {
		s.CodeFile(file, "workflow "+filepath.Base(file.Path), "")
	}
}

var profile = &adapter.Table{Name: "codewhale agent", Keys: func() []adapter.Key {
	// A value that only restates the safe default adds nothing.
	unless := func(safe ...string) func(*adapter.Scan, adapter.Entry) {
		return func(s *adapter.Scan, entry adapter.Entry) {
			if !slices.Contains(safe, entry.Value.String()) {
				s.Add(entry.File, entry.Item(adapter.Permission))
			}
		}
	}
	return []adapter.Key{
		adapter.Words("id name display_name description persona instructions loadout model model_hint model_class_hint reasoning_effort"),
		adapter.Additive("provider", adapter.Redirect, adapter.IsString),
		// The role decides whether the agent may write.
		adapter.Binding("role_hint base_role", adapter.Permission),
		adapter.Custom("permissions.allow_shell permissions.trust", nil, unless("false")),
		adapter.Custom("permissions.approval_required", nil, unless("true")),
		adapter.Custom("tools.posture", nil, unless("read-only", "read_only", "readonly")),
	}
}}
