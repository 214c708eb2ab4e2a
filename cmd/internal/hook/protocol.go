package hook

import (
	"slices"

	"github.com/trustgate/trustgate/trust/agents"
)

// exitBlock blocks in every agent, provided that standard error says something. Exit 1 blocks in almost none.
const exitBlock = 2

// answer has the fields that the agents read. Each protocol fills in its own.
type answer struct {
	Decision           string    `json:"decision,omitempty"`
	Reason             string    `json:"reason,omitempty"`
	Continue           *bool     `json:"continue,omitempty"`
	StopReason         string    `json:"stopReason,omitempty"`
	Permission         string    `json:"permission,omitempty"`
	UserMessage        string    `json:"user_message,omitempty"`
	AgentMessage       string    `json:"agent_message,omitempty"`
	PermissionDecision string    `json:"permissionDecision,omitempty"`
	PermissionReason   string    `json:"permissionDecisionReason,omitempty"`
	SystemMessage      string    `json:"systemMessage,omitempty"`
	Specific           *specific `json:"hookSpecificOutput,omitempty"`
}

type specific struct {
	Event              string `json:"hookEventName"`
	PermissionDecision string `json:"permissionDecision"`
	PermissionReason   string `json:"permissionDecisionReason"`
}

// protocol is one agent's way to hear no. The reason always goes to standard error as well.
type protocol struct {
	agent string
	// block returns what to print, if anything, and the exit code.
	block func(m moment, reason string) (*answer, int)
	// pass is nil where silence passes. No answer says "allow": that can skip the agent's own prompt.
	pass func(m moment) *answer
	// showsMessages means that the agent shows a systemMessage to the user.
	showsMessages bool
}

// protocolOf returns the protocol that an agent's manifest names. For any other name it returns one with no agent,
// which still blocks.
func protocolOf(agent string) protocol {
	m := agents.Named(agents.Builtin(), agent)
	if m == nil || m.Internal.Hook.Protocol == "" {
		return protocol{block: blockByExit}
	}
	p := protocol{agent: agent, block: blockByExit, showsMessages: m.Internal.Hook.ShowsMessages}
	switch m.Internal.Hook.Protocol {
	case "codewhale":
		p.block = blockCodewhale
	case "codex":
		p.block = blockCodex
	case "copilot":
		p.block = blockCopilot
	case "cursor":
		p.block, p.pass = blockCursor, passCursor
	case "gemini":
		p.block = blockGemini
	}
	return p
}

// Agents lists the agents that have a hook protocol.
func Agents() (names []string) {
	for _, m := range agents.Builtin() {
		if m.Internal.Hook.Protocol != "" {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

func blockByExit(moment, string) (*answer, int) { return nil, exitBlock }

func blockCodewhale(_ moment, reason string) (*answer, int) {
	return &answer{Decision: "deny", Reason: reason}, exitBlock
}

func blockCodex(m moment, reason string) (*answer, int) {
	if m == sessionStart { // Here Codex ignores the exit code.
		return &answer{Continue: new(false), StopReason: reason}, 0
	}
	return nil, exitBlock
}

func blockGemini(m moment, reason string) (*answer, int) {
	if m == beforePrompt {
		return &answer{Decision: "deny", Reason: reason}, 0
	}
	return nil, exitBlock
}

// blockCopilot answers both the CLI and VS Code, which read the same hook file.
func blockCopilot(m moment, reason string) (*answer, int) {
	if m == beforePrompt { // Here the CLI ignores the exit code.
		return &answer{Decision: "block", Reason: reason, Continue: new(false), StopReason: reason}, 0
	}
	deny := &answer{PermissionDecision: "deny", PermissionReason: reason, Specific: &specific{"PreToolUse", "deny", reason}}
	if m == beforeTool { // Exit 2 would block too, but the CLI would then keep the reason from the model.
		return deny, 0
	}
	return deny, exitBlock
}

func blockCursor(m moment, reason string) (*answer, int) {
	if m == beforePrompt {
		return &answer{Continue: new(false), UserMessage: reason}, 0
	}
	return &answer{Permission: "deny", UserMessage: reason, AgentMessage: reason}, exitBlock
}

// passCursor prints an object because a fail-closed hook that prints nothing has failed.
func passCursor(m moment) *answer {
	if m == beforePrompt {
		return &answer{Continue: new(true)}
	}
	return &answer{}
}
