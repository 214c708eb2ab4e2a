package main

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/dev/testosv"
	"github.com/trustgate/trustgate/lockfile"
)

const advisoryRecords, pinnedPackages = 300_000, 300

// generatedRecords are mostly malware, as OSV's npm records are. Every tenth is an advisory with many versions.
func generatedRecords(yield func(id, text string) bool) {
	details := fmt.Sprintf(`, "details": %q`, strings.Repeat("Any computer that has this package should be taken as compromised. ", 10))
	for i := range advisoryRecords {
		id, name := fmt.Sprintf("MAL-2026-%d", i), fmt.Sprintf("squatted-package-%d", i)
		versions := `"ranges": [{"type": "SEMVER", "events": [{"introduced": "0"}]}]`
		if i%10 == 0 {
			id, name = fmt.Sprintf("GHSA-0000-0000-%d", i), fmt.Sprintf("dependency-%d", i%20_000)
			versions = `"versions": [` + strings.Repeat(`"0.10.11", `, 40) + `"1.0.0"]`
		}
		if !yield(id, testosv.Record(id, "2026-01-01", "npm", name, versions, details)) {
			return
		}
	}
}

// generatedLock pins the typical config's server to a large tree.
func generatedLock() string {
	pin := lockfile.Pin{Request: lockfile.Launches([]string{"npx", "docs-server@1.2.3"})[0].Key(), Ecosystem: lockfile.NPM, Name: "docs-server", Version: "1.2.3"}
	for i := range pinnedPackages {
		sum := sha512.Sum512(fmt.Append(nil, i))
		pin.Packages = append(pin.Packages, lockfile.Package{
			Name: fmt.Sprintf("dependency-%d", i), Version: "1.0.0", Digests: []string{"sha512-" + base64.StdEncoding.EncodeToString(sum[:])},
		})
	}
	pin.Packages[0].Name, pin.Packages[0].Version = pin.Name, pin.Version
	text, err := lockfile.Format([]lockfile.Pin{pin})
	must(err)
	return string(text)
}

// importAdvisories prints the memory of a first import and of a second source, and returns the state's variable.
func (b *bench) importAdvisories(dir string) (state string) {
	state = "XDG_STATE_HOME=" + filepath.Join(b.dir, "with-advisories")
	scoped := b.with(state)
	scoped.approve(dir)
	source, second := filepath.Join(b.dir, "osv"), filepath.Join(b.dir, "second-osv")
	must(testosv.WriteArchive(source, "npm", generatedRecords))
	first := scoped.megabytes(dir, "trust audit --source "+source)
	must(os.Rename(source, second))
	fmt.Printf("advisories: importing %d records   %.0f MB, and %.0f MB over a full index\n",
		advisoryRecords, first, scoped.megabytes(dir, "trust audit --source "+second))
	return state
}

func (b *bench) advisories() {
	dir := b.repository("advisories", typicalConfig().with(files{lockfile.FileName: generatedLock()}))
	with, without := b.importAdvisories(dir), "XDG_STATE_HOME="+filepath.Join(b.dir, "without-advisories")
	b.with(without).approve(dir)
	times := b.medians(dir, 1000, "env "+without+" "+check, "env "+with+" "+check)
	fmt.Printf("advisories: %s   %.2f times the time without an index (%.2f ms against %.2f ms)\n", check, times[1]/times[0], times[1], times[0])
}
