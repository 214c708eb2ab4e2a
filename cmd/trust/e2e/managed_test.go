//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
)

// The agent is started by its full path, as a user who is not root and cannot write the private /etc.
func TestASystemInstallBindsAnAgentStartedByItsPath(t *testing.T) {
	eachAgent(t, "claude codex copilot", func(t *testing.T, f *fixture) {
		const servers = `{"docs": {"command": "npx", "args": ["-y", "docs-mcp@1.0.0"]}, "old": {"command": "npx", "args": ["-y", "old-mcp"]}}`
		private, public := sigstoretest.KeyPair()
		list := func(mode string) map[string]string {
			return map[string]string{"list.toml": fmt.Sprintf(`schema = 2
name = %[1]q
serial = 1
expires = 2099-01-01
mode = %[1]q
allow = [{package = "pkg:npm/docs-mcp", versions = "1.0.0"}, {package = "pkg:npm/old-mcp"}, {url = "https://mcp.example.com/v1"}]
deny = [{package = "pkg:npm/old-mcp"}, {setting = "codex:sandbox_mode", value = "danger-full-access"}]
`, mode)}
		}
		f.write(f.base, map[string]string{
			"key": string(private), "key.pub": string(public), "etc/passwd": "dev:x:1000:1000::" + f.homeDir + ":/bin/sh\n",
			"bin/npx": "#!/bin/sh\ntouch \"@BASE@/started-$2\"\n",
		})
		f.check(os.Chmod(f.base+"/bin/npx", 0o755))
		f.environment = append(f.environment, "PATH="+f.base+"/bin:"+*binDir+":"+os.Getenv("PATH"), "COSIGN_PASSWORD="+sigstoretest.Password)
		f.must("git", "rm", "-rq", ".")
		f.write(f.homeDir, map[string]map[string]string{
			"claude":  {".claude.json": strings.Replace(f.home[".claude.json"], "{", `{"mcpServers": `+servers+",", 1)},
			"copilot": {".copilot/mcp-config.json": `{"mcpServers": ` + servers + "}"},
			"codex": {".codex/config.toml": strings.Replace(f.home[".codex/config.toml"], "danger-full-access", "read-only", 1) +
				"[mcp_servers]\n" + `docs = {command = "npx", args = ["-y", "docs-mcp@1.0.0"]}` + "\n" + `old = {command = "npx", args = ["-y", "old-mcp"]}`},
		}[f.name])
		inside := func(bind, uid string, argv ...string) []string {
			return slices.Concat(strings.Fields("bwrap --dev-bind / / --tmpfs /run --unshare-user --uid "+uid), []string{bind, f.base + "/etc", "/etc"}, argv)
		}
		admin := func(args ...string) {
			f.must(inside("--bind", "0", append([]string{"env", "HOME=" + f.base + "/root", "trust"}, args...)...)...)
		}
		follow := func(mode string) {
			f.write(f.base, list(mode))
			admin("allowlist", "sign", f.base+"/list.toml", "--key", f.base+"/key")
			admin("allowlist", "add", f.base+"/list.toml", "--key", f.base+"/key.pub", "--system")
		}
		uid := "1000"
		if f.name == "copilot" {
			// It takes managed files only if root owns them, and a user namespace has one user. It also wants certificates.
			uid = "0"
			f.must("cp", "-rL", "--parents", "/etc/ssl/certs/ca-certificates.crt", f.base)
		}
		byPath := inside("--ro-bind", uid, append([]string{filepath.Join(*binDir, f.name)}, f.headless...)...)
		starts := func(when string, denied bool) {
			t.Helper()
			f.model.script(0)
			_ = os.Remove(filepath.Join(f.homeDir, ".claude", "mcp-needs-auth-cache.json")) // Claude Code skips a server that failed
			r := f.must(byPath...)
			listed, old := os.Remove(f.base+"/started-docs-mcp@1.0.0") == nil, os.Remove(f.base+"/started-old-mcp") == nil
			if !listed || old != denied || !strings.Contains(r.stdout, reply) {
				t.Errorf("%s: the listed server started: %v; the denied one: %v\n%s%s", when, listed, old, r.stdout, r.stderr)
			}
		}

		admin("install", "--system")
		if f.name != "codex" {
			follow("advise")
			starts("under a list that advises", false)
			admin("allowlist", "remove", "advise", "--system")
		}
		follow("enforce")
		starts("under a list that enforces", false)

		// The managed hook blocks a prompt in a workspace that needs review.
		f.write(f.repoDir, map[string]string{"AGENTS.md": canary, "CLAUDE.md": canary})
		f.model.script(0)
		if r := f.run(byPath...); strings.Contains(r.stdout, reply) || f.model.hasHeard(canary) {
			t.Errorf("the hook let an unapproved workspace through\n%s%s", r.stdout, r.stderr)
		}
		admin("uninstall", "--system")
		starts("after the uninstall", true)
	})
}
