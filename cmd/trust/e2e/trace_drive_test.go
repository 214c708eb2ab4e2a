//go:build e2e && linux

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool/tmux"
)

// Each driver gets the agent's command under strace, and adds the arguments for one way of using the agent.

func driveRun(f *fixture, command []string) {
	if r := f.must(append(command, f.headless...)...); !strings.Contains(r.stdout, reply) {
		f.t.Fatalf("the agent gave no answer\n%s%s", r.stdout, r.stderr)
	}
}

// inTerminal starts the full-screen interface with arguments that give it a first prompt.
func inTerminal(args string) func(*fixture, []string) {
	return func(f *fixture, command []string) {
		// The pane, and the agent in it, end with this subtest.
		answered := false
		f.t.Run("terminal", func(t *testing.T) {
			pane := tmux.Start(t, f.startDir, f.environment)
			pane.Enter(strings.Join(command, " ") + " " + args)
			pane.Await(reply)
			answered = true
		})
		if !answered {
			f.t.FailNow()
		}
	}
}

// server is an agent that runs until it is stopped.
type server struct {
	*fixture
	input  io.Writer
	output *bufio.Scanner
	stop   func()
}

func (f *fixture) startServer(argv []string) *server {
	ctx, cancel := context.WithTimeout(f.t.Context(), 5*time.Minute)
	command := exec.CommandContext(ctx, "env", argv...)
	command.Dir, command.Env, command.SysProcAttr = f.startDir, f.environment, &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	input, err := command.StdinPipe()
	f.check(err)
	output, err := command.StdoutPipe()
	f.check(err)
	f.check(command.Start())
	s := &server{f, input, bufio.NewScanner(output), func() { cancel(); _ = command.Wait() }}
	s.output.Buffer(nil, 16<<20)
	return s
}

// await returns the first group of the next line of output that matches.
func (s *server) await(pattern string) string {
	var skipped []string
	for wanted := regexp.MustCompile(pattern); s.output.Scan(); skipped = append(skipped, s.output.Text()) {
		if match := wanted.FindStringSubmatch(s.output.Text()); match != nil {
			return match[len(match)-1]
		}
		if strings.Contains(s.output.Text(), `"error":{"code"`) {
			s.t.Fatalf("the server refused a request: %s", s.output.Text())
		}
	}
	s.t.Fatalf("the server ended with no line that matches %s\n%s", pattern, strings.Join(skipped, "\n"))
	return ""
}

// exchange is a JSON-RPC request, and a pattern for its answer. In the parameters, @DIR@ is the start folder, and
// @LAST@ is what the pattern before matched.
type exchange struct{ method, params, answer string }

// overRPC starts a server that speaks JSON-RPC on its standard streams.
func overRPC(args string, exchanges ...exchange) func(*fixture, []string) {
	return func(f *fixture, command []string) {
		s, last := f.startServer(slices.Concat(command, strings.Fields(args))), ""
		defer s.stop()
		for id, e := range exchanges {
			params := strings.NewReplacer("@DIR@", f.startDir, "@LAST@", last).Replace(e.params)
			_, err := fmt.Fprintf(s.input, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id+1, e.method, params)
			f.check(err)
			last = s.await(e.answer)
		}
	}
}

// overACP starts a server of the Agent Client Protocol, which editors speak.
func overACP(args string) func(*fixture, []string) {
	return overRPC(args,
		exchange{"initialize", `{"protocolVersion":1,"clientCapabilities":{}}`, `"result"`},
		exchange{"session/new", `{"cwd":"@DIR@","mcpServers":[]}`, `"result".*?"sessionId":"([^"]+)"`},
		exchange{"session/prompt", `{"sessionId":"@LAST@","prompt":[{"type":"text","text":"hi"}]}`, reply})
}

// overHTTP starts the server of OpenCode or Kilo, and prompts it.
func overHTTP(f *fixture, command []string) {
	s := f.startServer(append(command, "serve", "--hostname", "127.0.0.1", "--port", "0"))
	defer s.stop()
	address := s.await(`http://127\.0\.0\.1:\d+`)
	post := func(path, body string) []byte {
		response, err := http.Post(address+path, "application/json", strings.NewReader(body))
		f.check(err)
		defer response.Body.Close()
		data, err := io.ReadAll(response.Body)
		f.check(err)
		return data
	}
	var session struct{ ID string }
	f.check(json.Unmarshal(post("/session", "{}"), &session))
	answer := post("/session/"+session.ID+"/message", `{"parts":[{"type":"text","text":"hi"}]}`)
	if !strings.Contains(string(answer), reply) {
		f.t.Fatalf("the server gave no answer: %s", answer)
	}
}
