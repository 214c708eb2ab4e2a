package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/allowlist"
)

func allowlistExplainCommand() *cobra.Command {
	var asJSON bool
	var dir string
	var options trust.Options
	command := &cobra.Command{
		Use:   "explain (PURL | URL | --dir DIR)",
		Short: "Say what each list makes of a package, a URL or a repository",
		Long: `Say what each list makes of a package or a URL, used as a server, or of every item in a repository.
Exits 3 if a list denies it, and otherwise 0. A package with no version counts as unresolved.`,
		Example: `  trust allowlist explain pkg:npm/%40acme/docs-mcp@2.4.1
  trust allowlist explain https://mcp.example.com/v1/sse
  trust allowlist explain --dir ~/src/shop`,
		Args: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("dir") {
				return cobra.NoArgs(command, args)
			}
			return cobra.ExactArgs(1)(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			lists, err := allowlist.Load(allowlist.Options{})
			if err != nil {
				return err
			}
			if len(args) == 0 {
				report, err := trust.Check(command.Context(), dir, options)
				if err != nil {
					return err
				}
				rows, err := report.Explain()
				if err != nil {
					return err
				}
				return printExplained(command, lists, rows, asJSON)
			}
			subject, err := allowlist.Ask(args[0])
			if err != nil {
				return fault.New(fault.Usage, "cannot explain %q: %w; for a repository, use --dir", args[0], err)
			}
			rows := []trust.Explanation{{ID: safetext.Redact(args[0]), Findings: lists.Judge(subject, time.Now())}}
			return printExplained(command, lists, rows, asJSON)
		},
	}
	command.Flags().StringVar(&dir, "dir", "", "explain the items that an agent started in `DIR` would load")
	addWorkspaceFlags(command, &options)
	addJSONFlag(command, &asJSON)
	return command
}

func printExplained(command *cobra.Command, lists allowlist.Lists, rows []trust.Explanation, asJSON bool) error {
	out, notices, denied := command.OutOrStdout(), lists.Notices(time.Now()), false
	for _, row := range rows {
		denied = denied || row.Findings.Has(allowlist.Denied)
	}
	switch {
	case asJSON:
		if err := cli.PrintJSON(out, struct {
			Schema   int                 `json:"schema"`
			Denied   bool                `json:"denied"`
			Subjects []trust.Explanation `json:"subjects"`
			Notices  []string            `json:"notices,omitempty"`
		}{1, denied, rows, notices}); err != nil {
			return err
		}
	case len(lists) == 0:
		fmt.Fprintln(out, followsNoList)
	case len(rows) == 0:
		fmt.Fprintln(out, "the repository has no server, plugin or hook, and nothing else that a list mentions")
	default:
		for _, row := range rows {
			printEscaped(out, "%s", strings.TrimSpace(row.ID+"  "+row.Digest))
			for _, finding := range row.Findings {
				printEscaped(out, "  %s", finding)
			}
		}
		for _, notice := range notices {
			printEscaped(out, "%s", notice)
		}
	}
	if denied {
		return cli.Exit(cli.ExitDeny)
	}
	return nil
}
