// Package toolpin keeps the tool definitions and instructions that a workspace's MCP servers may offer.
//
// Each server has a file, ID.json, with a format number and the fields of [Known]. One further file, withheld.json,
// lists each [Change] that was withheld, so that a check learns that there are none from a single failed open.
package toolpin

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

const (
	format       = 1
	withheldFile = "withheld.json"
	maxFile      = 64 << 20
	// maxWithheld bounds what waits for review. Further tools are withheld all the same, and listed later.
	maxWithheld = 1000
)

// Server identifies one way of starting a package. Other arguments can bring other tools.
type Server struct {
	ID string `json:"id"`
	// Name is the package, for display.
	Name string `json:"name"`
}

// ServerOf identifies a package and its command line. The version is left out, so that an update is compared.
func ServerOf(name string, command []string) Server {
	return Server{hash(strings.Join(append([]string{name}, command...), "\x00")), name}
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// Tool is one definition, or the instructions that a server gives the model.
type Tool struct {
	Instructions bool   `json:"instructions,omitempty"`
	Name         string `json:"name"`
	Digest       string `json:"digest"`
	// Text is the definition as indented JSON, with secrets replaced by fingerprints.
	Text string `json:"text"`
}

// Change is a definition that was withheld.
type Change struct {
	Server Server `json:"server"`
	Tool   Tool   `json:"tool"`
	// Before is the Text last approved under that name. It is empty for a new tool.
	Before string `json:"before,omitempty"`
}

type record struct {
	Format int `json:"format"`
	Known
	Withheld []Change `json:"withheld,omitempty"`
}

// Book is the folder of one workspace's definitions.
type Book string

// For returns the book of the workspace at the canonical path root.
func For(dirs userdir.Dirs, root string) Book {
	return Book(filepath.Join(dirs.State(), "tools", hash(root)))
}

// WithheldPath is the file that exists while something is withheld.
func (b Book) WithheldPath() string { return filepath.Join(string(b), withheldFile) }

func (b Book) read(name string) (r record, err error) {
	path := filepath.Join(string(b), name)
	data, err := statefile.Read(path, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err == nil && r.Format != format {
		err = fmt.Errorf("it has format %d, and this trust reads format %d", r.Format, format)
	}
	if err != nil {
		return r, fault.New(fault.State, "cannot read the tool definitions in %s: %w; upgrade trust, or run `trust revoke` and approve again", path, statefile.Cause(err))
	}
	if name != withheldFile && r.Lists == nil {
		r.Lists = []List{{}}
	}
	return r, nil
}

// update changes one file under the book's lock.
func (b Book) update(name string, change func(r *record)) error {
	unlock, err := statefile.Lock(string(b))
	if err != nil {
		return err
	}
	defer unlock()
	r, err := b.read(name)
	if err != nil {
		return err
	}
	r.Format = format
	change(&r)
	if name == withheldFile && len(r.Withheld) == 0 {
		return os.RemoveAll(b.WithheldPath())
	}
	data, err := json.Marshal(r)
	if err == nil && len(data) > maxFile {
		err = fmt.Errorf("the tool definitions are larger than the limit of %s", statefile.Size(maxFile))
	}
	if err != nil {
		return err
	}
	return statefile.Write(filepath.Join(string(b), name), data)
}

// Known returns what is recorded about a server.
func (b Book) Known(server Server) (Known, error) {
	r, err := b.read(server.ID + ".json")
	return r.Known, err
}

// Add records more about a server.
func (b Book) Add(server Server, known Known) error {
	return b.update(server.ID+".json", func(r *record) { r.Merge(known) })
}

// Withheld returns what waits for review, sorted by server and tool.
func (b Book) Withheld() ([]Change, error) {
	r, err := b.read(withheldFile)
	return slices.DeleteFunc(r.Withheld, func(c Change) bool { return !validID(c.Server.ID) }), err
}

func validID(id string) bool { return len(id) == 32 && strings.Trim(id, "0123456789abcdef") == "" }

// Withhold records definitions for review. Each replaces an earlier one of its name.
func (b Book) Withhold(changes []Change) error {
	order := func(a, b Change) int {
		return strings.Compare(a.Server.ID+a.Tool.Name, b.Server.ID+b.Tool.Name)
	}
	return b.update(withheldFile, func(r *record) {
		for _, change := range changes {
			if i, found := slices.BinarySearchFunc(r.Withheld, change, order); found {
				r.Withheld[i] = change
			} else if len(r.Withheld) < maxWithheld {
				r.Withheld = slices.Insert(r.Withheld, i, change)
			}
		}
	})
}

// Approve moves exactly these withheld definitions to the approved ones.
func (b Book) Approve(changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	tools := map[Server][]Tool{}
	for _, change := range changes {
		tools[change.Server] = append(tools[change.Server], change.Tool)
	}
	for server, approved := range tools {
		if err := b.Add(server, Known{Approved: approved}); err != nil {
			return err
		}
	}
	return b.update(withheldFile, func(r *record) {
		r.Withheld = slices.DeleteFunc(r.Withheld, func(c Change) bool { return slices.Contains(tools[c.Server], c.Tool) })
	})
}

// Adopt takes over what servers recorded in another book while this one was read-only. The other book
// was open to the agent, so it can withhold tools, but approves only as [Known.Adopt] does.
func (b Book) Adopt(other Book, pins []string) error {
	files, _ := inputs.ReadNames(string(other))
	for _, file := range files {
		id, _ := strings.CutSuffix(file, ".json")
		if !validID(id) {
			continue
		}
		known, err := other.Known(Server{ID: id})
		if err == nil && slices.ContainsFunc(known.Lists, func(list List) bool { return slices.Contains(pins, list.Pin) }) {
			err = b.update(file, func(r *record) { r.Adopt(known, pins) })
		}
		if err != nil {
			return err
		}
	}
	changes, err := other.Withheld()
	if err != nil || len(changes) == 0 {
		return err
	}
	return b.Withhold(changes)
}

// Forget drops all that is recorded for the workspace.
func (b Book) Forget() error { return os.RemoveAll(string(b)) }
