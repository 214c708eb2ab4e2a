package ui

import (
	"io"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/watch/run"
)

func TestAWrongAnswerGetsTheChoicesAgain(t *testing.T) {
	var out strings.Builder
	terminal := struct {
		io.Reader
		io.Writer
	}{strings.NewReader("y\na\n"), &out}
	answer, err := Ask(t.Context(), run.Question{Kind: run.AcceptChange, Text: "Go on?", Terminal: terminal})
	if answer != run.Proceed || err != nil || strings.Count(out.String(), "[a]pprove  [q]uit") != 2 {
		t.Errorf("got %v, %v, after:\n%s", answer, err, &out)
	}
}
