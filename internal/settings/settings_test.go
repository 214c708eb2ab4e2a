package settings

import (
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/userdir"
)

func FuzzSettings(f *testing.F) {
	f.Add("schema = 1\nagents = ['claude']\nconfine = 'always'\nmin_release_age = '3d'\nadvisories = '~/osv'\n" +
		"[[folder]]\npath = '/absent/src'\nprose = 'accept'\nmin_release_age = '1h30m'\n")
	f.Add("folder = [{path = '~', answers = 'ask'}]\nprose = ['accept']")
	f.Fuzz(func(t *testing.T, text string) {
		settings, err := parse("config.toml", []byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "config.toml") {
				t.Errorf("the error names no file: %v", err)
			}
			return
		}
		choices := settings.For(userdir.Below("/absent"), "/absent/src/a")
		if age := choices.MinReleaseAge.Or(0); age < 0 {
			t.Errorf("the cool-down is %s", age)
		}
		isSpelled := strings.Contains(text, "accept") || strings.Contains(text, `\`)
		if (choices.Prose.Accepts() || choices.Answers.Accepts()) && !isSpelled {
			t.Error("it accepts without saying so")
		}
	})
}
