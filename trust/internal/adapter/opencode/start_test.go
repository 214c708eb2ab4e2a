//go:build oracle

package opencode

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testregistry"
	"github.com/trustgate/trustgate/internal/userdir"
)

// What the real agents write into a repository as they start must change no item, at any moment.
func TestOracleStart(t *testing.T) {
	for f, own := range map[fork]string{openCode: "@opencode-ai/plugin", kilo: "@kilocode/plugin"} {
		t.Run(string(f), func(t *testing.T) {
			base, folder := userdir.Canonical(t.TempDir()), "."+string(f)
			home, root := filepath.Join(base, "home"), filepath.Join(base, "repo")
			write(t, home, tree{"README": ""})
			write(t, root, tree{
				string(f) + ".json":          `{"permission": {"bash": {"rm *": "deny", "7": "ask"}}} // ours`,
				folder + "/opencode.jsonc":   "{\n\t// none yet\n\t\"compaction\": {\"auto\": false},\n}\n",
				folder + "/plugin/notify.js": "export const Notify = async () => ({})\n",
			})
			git(t, root, "init", "-q")
			git(t, root, "add", ".")
			items := func() (digests []string) {
				_, project := scan(t, f, home, nil, root)
				for _, item := range project {
					if !item.Installed {
						digests = append(digests, item.ID+" "+item.Digest)
					}
				}
				return digests
			}
			before := items()

			registry := testregistry.Start()
			t.Cleanup(registry.Close)
			env := map[string]string{"npm_config_offline": "false"}
			for _, variable := range registry.Env() {
				name, value, _ := strings.Cut(variable, "=")
				env[name] = value
			}
			real := serve(t, f, home, env)
			registry.NPM(map[string]string{"package.json": `{"name": "helper", "version": "1.0.0"}`, "index.js": ""})
			registry.NPM(map[string]string{"index.js": "",
				"package.json": fmt.Sprintf(`{"name": %q, "version": %q, "dependencies": {"helper": "1.0.0"}}`, own, real.version)})
			// A slow registry leaves time to see the install half done.
			registry.Delay(300 * time.Millisecond)
			done := make(chan error, 1)
			go func() { done <- real.call(patience, "/agent", root, "", new(any)) }()
			exists := func(name string) bool {
				_, err := os.Stat(filepath.Join(root, folder, name))
				return err == nil
			}
			halfDone := 0
			for deadline := time.Now().Add(patience); !exists("package-lock.json") && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
				if exists("node_modules") && !exists("package.json") {
					halfDone++
					if during := items(); !slices.Equal(during, before) {
						t.Fatalf("during the install, the items went from\n%q to\n%q", before, during)
					}
				}
			}
			if err := <-done; err != nil {
				t.Fatal(err)
			}
			config, _ := os.ReadFile(filepath.Join(root, string(f)+".json"))
			if halfDone == 0 || !exists(".gitignore") || !exists("node_modules/helper") || !strings.Contains(string(config), "$schema") {
				t.Fatalf("the agent did not write what it used to (%d looks at a half-done install):\n%s", halfDone, config)
			}
			if err := os.RemoveAll(filepath.Join(home, ".local", "state")); err != nil {
				t.Fatal(err)
			}
			if after := items(); !slices.Equal(after, before) {
				t.Errorf("the items went from\n%q to\n%q", before, after)
			}
			git(t, root, "add", "--force", ".")
			if committed := items(); len(committed) != len(before)+2 {
				t.Errorf("once git tracks them, node_modules and the lock file must be items: %q", committed)
			}
		})
	}
}
