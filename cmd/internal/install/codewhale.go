package install

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

func changeCodewhale(p *Plan, path string) error {
	events := []string{"session_start", "message_submit", "tool_call_before"}
	command := p.setup.hookLine("codewhale")
	isOurs := func(t table) bool {
		return slices.Equal(t.key, []string{"hooks", "hooks"}) && isOurCommand(t.values["command"], "codewhale")
	}
	return p.change(path, "hooks for "+strings.Join(events, ", "), func(text string, u *undo) (string, error) {
		if p.removing && !strings.Contains(text, "--home") {
			return text, nil
		}
		all, err := tables(text)
		if err != nil {
			return "", err
		}
		ours := slices.DeleteFunc(slices.Clone(all), func(t table) bool { return !isOurs(t) })
		if !p.removing && slices.EqualFunc(ours, events, func(t table, event string) bool {
			return maps.Equal(t.values, map[string]string{
				"name": hookName, "event": event, "command": command, "timeout_secs": strconv.Itoa(hookTimeout), "continue_on_error": "false",
			})
		}) {
			return text, nil
		}
		// The [hooks] table that we added goes too, unless the user has come to rely on it.
		others := slices.ContainsFunc(all, func(t table) bool { return t.key[0] == "hooks" && len(t.key) > 1 && !isOurs(t) })
		text, err = cutTables(text, u, func(t table) bool {
			ourHeader := u.Header && slices.Equal(t.key, []string{"hooks"}) && maps.Equal(t.values, map[string]string{"enabled": "true"})
			return isOurs(t) || ourHeader && !others
		})
		if err != nil || p.removing {
			return text, err
		}
		var blocks []string
		var config map[string]any
		if decodeTOML(text, &config) == nil && config["hooks"] == nil {
			u.Header = true
			blocks = append(blocks, "[hooks]\nenabled = true\n")
		}
		for _, event := range events {
			const form = "[[hooks.hooks]]\nname = %q\nevent = %q\ncommand = %s\ntimeout_secs = %d\ncontinue_on_error = false\n"
			blocks = append(blocks, fmt.Sprintf(form, hookName, event, quote(command), hookTimeout))
		}
		return appendTables(text, u, blocks...)
	})
}
