package advisory

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/internal/osv"
)

// Waiver sets one malware record aside for one [Match.Digest]. It has no effect on an allowlist.
type Waiver struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
	// Root limits it to one workspace, if it is set.
	Root string `json:"root,omitempty"`
	// Package says what the digest is of, for people.
	Package string `json:"package,omitempty"`
}

const requestDigest = "unpinned:"

// BindsContent is false for a waiver of a launch with no pin. The same request can mean another package elsewhere.
func (w Waiver) BindsContent() bool { return !strings.HasPrefix(w.Digest, requestDigest) }

// waiverFile is the JSON of advisories/waivers.json in the state folder.
type waiverFile struct {
	Format  int      `json:"format"`
	Waivers []Waiver `json:"waivers"`
}

const waiverFormat, maxWaiverFile = 1, 4 << 20

func waiverPath(dirs userdir.Dirs) string { return filepath.Join(osv.Folder(dirs), "waivers.json") }

func readWaivers(dirs userdir.Dirs) ([]Waiver, error) {
	var file waiverFile
	data, err := statefile.Read(waiverPath(dirs), maxWaiverFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err == nil && file.Format != waiverFormat {
		err = fmt.Errorf("its format is %d, not %d", file.Format, waiverFormat)
	}
	if err != nil {
		return nil, fault.New(fault.State, "cannot use %s: %w; remove it, and waive again", waiverPath(dirs), statefile.Cause(err))
	}
	return file.Waivers, nil
}

func (x *Index) applyWaivers(matches []Match, use Use) error {
	waivers, err := readWaivers(x.dirs)
	for i, m := range matches {
		matches[i].Waived = m.Malware && slices.ContainsFunc(waivers, func(w Waiver) bool {
			return w.ID == m.ID && w.Digest == m.Digest && (w.Root == "" || w.Root == use.Root)
		})
	}
	return err
}

// Waive stores a waiver and logs it. Like any approval, it is refused inside a seal or a sandbox.
func Waive(waiver Waiver, options Options) error {
	if !osv.ValidID(waiver.ID) || waiver.Digest == "" {
		return fault.New(fault.Usage, "a waiver needs an advisory's ID and a digest; `trust audit` prints both")
	}
	dirs, err := options.dirs()
	if err == nil {
		err = isolation.Refuse()
	}
	if err != nil {
		return err
	}
	unlock, err := statefile.Lock(dirs.State())
	if err != nil {
		return fault.New(fault.State, "cannot store the waiver: %w", err)
	}
	defer unlock()
	waivers, err := readWaivers(dirs)
	if err != nil || slices.Contains(waivers, waiver) {
		return err
	}
	data, err := json.MarshalIndent(waiverFile{waiverFormat, append(waivers, waiver)}, "", "  ")
	if err != nil {
		return err
	}
	entry := auditlog.Entry{Event: "waive", Root: waiver.Root, Digest: waiver.Digest, Package: waiver.Package,
		Reason: waiver.ID, Detail: "set " + waiver.ID + " aside as a false report"}
	return auditlog.CommitLocked(dirs, entry, func() error { return statefile.Write(waiverPath(dirs), data) })
}
