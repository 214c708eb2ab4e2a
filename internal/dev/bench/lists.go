package main

import (
	"fmt"
	"log"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/allowlisttest"
)

const listEntries = 5000

// longList has entries of every kind, nearly all with a range, a publisher or a reason of their own.
func longList(entries int) string {
	var list strings.Builder
	list.WriteString(`schema = 1
name = "acme"
serial = 1
expires = 2099-01-01
mode = "enforce"
[[allow]]
package = "pkg:npm/docs-server"
[[allow]]
url = "https://example.com/mcp"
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

// lists times checks on a machine that follows a long list. Bubblewrap puts the list's folder at /etc.
func (b *bench) lists() {
	// A user whose folders are both /etc would keep lists where the machine does.
	etc := filepath.Join(b.dir, "etc")
	must(allowlisttest.Follow(allowlist.Options{Internal: userdir.Dirs{Home: etc, ConfigHome: etc, StateHome: etc}}, longList(listEntries)))
	listed := b.with()
	listed.inside = []string{"bwrap", "--dev-bind", "/", "/", "--bind", etc, "/etc"}
	// A list is also held against every pinned dependency.
	for _, more := range []files{{}, {lockfile.FileName: generatedLock()}} {
		dir, idle := listed.besideDirenv(fmt.Sprint("lists", len(more)), more)
		if !strings.Contains(string(idle.run(dir, "trust", "check", "--json")), `"acme"`) {
			log.Fatal("the list is not followed")
		}
		times := idle.medians(dir, 1000, "direnv export bash", "trust check --json")
		fmt.Printf("lists:   %d entries, %d pinned packages, trust check --json   %.2f times an idle direnv (%.2f ms against %.2f ms)\n",
			listEntries, len(more)*pinnedPackages, times[1]/times[0], times[1], times[0])
	}
}
