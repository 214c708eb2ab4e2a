package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/internal/userdir"
)

// offerChoices asks about each standing choice that the user has not made. A no is stored too, so it asks once.
func offerChoices(in *bufio.Reader, out io.Writer, dirs userdir.Dirs) error {
	chosen, err := settings.Load(dirs)
	if err != nil {
		return err
	}
	for _, offer := range []struct {
		key            string
		made           settings.Consent
		what, question string
	}{
		{"prose", chosen.Prose, `Most prompts are for instruction text, such as AGENTS.md. If you accept it,
any repository can tell the model what it likes, and you will not have read it.
Code and permissions still need review.`,
			"Let instruction text through with a notice?"},
		{"answers", chosen.Answers, `An agent saves your "always allow" answers in a file that it can also write
by itself. If you accept them, it can allow itself commands such as git log and
ls. Some of their options read or write files outside the project.`,
			"Let saved answers for such read-only commands through?"},
	} {
		if offer.made != (settings.Consent{}) {
			continue
		}
		fmt.Fprintf(out, "\n%s\n%s [y/N] ", offer.what, offer.question)
		line, err := in.ReadString('\n')
		if err != nil {
			fmt.Fprintln(out)
			return nil //nolint:nilerr // With no answer, nothing is chosen.
		}
		value := "ask"
		if answer := strings.ToLower(strings.TrimSpace(line)); answer == "y" || answer == "yes" {
			value = "accept"
		}
		if err := settings.Choose(dirs, offer.key, value); err != nil {
			return err
		}
		fmt.Fprintf(out, "Saved %s = %q in %s.\n", offer.key, value, ui.Path(settings.Path(dirs)))
	}
	return nil
}
