// Package private keeps the folder that each confined server or hook has to itself.
//
// It is confined/WORKSPACE/ITEM below the gate's data folder, where both are hashes. The program may write only
// "home" in it. Beside that, refused.json lists what it was refused lately, as {"format": 1, "refusals": [...]}
// with the fields of [Refusal], oldest first.
package private

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

const (
	format = 1
	// MaxRefusals is how many are kept. Older ones go.
	MaxRefusals = 20
	maxFile     = 1 << 20
)

// Folder is one item's folder.
type Folder string

func hash(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

// Workspace returns the folder that holds those of a workspace's items.
func Workspace(dirs userdir.Dirs, root string) string {
	return filepath.Join(userdir.Canonical(dirs.Data()), "confined", hash(root))
}

// For returns the folder of a server, by its name, or of a hook, by its item's ID.
func For(dirs userdir.Dirs, root string, isServer bool, name string) Folder {
	return Folder(filepath.Join(Workspace(dirs, root), hash(fmt.Sprint(isServer, " ", name))))
}

// Home is the program's home folder.
func (f Folder) Home() string { return filepath.Join(string(f), "home") }

func (f Folder) record() string { return filepath.Join(string(f), "refused.json") }

// Refusal is one thing that a confined program tried. The program chooses what it says.
type Refusal struct {
	// Tried says what it did. Kind is read, write or host, and Value what would have to be granted.
	Tried string    `json:"tried"`
	Kind  string    `json:"kind"`
	Value string    `json:"value"`
	At    time.Time `json:"at"`
}

type record struct {
	Format   int       `json:"format"`
	Refusals []Refusal `json:"refusals"`
}

// Refusals returns what was refused lately. They are only hints, so a file that cannot be read gives none.
func (f Folder) Refusals() []Refusal {
	var r record
	if data, err := statefile.Read(f.record(), maxFile); err != nil || json.Unmarshal(data, &r) != nil || r.Format != format {
		return nil
	}
	return slices.DeleteFunc(r.Refusals, func(r Refusal) bool { return !slices.Contains([]string{"read", "write", "host"}, r.Kind) })
}

// Record adds a refusal, in place of an earlier one with the same cure.
func (f Folder) Record(refusal Refusal) error {
	unlock, err := statefile.Lock(string(f))
	if err != nil {
		return err
	}
	defer unlock()
	kept := slices.DeleteFunc(f.Refusals(), func(old Refusal) bool { return old.Kind == refusal.Kind && old.Value == refusal.Value })
	data, err := json.Marshal(record{format, append(kept[max(0, len(kept)+1-MaxRefusals):], refusal)})
	if err != nil {
		return err
	}
	return statefile.WriteUnsynced(f.record(), data)
}

// Cure is the command that would allow what was refused to the item with this name. For one of the user's own it
// says so, or the grant would go to a project's item of the same name.
func (r Refusal) Cure(name string, isUsers bool) []string {
	flags := []string{"--" + r.Kind, r.Value}
	if isUsers {
		flags = append(flags, "--user")
	}
	if name != "" && name[0] == '-' {
		return slices.Concat([]string{"trust", "grant"}, flags, []string{"--", name})
	}
	return append([]string{"trust", "grant", name}, flags...)
}
