package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

type files map[string]string

func (f files) with(more files) files {
	maps.Copy(f, more)
	return f
}

func write(dir string, content files) {
	for name, text := range content {
		path := filepath.Join(dir, name)
		must(os.MkdirAll(filepath.Dir(path), 0o755))
		must(os.WriteFile(path, []byte(text), 0o644))
	}
}

// sources are files that no agent loads, spread over folders.
func sources(count, folders int) files {
	content := files{}
	for i := range count {
		folder := i % folders
		content[fmt.Sprintf("src/d%d/d%d/file%d.go", folder/100, folder, i)] = "package main\n"
	}
	return content
}

var prose = strings.Repeat("Keep functions short, and run the tests before you commit a change.\n", 60)

// typicalConfig is ten agent files, of the kinds and sizes that real repositories have.
func typicalConfig() files {
	return files{
		"AGENTS.md":                       prose,
		"CLAUDE.md":                       "@AGENTS.md\n",
		".claude/skills/release/SKILL.md": "---\nname: release\ndescription: Write the release notes\n---\n" + prose,
		".claude/commands/review.md":      "---\ndescription: Review the change\nallowed-tools: Bash(git diff:*)\n---\n" + prose,
		".cursor/rules/style.mdc":         "---\nalwaysApply: true\n---\n" + prose,
		".vscode/settings.json":           `{"editor.tabSize": 2, "editor.formatOnSave": true, "files.exclude": {"dist": true}}`,
		".mcp.json":                       `{"mcpServers": {"docs": {"command": "npx", "args": ["-y", "docs-server@1.2.3"]}, "issues": {"type": "http", "url": "https://example.com/mcp"}}}`,
		"opencode.json":                   `{"permission": {"bash": {"*": "ask", "git status *": "allow", "rm *": "deny"}}}`,
		"scripts/start.sh":                "#!/bin/sh\necho ready\n",
		".claude/settings.json": `{"permissions": {"allow": ["Bash(go test:*)", "Bash(git status:*)"], "deny": ["Read(.env)"]},
			"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh \"$CLAUDE_PROJECT_DIR\"/scripts/start.sh"}]}]}}`,
	}
}

func userConfig() files {
	return files{
		".claude/settings.json":          `{"permissions": {"deny": ["Bash(git push *)"]}}`,
		".config/opencode/opencode.json": `{"permission": {"bash": {"*": "ask"}}}`,
	}
}

func manyItems(n int) files {
	content := files{}
	for i := range n {
		content[fmt.Sprintf(".claude/commands/c%d.md", i)] = fmt.Sprintf("---\ndescription: Command %d\n---\nText.\n", i)
	}
	return content
}

func manyRules(n int, narrowing string) files {
	rules := make([]string, n)
	for i := range rules {
		rules[i] = fmt.Sprintf(`"Bash(tool%d run%s *)"`, i, narrowing)
	}
	return files{".claude/settings.json": `{"permissions": {"allow": [` + strings.Join(rules, ", ") + `]}}`}
}
