package main

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/lockfile"
)

func TestTrustLinksNoNetworkCode(t *testing.T) {
	heavy := []string{"net/http", "crypto/tls", "github.com/sigstore/", "github.com/google/go-containerregistry", "github.com/Masterminds/semver"}
	for program, want := range map[string]bool{"../trust": false, ".": true} {
		out, err := exec.Command("go", "list", "-deps", program).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, prefix := range heavy {
			if got := strings.Contains(string(out), "\n"+prefix); got != want {
				t.Errorf("%s links %s: %v", program, prefix, got)
			}
		}
	}
}

// longList has entries of every kind, nearly all with a range, a publisher or a reason of their own.
func longList(entries int) string {
	var list strings.Builder
	list.WriteString(`schema = 1
name = "acme"
serial = 1
expires = 2099-01-01
mode = "enforce"
`)
	for i := range entries {
		versions := fmt.Sprintf(`versions = ">=%d.%d.0 <%d"`, 1+i%7, i%23, 2+i%7)
		switch i % 10 {
		case 0, 1, 2:
			fmt.Fprintf(&list, "[[allow]]\npackage = 'pkg:npm/%%40acme/server-%d'\n%s\n", i, versions)
		case 3, 4:
			fmt.Fprintf(&list, "[[allow]]\npackage = 'pkg:pypi/server-%d'\n%s\npublisher = {identity = 'https://github.com/acme/server-%[1]d/', issuer = 'https://token.actions.githubusercontent.com'}\n", i, versions)
		case 5:
			fmt.Fprintf(&list, "[[allow]]\nurl = 'https://mcp-%d.example.com/v1'\n", i)
		case 6, 7, 8:
			fmt.Fprintf(&list, "[[deny]]\npackage = 'pkg:npm/malware-%d'\n%s\nreason = 'SEC-%[1]d: steals credentials'\n", i, versions)
		case 9:
			fmt.Fprintf(&list, "[[deny]]\ndigest = 'sha256:%064x'\nreason = 'SEC-%[1]d'\n", i)
		}
	}
	return list.String()
}

// BenchmarkCheckWithAllowlist runs the built `trust check` on one approved repository, in turns as a user
// with no list and as one who follows a list of 5,000 entries.
func BenchmarkCheckWithAllowlist(b *testing.B) {
	bin := buildCommands(b)
	b.Run("unpinned", func(b *testing.B) { benchmarkCheck(b, bin, nil) })
	// A list is also held against every pinned dependency, which a plain check does not read.
	pin := lockfile.Pin{Request: "npm:@acme/server-0@1.2.0", Ecosystem: lockfile.NPM, Name: "@acme/server-0", Version: "1.2.0"}
	for i := range 107 {
		sum := sha512.Sum512([]byte{byte(i)})
		pin.Packages = append(pin.Packages, lockfile.Package{
			Name: fmt.Sprintf("dependency-%d", i), Version: "1.2.0", Digests: []string{"sha512-" + base64.StdEncoding.EncodeToString(sum[:])},
		})
	}
	pin.Packages[0].Name = pin.Name
	lock, err := lockfile.Format([]lockfile.Pin{pin})
	if err != nil {
		b.Fatal(err)
	}
	b.Run("pinned", func(b *testing.B) { benchmarkCheck(b, bin, lock) })
}

func benchmarkCheck(b *testing.B, bin string, lock []byte) {
	dir := b.TempDir()
	files := map[string]string{
		"acme.toml": longList(5000), "acme.key": keyFiles()["acme.key"], "acme.pub": keyFiles()["acme.pub"],
		"repo/.git/HEAD": "ref: refs/heads/main\n", "repo/.git/objects/.keep": "", "repo/.git/refs/.keep": "",
		"repo/.mcp.json": `{"mcpServers": {"docs": {"command": "npx", "args": ["-y", "@acme/server-0@1.2.0"], "env": {"KEY": "${KEY}"}},
			"tickets": {"command": "npx", "args": ["-y", "@acme/server-70@1.4.0"]}, "search": {"type": "http", "url": "https://mcp-5.example.com/v1/sse"}}}`,
		"repo/.claude/settings.json": `{"permissions": {"allow": ["Bash(make test)", "Bash(go build:*)"], "deny": ["Read(.env)"]},
			"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh scripts/start.sh"}]}]}}`,
		"repo/scripts/start.sh": "echo ready\n", "repo/CLAUDE.md": "See AGENTS.md.\n", "repo/AGENTS.md": strings.Repeat("Keep functions short.\n", 80),
	}
	if lock != nil {
		files["repo/trust.lock"] = string(lock)
	}
	for i := range 5 {
		files[fmt.Sprintf("repo/.claude/skills/s%d/SKILL.md", i)] = strings.Repeat("Do it step by step.\n", 40)
	}
	for i := range 190 {
		files[fmt.Sprintf("repo/src/p%d/f%d.go", i%20, i)] = "package p\n"
	}
	if err := writeFiles(dir, files); err != nil {
		b.Fatal(err)
	}
	var cpu time.Duration
	trust := func(user string, args ...string) ([]byte, error) {
		command := exec.Command(filepath.Join(bin, "trust"), args...)
		command.Dir, command.Env = dir, []string{"HOME=" + filepath.Join(dir, user), "COSIGN_PASSWORD=" + sigstoretest.Password, "PATH=" + os.Getenv("PATH")}
		out, err := command.Output()
		if state := command.ProcessState; state != nil {
			cpu = state.UserTime() + state.SystemTime()
		}
		return out, err
	}
	must := func(user string, args ...string) {
		if out, err := trust(user, args...); err != nil {
			exit, _ := errors.AsType[*exec.ExitError](err)
			b.Fatalf("trust %v: %v\n%s%s", args, err, out, exit.Stderr)
		}
	}
	must("follower", "allowlist", "sign", "acme.toml", "--key", "acme.key")
	must("follower", "allowlist", "add", "acme.toml", "--key", "acme.pub")
	users := []string{"plain", "follower"}
	for _, user := range users {
		var report struct{ Digest string }
		out, _ := trust(user, "check", "repo", "--json")
		if err := json.Unmarshal(out, &report); err != nil {
			b.Fatal(err)
		}
		must(user, "approve", "repo", "--digest", report.Digest, "--allow-unpinned")
	}
	times := map[string][]time.Duration{}
	for b.Loop() {
		slices.Reverse(users)
		for _, user := range users {
			start := time.Now()
			must(user, "check", "repo")
			times[user] = append(times[user], time.Since(start))
			times[user+" cpu"] = append(times[user+" cpu"], cpu)
		}
	}
	median := func(user string) float64 {
		slices.Sort(times[user])
		return times[user][len(times[user])/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median("plain"), "ms-without")
	b.ReportMetric(median("follower"), "ms-with")
	b.ReportMetric(median("follower")/median("plain"), "ratio")
	b.ReportMetric(median("plain cpu"), "cpu-ms-without")
	b.ReportMetric(median("follower cpu")/median("plain cpu"), "cpu-ratio")
}
