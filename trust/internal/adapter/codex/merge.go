package codex

import (
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// merge judges a project over the user's config, and again over each of the user's profiles: any of them may be
// chosen at the start, and a project outranks it.
func merge(user, project []adapter.Item) adapter.Settings {
	var base []adapter.Item
	profiles := map[string][]adapter.Item{}
	for _, item := range user {
		if name, ok := strings.CutSuffix(path.Base(item.Path), profileEnding); ok && item.Table != roleName {
			profiles[name] = append(profiles[name], item)
		} else {
			base = append(base, item)
		}
	}
	merged := mergeLayers(base, project)
	for profile, items := range profiles {
		prefix := "profile " + profile + ": "
		for name, setting := range mergeLayers(slices.Concat(base, items), project) {
			// A profile that the user adds later starts from what was approved without it.
			if setting.Profile = profile; setting.Like == "" {
				setting.Like = name
			} else {
				setting.Like = prefix + setting.Like
			}
			merged[prefix+name] = setting
		}
	}
	return merged
}

func mergeLayers(user, project []adapter.Item) adapter.Settings {
	merged := config.Merge(user, project)
	serverTools.Merge(merged, user, project)
	mergeSession(merged, user, project)
	mergeFilters(merged, user, project)
	mergeHooks(merged, user, project)
	mergeRules(merged, user, project)
	return merged
}

// session is the sandbox and the approval policy that a session, or a sub-agent, runs under.
type session struct{ sandbox, approval string }

// under applies one layer. Within a layer a permission profile beats a sandbox mode.
func (s session) under(layer *parse.Value) session {
	if profile := layer.Get("default_permissions"); profile != nil {
		s.sandbox = "the profile " + profile.Str()
	} else if mode := layer.Get("sandbox_mode"); mode != nil {
		s.sandbox = mode.Str()
	}
	if approval := layer.Get("approval_policy"); approval.Is(parse.Object) {
		s.approval = string(approval.AppendJSON(nil, true))
	} else if approval != nil {
		s.approval = approval.Str()
	}
	return s
}

// sandboxRank orders the built-in sandboxes. The :workspace profile ignores sandbox_workspace_write, so it
// equals that mode only while the table is not in use.
func (s session) sandboxRank(tuned bool) policy.Rank {
	const profile = "the profile :workspace"
	switch {
	case s.sandbox == "the profile :read-only":
		s.sandbox = "read-only"
	case s.sandbox == "the profile :danger-full-access":
		s.sandbox = "danger-full-access"
	case s.sandbox == profile && !tuned:
		s.sandbox = "workspace-write"
	}
	return policy.Rank{Value: s.sandbox, Default: "workspace-write",
		Chains: [][]string{{"read-only", "workspace-write", "danger-full-access"}, {"read-only", profile, "danger-full-access"}}}
}

// approvalRank takes fewer prompts for looser. Codex reads on-failure as on-request.
func (s session) approvalRank() policy.Rank {
	if s.approval == "on-failure" {
		s.approval = "on-request"
	}
	return policy.Rank{Value: s.approval, Default: "on-request", Chains: [][]string{{"untrusted", "on-request", "never"}}}
}

func mergeSession(merged adapter.Settings, user, project []adapter.Item) {
	base, tuned := session{"workspace-write", "on-request"}, false
	var sandboxes, approvals []string
	profilePath := ""
	for i, item := range slices.Concat(user, project) {
		if item.Table != configName {
			continue
		}
		sources := &sandboxes
		switch item.Key[0] {
		case "sandbox_workspace_write":
			tuned = true
		case "default_permissions":
			profilePath = item.Path
		case "approval_policy":
			sources = &approvals
		case "sandbox_mode":
		default:
			continue
		}
		if item.Key[0] != "sandbox_mode" || item.Path != profilePath {
			base = base.under(parse.NewObject(parse.Field{Key: item.Key[0], Value: item.Value}))
		}
		if i >= len(user) {
			*sources = append(*sources, item.ID)
		}
	}
	merged["sandbox"] = adapter.Setting{Value: base.sandboxRank(tuned), Sources: sandboxes}
	merged["approval_policy"] = adapter.Setting{Value: base.approvalRank(), Sources: approvals}

	// A project's role takes the place of the user's of that name.
	roles, sources := map[string]session{}, map[string][]string{}
	for i, item := range slices.Concat(user, project) {
		if item.Table != roleName {
			continue
		}
		name, role := item.Value.Get("name").Str(), base.under(item.Value)
		if earlier := roles[name]; len(sources[name]) > 0 {
			role = session{eitherOf(earlier.sandbox, role.sandbox), eitherOf(earlier.approval, role.approval)}
		}
		if roles[name] = role; i >= len(user) {
			sources[name] = append(sources[name], item.ID)
		}
	}
	for name, role := range roles {
		ids := sources[name]
		merged["sandbox of agent "+name] = adapter.Setting{Value: role.sandboxRank(tuned), Sources: slices.Concat(sandboxes, ids), Profile: name, Like: "sandbox"}
		merged["approval_policy of agent "+name] = adapter.Setting{Value: role.approvalRank(), Sources: slices.Concat(approvals, ids), Profile: name, Like: "approval_policy"}
	}
}

// eitherOf stands for two project files of one role, of which we do not know the winner.
func eitherOf(a, b string) string {
	if a == b {
		return a
	}
	return a + " or " + b
}

// mergeFilters counts the filters that a later exclude or include_only list erases. Filters erase those lists
// too, but always need review.
func mergeFilters(merged adapter.Settings, user, project []adapter.Item) {
	var filters *parse.Value
	var sources []adapter.Item
	for i, item := range slices.Concat(user, project) {
		if item.Table != configName || item.Key[0] != "shell_environment_policy" {
			continue
		}
		switch item.Key[1] {
		case "filters":
			filters = adapter.Overlay(filters, item.Value)
		case "exclude", "include_only":
			filters = nil
		default:
			continue
		}
		if i >= len(user) {
			sources = append(sources, item)
		}
	}
	var members []string
	for _, field := range filters.Members() {
		members = append(members, "the filter "+field.Key+" = "+field.Value.String())
	}
	merged.Set("shell_environment_policy.filters", policy.Guards{Members: members}, sources...)
}

// mergeHooks makes the user's hooks a guard, so that an approval to switch hooks off ends when the user adds one.
func mergeHooks(merged adapter.Settings, user, project []adapter.Item) {
	var switches []adapter.Item
	off := false
	for _, key := range []string{"features.hooks", "features.codex_hooks"} {
		switches = append(switches, adapter.Select(project, configName, key)...)
		off = off || adapter.Last(adapter.Select(user, configName, key), adapter.Select(project, configName, key)).IsFalse()
	}
	var names []string
	for _, item := range user {
		if item.Table == adapter.HooksTable && !off {
			names = append(names, adapter.HookName(item))
		}
	}
	merged.Set("your hooks", policy.Guards{Members: names}, switches...)
}
