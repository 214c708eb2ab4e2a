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

// payload has the top-level fields of every agent's input. The model chooses none of them.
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
}

// present is a field whose value does not matter.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// call is one question from an agent.
type call struct {
	// host is the agent that reads the answer, and agents are those whose config is judged.
	host   string
	agents []string
	moment moment
	// session is empty if the agent names none. reloads says that it has just read its config anew.
	session string
	reloads bool
	folders []string
	// drifts says that the folder follows the agent's shell, and may lie below the one it started in.
	drifts bool
	// startHint is where the environment says that the agent started. It is never the only folder judged.
	startHint string
	lease     string
}

// caller is the agent that is running, also when it calls the hook that was installed for Claude Code.
func (c call) caller() string { return c.agents[len(c.agents)-1] }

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
		return fromEnv, nil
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
	c := call{host: agent, agents: []string{agent}}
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
			c.host, c.agents = "cursor", []string{"claude", "cursor"}
		} else if bool(p.Timestamp) || p.EventCamel != "" {
			c.agents = []string{"claude", "copilot"}
		}
	}
	event := cmp.Or(p.Event, p.EventCamel, p.EventShort)
	// Copilot's camelCase payloads do not name their event.
	if c.moment = momentOf(event); event == "" && p.Tool {
		c.moment = beforeTool
	} else if event == "" && p.Prompt {
		c.moment = beforePrompt
	}
	c.session = cmp.Or(p.Conversation, p.Session, p.SessionCamel)
	c.reloads = c.moment == sessionStart && p.Source != "compact"

	folder := cmp.Or(p.Workspace, p.Cwd)
	switch {
	case p.WorkspaceRoots != nil && (len(*p.WorkspaceRoots) > 0 || folder == ""):
		c.folders = slices.Clone(*p.WorkspaceRoots)
	case c.host == "cursor":
		// Cursor runs the user's hooks in its own folder, so ours says nothing.
		c.folders = slices.DeleteFunc([]string{folder, getenv("CURSOR_PROJECT_DIR")}, func(s string) bool { return s == "" })
		if len(c.folders) == 0 {
			return c, errors.New("the agent's input names no workspace")
		}
	case folder != "":
		c.folders = []string{folder}
	case event == "":
		return c, errors.New("the agent's input names no event and no folder")
	default:
		here, err := os.Getwd()
		if err != nil {
			return c, err
		}
		c.folders = []string{here}
	}
	if named := getenv("DEEPSEEK_WORKSPACE"); agent == "codewhale" && named != "" {
		c.folders = append(c.folders, named)
	}
	for i, folder := range c.folders {
		if !filepath.IsAbs(folder) {
			return c, fmt.Errorf("the agent's folder %q is not an absolute path", folder)
		}
		c.folders[i] = userdir.Canonical(filepath.Clean(folder))
	}
	c.folders = slices.Compact(c.folders)

	variable := agents.Named(agents.Builtin(), c.host).Internal.Hook.StartVariable
	c.drifts = variable != ""
	if hint := getenv(variable); c.drifts && filepath.IsAbs(hint) {
		c.startHint = userdir.Canonical(filepath.Clean(hint))
	}
	return c, nil
}
