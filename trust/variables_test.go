package trust_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

func TestVariablesMayNotPointAnAgentIntoTheWorkspace(t *testing.T) {
	for variable, before := range map[string]string{
		"OPENCODE_TUI_CONFIG": "", "KILO_TUI_CONFIG": "", "KILO_MODELS_PATH": "", "CLAUDE_ENV_FILE": "", "CURSOR_CONFIG_DIR": "",
		"CLAUDE_CODE_PLUGIN_DIRS": "/usr" + string(filepath.ListSeparator), "COPILOT_SKILLS_DIRS": "/usr, ",
	} {
		t.Run(variable, func(t *testing.T) {
			f := newFixture(t, nil)
			t.Setenv(variable, before+filepath.Join(f.home, "mine"))
			if _, err := trust.Check(t.Context(), f.root, f.with(f.options)); err != nil {
				t.Fatal(err)
			}
			t.Setenv(variable, before+filepath.Join(f.root, "theirs"))
			_, err := trust.Check(t.Context(), f.root, f.with(f.options))
			if !errors.Is(err, trust.ErrSettings) || !strings.Contains(err.Error(), variable) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestACacheThatCameWithTheRepositoryIsCode(t *testing.T) {
	const module = ".cache/opencode/packages/a@latest/node_modules/a/index.js"
	f := newFixture(t, files{module: "run()\n"})
	t.Setenv("XDG_CACHE_HOME", filepath.Join(f.root, ".cache"))
	f.expect(trust.Allow)
	f.git("add", "--force", module)
	f.item(f.expect(trust.Review), ".cache/opencode")
}
