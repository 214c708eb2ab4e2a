package vscode_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/vscode"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Each line of the file is a kind and one setting. The labels are a model's.
func TestSettingsAreClassed(t *testing.T) {
	lines, err := os.ReadFile("testdata/settings.txt")
	if err != nil {
		t.Fatal(err)
	}
	place, err := snapshot.Locate(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(filepath.Join(place.Start, ".vscode"), 0o755); err != nil {
		t.Fatal(err)
	}
	env := adapter.Env{Dirs: userdir.Below(t.TempDir())}
	for line := range strings.Lines(string(lines)) {
		want, setting, _ := strings.Cut(strings.TrimSpace(line), " ")
		for _, form := range []string{"{" + setting + "}", `{"[go]": {` + setting + "}}"} {
			if err := os.WriteFile(filepath.Join(place.Start, ".vscode", "settings.json"), []byte(form), 0o644); err != nil {
				t.Fatal(err)
			}
			got := adapter.Inert
			for _, item := range adapter.NewWorkspace(snapshot.Open(t.Context(), place, nil, checking.Options{}), env, nil).ProjectItems(&adapter.Adapter{Project: vscode.Project}) {
				if item.Kind.Severity() < got.Severity() {
					got = item.Kind
				}
			}
			if string(got) != want {
				t.Errorf("%s is %s, want %s", form, got, want)
				break
			}
		}
	}
}
