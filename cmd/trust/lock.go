package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/supply"
)

// everyPackage is the value of --update without a name. No package can have it.
const everyPackage = "*"

func lockCommand() *cobra.Command {
	var options trust.LockOptions
	var asJSON bool
	command := &cobra.Command{
		Use:   "lock [DIR] [--update [NAME]]",
		Short: "Write trust.lock, which shares pins with a team",
		Long: `Pin every package that the workspace's agent config launches, write the pins to trust.lock, and install them.

Pins that are in the file, or that you have approved, stay as they are until --update. This approves nothing,
and runs no package's code. --check writes nothing, uses no network, and exits 1 if the file is out of date.`,
		Example: `  trust lock
  trust lock --update @acme/docs-mcp
  trust lock --check`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := folderAndName(args, options.Update)
			if err != nil {
				return err
			}
			options.UpdateAll = slices.Contains(options.Update, everyPackage)
			options.Update = slices.DeleteFunc(options.Update, func(name string) bool { return name == everyPackage })
			options.Fetcher = supply.Command{Progress: command.ErrOrStderr()}
			result, err := trust.Lock(command.Context(), dir, options)
			if err != nil {
				return err
			}
			return printLock(command, result, asJSON)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&options.Update, "update", nil,
		"move the pin of the package `NAME` to what is published today; with no name, all pins")
	flags.Lookup("update").NoOptDefVal = everyPackage
	flags.BoolVar(&options.Check, "check", false, "only say whether trust.lock is up to date")
	flags.DurationVar(&options.Timeout, "timeout", 5*time.Minute, "give up on a package after this `TIME`")
	command.MarkFlagsMutuallyExclusive("update", "check")
	addWorkspaceFlags(command, &options.Options)
	addJSONFlag(command, &asJSON)
	return command
}

// folderAndName tells DIR from the NAME after --update, which the flag parser leaves among the arguments.
// It puts that name into update.
func folderAndName(args, update []string) (string, error) {
	if at := slices.Index(os.Args, "--update"); at >= 0 && at+1 < len(os.Args) {
		name := os.Args[at+1]
		if i := slices.Index(args, name); i >= 0 && (len(args) == 2 || !filepath.IsAbs(name) && !strings.HasPrefix(name, ".")) {
			update[slices.Index(update, everyPackage)] = name
			args = slices.Delete(args, i, i+1)
		}
	}
	if len(args) > 1 {
		return "", fault.New(fault.Usage, "name one folder; see `trust lock --help`")
	}
	return startFolder(args), nil
}

func printLock(command *cobra.Command, result *trust.LockResult, asJSON bool) error {
	for _, notice := range result.Notices {
		fmt.Fprintln(command.ErrOrStderr(), "trust: "+safetext.Line(notice))
	}
	var status error
	last := lockfile.FileName + " is up to date."
	switch {
	case result.Has(trust.LockMissing, trust.LockUnused):
		status, last = cli.Exit(cli.ExitReview), lockfile.FileName+" is out of date; run `trust lock`."
	case result.Has(trust.LockFailed):
		status = cli.Exit(cli.ExitError)
		last = "Some packages are not pinned. Correct or remove their entries, and run `trust lock` again."
	case result.Has(trust.LockAdded, trust.LockMoved, trust.LockRemoved):
		last = fmt.Sprintf("Wrote %s to %s. Commit it. A pin that is new to you needs `trust review`.",
			ui.Count(result.Count, "pin"), lockfile.FileName)
	case result.Count == 0:
		last = "There is nothing to pin."
	}
	out := command.OutOrStdout()
	if asJSON {
		return cmp.Or(cli.PrintJSON(out, struct {
			Schema int `json:"schema"`
			*trust.LockResult
		}{1, result}), status)
	}
	for _, pin := range result.Pins {
		fmt.Fprintf(out, "%-8s %s\n", pin.Status, safetext.Line(safetext.Redact(pin.Name+" "+pin.Detail)))
		for _, change := range pin.Changes {
			fmt.Fprintf(out, "%-10s %s\n", "", safetext.Line(change))
		}
	}
	fmt.Fprintln(out, last)
	return status
}
