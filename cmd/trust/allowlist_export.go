package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/managed"
)

func allowlistExportCommand() *cobra.Command {
	var agent string
	var from []string
	command := &cobra.Command{
		Use:   "export --agent AGENT",
		Short: "Write the lists that you follow as an agent's managed settings",
		Long: `Write the lists that you follow as the managed settings of claude, copilot or codex. Those bind the
agent even when it is started without the gate. They match only exact commands and URLs, and standard
error lists all that they cannot express.

--from adds the servers that a repository starts, under their own names and commands, if the lists pass them.`,
		Example: `  trust allowlist export --agent claude > /etc/claude-code/managed-settings.d/acme.json
  trust allowlist export --agent codex --from ~/src/shop > /etc/codex/requirements.toml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			manifest := agents.Named(agents.Builtin(), agent)
			if manifest == nil {
				return fault.New(fault.Usage, "unknown agent %q; choose from claude, copilot and codex", agent)
			}
			inUse, err := serversInUse(command.Context(), agent, from)
			if err != nil {
				return err
			}
			file, err := managed.Export(agent, managed.Options{InUse: inUse})
			if err != nil {
				return err
			}
			if lists, _ := allowlist.Load(allowlist.Options{}); len(lists) == 0 {
				return fault.New(fault.Usage, "%s", followsNoList)
			}
			for _, gap := range file.Gaps {
				printEscaped(command.ErrOrStderr(), "trust: %s", gap)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "%s", file.Text)
			return err
		},
	}
	command.Flags().StringVar(&agent, "agent", "", "the `AGENT`: claude, copilot or codex")
	command.Flags().StringArrayVar(&from, "from", nil, "also allow the listed servers of the repository in `DIR` (repeatable)")
	_ = command.MarkFlagRequired("agent")
	return command
}

func serversInUse(ctx context.Context, agent string, dirs []string) (servers []managed.Server, _ error) {
	for _, dir := range dirs {
		items, err := trust.ExplainAll(ctx, dir, trust.Options{Agents: []string{agent}})
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			for _, subject := range item.Subjects {
				servers = append(servers, managed.Server{Name: item.Name, Subject: subject})
			}
		}
	}
	return servers, nil
}
