package main

import (
	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/trust"
)

func grantCommand() *cobra.Command {
	var change trust.GrantChange
	var remove, asJSON bool
	var scope scope
	command := &cobra.Command{
		Use:   "grant NAME [DIR]",
		Short: "Show or change what a confined server or hook may use",
		Long: `Show or change the grants of an approved server or hook. NAME is a server's name or an item's ID.
If the current workspace has none of that name, it is one of your own.

With no flags it shows the grants, and what was refused lately. A grant confines an item that was not confined.
A change holds from the item's next start.`,
		Example: `  trust grant docs
  trust grant docs --host docs.example.com --env DOCS_TOKEN
  trust grant db --host 127.0.0.1:5432 --write ./data
  trust grant db --write ./data --remove`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			if change.Name = args[0]; remove {
				if named := change.Add; len(named.Read)+len(named.Write)+len(named.Hosts)+len(named.Env) == 0 {
					return fault.New(fault.Usage, "--remove needs the grants to take away, as in `--remove --read PATH`; nothing was removed")
				}
				change.Add, change.Remove = trust.Grants{}, change.Add
			}
			dir, err := scope.grantFolder(command.Context(), args[1:], &change)
			if err != nil {
				return err
			}
			granted, err := trust.Grant(command.Context(), dir, change)
			if err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(command.OutOrStdout(), struct {
					Schema int `json:"schema"`
					*trust.Granted
				}{1, granted})
			}
			ui.NewScreen(command.OutOrStdout()).Granted(granted)
			return nil
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&change.Add.Read, "read", nil, "let it read this `PATH` (repeatable)")
	flags.StringArrayVar(&change.Add.Write, "write", nil, "let it read and write this `PATH` (repeatable)")
	flags.StringArrayVar(&change.Add.Hosts, "host", nil, "let it reach this `HOST[:PORT]`, *.DOMAIN or address, or any (repeatable)")
	flags.StringArrayVar(&change.Add.Env, "env", nil, "give it your variable with this `NAME` (repeatable)")
	flags.BoolVar(&remove, "remove", false, "take the named grants away")
	flags.BoolVar(&change.Unconfine, "unconfine", false, "run it with your rights again")
	command.MarkFlagsMutuallyExclusive("remove", "unconfine")
	addWorkspaceFlags(command, &change.Options)
	scope.addFlag(command)
	addJSONFlag(command, &asJSON)
	return command
}
