package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/install"
	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/trust"
)

// scope is the choice between the workspace of DIR and the user's own extensions.
type scope struct{ user bool }

func (s *scope) addFlag(command *cobra.Command) {
	command.Flags().BoolVar(&s.user, "user", false, "take your own servers, plugins, extensions and skills in place of a workspace")
}

func (s *scope) folder(args []string) (string, error) {
	if !s.user {
		return startFolder(args), nil
	}
	if len(args) > 0 {
		return "", fault.New(fault.Usage, "--user takes the place of a folder; leave out one of the two")
	}
	dir, _, err := trust.UserScope()
	return dir, err
}

// grantFolder is folder for a change of grants. With neither DIR nor --user, a name that only the user's own extensions
// have means that one, so that the command in a hint works as it is printed.
func (s *scope) grantFolder(ctx context.Context, args []string, change *trust.GrantChange) (string, error) {
	knows := func(dir string) bool {
		_, err := trust.Grant(ctx, dir, trust.GrantChange{Options: change.Options, Name: change.Name})
		return !errors.Is(err, trust.ErrUsage)
	}
	if dir, held, _ := trust.UserScope(); !s.user && len(args) == 0 && held {
		s.user = !knows(".") && knows(dir)
	}
	// The user's extensions have no start folder, so a relative path begins at the current one.
	for _, paths := range [][]string{change.Add.Read, change.Add.Write, change.Remove.Read, change.Remove.Write} {
		for i, path := range paths {
			if absolute, err := filepath.Abs(path); s.user && err == nil && path != "" && !strings.HasPrefix(path, "~") {
				paths[i] = absolute
			}
		}
	}
	return s.folder(args)
}

// isUnheld reports whether the user has no extension to approve yet, and so no receipt that would hold later ones.
func isUnheld(report *trust.Report) bool {
	return report.User && report.Allowed() && report.Approved.IsZero()
}

func offerToHold(command *cobra.Command, report *trust.Report, options trust.Options) error {
	if !saysYes(command.OutOrStdout(), "Ask before an agent starts with one that is added later?") {
		return nil
	}
	_, err := trust.Approve(command.Context(), report.Root, trust.Approval{Options: options, Digest: report.Digest})
	return err
}

// offerFirstReview is the last step of an install. It has worked whatever the review's answer is.
func offerFirstReview(command *cobra.Command, installed []install.Change) error {
	dir, held, err := trust.UserScope()
	if err != nil || held {
		return err
	}
	const question = `
Your own servers, plugins and skills are not checked until you review them once.
From then on they are pinned, and a new or changed one asks before it runs.
Review them now?`
	if !saysYes(command.OutOrStdout(), question) {
		fmt.Fprintln(command.OutOrStdout(), "`trust review --user` does it at any time.")
		return nil
	}
	for _, change := range installed {
		if filepath.Ext(change.Path) == ".js" {
			fmt.Fprintf(command.OutOrStdout(), "%s is among them. It is the hook that was just installed.\n", ui.Path(change.Path))
		}
	}
	err = reviewing{}.review(command, dir, trust.Options{})
	if _, isDecision := errors.AsType[cli.Exit](err); isDecision {
		return nil
	}
	return err
}

func saysYes(out io.Writer, question string) bool {
	fmt.Fprint(out, question, " [y/N] ")
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}

// appendOwnResults also verifies the user's own extensions, if they have a receipt.
func appendOwnResults(ctx context.Context, results []trust.Verification, options trust.VerifyOptions) ([]trust.Verification, error) {
	dir, held, err := trust.UserScope()
	if err != nil || !held {
		return results, err
	}
	options.UserConfig = ""
	own, err := trust.Verify(ctx, dir, options)
	return append(results, own...), err
}
