package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/fault"
)

// usageError puts the flag parser's complaint into plain words, and names the command's help.
func usageError(command *cobra.Command, err error) error {
	return fault.New(fault.Usage, "%s; see `%s --help`", plainly(command, strings.TrimSpace(err.Error())), command.CommandPath())
}

// plainly rewords those of cobra's messages that speak of its own workings. It has no error types to tell them by.
func plainly(command *cobra.Command, message string) string {
	find := func(pattern string) string {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(message); match != nil {
			return match[1]
		}
		return ""
	}
	flags := func(names, joint string) string { return "--" + strings.Join(strings.Fields(names), joint+"--") }
	if name := find(`^unknown command "(.*)" for `); name != "" && command.HasSubCommands() {
		command.SuggestionsMinimumDistance = 2
		if near := command.SuggestionsFor(name); len(near) > 0 {
			return fmt.Sprintf(`unknown command "%s" (did you mean %s?)`, name, strings.Join(near, " or "))
		}
		return `unknown command "` + name + `"`
	}
	if find(`^(unknown command|(?:accepts|requires) .* arg\(s\))`) != "" && command.HasParent() {
		return fmt.Sprintf("wrong number of arguments for `%s %s`", command.Parent().CommandPath(), command.Use)
	}
	if names := find(`^required flag\(s\) (.*) not set`); names != "" {
		return "this needs " + flags(strings.NewReplacer(`"`, "", ",", "").Replace(names), " and ")
	}
	if names := find(`^at least one of the flags in the group \[(.*)\] is required`); names != "" {
		return "this needs " + flags(names, " or ")
	}
	if names := find(`^if any flags in the group \[(.*)\] are set they must all be set`); names != "" {
		return flags(names, " and ") + " are needed together"
	}
	if names := find(`none of the others can be; \[(.*)\] were all set`); names != "" {
		return flags(names, " and ") + " do not go together"
	}
	return message
}
