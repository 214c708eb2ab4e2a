package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/settings"
)

var writeReference = flag.Bool("reference.write", false, "write docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	want := fmt.Sprintf(referencePage, exitCodeRows(), settingRows(t), commandSections(rootCommand(nil)))
	want = strings.ReplaceAll(want, "´", "`")
	path := filepath.Join(testtool.Root(t), "docs", "reference.md")
	if *writeReference {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("docs/reference.md is out of date; run `make reference` (%v)", err)
	}
}

// referencePage has ´ for the backquote, which a raw string cannot hold.
const referencePage = `# Reference

´make reference´ writes this page from the code. ´trust COMMAND --help´ says more, with examples.

## Exit codes

| Code | Means | ´error.code´ in JSON |
|---|---|---|
%s
## Folders

| Place | Default | Holds |
|---|---|---|
| ´$XDG_CONFIG_HOME/trust´ | ´~/.config/trust´ | ´config.toml´, manifests and allowlist subscriptions |
| ´$XDG_STATE_HOME/trust´ | ´~/.local/state/trust´ | Receipts, the log, advisories, and the caches ´repeats´ and ´registries´, which you may delete |
| ´$XDG_DATA_HOME/trust´ | ´~/.local/share/trust´ | Pinned packages, shims, the homes of confined items, and the cache ´trees´ |

On Windows the first is below ´AppData\Roaming´, and the others below ´AppData\Local´. It is an error for a variable to
put any of these, or an agent's own config, inside the workspace.

## Settings

These go in ´config.toml´. [Standing choices](reviewing.md#standing-choices) has an example.

| Key | Default | Means |
|---|---|---|
%s
## Commands

´DIR´ is the folder that the agent starts in, by default the current one. An allowlist's ´SOURCE´ is a path, an HTTPS URL
or ´oci://REGISTRY/REPOSITORY[:TAG]´. Its ´SIGNER´ is ´--key´, or ´--identity´ with ´--issuer´.

Several commands share these flags, unless they list one of the same name:

%s`

func exitCodeRows() (rows string) {
	codes := []fault.Code{
		fault.Usage, fault.Workspace, fault.Settings, fault.UserConfig, fault.State, fault.Changed, fault.Unpinned,
		fault.Denied, fault.Verification, fault.Internal, fault.Other,
	}
	for exit, meaning := range []string{"Allow, or done", "Needs review", "No decision, or bad usage", "Denied, or failed verification"} {
		var names []string
		for _, code := range codes {
			if fault.ExitCode(fault.New(code, "")) == exit {
				names = append(names, "`"+string(code)+"`")
			}
		}
		rows += fmt.Sprintf("| %d | %s | %s |\n", exit, meaning, strings.Join(names, ", "))
	}
	return rows
}

// settingRows describes each key that config.toml takes.
func settingRows(t *testing.T) (rows string) {
	described := map[string]string{
		"schema":          "`1` | The file's format",
		"agents":          "all | The agents to judge when there is no `--agent`",
		"prose":           "`\"ask\"` | `\"accept\"` lets instruction text pass with a notice, even with no receipt",
		"answers":         "`\"ask\"` | `\"accept\"` lets saved \"always allow\" answers for read-only commands pass",
		"confine":         "`\"offer\"` | `\"always\"` [confines](confinement.md) each new server and hook that you approve",
		"min_release_age": "`\"3d\"` | The [cool-down](pins.md#how-a-pin-is-resolved) for new releases; `\"0\"` is none",
		"advisories":      "the last source used | The folder or URL that [advisories](advisories.md) come from",
		"folder":          "none | Each `[[folder]]` sets the keys from `prose` on for the workspaces below its `path`. The nearest wins",
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[settings.Settings]()) {
		key := field.Tag.Get("toml")
		if key == "" {
			continue
		}
		if described[key] == "" {
			t.Errorf("the setting %q has no description here", key)
		}
		rows += fmt.Sprintf("| `%s` | %s |\n", key, described[key])
	}
	return rows
}

// exitSentence finds what a command's help says of its exit code.
var exitSentence = regexp.MustCompile(`(?i)(?:[^.\n]|\.\S)*\b(?:exits|exit code is)\b(?:[^.]|\.\S)*\.`)

// commandSections lists the flags that several commands share, then each command with the rest of its own.
func commandSections(root *cobra.Command) string {
	commands, takers := runnable(root), map[string][]string{}
	var all []string
	for _, command := range commands {
		name := "`" + strings.TrimPrefix(command.CommandPath(), "trust ") + "`"
		all = append(all, name)
		for _, line := range flagLines(command) {
			takers[line] = append(takers[line], name)
		}
	}
	maps.DeleteFunc(takers, func(_ string, names []string) bool { return len(names) < 3 })
	var page strings.Builder
	for _, line := range slices.Sorted(maps.Keys(takers)) {
		names := strings.Join(takers[line], ", ")
		if len(takers[line]) > len(all)*3/4 {
			others := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(takers[line], name) })
			names = "all but " + strings.Join(others, ", ")
		}
		fmt.Fprintf(&page, "%s. For %s\n", line, names)
	}
	for _, command := range commands {
		fmt.Fprintf(&page, "\n### `%s %s`\n\n%s.", command.Parent().CommandPath(), command.Use, command.Short)
		for _, sentence := range exitSentence.FindAllString(command.Long, -1) {
			page.WriteString(" " + strings.Join(strings.Fields(sentence), " "))
		}
		page.WriteString("\n")
		if own := slices.DeleteFunc(flagLines(command), func(line string) bool { return takers[line] != nil }); len(own) > 0 {
			page.WriteString("\n" + strings.Join(own, "\n") + "\n")
		}
	}
	return page.String()
}

// runnable returns the commands below one, without those that only group others.
func runnable(parent *cobra.Command) (commands []*cobra.Command) {
	for _, command := range parent.Commands() {
		switch {
		case !command.IsAvailableCommand():
		case command.HasSubCommands() && command.Name() != "completion":
			commands = append(commands, runnable(command)...)
		default:
			commands = append(commands, command)
		}
	}
	return commands
}

func flagLines(command *cobra.Command) (lines []string) {
	command.Flags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if fallback := strings.Trim(f.DefValue, "[]"); !slices.Contains([]string{"", "false", "0", "0s"}, fallback) {
			usage += " (default " + fallback + ")"
		}
		if !f.Hidden {
			lines = append(lines, "- `"+name+"`: "+strings.ReplaceAll(usage, "*", `\*`))
		}
	})
	return lines
}
