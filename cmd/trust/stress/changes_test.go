//go:build stress && linux

package stress

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/internal/dev/testosv"
	"github.com/trustgate/trustgate/internal/dev/testregistry"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/lockfile"
)

// attempt is one run of a command that has something new to store.
type attempt struct {
	args []string
	// stored reports whether the change was made. It fails the test if the change is only partly there,
	// or if something that was stored before is gone.
	stored func() bool
}

// changes are the commands that store something. Each setUp stores a first state, and returns a maker of attempts.
var changes = []struct {
	name  string
	setUp func(*desk) func() attempt
}{
	{"approve", approvals},
	{"lock", locks},
	{"exec-uvx", func(d *desk) func() attempt { return installs(d, "uvx") }},
	{"exec-npx", func(d *desk) func() attempt { return installs(d, "npx") }},
	{"sync", syncs},
	{"grant", grants},
	{"audit", audits},
}

func (d *desk) approveHook() {
	d.write(".claude/settings.json", hooks(1, "sh hook.sh"))
	d.write("hook.sh", "echo 0\n")
	d.approve()
}

func approvals(d *desk) func() attempt {
	d.approveHook()
	approved, number := d.read("hook.sh"), 0
	return func() attempt {
		number++
		script := fmt.Sprintf("echo %d\n", number)
		d.write("hook.sh", script)
		digest, log := d.digest(), d.want(0, "log", "--json")
		return attempt{[]string{"approve", "--digest", digest}, func() bool {
			// The script is rewritten in place, which a full disk allows.
			d.write("hook.sh", approved)
			d.want(0, "check")
			d.write("hook.sh", script)
			now := d.want(0, "log", "--json")
			if strings.Count(now, `"hash"`) < strings.Count(log, `"hash"`) {
				d.Fatal("the log has lost entries")
			}
			if code, _ := d.try("check"); code != 0 {
				d.want(1, "check")
				return false
			}
			if approved = script; !strings.Contains(now, digest) {
				d.Fatal("an approval counts that is not in the log")
			}
			return true
		}}
	}
}

// registry serves the packages kept and docs, which the workspace starts through the launcher.
// Publish releases a version of one, which prints that version.
func (d *desk) registry(launcher string) (publish func(name, version string)) {
	testtool.Need(d, launcher)
	registry := testregistry.Start()
	d.Cleanup(registry.Close)
	d.env = append(d.env, registry.Env()...)
	publish = func(name, version string) {
		if launcher == "uvx" {
			registry.Wheel(name, version, fmt.Sprintf("def main():\n    print(%q)\n", version))
			return
		}
		registry.NPM(map[string]string{
			"package.json": fmt.Sprintf(`{"name": %q, "version": %q, "bin": "cli.js"}`, name, version),
			// The padding makes this the file that a full disk cuts short.
			"cli.js": strings.Repeat(" ", 200<<10) + fmt.Sprintf("console.log(%q)\n", version),
		})
	}
	publish("kept", "1.0.0")
	publish("docs", "1.0.0")
	d.write(".mcp.json", fmt.Sprintf(`{"mcpServers": {"kept": {"command": %q, "args": ["kept"]}, "docs": {"command": %[1]q, "args": ["docs"]}}}`, launcher))
	d.want(0, "lock")
	d.approve()
	return publish
}

func locks(d *desk) func() attempt {
	publish, number := d.registry("uvx"), 0
	return func() attempt {
		number++
		version, before := fmt.Sprintf("1.0.%d", number), d.read(lockfile.FileName)
		publish("docs", version)
		return attempt{[]string{"lock", "--update", "docs"}, func() bool {
			after := d.read(lockfile.FileName)
			if after == before {
				return false
			}
			d.want(0, "lock", "--check")
			if !strings.Contains(after, version) || !strings.Contains(after, "kept") {
				d.Fatalf("the lock is neither the old one nor the new one:\n%s", after)
			}
			return true
		}}
	}
}

func installs(d *desk, launcher string) func() attempt {
	d.registry(launcher)
	// Locking has installed both packages.
	d.must(os.RemoveAll(filepath.Join(d.home, ".local/share/trust/store")))
	d.want(0, "exec", "--", launcher, "kept")
	entries := func() []string {
		found, err := filepath.Glob(filepath.Join(d.home, ".local/share/trust/store/*"))
		d.must(err)
		return found
	}
	kept, args := entries(), []string{"exec", "--", launcher, "docs"}
	return func() attempt {
		for _, entry := range entries() {
			if !slices.Contains(kept, entry) {
				d.must(os.RemoveAll(entry))
			}
		}
		return attempt{args, func() bool {
			absent := strings.Count(d.want(0, "verify"), "absent")
			if absent != 2-len(entries()) || !slices.Contains(entries(), kept[0]) {
				d.Fatalf("%d of 2 packages are absent, and the store holds %v", absent, entries())
			}
			if absent > 0 {
				return false
			}
			// The workspace's own copy needs room too.
			code, out := d.try(args...)
			if out != "1.0.0\n" && (code != 2 || !strings.Contains(out, "no space left")) {
				d.Fatalf("the installed package exits %d, and prints %q", code, out)
			}
			return code == 0
		}}
	}
}

func syncs(d *desk) func() attempt {
	d.approveHook()
	source := d.TempDir()
	list, key, public := filepath.Join(source, "acme.toml"), filepath.Join(source, "acme.key"), filepath.Join(source, "acme.pub")
	private, publicKey := sigstoretest.KeyPair()
	d.write(key, string(private))
	d.write(public, string(publicKey))
	d.env = append(d.env, "COSIGN_PASSWORD="+sigstoretest.Password)
	// The entries give the cache some size, and the last one tells the serial.
	entries := repeat(300, "[[deny]]\npackage = \"pkg:npm/p#\"\n", "")
	serial := 0
	publish := func() {
		serial++
		d.write(list, fmt.Sprintf("schema = 1\nname = \"acme\"\nserial = %d\nexpires = 2100-01-01T00:00:00Z\nmode = \"advise\"\n%s"+
			"[[deny]]\npackage = \"pkg:npm/evil\"\nreason = \"serial-%[1]d-end\"\n", serial, entries))
		d.want(0, "allowlist", "sign", list, "--key", key)
	}
	publish()
	d.want(0, "allowlist", "add", list, "--key", public)
	cached := serial
	return func() attempt {
		if cached == serial {
			publish()
		}
		return attempt{[]string{"allowlist", "sync"}, func() bool {
			d.want(0, "check")
			out := d.want(3, "allowlist", "explain", "pkg:npm/evil@1.0.0")
			if strings.Contains(out, fmt.Sprintf("serial-%d-end", serial)) {
				cached = serial
			} else if !strings.Contains(out, fmt.Sprintf("serial-%d-end", cached)) {
				d.Fatalf("the list is neither serial %d nor %d:\n%s", cached, serial, out)
			}
			return cached == serial
		}}
	}
}

func grants(d *desk) func() attempt {
	d.write(".mcp.json", `{"mcpServers": {"local": {"command": "true"}}}`)
	d.approve()
	host := func(number int) string { return fmt.Sprintf("h%d.example.com", number) }
	d.want(0, "grant", "local", "--host", host(0))
	last, number := 0, 0
	return func() attempt {
		number++
		return attempt{[]string{"grant", "local", "--host", host(number)}, func() bool {
			out := d.want(0, "grant", "local", "--json")
			if !strings.Contains(out, `"confinement":"enforced"`) || !strings.Contains(out, host(last)) {
				d.Fatalf("an earlier grant is gone:\n%s", out)
			}
			if !strings.Contains(out, host(number)) {
				return false
			}
			if last = number; !strings.Contains(d.want(0, "log", "--json"), host(number)) {
				d.Fatal("a grant counts that is not in the log")
			}
			return true
		}}
	}
}

func audits(d *desk) func() attempt {
	d.approveHook()
	source, count := d.TempDir(), 300
	publish := func() {
		count++
		d.must(testosv.WriteArchive(source, "npm", func(yield func(id, record string) bool) {
			for i := range count {
				id := fmt.Sprintf("MAL-%d", i)
				if !yield(id, testosv.Record(id, "2026-01-01", "npm", fmt.Sprintf("p%d", i), `"versions": ["1.0.0"]`, "")) {
					return
				}
			}
		}))
	}
	publish()
	args := []string{"audit", "--source", source}
	d.want(0, args...)
	indexed := count
	// Another folder launches the package of each record.
	denies := func(count int) bool {
		probe := d.TempDir()
		d.write(filepath.Join(probe, ".mcp.json"), fmt.Sprintf(`{"mcpServers": {"x": {"command": "npx", "args": ["p%d@1.0.0"]}}}`, count-1))
		code, out := d.try("check", probe)
		if code != 1 && code != 3 {
			d.Fatalf("check: exit %d\n%s", code, out)
		}
		return code == 3
	}
	return func() attempt {
		if indexed == count {
			publish()
		}
		return attempt{args, func() bool {
			if d.want(0, "check"); !denies(indexed) {
				d.Fatal("an earlier record is gone")
			}
			if denies(count) {
				indexed = count
			}
			return indexed == count
		}}
	}
}
