package watch

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

const (
	sessionVersion = 1
	maxSessionSize = 16 << 20
	// sessionLife ends the grace of a conversation that an editor reopens without saying so.
	sessionLife = 24 * time.Hour
)

// session is a hook's memory of how one run of an agent started. It begins with a call that passed with
// nothing pending, and approves nothing. Without one, every call is judged as a start.
type session struct {
	Version int       `json:"version"`
	Began   time.Time `json:"began"`
	// Starts are in the order in which their folders first passed.
	Starts []sessionStart `json:"starts"`

	path   string // Empty if the agent names no session.
	stored []byte
}

type sessionStart struct {
	Folder string          `json:"folder"`
	Memo   json.RawMessage `json:"memo"`
	// Told holds the notices that the user has been shown.
	Told string `json:"told,omitempty"`
}

func openSession(dirs userdir.Dirs, c Call, now time.Time) *session {
	fresh := &session{Version: sessionVersion, Began: now}
	if c.Session == "" {
		return fresh
	}
	name := sha256.Sum256([]byte(strings.Join(c.Agents, ",") + " " + c.Session))
	fresh.path = filepath.Join(dirs.State(), "sessions", fmt.Sprintf("%x.json", name[:16]))
	if c.Reloads {
		_ = os.Remove(fresh.path)
		return fresh
	}
	s := &session{path: fresh.path}
	var err error
	if s.stored, err = statefile.Read(s.path, maxSessionSize); err != nil || json.Unmarshal(s.stored, s) != nil {
		return fresh
	}
	if age := now.Sub(s.Began); s.Version != sessionVersion || age < 0 || age > sessionLife {
		return fresh
	}
	return s
}

func (s *session) startIn(folder string) *sessionStart {
	for i := range s.Starts {
		if s.Starts[i].Folder == folder {
			return &s.Starts[i]
		}
	}
	s.Starts = append(s.Starts, sessionStart{Folder: folder})
	return &s.Starts[len(s.Starts)-1]
}

// save may fail, as under the seal, and two calls may race. A later call is then judged as a start.
func (s *session) save() {
	data, err := json.Marshal(s)
	if s.path == "" || err != nil || bytes.Equal(data, s.stored) {
		return
	}
	if s.stored == nil {
		entries, _ := os.ReadDir(filepath.Dir(s.path))
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > sessionLife {
				_ = os.Remove(filepath.Join(filepath.Dir(s.path), entry.Name()))
			}
		}
	}
	_ = statefile.Write(s.path, data)
}
