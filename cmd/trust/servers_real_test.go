package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

// realServers are published servers, each with a call that works offline and a part of its answer.
var realServers = []struct{ name, launch, call, want string }{
	{"files", filesystemServer + " .", `"read_text_file","arguments":{"path":"note.txt"}`, "heron"},
	{"memory", "@modelcontextprotocol/server-memory@2026.8.31",
		`"create_entities","arguments":{"entities":[{"name":"@NAME@","entityType":"bird","observations":[]}]}`, "bird"},
	{"everything", "@modelcontextprotocol/server-everything@2026.8.31", `"get-sum","arguments":{"a":20,"b":22}`, "42"},
	{"thinking", "@modelcontextprotocol/server-sequential-thinking@2026.8.31",
		`"sequentialthinking","arguments":{"thought":"x","nextThoughtNeeded":false,"thoughtNumber":1,"totalThoughts":1}`, "thoughtHistoryLength"},
	{"browser", "@playwright/mcp@0.0.86 --headless --no-sandbox --isolated --executable-path /usr/bin/chromium-headless-shell",
		`"browser_evaluate","arguments":{"function":"() => 6007 * 7"}`, "42049"},
	{"docs", "@upstash/context7-mcp@4.7.1", `"resolve-library-id","arguments":{"query":"x","libraryName":"x"}`, "/birds/heron"},
}

func TestRealServers(t *testing.T) {
	needRealPins(t)
	testtool.Need(t, "chromium-headless-shell")
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"results": [{"id": "/birds/heron", "title": "Heron", "description": "A bird"}]}`)
	}))
	defer api.Close()
	entries, launches := map[string]any{}, map[string][]string{}
	for _, s := range realServers {
		args := strings.Fields("-y " + s.launch)
		entries[s.name] = map[string]any{"command": "npx", "args": args, "env": map[string]string{"CONTEXT7_API_URL": api.URL}}
		launches[s.name] = append([]string{"trust", "exec", "--", "npx"}, args...)
	}
	config, _ := json.Marshal(map[string]any{"mcpServers": entries})
	d := newDesk(t, map[string]string{"note.txt": "heron", ".mcp.json": string(config)})
	d.withYourRegistry(d.lockAndApprove)
	d.env = append(d.env, "CONTEXT7_API_URL="+api.URL)
	callEach := func(round string) {
		for _, s := range realServers {
			if s.name == "browser" && round == "confined" {
				continue // it listens on a unix socket, which no grant allows
			}
			c := d.connect(launches[s.name]...)
			c.ask("tools/list", "{}", "inputSchema")
			c.ask("tools/call", `{"name":`+strings.ReplaceAll(s.call, "@NAME@", round)+"}", s.want)
			if strings.Contains(c.last, `"isError":true`) {
				t.Errorf("%s, %s: %s", s.name, round, c.last)
			}
			if s.name == "memory" {
				c.ask("tools/call", `{"name":"read_graph","arguments":{}}`, "first")
			}
			c.close()
		}
		d.run("trust", "check")
	}
	callEach("first")

	// A second agent, with more capabilities, gets more tools and causes no review.
	c := d.connectWith(`{"sampling":{},"elicitation":{}}`, launches["everything"]...)
	if !strings.Contains(c.last, `"instructions":"#`) {
		t.Errorf("the instructions did not pass: %s", c.last)
	}
	c.ask("tools/list", "{}", "trigger-sampling-request")
	c.close()
	d.run("trust", "check")

	if runtime.GOOS != "linux" {
		return
	}
	d.approve("--confine")
	c = d.connect(launches["files"]...)
	c.ask("tools/call", `{"name":"write_file","arguments":{"path":"new.txt","content":"x"}}`, "EACCES")
	c.close()
	c = d.connect(launches["docs"]...)
	c.ask("tools/call", `{"name":"resolve-library-id","arguments":{"query":"x","libraryName":"x"}}`, "rror")
	c.close()
	for name, grant := range map[string]string{"files": "--write " + d.repo, "docs": "--host " + api.Listener.Addr().String()} {
		if out := d.run("trust", "grant", name); !strings.Contains(out, "trust grant "+name+" "+grant+"\n") {
			t.Errorf("the refusal does not lead to %s:\n%s", grant, out)
		}
		d.run(append([]string{"trust", "grant", name}, strings.Fields(grant)...)...)
	}
	callEach("confined")
	c = d.connect(launches["files"]...)
	c.ask("tools/call", `{"name":"write_file","arguments":{"path":"note.txt","content":"x"}}`, "Successfully")
	c.close()
}

func TestRealPythonServerConfined(t *testing.T) {
	needRealPins(t)
	python := os.Getenv("MCP_PYTHON")
	if python == "" || runtime.GOOS != "linux" {
		t.Skip("set MCP_PYTHON to a Python that has the package mcp, on Linux")
	}
	d := newDesk(t, map[string]string{"note.txt": "heron", "server.py": `from mcp.server.fastmcp import FastMCP
server = FastMCP("notes")
@server.tool()
def read(path: str) -> str:
    return open(path).read()
server.run()
`, ".mcp.json": `{"mcpServers": {"notes": {"command": ` + strconv.Quote(python) + `, "args": ["server.py"]}}}`})
	d.write(filepath.Join(d.home, "key"), "the key")
	for _, round := range []struct{ flag, want string }{{"--replace", "the key"}, {"--confine", "Permission denied"}} {
		d.approve(round.flag)
		c := d.connect("trust", "exec", "--", python, "server.py")
		c.ask("tools/call", `{"name":"read","arguments":{"path":"note.txt"}}`, "heron")
		c.ask("tools/call", `{"name":"read","arguments":{"path":"`+d.home+`/key"}}`, round.want)
		c.close()
	}
}

// BenchmarkConfinedServer starts the filesystem server in four ways, in turns, so that load slows all alike. Each
// sandbox is held against the same start without it.
func BenchmarkConfinedServer(b *testing.B) {
	srt := testtool.Need(b, "srt")
	entry := func(dir string) string {
		return `{"command": "npx", "args": ["-y", "` + filesystemServer + `", "` + dir + `"]}`
	}
	d := newDesk(b, map[string]string{".mcp.json": `{"mcpServers": {"free": ` + entry(".") + `, "confined": ` + entry("./") + "}}"})
	d.withYourRegistry(d.lockAndApprove)
	d.approve("--confine")
	d.run("trust", "grant", "free", "--unconfine")
	program, _ := filepath.Glob(filepath.Join(d.home, ".local/share/trust/store/*/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"))
	d.write(filepath.Join(d.home, ".srt-settings.json"),
		`{"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}`)
	ways := []string{"trust exec -- npx -y " + filesystemServer + " .", "trust exec -- npx -y " + filesystemServer + " ./",
		"node " + program[0] + " .", srt + " node " + program[0] + " ."}
	var times [4][]time.Duration
	var memory [4]float64
	for b.Loop() {
		for i, way := range ways {
			start := time.Now()
			c := d.connect(strings.Fields(way)...)
			times[i] = append(times[i], time.Since(start))
			memory[i] += wrapperMegabytes(strconv.Itoa(c.process.Process.Pid))
			c.close()
		}
	}
	b.ReportMetric(median(times[0]), "unconfined-ms")
	b.ReportMetric(median(times[1])/median(times[0]), "confined-ratio")
	b.ReportMetric(median(times[3])/median(times[2]), "srt-ratio")
	b.ReportMetric((memory[1]-memory[0])/float64(b.N), "confined-added-MB")
	b.ReportMetric(memory[3]/float64(b.N), "srt-added-MB")
}

// wrapperMegabytes is the proportional memory of a process and its descendants, without the server itself.
func wrapperMegabytes(pid string) (total float64) {
	command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	if words := strings.Split(string(command), "\x00"); len(words) > 1 && strings.HasSuffix(words[1], "dist/index.js") {
		return 0
	}
	rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	_, rest, _ := strings.Cut(string(rollup), "Pss:")
	_, _ = fmt.Sscan(cmp.Or(rest, "0"), &total)
	total /= 1024
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += wrapperMegabytes(child)
		}
	}
	return total
}
