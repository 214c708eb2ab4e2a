package hook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/watch"
)

const (
	// maxPayload is far above a tool call's input, which a model has to write.
	maxPayload = 64 << 20
	// optionalInputWait is how long to wait for a payload that the agent may never send.
	optionalInputWait = 200 * time.Millisecond
)

// moment is what an event stands for, whatever the agent calls it.
type moment int

const (
	// anyOther is judged like a tool call. It is also the moment of input that cannot be read.
	anyOther moment = iota
	beforeTool
	beforePrompt
	sessionStart
	// ending events must pass: to block one is to keep the agent working.
	ending
)

func momentOf(event string) moment {
	switch event {
	case "PreToolUse", "preToolUse", "BeforeTool", "tool_call_before":
		return beforeTool
	case "UserPromptSubmit", "userPromptSubmitted", "beforeSubmitPrompt", "BeforeAgent", "message_submit":
		return beforePrompt
	case "SessionStart", "sessionStart", "session_start":
		return sessionStart
	case "Stop", "stop", "agentStop", "SubagentStop", "subagentStop", "AfterAgent", "TeammateIdle", "SessionEnd", "sessionEnd", "session_end":
		return ending
	}
	return anyOther
}

// payload has the top-level fields of every agent's input. The model chooses only a tool's input.
type payload struct {
	Event          string    `json:"hook_event_name"`
	EventCamel     string    `json:"hookEventName"`
	EventShort     string    `json:"event"`
	Session        string    `json:"session_id"`
	SessionCamel   string    `json:"sessionId"`
	Conversation   string    `json:"conversation_id"`
	Source         string    `json:"source"`
	Cwd            string    `json:"cwd"`
	Workspace      string    `json:"workspace"`
	WorkspaceRoots *[]string `json:"workspace_roots"`
	CursorVersion  present   `json:"cursor_version"`
	Timestamp      present   `json:"timestamp"`
	Tool           present   `json:"toolName"`
	Prompt         present   `json:"prompt"`
	ToolInput      toolInput `json:"tool_input"`
	ToolArgs       toolInput `json:"toolArgs"`
}

// toolInput is the shell line in a tool's input. It is empty for a tool that takes none.
type toolInput string

func (t *toolInput) UnmarshalJSON(data []byte) error {
	// Some agents send the object as a string.
	var text string
	if json.Unmarshal(data, &text) == nil {
		data = []byte(text)
	}
	// A struct would also take a key in another case, and so let a decoy hide the real one.
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) == nil {
		_ = json.Unmarshal(fields["command"], (*string)(t))
	}
	return nil
}

// present is a field whose value does not matter.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// call is one question from an agent. Its Hook is the agent that reads the answer.
type call struct {
	watch.Call
	moment moment
	// command is the shell line that a tool is about to run, if any.
	command string
}

// readPayload takes the first JSON value, without waiting for the input to end.
func readPayload(input io.Reader) (payload, error) {
	var p payload
	limited := &io.LimitedReader{R: input, N: maxPayload}
	err := json.NewDecoder(limited).Decode(&p)
	switch {
	case err != nil && limited.N == 0:
		return p, fmt.Errorf("the agent's input is larger than the limit of %s", statefile.Size(maxPayload))
	case errors.Is(err, io.EOF):
		return p, errNoInput
	case err != nil:
		return p, fmt.Errorf("the agent's input is not the JSON object of a hook event: %w", err)
	}
	return p, nil
}

var errNoInput = errors.New("the agent sent no input; this command is for an agent to call, and `trust check` is for you")

// readCodewhale gets a tool call from the environment: its standard input may stay open and empty.
func readCodewhale(input io.Reader, getenv func(string) string) (payload, error) {
	fromEnv := payload{Event: "tool_call_before", Session: getenv("DEEPSEEK_SESSION_ID")}
	if getenv("DEEPSEEK_TOOL_NAME") != "" {
		err := fromEnv.ToolInput.UnmarshalJSON([]byte(getenv("DEEPSEEK_TOOL_ARGS")))
		return fromEnv, err
	}
	type result struct {
		payload
		err error
	}
	done := make(chan result, 1)
	go func() {
		p, err := readPayload(input)
		done <- result{p, err}
	}()
	select {
	case r := <-done:
		if !errors.Is(r.err, errNoInput) {
			return r.payload, r.err
		}
	case <-time.After(optionalInputWait):
	}
	return fromEnv, nil
}

func readCall(agent string, input io.Reader, getenv func(string) string) (call, error) {
	c := call{Call: watch.Call{Hook: agent, Agents: []string{agent}}}
	var p payload
	var err error
	if agent == "codewhale" {
		p, err = readCodewhale(input, getenv)
	} else {
		p, err = readPayload(input)
	}
	if err != nil {
		return c, err
	}

	// Cursor and VS Code run the hooks in Claude Code's files too. They load config of their own besides.
	if agent == "claude" {
		if bool(p.CursorVersion) || p.WorkspaceRoots != nil {
			c.Hook, c.Agents = "cursor", []string{"claude", "cursor"}
		} else if bool(p.Timestamp) || p.EventCamel != "" {
			c.Agents = []string{"claude", "copilot"}
		}
	}
	event := cmp.Or(p.Event, p.EventCamel, p.EventShort)
	// Copilot's camelCase payloads do not name their event.
	if c.moment = momentOf(event); event == "" && p.Tool {
		c.moment = beforeTool
	} else if event == "" && p.Prompt {
		c.moment = beforePrompt
	}
	c.command = string(cmp.Or(p.ToolInput, p.ToolArgs))
	c.Session = cmp.Or(p.Conversation, p.Session, p.SessionCamel)
	c.Reloads = c.moment == sessionStart && p.Source != "compact"

	folder := cmp.Or(p.Workspace, p.Cwd)
	switch {
	case p.WorkspaceRoots != nil && (len(*p.WorkspaceRoots) > 0 || folder == ""):
		c.Folders = slices.Clone(*p.WorkspaceRoots)
	case c.Hook == "cursor":
		// Cursor runs the user's hooks in its own folder, so ours says nothing.
		c.Folders = slices.DeleteFunc([]string{folder, getenv("CURSOR_PROJECT_DIR")}, func(s string) bool { return s == "" })
		if len(c.Folders) == 0 {
			return c, errors.New("the agent's input names no workspace")
		}
	case folder != "":
		c.Folders = []string{folder}
	case event == "":
		return c, errors.New("the agent's input names no event and no folder")
	default:
		here, err := os.Getwd()
		if err != nil {
			return c, err
		}
		c.Folders = []string{here}
	}
	if named := getenv("DEEPSEEK_WORKSPACE"); agent == "codewhale" && named != "" {
		c.Folders = append(c.Folders, named)
	}
	for i, folder := range c.Folders {
		if !filepath.IsAbs(folder) {
			return c, fmt.Errorf("the agent's folder %q is not an absolute path", folder)
		}
		c.Folders[i] = userdir.Canonical(filepath.Clean(folder))
	}
	c.Folders = slices.Compact(c.Folders)

	variable := agents.Named(agents.Builtin(), c.Hook).Internal.Hook.StartVariable
	c.FollowsShell = variable != ""
	if hint := getenv(variable); c.FollowsShell && filepath.IsAbs(hint) {
		c.StartFolder = userdir.Canonical(filepath.Clean(hint))
	}
	return c, nil
}
