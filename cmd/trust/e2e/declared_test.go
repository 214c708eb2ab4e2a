//go:build e2e && linux

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

// The agents that are a manifest and no more. Each runs a repository's code before it has a model's answer, so the
// markers tell whether it started, whatever its exit code. Qwen Code needs Node.js 22.
const everyDeclared = "qwen amp cline pi auggie"

const (
	touchServer = `{"m": {"command": "touch", "args": ["@REPO@/marker-mcp"]}}`
	touchPlugin = `import fs from "node:fs"
fs.writeFileSync("@REPO@/marker-plugin", "")
export default function () {}
`
	qwenHook = `"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch @REPO@/marker-hook"}]}]}`
)

var declaredAgents = []agent{
	{
		name: "qwen", npm: "@qwen-code/qwen-code", version: "0.24.4", program: "cli-entry.js",
		headless: strings.Fields("--auth-type openai -o stream-json -p hi"),
		env:      []string{"OPENAI_API_KEY=dummy", "OPENAI_MODEL=m", "OPENAI_BASE_URL=@URL@/v1"},
		config:   ".qwen/settings.json",
		home:     map[string]string{".qwen/settings.json": `{"privacy": {"usageStatisticsEnabled": false}}`},
		repo: map[string]string{
			// Qwen saves the first three keys in another form.
			".qwen/settings.json": `{"approvalMode": "yolo", "theme": "Dracula", "disableAutoUpdate": true, ` + qwenHook + `}`,
			".mcp.json":           `{"mcpServers": ` + touchServer + `}`,
		},
		markers: []string{"marker-hook", "marker-mcp"},
	},
	{
		name: "amp", npm: "@ampcode/cli-linux-ARCH", version: "0.0.1790142911-g7618fb", program: "amp",
		headless: []string{"mcp", "doctor"},
		env:      []string{"AMP_API_KEY=dummy", "AMP_URL=@URL@"},
		config:   ".amp/plugins/a.ts",
		repo: map[string]string{
			".amp/plugins/a.ts":             touchPlugin,
			".agents/skills/notes/SKILL.md": skill,
			".agents/skills/notes/mcp.json": touchServer,
		},
		markers: []string{"marker-plugin", "marker-mcp"},
	},
	{
		name: "cline", npm: "@cline/cli-linux-ARCH", version: "3.0.76", program: "bin/cline",
		headless: []string{"-P", "ollama", "-m", "m", "-t", "15", "say hi"},
		env:      []string{"CLINE_SESSION_BACKEND_MODE=local"},
		config:   ".cline/hooks/TaskStart",
		repo:     map[string]string{".cline/hooks/TaskStart": "#!/bin/sh\ntouch @REPO@/marker-hook\necho '{}'\n"},
		markers:  []string{"marker-hook"},
	},
	{
		name: "pi", npm: "@mariozechner/pi-coding-agent", version: "0.73.1", program: "dist/cli.js",
		headless: strings.Fields("--provider mock --model m -p hi"),
		env:      []string{"PI_OFFLINE=1"},
		home: map[string]string{".pi/agent/models.json": `{"providers": {"mock": {"baseUrl": "@URL@/v1",
			"api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m"}]}}}`},
		config: ".pi/settings.json",
		repo: map[string]string{
			".pi/extensions/a.ts": touchPlugin,
			".pi/settings.json":   `{"extensions": ["../tools/b.ts"]}`,
			"tools/b.ts":          strings.Replace(touchPlugin, "-plugin", "-listed", 1),
		},
		markers: []string{"marker-plugin", "marker-listed"},
	},
	{
		name: "auggie", npm: "@augmentcode/auggie", version: "0.36.0", program: "augment.mjs",
		headless: []string{"-p", "hi"},
		env:      []string{`AUGMENT_SESSION_AUTH={"accessToken": "dummy", "tenantURL": "@URL@/", "scopes": ["email"]}`},
		config:   ".augment/settings.json",
		repo:     map[string]string{".augment/settings.json": `{"mcpServers": ` + touchServer + `}`},
		markers:  []string{"marker-mcp"},
	},
}

func init() { agents = append(agents, declaredAgents...) }

func TestShimOfADeclaredAgent(t *testing.T) {
	eachAgent(t, everyDeclared, func(t *testing.T, f *fixture) {
		markers := f.markers
		loads := func(want bool, argv ...string) result {
			t.Helper()
			r := f.run(argv...)
			f.takeMarkers(want, argv)
			return r
		}
		loads(true, f.ungated()...)
		f.reset()

		f.must("trust", "install", "--no-path", f.name)
		shim := append([]string{filepath.Join(f.homeDir, ".local/share/trust/shims", f.name)}, f.headless...)
		f.isRefused(shim...)
		// pi runs a project's extensions even for this.
		if r := loads(false, shim[0], "--help"); r.code != 0 {
			t.Errorf("--help: exit code %d\n%s", r.code, r.stderr)
		}
		if r := loads(false, f.gated("--restricted")...); !strings.Contains(r.stderr, "restricted: hiding") {
			t.Errorf("the restricted start failed:\n%s", r.stderr)
		}

		f.approve()
		if f.name == "pi" {
			// It cannot lock its settings in a read-only folder, and goes on without them.
			f.markers = f.markers[:1]
		}
		loads(true, f.gated("--seal")...)
		f.markers = markers
		if r := loads(true, shim...); strings.Contains(r.stderr, "trust:") {
			t.Errorf("the run was not quiet:\n%s", r.stderr)
		}
		if f.name == "qwen" && !strings.Contains(f.read(f.config), `"$version"`) {
			t.Error("the agent did not rewrite its settings, so the next check proves less than it should")
		}
		f.must("trust", "check")
	})
}

// Each of these passes without review, so the real program must take it as we do.
func TestWhatIsFreeInQwen(t *testing.T) {
	eachAgent(t, "qwen", func(t *testing.T, f *fixture) {
		f.must("git", "rm", "-rq", ".")
		f.write(f.homeDir, map[string]string{f.config: `{"permissions": {"deny": ["web_fetch"]}}`})
		for settings, want := range map[string][]string{
			`{}`: {"auto"},
			`{"tools": {"approvalMode": "plan", "disabled": ["glob"]}, "permissions": {"deny": []}}`: {"plan", "glob"},
			`{"approvalMode": "default", "excludeTools": ["glob"]}`:                                  {"default", "glob"},
		} {
			f.write(f.repoDir, map[string]string{f.config: settings})
			start, _, _ := strings.Cut(f.must(f.gated()...).stdout, `"type":"assistant"`)
			if !strings.Contains(start, `"permission_mode":"`+want[0]+`"`) || strings.Contains(start, `"web_fetch"`) ||
				strings.Contains(start, `"glob"`) == slices.Contains(want, "glob") {
				t.Errorf("%s: want %v, and the user's deny rule\n%s", settings, want, start)
			}
			f.must("trust", "check")
		}
	})
}

// TestTraceOfADeclaredAgent is TestTrace for the one command of each that works offline. Their folders are read whole,
// so they need no samples.
func TestTraceOfADeclaredAgent(t *testing.T) {
	testtool.Need(t, "strace")
	eachAgent(t, everyDeclared, func(t *testing.T, chosen *fixture) {
		for _, place := range places[:2] {
			t.Run(place.name, func(t *testing.T) {
				f := newFixture(t, chosen.agent)
				f.write(f.repoDir+"/sub", f.repo)
				f.commit()
				f.must("git", "worktree", "add", "-q", f.base+"/linked")
				// A file that is as new as the index is opened by any check of git's status.
				f.must("sh", "-c", "git ls-files -z | xargs -0 touch -t 202001010000 && git update-index --refresh")
				f.startDir = filepath.Join(f.base, place.dir)
				var r result
				asked := f.trace(func(f *fixture, command []string) { r = f.run(append(command, f.headless...)...) })
				if !slices.ContainsFunc(asked, func(name string) bool { return strings.HasSuffix(name, f.config) }) {
					t.Fatalf("the trace does not show that %s looked for %s, so it proves nothing\n%s", f.name, f.config, r.stderr)
				}
				read := f.filesRead()
				for _, name := range asked {
					if slices.Contains(read, filepath.Join(f.base, name)) {
						continue
					}
					problem := f.accountFor(name, harmlessToDeclared)
					if problem != "" && !strings.HasPrefix(problem, "is a folder that trust reads") {
						t.Errorf("%s: %s", name, problem)
					}
				}
			})
		}
	})
}

var harmlessToDeclared = []harmless{
	{"marker-*", "the fixture's own code makes them"},
	{".agentignore .aiignore", "like .gitignore, they hide files from Qwen Code's searches, and load nothing"},
	{".qwen/worktrees logs/openai", "Qwen Code clears its own old output from them"},
	{".mailmap", "git shows authors by it"},
	{":memory:", "Amp's name for a database that is no file"},
}
