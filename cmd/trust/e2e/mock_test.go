//go:build e2e && linux

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// reply is what the model says once it has no command left to run.
const reply = "The mock has answered."

// readTool, before a path, asks Claude Code for its own file tool in place of a shell command.
const readTool = "Read "

// otherTool, before a name, asks for that tool in place of the shell.
const otherTool = "Call "

// mock is a model, in the four protocols that the agents speak, and an npm registry.
type mock struct {
	// version is the only one that the registry has, of any package.
	version string

	mu sync.Mutex
	// commands are asked for one in each turn, with a pause of thinking before all but the first.
	commands []string
	thinking time.Duration
	// heard holds every request to the model.
	heard strings.Builder
	// credentials holds all that were sent to the registry.
	credentials string
}

func (m *mock) script(thinking time.Duration, commands ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.commands, m.thinking = commands, thinking
	m.heard.Reset()
}

func (m *mock) hasHeard(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Contains(m.heard.String(), text)
}

func (m *mock) wasSent(credential string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Contains(m.credentials, credential)
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if name, ok := strings.CutPrefix(r.URL.Path, "/npm/"); ok {
		m.mu.Lock()
		m.credentials += r.Header.Get("Authorization")
		m.mu.Unlock()
		m.servePackage(w, r, name)
		return
	}
	for _, p := range []struct {
		path, tool, result string
		answer             func(turn int, command string) []string
	}{
		{"/v1/messages", `"Bash"`, `"tool_use_id"`, anthropicEvents},
		{"/v1/chat/completions", `"bash"`, `"tool_call_id"`, chatEvents},
		{"/v1/responses", `"exec_command"`, `"function_call_output"`, responsesEvents},
		{":streamGenerateContent", `"run_shell_command"`, `"functionResponse"`, geminiEvents},
	} {
		if !strings.HasSuffix(r.URL.Path, p.path) {
			continue
		}
		body, _ := io.ReadAll(r.Body)
		turn, command := bytes.Count(body, []byte(p.result)), ""
		m.mu.Lock()
		m.heard.Write(body)
		// A request without the shell tool asks for a title or the like.
		if turn < len(m.commands) && bytes.Contains(body, []byte(p.tool)) {
			command = m.commands[turn]
		}
		thinking := m.thinking
		m.mu.Unlock()
		if turn > 0 && command != "" {
			select {
			case <-time.After(thinking):
			case <-r.Context().Done():
			}
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range p.answer(turn, command) {
			if name, ok := strings.CutPrefix(command, otherTool); ok {
				event = strings.Replace(event, p.tool, `"`+name+`"`, 1)
			}
			var typed struct{ Type string }
			if json.Unmarshal([]byte(event), &typed) == nil && typed.Type != "" {
				fmt.Fprintf(w, "event: %s\n", typed.Type)
			}
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
		return
	}
	http.NotFound(w, r)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func shellInput(command string) string {
	return `{"command":` + quote(command) + `,"description":"A step"}`
}

func anthropicEvents(turn int, command string) []string {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"`+reply+`"}`, "end_turn"
	if command != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":"Bash","input":{}}`, turn)
		delta, stop = `{"type":"input_json_delta","partial_json":`+quote(shellInput(command))+`}`, "tool_use"
	}
	if path, ok := strings.CutPrefix(command, readTool); ok {
		block = strings.Replace(block, "Bash", "Read", 1)
		delta = `{"type":"input_json_delta","partial_json":` + quote(`{"file_path":`+quote(path)+`}`) + `}`
	}
	return []string{
		fmt.Sprintf(`{"type":"message_start","message":{"id":"m%d","type":"message","role":"assistant","model":"m","content":[],`+
			`"usage":{"input_tokens":1,"output_tokens":1}}}`, time.Now().UnixNano()),
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

func chatEvents(turn int, command string) []string {
	delta, stop := `"content":"`+reply+`"`, "stop"
	if command != "" {
		delta, stop = fmt.Sprintf(`"tool_calls":[{"index":0,"id":"c%d","type":"function","function":{"name":"bash","arguments":%s}}]`,
			turn, quote(shellInput(command))), "tool_calls"
	}
	return []string{
		`{"id":"r","choices":[{"index":0,"delta":{"role":"assistant",` + delta + `}}]}`,
		`{"id":"r","choices":[{"index":0,"delta":{},"finish_reason":"` + stop + `"}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`,
		`[DONE]`,
	}
}

func responsesEvents(turn int, command string) []string {
	item := `{"type":"message","role":"assistant","id":"m","content":[{"type":"output_text","text":"` + reply + `"}]}`
	if command != "" {
		item = fmt.Sprintf(`{"type":"function_call","call_id":"c%d","name":"exec_command","arguments":%s}`,
			turn, quote(`{"cmd":`+quote(command)+`,"login":false,"yield_time_ms":30000}`))
	}
	return []string{
		`{"type":"response.created","response":{"id":"r"}}`,
		`{"type":"response.output_item.done","item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"r"}}`,
	}
}

func geminiEvents(_ int, command string) []string {
	part := `{"text":"` + reply + `"}`
	if command != "" {
		part = `{"functionCall":{"name":"run_shell_command","args":` + shellInput(command) + `}}`
	}
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`}
}

// servePackage lets OpenCode and Kilo really install their plugin library, though an empty one.
func (m *mock) servePackage(w http.ResponseWriter, r *http.Request, path string) {
	if strings.HasPrefix(path, "-/") { // an audit, or another service that is no package
		http.NotFound(w, r)
		return
	}
	name, wantsArchive := strings.CutSuffix(path, "/-/package.tgz")
	identity := fmt.Sprintf(`"name":%s,"version":%s`, quote(name), quote(m.version))
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, file := range [][2]string{{"package.json", "{" + identity + "}"}, {"index.js", "module.exports = {}\n"}} {
		_ = files.WriteHeader(&tar.Header{Name: "package/" + file[0], Mode: 0o644, Size: int64(len(file[1]))})
		_, _ = io.WriteString(files, file[1])
	}
	_, _ = files.Close(), zipped.Close()
	if wantsArchive {
		_, _ = w.Write(archive.Bytes())
		return
	}
	sum := sha512.Sum512(archive.Bytes())
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"name":%s,"dist-tags":{"latest":%[2]s},"versions":{%[2]s:{%s,"dist":{"tarball":%s,"integrity":"sha512-%s"}}}}`,
		quote(name), quote(m.version), identity, quote("http://"+r.Host+"/npm/"+name+"/-/package.tgz"), base64.StdEncoding.EncodeToString(sum[:]))
}
