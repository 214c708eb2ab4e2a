package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/trustgate/trustgate/cmd/internal/install"
	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/safetext"
)

func installCommand() *cobra.Command {
	var options planOptions
	var noPath, hooksOnly bool
	command := &cobra.Command{
		Use:   "install [AGENT]...",
		Short: "Put the gate in front of your agents",
		Long: `Put the gate in front of your agents: a shim on PATH that starts each one through "trust run",
and a hook in its own settings. With no names, it covers the agents found on this machine.

It lists the changes first, and asks if there is a terminal. Running it twice is harmless.

With --system it does that for every user, below /etc: shims, managed hooks, the machine's allowlists
as the agents' own server rules, and a systemd timer that keeps lists and rules up to date.`,
		Example: `  trust install
  trust install claude kilo --dry-run
  sudo trust install --system`,
		ValidArgs:  install.Agents(),
		SuggestFor: []string{"init", "setup"},
		RunE: func(command *cobra.Command, names []string) error {
			setup, err := options.setup(command)
			if err != nil {
				return err
			}
			var plan *install.Plan
			if options.system {
				plan, err = install.InstallSystem(setup, names, !noPath, !hooksOnly)
			} else {
				plan, err = install.Install(setup, names, !noPath)
			}
			if err != nil {
				return err
			}
			changes := plan.Changes()
			done := "Installed. `trust doctor` shows what is protected."
			if !setup.ShimsOnPath() {
				when := "The shims work in new shells. For this one, run:"
				if noPath {
					when = "The shims work once they come first on PATH:"
				}
				done += "\n" + when + "\n  " + setup.PathCommand(filepath.Base(os.Getenv("SHELL")) == "fish")
			}
			err = options.carryOut(command, plan, "add", "Already installed; nothing to change.", done)
			if err != nil || options != (planOptions{}) || !ui.IsTerminal(os.Stdin, os.Stdout) {
				return err
			}
			if err := offerChoices(bufio.NewReader(os.Stdin), command.OutOrStdout(), setup.Dirs); err != nil {
				return err
			}
			return offerFirstReview(command, changes)
		},
	}
	options.addFlags(command)
	command.Flags().BoolVar(&hooksOnly, "no-server-rules", false, "in a system install, leave the agents' own server rules to you")
	command.Flags().BoolVar(&noPath, "no-path", false, "leave your shell's startup files alone")
	return command
}

// planOptions are the flags that install and uninstall share.
type planOptions struct{ dryRun, yes, asJSON, system bool }

func (o *planOptions) setup(command *cobra.Command) (install.Setup, error) {
	setup, err := install.Current(command.Context())
	if err != nil || !o.system {
		return setup, err
	}
	return setup.ForSystem()
}

func (o *planOptions) addFlags(command *cobra.Command) {
	command.Flags().BoolVar(&o.dryRun, "dry-run", false, "list the changes and make none")
	command.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	command.Flags().BoolVar(&o.system, "system", false, "for every user of this machine (needs the administrator)")
	addJSONFlag(command, &o.asJSON)
}

func (o *planOptions) carryOut(command *cobra.Command, plan *install.Plan, verb, unchanged, done string) error {
	out, changes := command.OutOrStdout(), plan.Changes()
	if !o.asJSON {
		printPlan(out, plan, verb)
		if len(changes) > 0 && !o.dryRun && !o.yes && !agrees(command) {
			fmt.Fprintln(out, "Nothing was changed.")
			return cli.Exit(cli.ExitReview)
		}
	}
	if !o.dryRun {
		shown := len(plan.Warnings)
		if err := plan.Apply(); err != nil {
			return err
		}
		if !o.asJSON {
			printWarnings(out, plan.Warnings[shown:])
		}
	}
	switch {
	case o.asJSON:
		return cli.PrintJSON(out, struct {
			Schema   int              `json:"schema"`
			Applied  bool             `json:"applied"`
			Changes  []install.Change `json:"changes"`
			Warnings []string         `json:"warnings,omitempty"`
		}{1, !o.dryRun, changes, plan.Warnings})
	case len(changes) == 0:
		fmt.Fprintln(out, unchanged)
	case o.dryRun:
		fmt.Fprintln(out, "Nothing was changed. Run it without --dry-run to make these changes.")
	default:
		fmt.Fprintln(out, safetext.Block(done))
	}
	return nil
}

func printPlan(out io.Writer, plan *install.Plan, verb string) {
	agent := ""
	for _, change := range plan.Changes() {
		if change.Agent != agent {
			agent = change.Agent
			fmt.Fprintln(out, agent)
		}
		what := change.What
		if change.Action == "edit" {
			what = verb + " " + what
		}
		fmt.Fprintf(out, "  %-6s  %s\n          %s\n", change.Action, safetext.Line(change.Path), safetext.Line(what))
	}
	if agent != "" {
		fmt.Fprintln(out)
	}
	printWarnings(out, plan.Warnings)
}

func printWarnings(out io.Writer, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(out, "Warning: "+safetext.Line(warning))
	}
}

// agrees asks on a terminal. Without one, giving the command was the answer.
func agrees(command *cobra.Command) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return true
	}
	fmt.Fprint(command.OutOrStdout(), "Make these changes? [Y/n] ")
	line, err := bufio.NewReader(command.InOrStdin()).ReadString('\n')
	return err == nil && strings.HasPrefix("yes", strings.ToLower(strings.TrimSpace(line)))
}
