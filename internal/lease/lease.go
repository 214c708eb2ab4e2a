// Package lease lets `trust run` tell an installed hook that it already stands guard over an agent.
//
// A restricted, sealed or one-off run starts an agent in a workspace that a hook would block. The run
// therefore holds a lock on a file with a random name in the user's state folder, and gives the agent
// that name. A repository can set the variable, but it cannot guess the name or hold the lock.
package lease

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// Variable carries the lease's name from the run to the hook.
const Variable = "TRUSTGATE_RUN"

const (
	formatVersion = 1
	maxSize       = 64 << 10
)

type record struct {
	Version int      `json:"version"`
	Folders []string `json:"folders"`
	Agent   string   `json:"agent"`
}

// Lease is valid until it is released or its process ends.
type Lease struct {
	file *os.File
}

func folder(dirs userdir.Dirs) string { return filepath.Join(dirs.State(), "runs") }

// Hold takes a lease for one agent, named as --agent names it, in the start folders that the run watches.
func Hold(dirs userdir.Dirs, agent string, folders ...string) (*Lease, error) {
	sweep(folder(dirs))
	path := filepath.Join(folder(dirs), rand.Text())
	data, err := json.Marshal(record{formatVersion, folders, agent})
	if err == nil {
		err = statefile.Write(path, data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot record this run for installed hooks: %w", err)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := lock(file); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot lock %s: %w", path, err), file.Close(), os.Remove(path))
	}
	return &Lease{file}, nil
}

// Env returns the entry to add to the agent's environment.
func (l *Lease) Env() string { return Variable + "=" + filepath.Base(l.file.Name()) }

// Release ends the lease. It does nothing to a nil one.
func (l *Lease) Release() {
	if l != nil {
		_ = l.file.Close()
		_ = os.Remove(l.file.Name())
	}
}

// Guarded returns the start folders of the run whose lease is name, if that is live and for this agent.
// It is nil otherwise, and empty for a run that only confines.
// Every process below the agent inherits the name, so it says nothing about any other folder.
func Guarded(dirs userdir.Dirs, name, agent string) []string {
	if name == "" || strings.ContainsAny(name, `/\.:`) {
		return nil
	}
	file, info, err := statefile.Open(filepath.Join(folder(dirs), name))
	if err != nil {
		return nil
	}
	defer file.Close()
	data, err := statefile.ReadOpened(file, info, maxSize)
	var got record
	if err != nil || json.Unmarshal(data, &got) != nil || got.Version != formatVersion || got.Agent != agent || !isLocked(file) {
		return nil
	}
	return append([]string{}, got.Folders...)
}

// sweep removes what killed runs left behind. A new file is spared, since its run may not have locked it yet.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		file, info, err := statefile.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			continue
		}
		stale := time.Since(info.ModTime()) > time.Minute && !isLocked(file)
		_ = file.Close()
		if stale {
			_ = os.Remove(file.Name())
		}
	}
}
