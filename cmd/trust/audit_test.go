package main

import (
	"maps"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trustgate/trustgate/internal/dev/testosv"
)

// osv DIR ECOSYSTEM FILE... makes these records the archive of an advisory source.
func osv(ts *testscript.TestScript, _ bool, args []string) {
	records := map[string]string{}
	for _, file := range args[2:] {
		records[strings.TrimSuffix(filepath.Base(file), ".json")] = ts.ReadFile(file)
	}
	ts.Check(testosv.WriteArchive(ts.MkAbs(args[0]), args[1], maps.All(records)))
}
