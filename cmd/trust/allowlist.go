package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/install"
	"github.com/trustgate/trustgate/cmd/internal/listcli"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/verify/allowlist"
)

func allowlistCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "allowlist",
		Short: "Publish and follow signed allowlists",
		Long: `Publish and follow signed allowlists.

A list denies packages, URLs, digests and settings, can deny every server and plugin that it does not
name, and can pre-approve exact launches. No approval overrides a denial.

To publish: init, sign, then push or copy both files to a web server. To follow: add, then sync.
Decisions read only the verified cache, and trust run syncs a stale list first.
list, remove, explain and export need neither the network nor trust-supply.`,
		Example: `  trust allowlist init acme.toml --name acme --from ~/src/shop
  trust allowlist sign acme.toml --key cosign.key
  trust allowlist push acme.toml oci://registry.example.com/security/allowlist
  trust allowlist add oci://registry.example.com/security/allowlist --key cosign.pub
  trust allowlist explain pkg:npm/%40acme/docs-mcp@2.4.1`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(listcli.Commands(func(command *cobra.Command, _ *listcli.Flags, _ []string) error {
		err := companion.Run(command.Context(), os.Args[1:]...)
		// A sync that failed for one list may have worked for another.
		if name := command.Name(); name == "sync" || name == "add" {
			return cmp.Or(refreshManaged(command), err)
		}
		return err
	})...)
	command.AddCommand(allowlistListCommand(), allowlistRemoveCommand(), allowlistExplainCommand(), allowlistExportCommand())
	return command
}

// refreshManaged carries a change of the machine's lists over to the server rules of a system install.
func refreshManaged(command *cobra.Command) error {
	setup, err := install.Current(command.Context())
	if err != nil {
		return nil //nolint:nilerr // nothing can be installed here
	}
	return install.RefreshSystem(setup)
}

func printEscaped(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, safetext.Line(safetext.Redact(fmt.Sprintf(format, args...))))
}

const followsNoList = "you follow no allowlist; see `trust allowlist add --help`"

func subscriptionLine(row allowlist.Subscription) string {
	scope := "yours"
	if row.System {
		scope = "system"
	}
	return fmt.Sprintf("%s  serial %d  %s  %s", row.Name, row.Serial, scope, row.Status)
}

func printSubscription(w io.Writer, row allowlist.Subscription) {
	printEscaped(w, "%s", subscriptionLine(row))
	if row.Status == "broken" {
		printEscaped(w, "  nothing is allowed, since %s", row.Problem)
		return
	}
	printEscaped(w, "  %s, %d allow and %d deny entries, expires %s", row.Mode, row.Allows, row.Denies, row.Expires.Format(time.DateOnly))
	printEscaped(w, "  from %s, synced %s", row.Source, row.Synced.Local().Format("2006-01-02 15:04"))
	for _, signer := range row.Signers {
		printEscaped(w, "  signed by %s", signer)
	}
	for _, signer := range row.NextSigners {
		printEscaped(w, "  may next be signed by %s", signer)
	}
	if len(row.Groups) > 0 {
		printEscaped(w, "  this machine's groups: %s", strings.Join(row.Groups, ", "))
	}
	if len(row.Require) > 0 {
		printEscaped(w, "  an approval must be %s", strings.Join(row.Require, " and "))
	}
	for _, trouble := range row.Troubles() {
		printEscaped(w, "  %s", trouble)
	}
	if row.UserSerial != 0 {
		printEscaped(w, "  the denials of serial %d, which you synced, apply too", row.UserSerial)
	}
}

func allowlistListCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "Show the lists that you follow, and whether each is current",
		Example: "  trust allowlist list --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			rows, err := allowlist.Subscriptions(allowlist.Options{})
			if err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(command.OutOrStdout(), struct {
					Schema int                      `json:"schema"`
					Lists  []allowlist.Subscription `json:"lists"`
				}{1, rows})
			}
			for _, row := range rows {
				printSubscription(command.OutOrStdout(), row)
			}
			if len(rows) == 0 {
				fmt.Fprintln(command.OutOrStdout(), followsNoList)
			}
			return nil
		},
	}
	addJSONFlag(command, &asJSON)
	return command
}

func allowlistRemoveCommand() *cobra.Command {
	var asJSON, system bool
	command := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Stop following a list",
		Example: "  trust allowlist remove acme\n  sudo trust allowlist remove acme --system",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := allowlist.Unfollow(args[0], system, allowlist.Options{}); err != nil {
				return err
			}
			if err := refreshManaged(command); err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(command.OutOrStdout(), struct {
					Schema  int    `json:"schema"`
					Removed string `json:"removed"`
				}{1, args[0]})
			}
			printEscaped(command.OutOrStdout(), "no longer following allowlist %q", args[0])
			return nil
		},
	}
	command.Flags().BoolVar(&system, "system", false, "remove it for every user of this machine (needs the administrator)")
	addJSONFlag(command, &asJSON)
	return command
}
