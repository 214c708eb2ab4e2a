//go:build oracle

package kilin

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Kilin takes a workflow exactly when we do. Each odd file is valid in one reading of it and invalid in the other, so
// Kilin's answer tells how it read the file.
func TestOracleValidates(t *testing.T) {
	kilin, bwrap := testtool.Need(t, "kilin"), testtool.Need(t, "bwrap")
	const plain = "schemaVersion: 1\nworkflow: {id: w, name: W}\nnodes:\n" +
		"  - id: a\n    kind: agent\n    runtime: codex\n    access: read_only\n    prompt: p\nedges: []\n"
	for name, c := range map[string]struct {
		old, new string
		valid    bool
	}{
		"plain":                             {"", "", true},
		"CRLF":                              {"\n", "\r\n", true},
		"an unknown field":                  {"edges:", "odd: 1\nedges:", false},
		"no prompt":                         {"    prompt: p\n", "", false},
		"an anchor":                         {"prompt: p", "prompt: &p p", false},
		"a repeated key":                    {"edges:", "edges: []\nedges:", false},
		"a key behind a carriage return":    {"edges:", "# c\redges:", false},
		"a number that only YAML 1.1 has":   {"schemaVersion: 1", "schemaVersion: 0b1", false},
		"a number with an underscore":       {"schemaVersion: 1", "schemaVersion: 0_1", false},
		"a number as YAML 1.2 spells octal": {"schemaVersion: 1", "schemaVersion: 0o1", true},
	} {
		t.Run(name, func(t *testing.T) {
			text, root := strings.ReplaceAll(plain, c.old, c.new), t.TempDir()
			ours := false
			if document, err := parse.YAML([]byte(text)); err == nil {
				_, rejected := document.First(dialect.Rejects)
				ours = !rejected && validate(document.Root, "w") == nil
			}
			folder := filepath.Join(root, ".agents", "workflows", "w")
			if err := os.MkdirAll(folder, 0o700); err != nil {
				t.Fatal(err)
			}
			for name, text := range map[string]string{"WORKFLOW.md": "---\nname: w\ndescription: d\n---\nText.\n", "WORKFLOW.yaml": text} {
				if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			command := exec.Command(bwrap, "--dev-bind", "/", "/", "--unshare-net", kilin, "workflow", "validate", "w", "--cwd", root, "--json")
			command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
			if output, err := command.CombinedOutput(); ours != c.valid || (err == nil) != c.valid {
				t.Errorf("want valid=%v; we say %v, and Kilin says %v\n%s", c.valid, ours, err, output)
			}
		})
	}
}
