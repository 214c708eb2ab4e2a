// Package testosv writes folders that are laid out like OSV's bucket, for tests and benchmarks.
package testosv

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
)

// WriteArchive writes DIR/ECOSYSTEM/all.zip from pairs of an ID and a record's JSON.
func WriteArchive(dir, ecosystem string, records iter.Seq2[string, string]) error {
	if err := os.MkdirAll(filepath.Join(dir, ecosystem), 0o755); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, ecosystem, "all.zip"))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	archive := zip.NewWriter(out)
	for id, text := range records {
		member, err := archive.Create(id + ".json")
		if err == nil {
			_, err = io.WriteString(member, text)
		}
		if err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(archive.Close(), out.Flush(), file.Close())
}

// Record is the JSON of a record that was modified on a day. Versions is the rest of its one "affected" object, and
// more is the rest of the record, with a leading comma.
func Record(id, day, ecosystem, name, versions, more string) string {
	return fmt.Sprintf(`{"id": %q, "modified": "%sT00:00:00Z", "summary": "A report about %s",
		"affected": [{"package": {"ecosystem": %q, "name": %q}, %s}]%s}`, id, day, name, ecosystem, name, versions, more)
}
