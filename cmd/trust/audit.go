package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/supply"
)

func auditCommand() *cobra.Command {
	var options trust.AuditOptions
	var waive, digest string
	var offline, asJSON bool
	command := &cobra.Command{
		Use:   "audit [DIR]",
		Short: "Refresh the advisories, and match every pinned package",
		Long: `Refresh the local index of OSV advisories, and match every package of every pin, in all approved
workspaces, in this one and among your own extensions. The source learns nothing about your packages.

From then on, known malware is denied in every decision and launch, and other advisories are shown in reviews.
It exits 3 on malware, and otherwise 2 if the data could not be refreshed or there is none.`,
		Example: `  trust audit
  trust audit --source https://mirror.example.com/osv
  trust audit --waive MAL-2026-1234 --digest sha512-...`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			switch given := command.Flags().Changed; {
			case given("source") && (options.Source == "" || offline || given("waive")):
				return fault.New(fault.Usage, "--source takes a folder or a URL, and goes with neither --offline nor --waive")
			case (given("waive") || given("digest")) && (waive == "" || digest == ""):
				return fault.New(fault.Usage, "--waive ID and --digest DIGEST go together; `trust audit` prints both")
			case given("waive"):
				waivers, err := trust.Waive(command.Context(), startFolder(args), waive, digest)
				if err != nil {
					return err
				}
				return printWaivers(command.OutOrStdout(), waivers, asJSON)
			case !offline:
				options.Fetcher = supply.Command{Progress: command.ErrOrStderr()}
			}
			report, err := trust.Audit(command.Context(), startFolder(args), options)
			if err != nil {
				return err
			}
			if asJSON {
				return cmp.Or(cli.PrintJSON(command.OutOrStdout(), report), auditStatus(report))
			}
			printAudit(command.OutOrStdout(), report)
			for _, problem := range report.Problems {
				fmt.Fprintln(command.ErrOrStderr(), "trust: "+safetext.Line(problem))
			}
			return auditStatus(report)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Source, "source", "", "a `DIR_OR_URL` that is laid out like OSV's bucket; it is remembered")
	flags.BoolVar(&offline, "offline", false, "match against the index as it is")
	flags.StringVar(&waive, "waive", "", "set the malware record with this `ID` aside as a false report, for one digest")
	flags.StringVar(&digest, "digest", "", "the `DIGEST` that --waive is for")
	addJSONFlag(command, &asJSON)
	return command
}

func auditStatus(report *trust.AuditReport) error {
	switch {
	case report.Malware:
		return cli.Exit(cli.ExitDeny)
	case len(report.Problems) > 0 || len(report.Data) == 0:
		return cli.Exit(cli.ExitError)
	}
	return nil
}

func printWaivers(out io.Writer, waivers []advisory.Waiver, asJSON bool) error {
	if asJSON {
		return cli.PrintJSON(out, struct {
			Schema  int               `json:"schema"`
			Waivers []advisory.Waiver `json:"waivers"`
		}{1, waivers})
	}
	for _, w := range waivers {
		fmt.Fprintln(out, safetext.Line(fmt.Sprintf("Waived %s for %s with the digest %s, in %s.",
			w.ID, w.Package, w.Digest, cmp.Or(w.Root, "any workspace"))))
	}
	return nil
}

func printAudit(out io.Writer, report *trust.AuditReport) {
	line := func(format string, args ...any) { fmt.Fprintln(out, safetext.Line(fmt.Sprintf(format, args...))) }
	// One advisory for one package is shown once, with all the places that have it.
	findings, malware, others := report.Findings, 0, 0
	for i, f := range findings {
		if i == 0 || findings[i-1].Match != f.Match {
			label := "advisory"
			if f.Blocks() {
				label, malware = "MALWARE", malware+1
			} else {
				others++
			}
			line("%-9s %s", label, f.Match)
			if f.Malware && f.Summary != "" {
				line("          %s", f.Summary)
			}
		}
		where := strings.Join(f.Items, ", ")
		if f.Dormant {
			where = "approved, and not launched there now"
		}
		if f.User {
			f.Root = ui.OwnExtensions
		}
		line("          in %s, by %s (%s)", f.Root, f.Launch, cmp.Or(where, "approved"))
		if f.Blocks() && (i+1 == len(findings) || findings[i+1].Match != f.Match) {
			line("          if the report is false: %s", safetext.Command("trust", "audit", "--waive", f.ID, "--digest", f.Digest))
		}
	}
	if len(findings) > 0 {
		line("")
	}
	for _, data := range report.Data {
		newest := ""
		if !data.Newest.IsZero() {
			newest = ", the newest of " + data.Newest.Format(time.DateOnly)
		}
		line("%-7s %s (%s): %s%s, from %s", data.Ecosystem, data.Age(time.Now()), data.Updated.Local().Format("2006-01-02 15:04"),
			ui.Count(data.Records, "record"), newest, data.Source)
	}
	if len(report.Unpinned) > 0 {
		line("No pin, so dependencies not checked: %s", strings.Join(report.Unpinned, ", "))
	}
	if len(report.NotChecked) > 0 {
		line("No data, so not checked: %s", strings.Join(report.NotChecked, ", "))
	}
	if len(report.Data) == 0 {
		line("Advisories: not checked, as there is no data.")
		return
	}
	line("Matched %s: %d blocked, %s.", ui.Count(report.Packages, "pinned package"), malware, ui.Count(others, "other finding"))
}
