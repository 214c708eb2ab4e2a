package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/install"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/safetext"
)

func doctorCommand() *cobra.Command {
	var asJSON, all bool
	command := &cobra.Command{
		Use:        "doctor",
		Short:      "Show what is and is not protected",
		SuggestFor: []string{"status"},
		Long: `Show, for each agent, what is prevented, what is only detected and what is not covered.

It changes nothing and starts no agent. It exits 0 whatever it finds.`,
		Example: `  trust doctor
  trust doctor --json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			setup, err := install.Current(command.Context())
			if err != nil {
				return err
			}
			diagnosis := install.Diagnose(command.Context(), setup)
			if asJSON {
				return cli.PrintJSON(command.OutOrStdout(), diagnosis)
			}
			printDiagnosis(command.OutOrStdout(), diagnosis, all)
			return nil
		},
	}
	addJSONFlag(command, &asJSON)
	command.Flags().BoolVar(&all, "all", false, "also describe agents that were not found")
	return command
}

func printDiagnosis(out io.Writer, d install.Diagnosis, all bool) {
	rows := func(label string, lines []string) {
		for _, line := range lines {
			fmt.Fprintf(out, "  %-13s %s\n", label, safetext.Line(line))
			label = ""
		}
	}
	orNothing := func(lines []string) []string {
		if len(lines) == 0 {
			return []string{"nothing"}
		}
		return lines
	}
	var missing []string
	for _, agent := range d.Agents {
		if !all && !agent.Found && (agent.Shim == install.Absent || agent.Shim == install.Unsupported) {
			missing = append(missing, agent.Agent)
			continue
		}
		fmt.Fprintf(out, "%s: shim %s, hook %s\n", agent.Agent, agent.Shim, agent.Hook)
		if agent.Managed != nil && agent.Managed.Hook != install.Absent {
			rows("managed hook", []string{string(agent.Managed.Hook)})
		}
		rows("prevented", orNothing(agent.Prevented))
		rows("only detected", orNothing(agent.Detected))
		rows("not covered", agent.NotCovered)
		rows("to fix", agent.Problems)
		fmt.Fprintln(out)
	}
	if len(missing) > 0 {
		fmt.Fprintf(out, "Not found, and not covered: %s\n", strings.Join(missing, ", "))
	}
	fmt.Fprintln(out, "Other agents have no shim or hook: run `trust check` before you open a folder in one.")
	fmt.Fprintf(out, "Seal: %s\n", safetext.Line(d.Seal))
	fmt.Fprintf(out, "Confinement: %s\n", safetext.Line(d.Confinement))
	for _, list := range d.Allowlists {
		printEscaped(out, "Allowlist: %s", subscriptionLine(list))
	}
	for _, problem := range d.Problems {
		fmt.Fprintln(out, "To fix: "+safetext.Line(problem))
	}
}
