package trust

import (
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Type says what sort of thing an item is, for programs that show it. More may be added.
type Type string

// The types.
const (
	TypeServer      Type = "server"
	TypePlugin      Type = "plugin"
	TypeHook        Type = "hook"
	TypeVariable    Type = "variable"
	TypeImport      Type = "import"
	TypeInlineShell Type = "inline-shell"
	TypeHiddenText  Type = "hidden-text"
	// TypeFrontMatter is a setting at the top of a skill, a command or the like. The item's Name is its key.
	TypeFrontMatter Type = "front-matter"
	// TypeSavedAnswers is where the agent saves the user's "always allow" answers.
	TypeSavedAnswers Type = "saved-answers"
)

func typeOf(item adapter.Item) (_ Type, name string) {
	// These keys are part of an item's ID, so they never change.
	fromEnd := func(n int) string {
		if len(item.Key) < n {
			return ""
		}
		return item.Key[len(item.Key)-n]
	}
	switch {
	case fromEnd(1) == "(hidden)":
		return TypeHiddenText, ""
	case fromEnd(1) == "(shell)":
		return TypeInlineShell, ""
	case fromEnd(2) == "(import)":
		return TypeImport, safetext.Redact(fromEnd(1))
	case item.SavedAnswers:
		return TypeSavedAnswers, ""
	case item.Variable != "":
		return TypeVariable, safetext.Redact(item.Variable)
	case item.Event != "" || item.Table == adapter.HooksTable:
		return TypeHook, safetext.Redact(item.Event)
	case item.Role == adapter.RoleServer || item.Table == adapter.ServersTable:
		return TypeServer, safetext.Redact(item.Name)
	case item.Role == adapter.RolePlugin:
		return TypePlugin, safetext.Redact(item.Name)
	case len(item.Key) > 0 && !strings.HasPrefix(item.Key[0], "(") && strings.EqualFold(path.Ext(item.Path), ".md"):
		return TypeFrontMatter, adapter.KeyName(item.Key)
	}
	return "", ""
}

// Danger is a reason to show an item first. It only orders a review, and plays no part in the decision.
type Danger string

// The dangers.
const (
	// DangerBypass lets the agent act without asking at all.
	DangerBypass Danger = "bypass"
	// DangerSandbox switches a sandbox off.
	DangerSandbox Danger = "sandbox"
	// DangerCredentials sends the user's requests, with their keys, to another address.
	DangerCredentials Danger = "credentials"
)

// dangerousKeys lists settings by the end of their dotted name, since profiles and agents can hold the same ones.
// With values, the setting must have one of those.
var dangerousKeys = []struct {
	danger          Danger
	endings, values string
}{
	{DangerBypass, "chat.tools.autoApprove chat.tools.global.autoApprove chat.permissions.default", ""},
	{DangerBypass, "allowDangerouslySkipPermissions skipDangerousModePermissionPrompt", ""},
	{DangerBypass, "defaultMode permissionMode defaultApprovalMode approvalMode approval_mode", "bypassPermissions auto yolo"},
	{DangerBypass, "approval_policy", "never auto bypass"},
	{DangerBypass, "permissions.allow", "Bash Bash(*) Shell(*) *"},
	{DangerBypass, "permission permission.bash permission.*", "allow"},
	{DangerBypass, "dangerouslyAllowAll tools.autoAccept", ""},
	{DangerSandbox, "sandbox.enabled tools.sandbox experimental.sandbox security.toolSandboxing", "false off"},
	{DangerSandbox, "sandbox_mode default_permissions type", "danger-full-access :danger-full-access insecure_none"},
	{DangerCredentials, "base_url openai_base_url chatgpt_base_url http.proxy github-enterprise.uri", ""},
}

func (f *finding) danger() Danger {
	item := f.item
	if !f.pending() || item.Kind == adapter.Instructions {
		return ""
	}
	name := "." + strings.Join(item.Key, ".")
	endsIn := func(name, lead, endings string) bool {
		return slices.ContainsFunc(strings.Fields(endings), func(end string) bool { return strings.HasSuffix(name, lead+end) })
	}
	if f.change == StatusRemoved {
		// What was approved as a restriction has gone.
		if item.Kind == adapter.Permission && endsIn(name, ".", "sandbox.enabled tools.sandbox experimental.sandbox sandbox_mode") {
			return DangerSandbox
		}
		return ""
	}
	for _, known := range dangerousKeys {
		has := func(value *parse.Value) bool { return slices.Contains(strings.Fields(known.values), value.Str()) }
		if endsIn(name, ".", known.endings) && item.Value != nil &&
			(known.values == "" || has(item.Value) || slices.ContainsFunc(item.Value.List, has)) {
			return known.danger
		}
	}
	const addresses = "BASE_URL API_BASE API_URL HTTP_PROXY HTTPS_PROXY ALL_PROXY"
	isProvider := item.Kind == adapter.Redirect && item.Role == "" &&
		(item.Value.Get("options", "baseURL") != nil || item.Value.Get("base_url") != nil || item.Value.Get("api") != nil)
	if isProvider || endsIn("_"+strings.ToUpper(item.Variable), "_", addresses) {
		return DangerCredentials
	}
	return ""
}
