//go:build unix

package hook

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/userdir"
)

type outcome struct {
	code           int
	stdout, stderr string
}

func ask(t *testing.T, decide gate, input io.Reader, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	code := answerCall(t.Context(), decide, args, input, &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

func allow(context.Context, userdir.Dirs, call) (string, error) { return "", nil }

// events has each agent's payloads, with what that agent takes as a block, and what it takes as no objection.
var events = []struct {
	agent, payload string
	code           int
	block, pass    string
}{
	{"claude", `{"hook_event_name":"PreToolUse","cwd":"/w","tool_input":{"cwd":5}}`, 2, "", ""},
	{"claude", `{"hook_event_name":"UserPromptSubmit","cwd":"/w"}`, 2, "", ""},
	{"claude", `{"hookEventName":"PreToolUse","cwd":"/w","timestamp":"t"}`, 2, "", ""},
	{"claude", `{"hook_event_name":"preToolUse","workspace_roots":["/w"],"cursor_version":"3"}`, 2, `{"permission":"deny",`, "{}\n"},
	{"codex", `{"hook_event_name":"PreToolUse","cwd":"/w"}`, 2, "", ""},
	{"codex", `{"hook_event_name":"SessionStart","cwd":"/w"}`, 0, `{"continue":false,"stopReason":"trust: `, ""},
	{"gemini", `{"hook_event_name":"BeforeTool","cwd":"/w"}`, 2, "", ""},
	{"gemini", `{"hook_event_name":"BeforeAgent","cwd":"/w"}`, 0, `{"decision":"deny","reason":"trust: `, ""},
	{"cursor", `{"hook_event_name":"preToolUse","workspace_roots":["/w"]}`, 2, `{"permission":"deny","user_message":"trust: `, "{}\n"},
	{"cursor", `{"hook_event_name":"beforeSubmitPrompt","workspace_roots":["/w"]}`, 0, `{"continue":false,"user_message":"trust: `, `{"continue":true}` + "\n"},
	{"copilot", `{"sessionId":"s","timestamp":1,"cwd":"/w","toolName":"bash"}`, 0, `{"permissionDecision":"deny",`, ""},
	{"copilot", `{"sessionId":"s","timestamp":1,"cwd":"/w","prompt":"hi"}`, 0, `{"decision":"block","reason":"trust: `, ""},
	{"codewhale", `{"event":"message_submit","workspace":"/w"}`, 2, `{"decision":"deny","reason":"trust: `, ""},
	{"opencode", `{"hook_event_name":"PreToolUse","cwd":"/w"}`, 2, "", ""},
	{"kilo", `{"hook_event_name":"PreToolUse","cwd":"/w"}`, 2, "", ""},
}

func TestEveryFailureBlocksInTheAgentsOwnWay(t *testing.T) {
	failures := []struct {
		says   string
		decide gate
		flags  []string
	}{
		{"needs review", func(context.Context, userdir.Dirs, call) (string, error) { return "", refusal("needs review") }, nil},
		{`could not decide: disk\x1b[2J`, func(context.Context, userdir.Dirs, call) (string, error) { return "", errors.New("disk\x1b[2J") }, nil},
		{"internal error: oops", func(context.Context, userdir.Dirs, call) (string, error) { panic("oops") }, nil},
		{"unknown flag: --json", allow, []string{"--json"}},
		{"not an absolute path", allow, []string{"--home", "here"}},
		{"need --home", allow, []string{"--state-home", "/s"}},
		{"above zero", allow, []string{"--timeout", "0"}},
	}
	for _, e := range events {
		if got := ask(t, allow, strings.NewReader(e.payload), e.agent); got != (outcome{0, e.pass, ""}) {
			t.Errorf("%s %s: an allowed call gives %+v", e.agent, e.payload, got)
		}
		for _, f := range failures {
			got := ask(t, f.decide, strings.NewReader(e.payload), append([]string{e.agent}, f.flags...)...)
			if got.code != e.code || !strings.HasPrefix(got.stdout, e.block) || e.block == "" && got.stdout != "" || !strings.Contains(got.stderr, f.says) {
				t.Errorf("%s %s, %s: got %+v", e.agent, e.payload, f.says, got)
			}
		}
	}
}

func TestBadInputBlocks(t *testing.T) {
	for _, agent := range append(Agents(), "kortix") {
		for _, input := range []string{"{", "text", "[]", "null", "{}", `{"cwd":5}`, `{"cwd":"relative"}`, strings.Repeat("[", 1e5)} {
			if got := ask(t, allow, strings.NewReader(input), agent); got.code != exitBlock || got.stderr == "" {
				t.Errorf("%s, %.20s: got %+v", agent, input, got)
			}
		}
	}
}

func TestSlownessBlocks(t *testing.T) {
	silent, open := io.Pipe()
	t.Cleanup(func() { _ = open.Close() })
	slow := func(ctx context.Context, _ userdir.Dirs, _ call) (string, error) { <-ctx.Done(); return "", nil }
	for _, got := range []outcome{
		ask(t, slow, strings.NewReader(events[0].payload), "claude", "--timeout", "20ms"),
		ask(t, allow, silent, "claude", "--timeout", "20ms"),
	} {
		if got.code != exitBlock || !strings.Contains(got.stderr, "no decision within 20ms") {
			t.Errorf("got %+v", got)
		}
	}
	// Neither a payload whose pipe stays open, nor Codewhale's lack of one, is slowness.
	if got := ask(t, allow, io.MultiReader(strings.NewReader(events[0].payload), silent), "claude"); got.code != 0 {
		t.Errorf("got %+v", got)
	}
	if got := ask(t, allow, silent, "codewhale"); got.code != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAStopEventIsNeverBlocked(t *testing.T) {
	refuse := func(context.Context, userdir.Dirs, call) (string, error) { return "", refusal("no") }
	if got := ask(t, refuse, strings.NewReader(`{"hook_event_name":"Stop","cwd":"/w"}`), "claude"); got != (outcome{}) {
		t.Errorf("got %+v", got)
	}
}

func TestWhatIsJudged(t *testing.T) {
	here := userdir.Canonical(t.TempDir())
	t.Chdir(here)
	env := map[string]string{"DEEPSEEK_TOOL_NAME": "exec", "DEEPSEEK_WORKSPACE": "/named", "CURSOR_PROJECT_DIR": "/project"}
	for _, c := range []struct{ agent, payload, want string }{
		{"claude", `{"hook_event_name":"PreToolUse","cwd":"/w/"}`, "claude /w"},
		{"claude", `{"hook_event_name":"PreToolUse","cwd":"/w","timestamp":"t"}`, "claude copilot /w"},
		{"claude", `{"hook_event_name":"preToolUse","cwd":"/a/src","workspace_roots":["/a","/b"]}`, "claude cursor /a /b"},
		{"cursor", `{"hook_event_name":"preToolUse"}`, "cursor /project"},
		{"cursor", `{"hook_event_name":"preToolUse","workspace_roots":[]}`, "cursor"},
		{"copilot", `{"hookEventName":"PreToolUse"}`, "copilot " + here},
		{"codewhale", ``, "codewhale " + here + " /named"},
	} {
		call, err := readCall(c.agent, strings.NewReader(c.payload), func(name string) string { return env[name] })
		if got := strings.Join(slices.Concat(call.Agents, call.Folders), " "); err != nil || got != c.want {
			t.Errorf("%s %s: got %q, %v; want %q", c.agent, c.payload, got, err, c.want)
		}
	}
}

func TestInstalledFlagsReplaceTheEnvironment(t *testing.T) {
	want := userdir.Below(t.TempDir())
	want.StateHome = filepath.Join(want.Home, "state")
	args := Args("codex", want, func(name string) string { return map[string]string{"CODEX_HOME": "/mine"}[name] }, defaultTimeout)
	for _, entry := range append(os.Environ(), "XDG_CONFIG_HOME=/theirs", "CODEX_HOME=/theirs", "OTHER=theirs") {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value) // This also brings the environment back afterwards.
	}
	got := ask(t, func(_ context.Context, dirs userdir.Dirs, _ call) (string, error) {
		if dirs != want || os.Getenv("CODEX_HOME") != "/mine" || strings.Contains(strings.Join(os.Environ(), " "), "theirs") {
			t.Errorf("got %+v and %q", dirs, os.Environ())
		}
		return "", refusal("reached")
	}, strings.NewReader(events[0].payload), args[1:]...)
	if got.stderr != "trust: reached\n" {
		t.Errorf("got %+v", got)
	}
}

func FuzzReadCall(f *testing.F) {
	for _, e := range events {
		f.Add(e.payload)
	}
	f.Fuzz(func(t *testing.T, input string) {
		c, err := readCall("claude", strings.NewReader(input), func(string) string { return "" })
		if err == nil && (slices.ContainsFunc(c.Folders, func(dir string) bool { return !filepath.IsAbs(dir) }) || len(c.Folders) == 0 && c.Hook != "cursor") {
			t.Errorf("%q gives the folders %q", input, c.Folders)
		}
	})
}
