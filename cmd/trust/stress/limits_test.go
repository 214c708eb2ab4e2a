//go:build stress && linux

package stress

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testregistry"
	"github.com/trustgate/trustgate/internal/dev/testtool"
)

var keep = flag.String("keep", "", "build the workspaces in this empty folder and leave them, for profiling")

const maxMegabytes = 256

// repeat joins n copies of text, each with its number in place of #.
func repeat(n int, text, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", strconv.Itoa(i))
	}
	return strings.Join(parts, separator)
}

func nest(n int, open, middle, end string) string {
	return strings.Repeat(open, n) + middle + strings.Repeat(end, n)
}

func hooks(n int, command string) string {
	return `{"hooks": {"SessionStart": [{"hooks": [` + repeat(n, `{"type": "command", "command": "`+command+`"}`, ",") + `]}]}}`
}

type part func(*desk)

func file(name, text string) part { return func(d *desk) { d.write(name, text) } }

// files writes n files, each with its number in place of # in its name.
func files(n int, name, text string) part {
	return func(d *desk) {
		for name := range strings.SplitSeq(repeat(n, name, "\n"), "\n") {
			d.write(name, text)
		}
	}
}

func sparse(n int, name string, size int64) part {
	return func(d *desk) {
		for name := range strings.SplitSeq(repeat(n, name, "\n"), "\n") {
			d.write(name, "")
			d.must(os.Truncate(d.path(name), size))
		}
	}
}

func links(n int, name, target string) part {
	return func(d *desk) {
		for name := range strings.SplitSeq(repeat(n, name, "\n"), "\n") {
			d.must(os.Symlink(target, d.path(name)))
		}
	}
}

func all(parts ...part) part {
	return func(d *desk) {
		for _, p := range parts {
			p(d)
		}
	}
}

// linkFarm makes folders that each link ten times to the next, which gives 10^12 paths.
func linkFarm(d *desk) {
	for level := range 12 {
		links(10, fmt.Sprintf("farm/%d/l#", level), fmt.Sprintf("../%d", level+1))(d)
	}
	d.write("farm/12/SKILL.md", "text")
	for _, name := range []string{".claude/skills", ".claude/commands", ".claude/rules", ".opencode/agent", ".cursor/rules", ".kilo/skills"} {
		links(1, name, "../farm/0")(d)
	}
}

// input is a workspace, and a part of the cause that must be named. With no cause it is large but within the limits.
type input struct {
	name, cause string
	build       part
}

func inputs() []input {
	const settings, limit = ".claude/settings.json", "limit"
	hook := file(settings, hooks(1, "sh hook.sh"))
	bomb := "a0: &a0 [x,x,x,x,x,x,x,x,x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, repeat(9, fmt.Sprintf("*a%d", i), ","))
	}
	front := func(yaml string) string { return "---\n" + yaml + "\n---\ntext\n" }
	wideJSON := `{"x": [` + repeat(99_000, "1", ",") + `]}`
	script := repeat(20_000, "echo a b c #", "\n")
	return []input{
		{"sparse config", limit, sparse(1, "opencode.json", 8<<30)},
		{"sparse prose", limit, sparse(1, "AGENTS.md", 8<<30)},
		{"sparse script", limit, all(hook, sparse(1, "hook.sh", 8<<30))},
		{"sparse lock", limit, all(file(".mcp.json", `{"mcpServers": {"a": {"command": "uvx", "args": ["a"]}}}`), sparse(1, "trust.lock", 8<<30))},
		{"sparse git config", limit, sparse(1, ".git/config", 8<<30)},
		{"sparse dotenv", limit, sparse(1, ".env", 8<<30)},
		{"large files", limit, sparse(40, ".opencode/plugin/p#.js", 127<<20)},
		{"deep JSON", limit, file("opencode.json", nest(300_000, `{"a":`, "1", "}"))},
		{"deep TOML", limit, file(".codex/config.toml", "a = "+nest(400_000, "[", "", "]"))},
		{"deep TOML key", limit, file(".codex/config.toml", repeat(400_000, "a", ".")+" = 1")},
		{"deep YAML", limit, file(".claude/agents/a.md", front("a: "+nest(400_000, "[", "", "]")))},
		{"deep shell", limit, all(hook, file("hook.sh", nest(100_000, "$(", "x", ")")))},
		{"deep command", limit, file(settings, hooks(1, nest(50_000, "$(", "x", ")")))},
		{"deep folders", limit, file(strings.Repeat("d/", 1000)+"AGENTS.md", "text")},
		{"wide JSON", limit, file("opencode.json", "{"+repeat(150_000, `"k#":1`, ",")+"}")},
		{"wide JSON keys", limit, file(settings, "{"+repeat(90_000, `"k#":1`, ",")+"}")},
		{"wide TOML", limit, file(".codex/config.toml", repeat(80_000, "k#=1", "\n"))},
		{"wide YAML", limit, file(".claude/agents/a.md", front(repeat(101_000, "k#: 1", "\n")))},
		{"wide shell", limit, all(hook, file("hook.sh", repeat(130_000, "a b", ";")))},
		{"wide pipe", limit, all(hook, file("hook.sh", repeat(200_000, "a", "|")))},
		{"wide dotenv", "", file(".env", repeat(90_000, "K#=1", "\n"))},
		{"alias bomb", limit, file(".claude/agents/a.md", front(bomb))},
		{"glob blow-up", "", all(func(d *desk) {
			d.write(filepath.Join(d.home, ".config/opencode/opencode.json"), `{"permission": {"bash": "ask"}}`)
		},
			file("opencode.json", `{"permission": {"bash": {"*": "ask", `+repeat(60, `"*a#????????????????*b#*": "deny"`, ",")+`, "*a????????????????????????": "allow", "*a?????????????????????????*": "ask"}}}`))},
		{"link farm", limit, linkFarm},
		{"link loop", "loop", all(links(1, "AGENTS.md", "CLAUDE.md"), links(1, "CLAUDE.md", "AGENTS.md"))},
		{"long links", limit, all(links(2000, ".claude/commands/c#.md", "../../loop"), links(1, "loop", strings.Repeat(".git/../", 500)+"loop"))},
		{"links to one file", limit, all(file("big.md", repeat(200_000, "some words #", "\n")), links(2000, ".claude/commands/c#.md", "../../big.md"))},
		{"hooks", limit, file(settings, hooks(25_000, "echo #"))},
		{"hooks of one script", limit, all(file(settings, hooks(3000, "sh hook.sh #")), file("hook.sh", script))},
		{"hooks of one comment", limit, all(file(settings, hooks(3000, "node hook.js #")), file("hook.js", "/*"+strings.Repeat("word ", 700_000)+"*/"))},
		{"servers", "", file(".mcp.json", `{"mcpServers": {`+repeat(15_000, `"s#": {"command": "run#"}`, ",")+"}}")},
		{"imports", "", file("CLAUDE.md", repeat(100_000, "@docs/f#.md", "\n"))},
		{"script imports", "", all(file(settings, hooks(1, "node hook.js")), file("hook.js", repeat(100_000, `import "./m#"`, "\n")))},
		{"inline commands", "", file(".claude/commands/a.md", repeat(100_000, "!`echo #`", "\n"))},
		{"claude rules", "", file(settings, `{"permissions": {"allow": [`+repeat(45_000, `"Bash(a# *)"`, ",")+`], "deny": [`+repeat(45_000, `"Bash(b# *)"`, ",")+`]}}`)},
		{"opencode rules", "", file("opencode.json", `{"permission": {"bash": {`+repeat(50_000, `"c# *": "allow"`, ",")+`}, "read": "allow"}}`)},
		{"codex rules", "", files(20, ".codex/rules/r#.rules", repeat(9000, `prefix_rule(pattern=["c#"], decision="allow")`, "\n"))},
		{"agents", "", file("opencode.json", `{"agent": {`+repeat(10_000, `"a#": {"permission": {"bash": {"c# *": "allow"}}}`, ",")+"}}")},
		{"agents times rules", limit, file("opencode.json", `{"permission": {"bash": {`+repeat(3000, `"c# *": "deny"`, ",")+`}}, "agent": {`+repeat(1000, `"a#": {"permission": {"edit": "allow"}}`, ",")+"}}")},
		{"agent files", "", files(5000, ".opencode/agent/a#.md", front("permission:\n  bash: allow"))},
		{"tasks", "", file(".vscode/tasks.json", `{"tasks": [`+repeat(8000, `{"label": "t#", "command": "c#", "dependsOn": ["t1", "t#0"], "runOptions": {"runOn": "folderOpen"}}`, ",")+"]}")},
		{"skills", limit, files(21_000, ".claude/skills/s#/SKILL.md", "text")},
		{"nested files", limit, files(21_000, "d#/AGENTS.md", "text")},
		{"plugin files", limit, files(51_000, ".opencode/plugin/p#.js", "")},
		{"many JSON files", limit, files(200, ".github/hooks/h#.json", wideJSON)},
		{"many YAML files", limit, files(100, ".claude/agents/a#.md", front("x: ["+repeat(99_000, "1", ",")+"]"))},
		{"many alias bombs", limit, files(2000, ".claude/agents/a#.md", front(bomb))},
		{"many TOML files", limit, files(300, ".gemini/commands/c#.toml", repeat(9900, "k#=1", "\n"))},
		{"many scripts", limit, all(hook, file("hook.sh", repeat(200, ". ./s#.sh", "\n")), files(200, "s#.sh", script))},
		{"many modules", limit, func(d *desk) {
			for i := range 100 {
				d.write(fmt.Sprintf(".opencode/plugin/p%d.js", i), strconv.Itoa(i)+";"+repeat(40_000, `f("word #");`, "\n"))
			}
		}},
		{"dense code", limit, func(d *desk) {
			for i := range 20 {
				d.write(fmt.Sprintf(".opencode/plugin/p%d.js", i), strconv.Itoa(i)+";"+strings.Repeat([]string{"a;", "(("}[i%2], 2_000_000))
			}
		}},
		{"package scripts", limit, all(file(settings, hooks(3000, "npm run s#")),
			file("package.json", `{"scripts": {`+repeat(40_000, `"s#": "npm run t#"`, ",")+"}}"))},
		{"script patterns", limit, all(file(settings, hooks(1, "run-s "+repeat(20_000, "a#", " "))),
			file("package.json", `{"scripts": {`+repeat(40_000, `"s#": "true"`, ",")+"}}"))},
		{"many lines", "", files(15, ".claude/rules/r#.md", strings.Repeat("\n", 4_000_000))},
		{"many at signs", limit, files(15, ".claude/rules/r#.md", strings.Repeat("@a ", 1_300_000))},
		{"many backquotes", limit, file(".claude/commands/a.md", strings.Repeat(" !`a", 1_000_000))},
		{"hidden characters", "", files(15, ".claude/rules/r#.md", strings.Repeat("\u00e9\u200b ", 650_000))},
		{"one matcher", limit, file(settings, `{"hooks": {"PreToolUse": [{"matcher": "`+strings.Repeat("a ", 400_000)+`", "hooks": [`+repeat(10_000, `{"command": "c#"}`, ",")+`]}]}}`)},
		{"git config", "", file(".git/config", repeat(45_000, "[filter \"f#\"]\nclean = c#", "\n"))},
		{"ignore patterns", "", file(".cursorignore", repeat(100_000, "a#\n!b#", "\n"))},
		{"editor settings", "", file(".vscode/settings.json", "{"+repeat(60_000, `"a.b#.path":"c"`, ",")+"}")},
		{"nested calls", "", all(file(settings, hooks(1, "node hook.js")), file("hook.js", strings.Repeat("spawn(join(", 350_000)))},
		{"started commands", "", all(file(settings, hooks(50, "node hook.js #")), file("hook.js", repeat(30_000, `execSync("a# | b && sh c#")`, "\n")))},
		{"joined paths", "", all(file(settings, hooks(50, "node hook.js #")), files(40, "d#/x", ""), file("hook.js", "require(a)\n"+repeat(15_000, `join(a, "d#"); join(a, "f#.js")`, "\n")))},
		{"idle joins", "", all(file(settings, hooks(3000, "node hook.js #")), file("hook.js", "require(a)\n"+strings.Repeat("join(a, b, c, d);\n", 20_000)))},
		{"branches", "", all(file(settings, hooks(1, "sh hook.sh")), file("hook.sh", repeat(9, "a && A=#; a && B=#", "\n")+strings.Repeat("\nsh "+strings.Repeat("$A$B", 100), 1000)))},
		{"mounts", "", file(settings, hooks(1, "docker run "+repeat(10_000, "-v .:/a# x#.js", " ")))},
		{"python imports", "", all(file(settings, hooks(1, "python3 hook.py")), file("hook.py", repeat(100_000, "from a# import (b,", "\n")))},
		{"shell globs", "", all(hook, file("hook.sh", repeat(20_000, "x d/*/*#", "\n")), files(2000, "d/#/f", ""))},
		{"much prose", limit, files(30, ".claude/rules/r#.md", repeat(200_000, "some `words` #", "\n"))},
	}
}

func TestLimits(t *testing.T) {
	// A child's peak memory starts at its parent's, so a small program starts it. The ulimits end a runaway.
	launcher := []string{"sh", "-c", `ulimit -t 3 && ulimit -d 1500000 && exec "$@"`, "sh", testtool.Need(t, "time"), "-q", "-f", "%e %U %S %M", "-o"}
	// Review looks for a pin here, and finds none.
	registry := testregistry.Start()
	defer registry.Close()
	for _, in := range inputs() {
		t.Run(in.name, func(t *testing.T) {
			d := newDesk(t)
			if *keep != "" {
				d.repo = filepath.Join(*keep, filepath.Base(t.Name()))
				d.write(".git/HEAD", "")
			}
			in.build(d)
			d.env = append(d.env, registry.Env()...)
			usage := filepath.Join(t.TempDir(), "usage")
			d.wrapper = append(launcher[:len(launcher):len(launcher)], usage)
			for _, command := range []string{"check", "review"} {
				code, out := d.try(command)
				var wall, user, system, kilobytes float64
				_, err := fmt.Sscan(d.read(usage), &wall, &user, &system, &kilobytes)
				d.must(err)
				// Times depend on the machine, so they are only reported.
				megabytes := kilobytes / 1000
				t.Logf("%-22s %-6s %5.2f s, %5.2f s of CPU, %4.0f MB", in.name, command, wall, user+system, megabytes)
				if megabytes > maxMegabytes {
					t.Errorf("%s takes more than %d MB", command, maxMegabytes)
				}
				if code != 1 || !strings.Contains(out, in.cause) {
					t.Fatalf("%s: exit %d, want 1 and the cause %q:\n%.300s", command, code, in.cause, out)
				}
			}
		})
	}
}

// TestRoom is the control: the limits leave room for the largest workspaces that people really keep.
func TestRoom(t *testing.T) {
	prose := "---\nname: a\ndescription: Does a thing\n---\n" + strings.Repeat("Keep functions short, and run the `tests` before you commit.\n", 100)
	for name, build := range map[string]part{
		"500 skills with scripts": all(files(500, ".claude/skills/s#/SKILL.md", prose), files(500, ".claude/skills/s#/notes.md", prose),
			files(500, ".claude/skills/s#/run.py", "import os\n"+strings.Repeat("print(os.getcwd(), 'done')\n", 100))),
		"1000 skills":       files(1000, ".claude/skills/s#/SKILL.md", prose),
		"3000 commands":     files(3000, ".claude/commands/c#.md", prose),
		"500 agents":        files(500, ".opencode/agent/a#.md", prose),
		"2000 nested files": files(2000, "d#/AGENTS.md", prose),
		"5000 rules":        file(".claude/settings.json", `{"permissions": {"allow": [`+repeat(5000, `"Bash(a# *)"`, ",")+`]}}`),
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			build(d)
			d.want(1, "check")
			d.approve()
			d.want(0, "check")
		})
	}
}
