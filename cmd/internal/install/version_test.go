package install

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/userdir"
)

func TestDoctorNamesAnAgentThatIsNewerThanTraced(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("doctor looks for programs as Unix does")
	}
	for _, c := range []struct{ program, manifest, version, says string }{
		{"lib/claude-code/bin/claude", `{"name": "@anthropic-ai/claude-code", "version": "99.0.0"}`, "99.0.0", "99.0.0 is newer"},
		{"lib/claude-code/bin/claude", `{"name": "@anthropic-ai/claude-code", "version": "2.1.9"}`, "2.1.9", ""},
		{"share/claude/versions/2.10.0", "", "2.10.0", "2.10.0 is newer"},
		{"Caskroom/claude-code/1.0.0/claude", "", "1.0.0", ""},
		{"node/22.1.0/bin/claude", `{"name": "another", "version": "1.0.0"}`, "", "could not be told"},
	} {
		home := userdir.Canonical(t.TempDir())
		program := filepath.Join(home, c.program)
		for _, err := range []error{
			os.MkdirAll(filepath.Dir(program), 0o755),
			os.WriteFile(program, nil, 0o755),
			os.WriteFile(filepath.Join(filepath.Dir(filepath.Dir(program)), "package.json"), []byte(c.manifest), 0o644),
			os.Symlink(program, filepath.Join(home, "claude")),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		setup := Setup{Dirs: userdir.Below(home), Getenv: func(name string) string { return map[string]string{"PATH": home}[name] }}
		all := Diagnose(t.Context(), setup).Agents
		d := all[slices.IndexFunc(all, func(d AgentDiagnosis) bool { return d.Agent == "claude" })]
		gaps := strings.Join(d.NotCovered, "\n")
		if d.Version != c.version || !strings.Contains(gaps, c.says) || strings.Contains(gaps, "release") != (c.says != "") {
			t.Errorf("%s: the version is %q, want %q, and the gaps are:\n%s", c.program, d.Version, c.version, gaps)
		}
	}
}
