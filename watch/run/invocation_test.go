//go:build unix

package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
)

// tree makes files, and folders for names that end in a slash, under a new canonical folder.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	base := userdir.Canonical(t.TempDir())
	for name, content := range files {
		path := filepath.Join(base, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil && strings.HasSuffix(name, "/") {
			err = os.MkdirAll(path, 0o755)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return base
}

func TestFoldersThatAnAgentWillUse(t *testing.T) {
	base := tree(t, map[string]string{
		"here/run/": "", "here/sub/": "", "a/": "", "b/": "", "deep/er/": "", "deep/a/": "", "here/link": "-> ../deep/er",
	})
	t.Setenv("HOME", base)
	for line, want := range map[string]string{
		"opencode":                               "here",
		"opencode ../a":                          "a",
		"/opt/x/OpenCode.exe ../a":               "a",
		"opencode -m sub --pure ../a":            "a",
		"opencode --model=x ../a -c":             "a",
		"opencode --new-flag sub":                "here/sub here",
		"opencode --new-flag x ../a":             "a here",
		"opencode --new-flag run ../a":           "here/run a here",
		"opencode --pure false ../a":             "a here",
		"opencode -- ../a":                       "a here",
		"opencode --project ../a":                "a here",
		"opencode run sub":                       "here",
		"opencode run --dir ../a explain sub":    "a",
		"opencode run --dir=../a":                "a",
		"opencode run --dir ../a --dir ../b":     "a b here",
		"opencode run -- --dir ../a":             "here",
		"opencode run --dir link/../a":           "deep/a",
		"opencode run --attach u --dir /nowhere": "here",
		"opencode mcp list --dir ../a":           "a here",
		"opencode acp --cwd ../a":                "a here",
		"kilocode ../a":                          "a",
		"codex -C ../a":                          "a",
		"codex exec -C../a hi":                   "a",
		"codex -a never exec --cd=../a -":        "a",
		"codex -C ../a mcp list":                 "a here",
		"codex --new x mcp list -C ../a":         "a here",
		"codex --add-dir ../b":                   "here",
		"claude -p sub":                          "here",
		"claude --add-dir ../a ../b -p sub":      "here a b",
		"claude --add-dir=~/a":                   "here a",
		"gemini --include-directories ../a,../b": "here a b",
		"gemini --includeDirectories=../a":       "here a",
		"codewhale --workspace ../a":             "a here",
		"cursor-agent --workspace=../a":          "a here",
		"npx -y opencode-ai@1.2.3 ../a":          "a here",
		"env X=1 codex -C ../a":                  "a here",
		"some-agent --dir ../a":                  "here",
	} {
		inv, err := parseInvocation(agents.Builtin(), strings.Fields(line), filepath.Join(base, "here"))
		if got := strings.ReplaceAll(strings.Join(inv.folders, " "), base+"/", ""); err != nil || got != want {
			t.Errorf("%s: folders %q, error %v; want %q", line, got, err, want)
		}
	}
	if _, err := parseInvocation(agents.Builtin(), words("codex -C missing"), base); err == nil || !strings.Contains(err.Error(), "missing, which -C names") {
		t.Errorf("a missing folder gave %v", err)
	}
}

func TestDotDotAfterALinkedCurrentFolderMeansBothParents(t *testing.T) {
	base := tree(t, map[string]string{"real/here/": "", "real/x/": "", "x/": "", "here": "-> real/here"})
	inv, err := parseInvocation(agents.Builtin(), words("opencode ../x"), filepath.Join(base, "here"))
	if want := []string{base + "/real/x", base + "/x"}; err != nil || !slices.Equal(inv.folders, want) {
		t.Errorf("folders %q, error %v; want %q", inv.folders, err, want)
	}
}

func TestConfigArguments(t *testing.T) {
	base := tree(t, map[string]string{"s.json": "", "m.json": "", "plugin/": ""})
	for line, want := range map[string]string{
		"claude --settings s.json":                  "s.json",
		`claude --settings {"a":1} s.json`:          "",
		"claude --mcp-config s.json m.json -p hi":   "s.json m.json",
		"claude --plugin-dir=plugin":                "plugin",
		"gemini --adminPolicy s.json,m.json":        "s.json m.json",
		"copilot --additional-mcp-config @m.json":   "m.json",
		"codewhale --config ./s.json":               "s.json",
		"claude --append-system-prompt-file s.json": "",
	} {
		inv, err := parseInvocation(agents.Builtin(), strings.Fields(line), base)
		var got []string
		for _, named := range inv.configs {
			got = append(got, strings.TrimPrefix(named.path, base+"/"))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: configs %q, error %v; want %q", line, got, err, want)
		}
	}
	t.Setenv("KILO_CONFIG", "s.json")
	if inv, _ := parseInvocation(agents.Builtin(), words("kilo"), base); !slices.Equal(inv.configs, []namedPath{{"KILO_CONFIG", base + "/s.json"}}) {
		t.Errorf("KILO_CONFIG gave %v", inv.configs)
	}
}

func TestArgumentsThatLeaveTheCheckedFolder(t *testing.T) {
	for line, want := range map[string]string{
		"claude -w":                   "-w||",
		"claude -pw name":             "-w||",
		"claude -p -- -w":             "||",
		"claude --bg hi":              "||--bg",
		"claude -p agents-are-useful": "||",
		"gemini -yw":                  "-w||",
		"kilo --worktree=x":           "--worktree||",
		"kilo pr checkout 1":          "pr||",
		"kilo pr link url":            "||",
		"opencode serve":              "|serve|",
		"opencode --new x serve":      "|serve|",
		"opencode --n x --m y serve":  "|serve|",
		"opencode run serve":          "||",
		"codex -c a=w exec hi":        "||",
		"codex app-server":            "|app-server|",
	} {
		inv, err := parseInvocation(agents.Builtin(), strings.Fields(line), t.TempDir())
		if got := inv.checkout + "|" + inv.server + "|" + inv.elsewhere; err != nil || got != want {
			t.Errorf("%s: %q, error %v; want %q", line, got, err, want)
		}
	}
}

func TestOnlyAsksForHelp(t *testing.T) {
	for line, want := range map[string]bool{
		"claude --version": true, "opencode -v": true, "codex -V": true, "codex exec --help": true, "kilo run -h": true,
		"claude": false, "claude -p --help": false, "claude hi --help": false, "codewhale -v": false,
		"opencode run --version": false, "opencode --help run": false, "sh --version": false,
	} {
		if got := onlyAsksForHelp(agents.Builtin(), strings.Fields(line)); got != want {
			t.Errorf("%s: %v, want %v", line, got, want)
		}
	}
}

func TestLookPath(t *testing.T) {
	base := tree(t, map[string]string{
		"shims/agent": "#!/bin/sh\n" + safeenv.ShimMarker + "\n", "repo/bin/agent": "", "repo/bin/local": "", "bin/agent": "", "link": "-> repo/bin",
	})
	t.Chdir(base)
	t.Setenv("PATH", strings.ReplaceAll("@/shims:repo/bin:@/repo/bin:@/link:@/bin", "@", base))
	for name, want := range map[string]string{"agent": "bin/agent", "shims/agent": "bin/agent", "repo/bin/local": "repo/bin/local"} {
		if got, err := lookPath(name, base+"/repo"); err != nil || got != filepath.Join(base, want) {
			t.Errorf("%s: %q, error %v; want %s", name, got, err, want)
		}
	}
	for name, want := range map[string]string{"local": "the repository could supply", "absent": "not on PATH", "./absent": "no such file"} {
		if _, err := lookPath(name, base+"/repo"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", name, err, want)
		}
	}
}

func FuzzParseInvocation(f *testing.F) {
	f.Add("opencode\x00run\x00--dir=.\x00--\x00x")
	f.Add("claude\x00-pw\x00--add-dir\x00,")
	cwd := f.TempDir()
	f.Fuzz(func(t *testing.T, line string) {
		inv, err := parseInvocation(agents.Builtin(), strings.Split(line, "\x00"), cwd)
		if err == nil && len(inv.folders) == 0 {
			t.Error("nothing would be checked")
		}
	})
}
