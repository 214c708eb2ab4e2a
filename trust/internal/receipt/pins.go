package receipt

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
)

// Pins are kept apart from states, so that a check need not read dependency trees:
//
//	pins/ID.json        a pin, named by its ID
//	locks/SHA256.json   the outline of an approved trust.lock with that hash
//	shown/KEY.json      the pins that a workspace's last review showed

type pinFile struct {
	Format int          `json:"format"`
	Pin    lockfile.Pin `json:"pin"`
}

func (s Store) pinPath(id string) string {
	return filepath.Join(s.Dir, "pins", filepath.Base(id)+".json")
}

// Pin reads the pin with this ID.
func (s Store) Pin(id string) (*lockfile.Pin, error) {
	var file pinFile
	_, err := read(s.pinPath(id), &file, &file.Format)
	if err == nil && file.Pin.ID() != id {
		return nil, fault.New(fault.Verification, "the pin of %s in %s was edited; pin it again with `trust revoke` and `trust review`", file.Pin.Name, s.pinPath(id))
	}
	if err != nil {
		// The cause is not wrapped: a missing file here is not a race with an approval.
		return nil, fault.New(fault.State, "cannot use the pin %s: %v; pin it again with `trust revoke` and `trust review`", s.pinPath(id), statefile.Cause(err))
	}
	return &file.Pin, nil
}

// SavePin stores a pin.
func (s Store) SavePin(pin lockfile.Pin) error {
	if err := write(s.pinPath(pin.ID()), pinFile{format, pin}); err != nil {
		return s.cannotWrite(err)
	}
	return nil
}

// Outline is a pin's ID, and the pin without its packages.
type Outline struct {
	ID   string       `json:"id"`
	Head lockfile.Pin `json:"head"`
}

type lockFile struct {
	Format int                `json:"format"`
	Pins   map[string]Outline `json:"pins"`
}

func (s Store) lockPath(sha256 string) string { return filepath.Join(s.Dir, "locks", sha256+".json") }

// Outlines returns, by request, the pins of the trust.lock with this hash, or nil if it has to be parsed.
func (s Store) Outlines(sha256 string) map[string]Outline {
	var file lockFile
	if _, err := read(s.lockPath(sha256), &file, &file.Format); err != nil {
		return nil
	}
	return file.Pins
}

// SaveOutlines spares later checks the parse. It only saves time, so it may fail.
func (s Store) SaveOutlines(sha256 string, pins map[string]Outline) {
	_ = write(s.lockPath(sha256), lockFile{format, pins})
}

// Shown holds the pins that a review showed for one digest.
type Shown struct {
	Format int    `json:"format"`
	Digest string `json:"digest"`
	// Pins maps requests to IDs.
	Pins map[string]string `json:"pins"`
}

func (s Store) shownPath(root string) string { return filepath.Join(s.Dir, "shown", key(root)+".json") }

// Shown returns the pins that the last review of root showed, if it was of this digest.
func (s Store) Shown(root, digest string) map[string]string {
	var shown Shown
	if _, err := read(s.shownPath(root), &shown, &shown.Format); err != nil || shown.Digest != digest {
		return nil
	}
	return shown.Pins
}

// SaveShown replaces what the last review of root showed. No pins removes the record.
func (s Store) SaveShown(root, digest string, pins map[string]string) (err error) {
	if len(pins) > 0 {
		err = write(s.shownPath(root), Shown{format, digest, pins})
	} else if exists(s.shownPath(root)) {
		err = os.Remove(s.shownPath(root))
	}
	if err != nil {
		return s.cannotWrite(err)
	}
	return nil
}

// PrunePins removes the pins that nothing refers to, and returns the IDs that receipts use.
// If any receipt cannot be read, it removes nothing.
func (s Store) PrunePins() (used map[string]bool, err error) {
	receipts, folders, failures := s.All()
	used = map[string]bool{}
	add := func(set map[string]bool, pins map[string]string) {
		for _, id := range pins {
			set[id] = true
		}
	}
	for _, receipt := range receipts {
		for _, summary := range receipt.States {
			if state, err := s.State(receipt.Root, summary); err != nil {
				failures = append(failures, err)
			} else {
				add(used, state.Pins)
			}
		}
	}
	for _, folder := range folders {
		add(used, folder.Pins)
	}
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	awaited := map[string]bool{}
	for _, path := range slices.Concat(s.list("shown"), s.list("locks")) {
		var shown Shown
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > Lapse { //nolint:forbidigo // no part of a check
			_ = os.Remove(path)
		} else if _, err := read(path, &shown, &shown.Format); err == nil {
			add(awaited, shown.Pins)
		}
	}
	for _, path := range s.list("pins") {
		if id := strings.TrimSuffix(filepath.Base(path), ".json"); !used[id] && !awaited[id] {
			_ = os.Remove(path)
		}
	}
	return used, nil
}
