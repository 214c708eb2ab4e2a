//go:build oracle

package opencode

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// generator writes random config. It draws from few names, so that layers collide.
type generator struct {
	*rand.Rand
	fork fork
}

func (g generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) word(words string) string { return g.pick(strings.Fields(words)...) }

// object writes up to most members, as text, so that keys can repeat and keep their order.
func (g generator) object(most int, member func() (key, value string)) string {
	var members []string
	for range g.IntN(most) + min(1, g.IntN(12)) {
		key, value := member()
		members = append(members, strconv.Quote(key)+": "+value)
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func (g generator) action() string {
	if g.fork == kilo && g.chance(8) {
		return "null"
	}
	return strconv.Quote(g.word("allow ask deny"))
}

func (g generator) permission() string {
	if g.chance(8) {
		return g.action()
	}
	return g.object(4, func() (string, string) {
		if g.chance(20) {
			return g.word("webfetch question todowrite doom_loop websearch"), g.action()
		}
		tool := g.word("* * bash bash bash edit edit read task external_directory skill gr?p e* docs_* write repo_clone 7")
		if g.chance(50) {
			return tool, g.action()
		}
		return tool, g.object(4, func() (string, string) {
			return g.pick("*", "*", "git *", "git push *", "rm *", "cat *", "*.env", "*.md", "src/*", `src\gen\*`, "general", "2024", "10", "01",
				"~/.ssh/*", "$HOME/notes/*", "~", "~/.local/share/"+string(g.fork)+"/tool-output/*"), g.action()
		})
	})
}

func (g generator) tools() string {
	return g.object(3, func() (string, string) {
		return g.word("bash write edit patch webfetch read * docs_* 3"), strconv.FormatBool(g.chance(50))
	})
}

func (g generator) agentName() string {
	return g.word("build build code plan plan explore general ask debug orchestrator title review review docs 5")
}

// definition gives the fields of an agent. Their values are JSON, which is YAML too.
func (g generator) definition() [][2]string {
	var fields [][2]string
	for _, field := range []struct {
		percent    int
		key, value string
	}{
		{65, "permission", g.permission()}, {25, "tools", g.tools()}, {30, "mode", strconv.Quote(g.word("primary primary subagent all"))},
		{12, "disable", g.word("true true false")}, {12, "hidden", g.word("true false")},
		{15, "steps", g.word("5 50")}, {10, "maxSteps", g.word("7 70")}, {20, "description", `"An agent"`},
	} {
		if g.chance(field.percent) {
			fields = append(fields, [2]string{field.key, field.value})
		}
	}
	g.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	return fields
}

func (g generator) agents() string {
	return g.object(3, func() (string, string) {
		var members []string
		for _, field := range g.definition() {
			members = append(members, fmt.Sprintf("%q: %s", field[0], field[1]))
		}
		return g.agentName(), "{" + strings.Join(members, ", ") + "}"
	})
}

func (g generator) config(ofProject bool) string {
	var members []string
	add := func(percent int, key, value string) {
		if g.chance(percent) {
			members = append(members, fmt.Sprintf("%q: %s", key, value))
		}
	}
	add(80, "permission", g.permission())
	add(25, "tools", g.tools())
	add(45, "agent", g.agents())
	add(12, "mode", g.agents())
	add(8, "default_agent", strconv.Quote(g.word("plan build review")))
	add(12, "mcp", fmt.Sprintf(`{%q: {"enabled": false}}`, g.word("docs external my.server")))
	add(6, "shared_agent_board", g.word("true false"))
	add(6, "agents", fmt.Sprintf(`{%q: {"mode": %q, "disabled": %t}}`, g.agentName(), g.word("primary subagent"), g.chance(50)))
	if ofProject && g.fork == kilo {
		// For most of these, Kilo skips the whole file.
		add(3, "logLevel", strconv.Quote(g.word("INFO verbose")))
		add(3, "model", strconv.Quote(g.pick("{env:MODEL}", "{file:./absent}")))
		add(3, "compaction", g.pick(`{"auto": "yes"}`, `{"reserved": -1}`, `{"reserved": 0}`, `{"threshold_percent": 101}`))
	}
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	text := "{\n" + strings.Join(members, ",\n")
	if len(members) > 0 && g.chance(20) {
		text += ", // a comment"
	}
	return text + "\n}\n"
}

// agentFile gives the name and the text of a Markdown agent.
func (g generator) agentFile(folder string) (string, string) {
	text := "---\n"
	if g.chance(15) {
		text += "name: " + g.word("build plan review") + "\n"
	}
	for _, field := range g.definition() {
		// YAML takes no repeated key.
		if !repeatsKey(field[1]) {
			text += field[0] + ": " + field[1] + "\n"
		}
	}
	if g.fork == kilo && g.chance(6) {
		text += "color: " + g.word("blue accent") + "\n"
	}
	return folder + "/" + g.word("agent agents agents mode") + "/" + g.agentName() + ".md", text + "---\nA prompt.\n"
}

func (g generator) ignoreFile() string {
	text := "# generated\n"
	for range g.IntN(4) {
		text += g.word("secrets/ /build **/gen/** *.env !*.md !secrets/ a/**/b 2024 *") + g.pick("\n", "\r\n")
	}
	return text
}

func (g generator) modesFile() string {
	text := "customModes:\n"
	for range 1 + g.IntN(2) {
		groups := g.pick("", "read", "read, edit", "browser, mcp", `read, [edit, {fileRegex: "\\.md$"}]`, "command, webfetch")
		text += fmt.Sprintf("  - {slug: %s, name: Mode, roleDefinition: A role., groups: [%s]}\n", g.word("review docs code plan general"), groups)
	}
	return text
}

// tree is files by their path.
type tree map[string]string

func (g generator) folder(files tree, folder string, percent int, ofProject bool) {
	if g.chance(percent) {
		files[folder+"/"+g.pick(g.fork.fileNames()...)] = g.config(ofProject)
	}
	if g.chance(percent / 3) {
		files[folder+"/"+g.pick(g.fork.fileNames()...)] = g.config(ofProject)
	}
	if g.chance(percent) {
		name, text := g.agentFile(folder)
		files[name] = text
	}
}

// user gives a home folder and an environment.
func (g generator) user() (tree, map[string]string) {
	global := ".config/" + string(g.fork)
	files, env := tree{global + "/" + string(g.fork) + ".json": g.config(false)}, map[string]string{}
	g.folder(files, global, 45, false)
	g.folder(files, g.pick(g.fork.folderNames()...), 25, false)
	if g.chance(15) {
		env[g.fork.variable("CONFIG_CONTENT")] = g.config(false)
	}
	if g.chance(15) {
		env[g.fork.variable("PERMISSION")] = `{"bash": {"git *": "ask"}, "webfetch": "deny"}`
	}
	if g.fork == kilo {
		files[global+"/.bash-permission-migrated"] = ""
		g.legacy(files, ".kilocode/"+ignoreFile, modesFile)
	}
	return files, env
}

func (g generator) legacy(files tree, ignore, modes string) {
	if g.chance(25) {
		files[ignore] = g.ignoreFile()
	}
	if g.chance(25) {
		files[modes] = g.modesFile()
	}
}

// project gives a repository and the folder to start in.
func (g generator) project() (files tree, start string) {
	files, start = tree{g.pick(g.fork.fileNames()...): g.config(true)}, g.word(". . . app")
	for _, dir := range []string{".", "app"} {
		if g.chance(30) {
			files[dir+"/"+g.pick(g.fork.fileNames()...)] = g.config(true)
		}
		for _, name := range g.fork.folderNames() {
			g.folder(files, dir+"/"+name, 30, true)
		}
	}
	if g.fork == kilo {
		g.folder(files, ".opencode", 10, true)
		g.legacy(files, start+"/"+ignoreFile, start+"/"+modesFile)
	}
	files[start+"/README"] = ""
	return files, start
}
