package trust

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/toolpin"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/pintext"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// A state holds one pin for each request, by ID. A pin that trust.lock or a review offers in its place is
// a finding of its own, so it needs approval like any other change. Such findings are derived anew in each
// decision, and are never recorded.

// pinSources are where pins come from, besides the state.
type pinSources struct {
	// launches is true if anything launches a package that could have a pin.
	launches bool
	// refused says why a launch must not run from a pin. It is worded as a note on the item.
	refused map[use]string
	// otherCommand holds the requests whose name is a command of another package in the project, and ownCopies
	// caches which others mean one of the project's packages.
	otherCommand map[string]bool
	ownCopies    *sync.Map
	// registries returns those that settings ask for, by request. A check of approved launches does not need them.
	registries func() map[string][]lockfile.Registry
	// launchedBy holds the items that make each request.
	launchedBy map[string][]*adapter.Item
	// lock is trust.lock, which is read only if something launches a package. If it is bad, lockErr says why.
	lock     *snapshot.File
	lockErr  error
	locked   map[string]receipt.Outline
	lockPins func() ([]lockfile.Pin, error)
	// lockOnly is true in a diff, where no receipt keeps a pin that trust.lock has lost.
	lockOnly bool
	// shown are the IDs of the pins that a review showed. They replace approved ones only if moves is true.
	shown map[string]string
	moves bool
	// resolved holds the pins that this process resolved, by ID, and failures why a request has none.
	resolved map[string]*lockfile.Pin
	failures map[string]string
	// choices are the notes on how each was resolved, and doubts what is wrong with a pin that exists, by request.
	choices map[string][]string
	doubts  map[string]string
	// loaded holds the pins that have been read, by ID.
	loaded *sync.Map
	// gained holds the requests for which an approval takes the pin that is on offer.
	gained map[string]bool
	// earlier are the pins of the state that an approval is about to replace.
	earlier map[string]string
	// configDigest is the workspace's digest without the withheld tools.
	configDigest string
	withheld     []toolpin.Change
}

// launches yields each launch that could have a pin.
func (w *workspace) launches(yield func(adapter.Item, lockfile.Launch) bool) {
	for _, a := range w.agents {
		for i := range a.items {
			for _, launch := range a.items[i].Launches {
				if launch.Key() != "" && !yield(a.items[i], launch) {
					return
				}
			}
		}
	}
}

// readLock takes the pins of trust.lock that are in use into the digest.
func (w *workspace) readLock() {
	// If the work has run out, an item says so already, and no more files can be read.
	stopped := w.Exhausted()
	w.pins.launchedBy = map[string][]*adapter.Item{}
	for _, a := range w.agents {
		for i := range a.items {
			a.setsPath = a.setsPath || strings.EqualFold(a.items[i].Variable, "PATH")
			for _, launch := range a.items[i].Launches {
				if key := launch.Key(); key != "" {
					w.pins.launches, w.pins.launchedBy[key] = true, append(w.pins.launchedBy[key], &a.items[i])
				}
			}
		}
	}
	w.pins.configDigest, w.pins.loaded, w.pins.ownCopies = w.digest, new(sync.Map), new(sync.Map)
	if w.findUnpinnable(); !w.pins.launches || stopped {
		return
	}
	file := w.Workspace.Workspace().Read(filepath.Join(w.Root, lockfile.FileName))
	if file.State == snapshot.Absent {
		return
	}
	w.pins.lock = file
	w.pins.lockPins = sync.OnceValues(func() ([]lockfile.Pin, error) {
		if file.State == snapshot.Unreadable {
			return nil, fmt.Errorf("%s: %w", lockfile.FileName, file.Err)
		}
		if file.State != snapshot.Regular || file.Size > lockfile.MaxFileSize {
			return nil, fmt.Errorf("%s: is not a readable file of at most %d MiB inside the workspace; remove it and run `trust lock`", lockfile.FileName, lockfile.MaxFileSize>>20)
		}
		data, err := w.lockBytes(file)
		if err != nil {
			return nil, err
		}
		return lockfile.Parse(data)
	})
	if w.pins.locked = w.store.Outlines(file.SHA256); w.pins.locked == nil {
		var pins []lockfile.Pin
		pins, w.pins.lockErr = w.pins.lockPins()
		w.pins.locked = map[string]receipt.Outline{}
		for _, pin := range pins {
			id := pin.ID()
			pin.Packages = nil
			w.pins.locked[pin.Request] = receipt.Outline{ID: id, Head: pin}
		}
	}
	var lines []string
	for _, launch := range w.launches {
		if outline, ok := w.pins.locked[launch.Key()]; ok {
			lines = append(lines, outline.ID)
			if !outline.Head.Serves(launch) {
				w.pins.lockErr = fmt.Errorf("%s: pins %s to %s %s, which is not what is asked for; run `trust lock --update`",
					lockfile.FileName, launch, outline.Head.Name, outline.Head.Version)
			}
		}
	}
	if w.pins.lockErr != nil {
		w.pins.locked, lines = nil, []string{"unreadable " + file.SHA256}
	}
	w.digest = extendDigest(w.digest, lines)
	w.pins.configDigest = w.digest
}

// lockBytes returns the judged bytes of a file that may be larger than a snapshot keeps.
func (w *workspace) lockBytes(file *snapshot.File) ([]byte, error) {
	if file.Data != nil || file.Size == 0 {
		return file.Data, nil
	}
	data, err := w.Reread(file, lockfile.MaxFileSize)
	if err == nil && fmt.Sprintf("%x", sha256.Sum256(data)) != file.SHA256 {
		err = fmt.Errorf("%s changed while it was read; try again", lockfile.FileName)
	}
	return data, err
}

func extendDigest(digest string, lines []string) string {
	if len(lines) == 0 {
		return digest
	}
	slices.Sort(lines)
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(digest+"\x00"+strings.Join(slices.Compact(lines), "\x00"))))
}

// lockedIDs maps the requests in trust.lock to their pins' IDs.
func (w *workspace) lockedIDs() map[string]string {
	ids := map[string]string{}
	for key, outline := range w.pins.locked {
		ids[key] = outline.ID
	}
	return ids
}

// asExpected is asApproved for a digest that stands in for a receipt. Where trust.lock has no pin, one
// that the user has approved or was just shown is better than none.
func (w *workspace) asExpected() *receipt.State {
	state := w.asApproved()
	fill := func(pins map[string]string) {
		for key, id := range pins {
			state.Pins[key] = cmp.Or(state.Pins[key], id)
		}
	}
	// A receipt plays no part in the decision here, so one that cannot be read is no error.
	if w.pins.launches {
		if stored, _ := w.loadReceipt(); len(w.usableStates(stored)) > 0 {
			if approved, err := w.store.State(stored.Root, w.usableStates(stored)[0]); err == nil {
				fill(approved.Pins)
			}
		}
	}
	fill(w.pins.shown)
	return state
}

// judgePins adds the findings for trust.lock, for pins that would move, and for withheld tools.
func (j *judgement) judgePins() error {
	j.approvedPins = map[string]string{}
	if j.state != nil {
		maps.Copy(j.approvedPins, j.state.Pins)
	}
	for f := range j.all {
		if f.item.Above == "" || len(f.item.Launches) == 0 || f.pending() || f.change == "" {
			continue
		}
		folder, err := j.store.Folder(f.item.Above)
		if err != nil {
			return err
		}
		for key, id := range folder.Pins {
			j.approvedPins[key] = cmp.Or(j.approvedPins[key], id)
		}
	}
	for i, findings := range j.findings {
		derived := map[string]*finding{}
		for _, f := range findings {
			for _, launch := range f.item.Launches {
				j.askAboutLostPin(f, launch)
				if pin := j.pinFinding(f, launch); pin != nil && derived[pin.item.ID] == nil {
					derived[pin.item.ID] = pin
				}
				for _, tools := range j.toolFindings(f, launch) {
					derived[tools.item.ID] = tools
				}
			}
		}
		for _, id := range slices.Sorted(maps.Keys(derived)) {
			j.findings[i] = append(j.findings[i], derived[id])
		}
	}
	j.noticeWithheld()
	return nil
}

// askAboutLostPin sends an item back to review if it was approved with a pin that it cannot run from.
func (j *judgement) askAboutLostPin(f *finding, launch lockfile.Launch) {
	key := launch.Key()
	wasPinned := j.approvedPins[key] != "" && f.before != nil && !f.before.Unpinned
	if wasPinned && f.status == StatusApproved && !j.expected && !j.pins.lockOnly && j.pins.refused[use{f.item.ID, key}] != "" {
		f.loosens()
	}
}

// pinFinding returns the finding for a pin that is offered for a launch, or nil.
func (j *judgement) pinFinding(of *finding, launch lockfile.Launch) *finding {
	key := launch.Key()
	if key == "" {
		return nil
	}
	if j.pins.lockErr != nil {
		cause := safetext.Redact(strings.TrimLeft(strings.TrimPrefix(j.pins.lockErr.Error(), lockfile.FileName), ": "))
		line := 1
		if _, err := fmt.Sscanf(cause, "%d:", &line); err == nil {
			_, cause, _ = strings.Cut(cause, " ")
		}
		return &finding{derived: true, change: StatusNew, status: StatusNew, effect: Looser, item: adapter.Item{
			ID: lockfile.FileName, Path: lockfile.FileName, Line: line, Title: lockfile.FileName, Kind: adapter.Unknown, Summary: cause,
			Digest: extendDigest("", []string{j.pins.lock.SHA256}), Unverifiable: true,
		}}
	}
	if j.pins.refused[use{of.item.ID, key}] != "" && !j.pins.lockOnly {
		return nil
	}
	approved := j.approvedPins[key]
	item := adapter.Item{Kind: adapter.Code, Role: of.item.Role, Title: "pin of " + launch.String(),
		Launches: []lockfile.Launch{launch}}
	offered := j.pins.shown[key]
	if outline, ok := j.pins.locked[key]; ok {
		offered = outline.ID
		item.ID, item.Path, item.Line, item.Summary = lockfile.FileName+"#"+key, lockfile.FileName, 1, "fixes it at "+pintext.Version(outline.Head)
	} else if j.pins.lockOnly && approved != "" {
		item.ID, item.Path, item.Line, item.Digest, item.Launches = lockfile.FileName+"#"+key, lockfile.FileName, 1, "sha256:"+approved, nil
		return &finding{item: item, derived: true, change: StatusRemoved, status: StatusRemoved, effect: Looser,
			reason: "leaves the package unpinned"}
	} else if !j.pins.moves || offered == "" || offered == approved || approved == "" && of.pending() {
		return nil
	} else {
		item.ID, item.Path, item.Line, item.Summary = "(pin)#"+key, of.item.Path, of.item.Line, "takes what is published today"
		if approved == "" {
			item.Summary = "holds what you approved unpinned to today's release"
		}
	}
	item.Digest, item.Value = "sha256:"+offered, parse.NewString(key)
	f := &finding{item: item, derived: true, offeredPin: offered, offeredTo: of, status: StatusApproved, effect: Same}
	if offered != approved {
		if f.change = StatusChanged; approved == "" {
			f.change = StatusNew
		}
		f.loosens()
	}
	return f
}

// pinID returns the ID of the pin that a finding's launch runs with or, while it is pending, would be approved with.
func (j *judgement) pinID(f *finding, launch lockfile.Launch) string {
	key := launch.Key()
	switch locked := j.pins.locked[key].ID; {
	case key == "":
		return ""
	case f.offeredPin != "" && key == f.item.Launches[0].Key():
		return f.offeredPin
	case f.offeredPin != "":
		return j.pinID(f.offeredTo, launch)
	case j.pins.lockOnly:
		return locked
	case j.pins.refused[use{f.item.ID, key}] != "":
		return ""
	case !f.pending() && !f.preapproved:
		return j.approvedPins[key]
	case locked != "":
		return locked
	case j.meansOwnCopy(launch):
		return ""
	case j.approvedPins[key] != "" && !j.keepsPin(f, key):
		return j.pins.shown[key]
	case j.pins.moves:
		return cmp.Or(j.pins.shown[key], j.approvedPins[key], j.pins.earlier[key])
	}
	return cmp.Or(j.approvedPins[key], j.pins.shown[key])
}

// pinOf is pinID with the whole pin, or nil. It reads a dependency tree, which a plain check avoids.
func (j *judgement) pinOf(f *finding, launch lockfile.Launch) (*lockfile.Pin, error) {
	return j.pinByID(launch.Key(), j.pinID(f, launch))
}

func (w *workspace) pinByID(key, id string) (*lockfile.Pin, error) {
	if pin := w.pins.resolved[id]; pin != nil || id == "" {
		return pin, nil
	}
	if pin, ok := w.pins.loaded.Load(id); ok {
		return pin.(*lockfile.Pin), nil
	}
	pin, err := w.loadPin(key, id)
	if err == nil {
		w.pins.loaded.Store(id, pin)
	}
	return pin, err
}

func (w *workspace) loadPin(key, id string) (*lockfile.Pin, error) {
	pin, err := w.store.Pin(id)
	if err == nil || w.pins.locked[key].ID != id {
		return pin, err
	}
	pins, err := w.pins.lockPins()
	if i := slices.IndexFunc(pins, func(pin lockfile.Pin) bool { return pin.Request == key && pin.ID() == id }); i >= 0 {
		return &pins[i], nil
	}
	return nil, cmp.Or(err, fmt.Errorf("%s no longer holds the pin of %s", lockfile.FileName, key))
}

// unpinned returns the launches of a finding that have no pin.
func (j *judgement) unpinned(f *finding) (names []string) {
	for _, launch := range f.item.Launches {
		gains := j.pins.gained[launch.Key()] && !f.pending() && j.pins.refused[use{f.item.ID, launch.Key()}] == ""
		if j.pinID(f, launch) == "" && !gains {
			names = append(names, launch.String())
		}
	}
	return names
}

// choosePins adds to an approval of some items the pins that those items were shown with.
func (j *judgement) choosePins(approval Approval) Approval {
	wanted := map[string]bool{}
	j.pins.gained = map[string]bool{}
	for f := range j.all {
		for _, launch := range f.item.Launches {
			if f.pending() && approval.chooses(f) {
				wanted[j.pinID(f, launch)] = true
			}
		}
	}
	for f := range j.all {
		if f.offeredPin != "" && wanted[f.offeredPin] && approval.Items != nil {
			approval.Items = append(slices.Clip(approval.Items), f.item.ID)
		}
		if f.offeredPin != "" && approval.chooses(f) {
			j.pins.gained[f.item.Launches[0].Key()] = true
		}
	}
	return approval
}

// savePins stores the pins that hold after an approval, and returns their IDs by request.
func (j *judgement) savePins(approval Approval) (map[string]string, error) {
	kept, chosen := map[string]string{}, map[string]string{}
	for f := range j.all {
		for _, launch := range f.item.Launches {
			key, id := launch.Key(), j.pinID(f, launch)
			switch {
			case !f.pending() || !approval.chooses(f):
				kept[key] = j.approvedPins[key]
			case id != "":
				chosen[key] = id
				pin, err := j.pinByID(key, id)
				if err == nil {
					err = j.store.SavePin(*pin)
				}
				if err != nil {
					return nil, err
				}
			}
		}
	}
	maps.Copy(kept, chosen)
	if j.pins.locked != nil {
		j.store.SaveOutlines(j.pins.lock.SHA256, j.pins.locked)
	}
	return kept, nil
}
