package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	manifests "github.com/trustgate/trustgate/trust/agents"
)

const (
	maxFileSize = 16 << 20
	// shellOwner stands in for an agent's name on the shell's startup files.
	shellOwner = "shell"
)

// Change is what happens to one file. It quotes nothing of the user's own content.
type Change struct {
	// Agent is "shell" for a startup file.
	Agent string `json:"agent"`
	// Action is "create", "edit" or "delete".
	Action string `json:"action"`
	Path   string `json:"path"`
	What   string `json:"what"`
}

type file struct {
	Change
	target        string // Path with its links resolved, so that a linked dotfile stays a link.
	before, after string
	existed       bool
	mode          fs.FileMode
}

// Plan is a set of changes that has been worked out in full, and not yet made.
type Plan struct {
	// Warnings say why something that is being installed will not take effect.
	Warnings []string

	setup      Setup
	removing   bool
	quiet      bool   // A refresh is no install, and is not logged as one.
	owner      string // The agent whose files are being planned.
	files      map[string]*file
	order      []*file
	record     *record
	recordText string
}

func newPlan(s Setup, removing bool) (*Plan, error) {
	r, text, err := readRecord(s)
	return &Plan{setup: s, removing: removing, files: map[string]*file{}, record: r, recordText: text}, err
}

// Install plans shims and hooks for the named agents, or with no names for those found on this machine.
// With editShell it also puts the shims on PATH.
func Install(s Setup, names []string, editShell bool) (*Plan, error) {
	known, err := s.agents()
	if err != nil {
		return nil, err
	}
	chosen, err := choose(known, names)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		chosen = slices.DeleteFunc(chosen, func(a agent) bool { return !s.has(a) })
	}
	if len(chosen) == 0 {
		return nil, fault.New(fault.Usage, "found no agent on PATH or in your home folder; name one, as in `trust install claude`")
	}
	p, err := newPlan(s, false)
	if err != nil {
		return nil, err
	}
	for _, a := range chosen {
		if err := p.changeAgent(a); err != nil {
			return nil, err
		}
		if reason := a.switchedOff(s); reason != "" {
			p.Warnings = append(p.Warnings, a.name+": "+reason)
		}
	}
	if editShell {
		if err := p.changePlaces(shellOwner, s.startupFiles(), (*Plan).changeStartupFile); err != nil {
			return nil, fault.New(fault.UserConfig, "%w. Nothing was changed: fix that file, or pass --no-path and set PATH yourself", err)
		}
	}
	return p, nil
}

// Uninstall plans the removal of the named agents' shims and hooks, or with no names of everything.
func Uninstall(s Setup, names []string) (*Plan, error) {
	// A broken manifest must not keep anyone from taking the gate out.
	known, _ := s.agents()
	chosen, err := choose(known, names)
	if err != nil {
		return nil, err
	}
	p, err := newPlan(s, true)
	if err != nil {
		return nil, err
	}
	for _, a := range chosen {
		if err := p.changeAgent(a); err != nil {
			return nil, err
		}
	}
	shims, _ := os.ReadDir(s.ShimFolder())
	for _, shim := range shims {
		// This is the shim of an agent whose manifest has gone.
		path := filepath.Join(s.ShimFolder(), shim.Name())
		if text, _, _ := readText(path); len(names) == 0 && p.files[userdir.Canonical(path)] == nil && strings.Contains(text, safeenv.ShimMarker) {
			if err := p.changeAgent(agentOf(&manifests.Manifest{Name: shim.Name(), Commands: []string{shim.Name()}})); err != nil {
				return nil, err
			}
		}
	}
	if len(names) > 0 && slices.ContainsFunc(shims, func(shim fs.DirEntry) bool {
		return p.files[userdir.Canonical(filepath.Join(s.ShimFolder(), shim.Name()))] == nil
	}) {
		return p, nil
	}
	if err := p.changePlaces(shellOwner, s.startupFiles(), (*Plan).changeStartupFile); err != nil {
		return nil, fault.New(fault.UserConfig, "%w. Nothing was changed", err)
	}
	return p, nil
}

func (p *Plan) changeAgent(a agent) error {
	p.owner = a.name
	err := p.changeShims(a)
	if err == nil && a.changeHooks != nil {
		err = p.changePlaces(a.name, []string{a.place(p.setup)}, a.changeHooks)
	}
	if err != nil {
		return fault.New(fault.UserConfig, "%w. Nothing was changed: fix that file, or name the agents other than %s", err, a.name)
	}
	return nil
}

// changePlaces also visits the places of earlier installs when removing, since a variable may have moved them.
func (p *Plan) changePlaces(owner string, places []string, change func(*Plan, string) error) error {
	p.owner = owner
	known := slices.Compact(slices.Sorted(slices.Values(slices.Concat(places, p.record.Places[owner]))))
	p.record.Places[owner] = known
	if p.removing {
		places = known
		delete(p.record.Places, owner)
	}
	for _, place := range places {
		if err := change(p, place); err != nil {
			return err
		}
	}
	return nil
}

// change plans one edit. A missing file is an empty text, and a file that ends up empty is deleted if we made it.
func (p *Plan) change(path, what string, edit func(text string, u *undo) (string, error)) error {
	target := resolve(path)
	f := p.files[target]
	if f == nil {
		text, info, err := readText(target)
		if err != nil {
			return fmt.Errorf("%s %w", path, err)
		}
		f = &file{Change: Change{Agent: p.owner, Path: path, What: what}, target: target, before: text, after: text, mode: 0o600}
		if p.setup.System {
			f.mode = 0o644
		}
		if info != nil {
			f.existed, f.mode = true, info.Mode().Perm()
		}
		p.files[target], p.order = f, append(p.order, f)
	}
	u := p.record.Files[target]
	if u == nil || !f.existed {
		u = &undo{Existed: f.existed && !p.removing}
	}
	after, err := edit(f.after, u)
	if err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	if f.after = after; p.removing {
		delete(p.record.Files, target)
	} else if after != f.before {
		p.record.Files[target] = u
	}
	switch {
	case after == f.before:
		f.Action = ""
	case f.existed && f.mode&0o200 == 0:
		return fmt.Errorf("%s is read-only", path)
	case !f.existed:
		f.Action = "create"
	case after == "" && !u.Existed:
		f.Action = "delete"
	default:
		f.Action = "edit"
	}
	return nil
}

func (p *Plan) changeJSON(path string, hooks jsonHooks) error {
	what := "hooks for " + strings.Join(hooks.events, ", ")
	if p.removing {
		return p.change(path, what, hooks.remove)
	}
	return p.change(path, what, hooks.add)
}

// changeOwnFile plans a file that is wholly ours, which marker proves.
func (p *Plan) changeOwnFile(path, what, marker, content string) error {
	err := p.change(path, what, func(text string, u *undo) (string, error) {
		u.Existed = false
		switch foreign := text != "" && !strings.Contains(text, marker); {
		case foreign && p.removing:
			return text, nil
		case foreign:
			return "", errors.New("exists and was not written by trust")
		case p.removing:
			return "", nil
		}
		return content, nil
	})
	if f := p.files[resolve(path)]; err == nil && !p.removing && strings.HasPrefix(content, "#!") && f.mode&0o100 == 0 {
		if f.mode = 0o755; f.Action == "" {
			f.Action = "edit"
		}
	}
	return err
}

// resolve follows links, also a last one whose target does not exist yet.
func resolve(path string) string {
	path = userdir.Canonical(path)
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	return userdir.Canonical(target)
}

// readText returns no FileInfo for a file that does not exist.
func readText(path string) (string, fs.FileInfo, error) {
	file, info, err := statefile.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = statefile.ReadOpened(file, info, maxFileSize)
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot be read: %w", statefile.Cause(err))
	}
	if text := string(data); !strings.HasPrefix(text, "\xff\xfe") && !strings.HasPrefix(text, "\xfe\xff") {
		return text, info, nil
	}
	return "", nil, errors.New("is saved as UTF-16; save it as UTF-8")
}

// Changes lists the files that Apply would change.
func (p *Plan) Changes() []Change {
	changes := []Change{}
	for _, f := range p.order {
		if f.Action != "" {
			changes = append(changes, f.Change)
		}
	}
	return changes
}

// Apply makes the changes. If it fails half way, both install and uninstall can pick up from there.
func (p *Plan) Apply() error {
	if err := p.apply(); p.setup.System && errors.Is(err, fs.ErrPermission) {
		return fault.New(fault.State, "%w; --system needs the administrator", err)
	} else if err != nil {
		return err
	}
	p.switchTimer()
	p.log()
	return nil
}

// log records the change for the user who made it. The change stands even if that fails.
func (p *Plan) log() {
	entry := auditlog.Entry{Event: "install"}
	if p.removing {
		entry.Event = "uninstall"
	}
	var owners []string
	for _, change := range p.Changes() {
		owners, entry.Items = append(owners, change.Agent), append(entry.Items, change.Path)
	}
	entry.Detail = strings.Join(slices.Compact(owners), ", ")
	dirs, err := p.setup.Dirs, error(nil)
	if p.setup.System {
		dirs, err = userdir.Current()
		entry.Detail += ", for every user"
	}
	if p.quiet || len(owners) == 0 {
		return
	}
	if err == nil {
		err = auditlog.Append(dirs, entry)
	}
	if err != nil {
		p.Warnings = append(p.Warnings, err.Error())
	}
}

func (p *Plan) makeFolders(dir string) error {
	if p.setup.System {
		return makeReadableFolders(dir)
	}
	return os.MkdirAll(dir, 0o700)
}

func (p *Plan) apply() error {
	if len(p.Changes()) == 0 && (!p.removing || p.recordText == "") {
		return nil
	}
	path := p.setup.recordPath()
	p.noteMissingFolders(filepath.Dir(path))
	if err := p.makeFolders(filepath.Dir(path)); err != nil {
		return fault.New(fault.State, "cannot create %s: %w", filepath.Dir(path), statefile.Cause(err))
	}
	unlock, err := statefile.Lock(filepath.Dir(path))
	if err != nil {
		return fault.New(fault.State, "cannot lock %s: %w", filepath.Dir(path), statefile.Cause(err))
	}
	defer unlock()
	for _, f := range append([]*file{{target: path, before: p.recordText}}, p.order...) {
		if now, _, err := readText(f.target); err != nil || now != f.before {
			return fmt.Errorf("%s changed a moment ago. Nothing was changed: run the command again", f.target)
		}
		if f.Action == "create" {
			p.noteMissingFolders(filepath.Dir(f.target))
		}
	}
	if !p.removing {
		if err := p.saveRecord(); err != nil {
			return err
		}
	}
	for _, f := range p.order {
		if err := p.write(f); err != nil {
			return fmt.Errorf("%w; put that right and run the command again", err)
		}
	}
	if !p.removing {
		return nil
	}
	if len(p.record.Places) > 0 {
		p.removeEmptyFolders()
		return p.saveRecord()
	}
	_ = os.RemoveAll(filepath.Dir(path))
	p.removeEmptyFolders()
	return nil
}

func (p *Plan) write(f *file) error {
	switch f.Action {
	case "":
		return nil
	case "delete":
		return os.Remove(f.target)
	}
	if err := p.makeFolders(filepath.Dir(f.target)); err != nil {
		return err
	}
	return statefile.Replace(f.target, []byte(f.after), f.mode)
}

func (p *Plan) saveRecord() error {
	data, err := json.Marshal(p.record)
	if err != nil {
		return err
	}
	if p.setup.System {
		return statefile.Replace(p.setup.recordPath(), data, 0o644) // each user's doctor reads it
	}
	return statefile.Write(p.setup.recordPath(), data)
}

func (p *Plan) noteMissingFolders(dir string) {
	for ; !exists(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if !slices.Contains(p.record.Folders, dir) {
			p.record.Folders = append(p.record.Folders, dir)
		}
	}
}

func (p *Plan) removeEmptyFolders() {
	// In reverse order of names, a folder comes after all that it holds.
	slices.Sort(p.record.Folders)
	slices.Reverse(p.record.Folders)
	p.record.Folders = slices.DeleteFunc(p.record.Folders, func(dir string) bool {
		info, err := os.Lstat(dir)
		return err != nil || !info.IsDir() || os.Remove(dir) == nil
	})
}
