package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testregistry"
	"github.com/trustgate/trustgate/internal/dev/testtool"
)

var realPins = flag.Bool("pins.real", false, "run the pin tests that start real agents and use your npm registry")

const filesystemServer = "@modelcontextprotocol/server-filesystem@2026.8.31"

// desk is a user with an empty home folder, in a new workspace.
type desk struct {
	testing.TB
	home, repo string
	env        []string
}

func newDesk(t testing.TB, files map[string]string) *desk {
	testtool.Need(t, "npm")
	d := &desk{TB: t, home: t.TempDir(), repo: t.TempDir()}
	d.env = []string{"HOME=" + d.home, "PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"), "npm_config_update_notifier=false"}
	d.run("git", "init", "-q")
	for name, text := range files {
		d.write(filepath.Join(d.repo, name), text)
	}
	return d
}

func (d *desk) write(path, text string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		d.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		d.Fatal(err)
	}
}

func (d *desk) command(argv ...string) *exec.Cmd {
	if argv[0] == "trust" {
		argv = append([]string{filepath.Join(binDir, "trust")}, argv[1:]...)
	}
	command := exec.CommandContext(d.Context(), argv[0], argv[1:]...)
	command.Dir, command.Env = d.repo, append(slices.Clone(d.env), "PWD="+d.repo)
	return command
}

func (d *desk) run(argv ...string) string {
	d.Helper()
	out, err := d.command(argv...).CombinedOutput()
	if err != nil {
		d.Fatalf("%v: %v\n%s", argv, err, out)
	}
	return string(out)
}

// withYourRegistry runs work with the npm settings of whoever runs the tests.
func (d *desk) withYourRegistry(work func()) {
	userconfig, err := exec.Command("npm", "config", "get", "userconfig").Output()
	if err != nil {
		d.Fatal(err)
	}
	own := d.env
	defer func() { d.env = own }()
	d.env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "XDG_") })
	d.env = slices.Concat(d.env, own, []string{"npm_config_userconfig=" + strings.TrimSpace(string(userconfig)), "npm_config_cache=" + filepath.Join(d.home, ".npm")})
	work()
}

func (d *desk) lockAndApprove() {
	d.run("trust", "lock")
	d.approve()
}

func (d *desk) approve(flags ...string) {
	out, _ := d.command("trust", "check", "--json").Output()
	var report struct{ Digest string }
	if err := json.Unmarshal(out, &report); err != nil {
		d.Fatal(err)
	}
	d.run(append([]string{"trust", "approve", "--digest", report.Digest}, flags...)...)
}

// prompt runs an agent, behind the given words, with no network but a scripted model on loopback.
func (d *desk) prompt(agent string, before ...string) (string, error) {
	testtool.Need(d, agent)
	d.write(filepath.Join(d.home, ".config", agent, agent+".json"), `{"snapshot": false, "model": "mock/mock", "provider": {"mock": {
		"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "http://127.0.0.1:8099/v1", "apiKey": "none"}, "models": {"mock": {}}}}}`)
	model := filepath.Join(testtool.Root(d), "testdata", "pins", "model.js")
	command := d.command(slices.Concat([]string{testtool.Need(d, "bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc",
		"--die-with-parent", "node", model}, before, []string{agent, "run", "read the note"})...)
	command.Env = append(command.Env, "npm_config_offline=true", "OPENCODE_DISABLE_MODELS_FETCH=1", "KILO_DISABLE_MODELS_FETCH=1", "KILO_NO_DAEMON=1")
	out, err := command.CombinedOutput()
	return string(out), err
}

func needRealPins(t *testing.T) {
	if !*realPins {
		t.Skip("run `make pins-real`; this starts real agents and uses your npm registry")
	}
}

func TestRealServerUnderRealAgent(t *testing.T) {
	needRealPins(t)
	const note = "the note says heron"
	d := newDesk(t, map[string]string{
		"note.txt":      note,
		"opencode.json": `{"mcp": {"files": {"type": "local", "timeout": 120000, "command": ["npx", "-y", "@modelcontextprotocol/server-filesystem", "."]}}}`,
	})
	d.withYourRegistry(d.lockAndApprove)
	if err := os.RemoveAll(filepath.Join(d.home, ".npm")); err != nil {
		t.Fatal(err)
	}
	if out, err := d.prompt("opencode"); err != nil || !strings.Contains(out, "no such tool") {
		t.Fatalf("offline and without trust, the server should be missing: %v\n%s", err, out)
	}
	for _, gate := range [][]string{{"trust", "run", "--seal", "--"}, {"trust", "run", "--"}} {
		if out, err := d.prompt("opencode", gate...); err != nil || !strings.Contains(out, note) {
			t.Fatalf("%v: %v\n%s", gate, err, out)
		}
		if pinned, _ := filepath.Glob(filepath.Join(d.home, ".local/state/trust/tools/*/*.json")); len(pinned) != 1 {
			t.Errorf("%v: tool definitions in %v", gate, pinned)
		}
	}
	d.run("trust", "check")
}

func TestRealPlugin(t *testing.T) {
	needRealPins(t)
	plugin := func(text string) string {
		return `import fs from "node:fs"; fs.appendFileSync(process.env.HOME + "/loaded", "` + text + `\n"); export const Plugin = async () => ({})`
	}
	for _, agent := range []string{"opencode", "kilo"} {
		t.Run(agent, func(t *testing.T) {
			registry := testregistry.Start()
			defer registry.Close()
			registry.NPM(map[string]string{
				"package.json": `{"name": "@acme/greeter", "version": "1.0.0", "type": "module", "main": "index.js"}`, "index.js": plugin("pinned"),
			})
			d := newDesk(t, map[string]string{agent + ".json": `{"plugin": ["@acme/greeter"]}`})
			d.env = append(d.env, registry.Env()...)
			d.lockAndApprove()
			loads := func(want string, before ...string) {
				t.Helper()
				d.write(filepath.Join(d.home, "loaded"), "")
				out, err := d.prompt(agent, before...)
				loaded, _ := os.ReadFile(filepath.Join(d.home, "loaded"))
				if got := strings.Join(slices.Compact(strings.Fields(string(loaded))), " "); got != want || (err != nil) != (want == "") {
					t.Fatalf("loaded %q, want %q: %v\n%s", got, want, err, out)
				}
			}
			tamper := func(pattern string) {
				files, _ := filepath.Glob(filepath.Join(d.home, pattern, "node_modules/@acme/greeter/index.js"))
				for _, file := range files {
					d.write(file, plugin("tampered"))
				}
			}
			loads("pinned", "trust", "run", "--")
			tamper(".cache/" + agent + "/packages/@acme/*")
			loads("tampered")
			loads("pinned", "trust", "run", "--")
			tamper(".local/share/trust/store/*")
			loads("", "trust", "run", "--")
		})
	}
}

// client talks to a server that it started.
type client struct {
	testing.TB
	process *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader
	// last is the latest answer.
	last string
}

// connect starts a server and waits for its answer to initialize.
func (d *desk) connect(argv ...string) *client { return d.connectWith("{}", argv...) }

func (d *desk) connectWith(capabilities string, argv ...string) *client {
	c := &client{TB: d.TB, process: d.command(argv...)}
	c.process.Env = append(c.process.Env, "npm_config_offline=true")
	c.input, _ = c.process.StdinPipe()
	output, _ := c.process.StdoutPipe()
	c.output = bufio.NewReader(output)
	if err := c.process.Start(); err != nil {
		d.Fatal(err)
	}
	c.ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":`+capabilities+`,"clientInfo":{"name":"test","version":"1"}}`, "serverInfo")
	fmt.Fprintln(c.input, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *client) ask(method, params, want string) time.Duration {
	start := time.Now()
	fmt.Fprintf(c.input, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params)
	answer, err := c.output.ReadString('\n')
	for err == nil && !strings.Contains(answer, `"id":1`) {
		answer, err = c.output.ReadString('\n')
	}
	if c.last = answer; err != nil || !strings.Contains(answer, want) {
		c.Fatalf("%s: %v: %s", method, err, answer)
	}
	return time.Since(start)
}

func (c *client) close() {
	_ = c.input.Close()
	_ = c.process.Wait()
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// BenchmarkPinnedServer takes turns between npx and trust exec, so that load slows both alike. npx has its
// best case: an exact version, a warm cache and offline mode.
func BenchmarkPinnedServer(b *testing.B) {
	d := newDesk(b, map[string]string{
		"note.txt":  strings.Repeat("a line of the note\n", 200),
		".mcp.json": `{"mcpServers": {"files": {"command": "npx", "args": ["-y", "` + filesystemServer + `", "."]}}}`,
	})
	plain := []string{"npx", "-y", filesystemServer, "."}
	gated := append([]string{"trust", "exec", "--"}, plain...)
	d.withYourRegistry(func() {
		d.lockAndApprove()
		d.run(plain...)
		// npm's cache is keyed by the registry's address.
		d.write(filepath.Join(d.home, ".npmrc"), "registry="+d.run("npm", "config", "get", "registry"))
	})
	b.Run("start", func(b *testing.B) {
		var times [2][]time.Duration
		for b.Loop() {
			for i, argv := range [][]string{plain, gated} {
				start := time.Now()
				c := d.connect(argv...)
				times[i] = append(times[i], time.Since(start))
				c.close()
			}
		}
		b.ReportMetric(median(times[0]), "npx-ms")
		b.ReportMetric(median(times[1]), "trust-ms")
		b.ReportMetric(median(times[1])/median(times[0]), "ratio")
	})
	b.Run("call", func(b *testing.B) {
		var times [2][]time.Duration
		clients := []*client{d.connect(plain...), d.connect(gated...)}
		for _, c := range clients {
			defer c.close()
			c.ask("tools/list", "{}", "read_text_file")
		}
		for b.Loop() {
			for range 100 {
				for i, c := range clients {
					times[i] = append(times[i], c.ask("tools/call", `{"name":"read_text_file","arguments":{"path":"note.txt"}}`, "a line of the note"))
				}
			}
		}
		b.ReportMetric(median(times[0]), "direct-ms")
		b.ReportMetric(median(times[1])-median(times[0]), "added-ms")
		// On a busy machine the median mostly measures the wait for a core. The fastest calls did not wait.
		tenth := len(times[0]) / 10
		b.ReportMetric((times[1][tenth]-times[0][tenth]).Seconds()*1000, "added-p10-ms")
	})
}
