package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

func manySkills(n int) files {
	content := files{}
	for i := range n {
		content[fmt.Sprintf(".claude/skills/s%d/SKILL.md", i)] = fmt.Sprintf("---\nname: s%d\ndescription: Skill %d\n---\n%s", i, i, prose)
	}
	return content
}

// diff times an unchanged tree in which each package has config of its own, and all share the root's skills.
func (b *bench) diff() {
	var commands []string
	sizes := []int{30, 300}
	for _, n := range sizes {
		content := manySkills(n).with(typicalConfig())
		for i := range n {
			content[fmt.Sprintf("packages/p%d/.claude/settings.json", i)] = fmt.Sprintf(`{"permissions": {"deny": ["Read(key%d)"]}}`, i)
			content[fmt.Sprintf("packages/p%d/opencode.json", i)] = `{"permission": {"webfetch": "ask"}}`
		}
		dir := filepath.Join(b.dir, fmt.Sprint("diff", n))
		write(dir, content)
		b.run(dir, "git", "init", "-q")
		b.commit(dir)
		commands = append(commands, "trust diff --base HEAD "+dir)
	}
	times := b.medians(b.dir, 10, commands...)
	fmt.Printf("diff:    %d to %d folders and skills   %.1f times the time (%.0f ms to %.0f ms)\n", sizes[0], sizes[1], times[1]/times[0], times[0], times[1])
}

// edits change one thing in the typical config, differently for each n.
var edits = []struct {
	name string
	edit func(n int) files
}{
	{"script", func(n int) files { return files{"scripts/start.sh": fmt.Sprintf("#!/bin/sh\necho %d\n", n)} }},
	{"server", func(n int) files {
		return files{".mcp.json": strings.Replace(typicalConfig()[".mcp.json"], "1.2.3", fmt.Sprint("1.3.", n), 1)}
	}},
	{"rule", func(n int) files {
		const name = ".claude/settings.json"
		return files{name: strings.Replace(typicalConfig()[name], "go test", fmt.Sprint("tool", n), 1)}
	}},
}

// states times a check that asks, with one stored state and with 32 that differ in the thing that was edited.
func (b *bench) states() {
	const most = 32
	for _, skills := range []int{0, 500} {
		for _, kind := range edits {
			dir := filepath.Join(b.dir, fmt.Sprint("states-", kind.name, skills))
			write(dir, manySkills(skills).with(typicalConfig()))
			b.run(dir, "git", "init", "-q")
			var commands []string
			var stored []float64
			for _, count := range []int{1, most} {
				state := fmt.Sprint(dir, "-state", count)
				scoped := b.with("XDG_STATE_HOME=" + state)
				for n := most - count; n < most; n++ {
					write(dir, kind.edit(n))
					scoped.approve(dir)
				}
				commands, stored = append(commands, "env XDG_STATE_HOME="+state+" trust check"), append(stored, megabytesBelow(state))
			}
			write(dir, kind.edit(most))
			asking := b.with()
			asking.exitCode = 1
			times := asking.medians(dir, 50, commands...)
			fmt.Printf("states:  %d skills, an edited %s, 1 to %d states   %.2f times the time (%.0f ms to %.0f ms), %.0f to %.0f MB of memory, %.1f to %.1f MB stored\n",
				skills, kind.name, most, times[1]/times[0], times[0], times[1], asking.megabytes(dir, commands[0]), asking.megabytes(dir, commands[1]), stored[0], stored[1])
		}
	}
}

// with returns a bench whose commands get further variables.
func (b *bench) with(variables ...string) *bench {
	return &bench{dir: b.dir, env: slices.Concat(b.env, variables), inside: b.inside}
}

func megabytesBelow(dir string) (total float64) {
	must(filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += float64(info.Size()) / 1e6
		}
		return err
	}))
	return total
}
