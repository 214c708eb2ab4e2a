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
	Version int    `json:"version"`
	Root    string `json:"root"`
	Agent   string `json:"agent"`
}

// Lease is valid until it is released or its process ends.
type Lease struct {
	file *os.File
}

func folder(dirs userdir.Dirs) string { return filepath.Join(dirs.State(), "runs") }

// Hold takes a lease for one agent, named as --agent names it, in the workspace at root.
func Hold(dirs userdir.Dirs, root, agent string) (*Lease, error) {
	sweep(folder(dirs))
	path := filepath.Join(folder(dirs), rand.Text())
	data, err := json.Marshal(record{formatVersion, root, agent})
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

// Covers reports whether name is a live lease for this agent and workspace.
func Covers(dirs userdir.Dirs, name, root, agent string) bool {
	if name == "" || strings.ContainsAny(name, `/\.:`) {
		return false
	}
	file, info, err := statefile.Open(filepath.Join(folder(dirs), name))
	if err != nil {
		return false
	}
	defer file.Close()
	data, err := statefile.ReadOpened(file, info, maxSize)
	var got record
	return err == nil && json.Unmarshal(data, &got) == nil && got == record{formatVersion, root, agent} && isLocked(file)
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
