package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/allowlist"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
)

// explained is what every list says about one package, URL or item.
type explained struct {
	Subject string `json:"subject"`
	// Digest is an item's, as an entry would name it.
	Digest   string            `json:"digest,omitempty"`
	Findings allowlist.Verdict `json:"findings"`
}

func allowlistExplainCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "explain (PURL | URL | --dir DIR)",
		Short: "Say what each list makes of a package, a URL or a repository",
		Long: `Say what each list makes of a package or a URL, used as a server, or of every item in a repository.
Exits 3 if a list denies it, and otherwise 0. A package with no version counts as unresolved.`,
		Example: `  trust allowlist explain pkg:npm/%40acme/docs-mcp@2.4.1
  trust allowlist explain https://mcp.example.com/v1/sse
  trust allowlist explain --dir ~/src/shop`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dirs, err := allowlistDirs(command)
			if err != nil {
				return err
			}
			lists, err := allowlist.Load(dirs)
			if err != nil {
				return err
			}
			subject, err := allowlist.Ask(args[0])
			if err != nil {
				return fault.New(fault.Usage, "cannot explain %q: %w; for a repository, use --dir", args[0], err)
			}
			rows := []explained{{Subject: safetext.Redact(args[0]), Findings: lists.Judge(subject, time.Now())}}
			return printExplained(command, lists, rows, asJSON)
		},
	}
	addJSONFlag(command, &asJSON)
	return command
}

func printExplained(command *cobra.Command, lists allowlist.Lists, rows []explained, asJSON bool) error {
	out, notices, denied := command.OutOrStdout(), lists.Notices(time.Now()), false
	for _, row := range rows {
		_, found := row.Findings.First(allowlist.Denied)
		denied = denied || found
	}
	switch {
	case asJSON:
		if err := cli.PrintJSON(out, struct {
			Schema   int         `json:"schema"`
			Denied   bool        `json:"denied"`
			Subjects []explained `json:"subjects"`
			Notices  []string    `json:"notices,omitempty"`
		}{1, denied, rows, notices}); err != nil {
			return err
		}
	case len(lists) == 0:
		fmt.Fprintln(out, followsNoList)
	case len(rows) == 0:
		fmt.Fprintln(out, "the repository asks for nothing")
	default:
		for _, row := range rows {
			printEscaped(out, "%s", row.Subject)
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
