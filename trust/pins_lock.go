package trust

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/pintext"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/advisory"
)

// LockOptions steer [Lock].
type LockOptions struct {
	Options
	// Fetcher resolves and installs packages. Check needs none.
	Fetcher verify.Fetcher
	// Update names the packages whose pins move to what is published today, and UpdateAll moves them all.
	Update    []string
	UpdateAll bool
	// Check only compares trust.lock with the config. It writes nothing and uses no network.
	Check bool
	// Timeout bounds the work on each package. Zero means five minutes.
	Timeout time.Duration
}

// LockStatus says what became of one request.
type LockStatus string

// The outcomes. Only LockOptions.Check gives the last two.
const (
	LockAdded   LockStatus = "added"
	LockMoved   LockStatus = "moved"
	LockKept    LockStatus = "kept"
	LockRemoved LockStatus = "removed"
	LockSkipped LockStatus = "skipped" // the launch is of a kind that has no pin
	LockFailed  LockStatus = "failed"
	LockMissing LockStatus = "missing"
	LockUnused  LockStatus = "unused"
)

// LockResult is the outcome of [Lock]. Its text is for a person, and is not escaped.
type LockResult struct {
	Path string `json:"path"`
	// UpToDate is false if a pin failed, is missing or is unused.
	UpToDate bool `json:"upToDate"`
	// Pins are sorted by name.
	Pins []LockedPin `json:"pins"`
	// Count is the number of pins in the file.
	Count int `json:"count"`
	// Notices say what could not be installed here. The pins are sound, and may be for a teammate's machine.
	Notices []string `json:"notices,omitempty"`
}

// LockedPin is the outcome for one request.
type LockedPin struct {
	Request string     `json:"request"`
	Name    string     `json:"name"`
	Version string     `json:"version,omitempty"`
	Status  LockStatus `json:"status"`
	Detail  string     `json:"detail"`
	Changes []string   `json:"changes,omitempty"`
}

// Has reports whether any request has one of these outcomes.
func (r *LockResult) Has(statuses ...LockStatus) bool {
	return slices.ContainsFunc(r.Pins, func(pin LockedPin) bool { return slices.Contains(statuses, pin.Status) })
}

// Lock pins every package that the agent config of the workspace around dir launches, writes the pins to
// trust.lock, and installs them. Pins that are in the file, or that the user has approved, stay as they are unless
// they are updated. It approves nothing and runs no package's code. After an error the file is as it was.
func Lock(ctx context.Context, dir string, options LockOptions) (*LockResult, error) {
	if options.Check && (options.UpdateAll || len(options.Update) > 0) {
		return nil, fault.New(fault.Usage, "a check of %s cannot update it too", lockfile.FileName)
	}
	if options.Fetcher == nil && !options.Check {
		return nil, errNoFetcher
	}
	j, packages, err := checkPackages(ctx, dir, options.Options)
	if err != nil {
		return nil, err
	}
	l := &locker{workspace: j.workspace, wish: options, packages: packages, after: map[string]lockfile.Pin{}}
	l.result = LockResult{Path: filepath.Join(l.Root, lockfile.FileName), Pins: []LockedPin{}}
	if err := l.run(ctx); err != nil {
		return nil, err
	}
	slices.SortStableFunc(l.result.Pins, func(a, b LockedPin) int { return strings.Compare(a.Name, b.Name) })
	l.result.Count, l.result.UpToDate = len(l.after), !l.result.Has(LockFailed, LockMissing, LockUnused)
	return &l.result, nil
}

// locker brings one workspace's trust.lock up to date.
type locker struct {
	*workspace
	wish     LockOptions
	packages []Package
	// before and after hold the file's pins by request.
	before, after map[string]lockfile.Pin
	request       verify.ResolveRequest
	// known holds the launch of each of the request's known pins.
	known  []lockfile.Launch
	result LockResult
}

// readLockFile returns the pins of the workspace's trust.lock by request, and its bytes.
func readLockFile(root string) (map[string]lockfile.Pin, []byte, error) {
	path, pins := filepath.Join(root, lockfile.FileName), map[string]lockfile.Pin{}
	if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return pins, nil, nil
	} else if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return pins, nil, fault.New(fault.Workspace, "%s is a link; replace it with `trust lock --update`", path)
	}
	data, err := statefile.Read(path, lockfile.MaxFileSize)
	var list []lockfile.Pin
	if err == nil {
		list, err = lockfile.Parse(data)
	}
	if err != nil {
		return pins, nil, fault.New(fault.Workspace, "%w", err)
	}
	for _, pin := range list {
		pins[pin.Request] = pin
	}
	return pins, data, nil
}

func isNamed(launch lockfile.Launch, name string) bool {
	return name == launch.Name || name == launch.String() || name == launch.Key()
}

func (l *locker) run(ctx context.Context) error {
	for _, name := range l.wish.Update {
		if !slices.ContainsFunc(l.packages, func(p Package) bool { return isNamed(p.Launch, name) }) {
			return fault.New(fault.Usage, "nothing here launches a package named %q; `trust lock --check` lists them, "+
				"and a folder goes before --update", name)
		}
	}
	before, old, err := readLockFile(l.Root)
	// Updating all pins needs nothing from the old file, so it also replaces a damaged one.
	if l.before = before; err != nil && (!l.wish.UpdateAll || errors.Is(err, lockfile.ErrNewer)) {
		return err
	}
	if err := l.plan(); err != nil {
		return err
	}
	if err := l.settleUnused(); err != nil || l.wish.Check {
		return err
	}
	if err := l.resolve(ctx); err != nil {
		return err
	}
	if err := l.refuseMalware(); err != nil {
		return err
	}
	if err := l.install(ctx); err != nil {
		return err
	}
	data, err := lockfile.Format(slices.Collect(maps.Values(l.after)))
	if err != nil || bytes.Equal(data, bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n"))) {
		return err
	}
	if _, missing := os.Lstat(l.result.Path); missing != nil && len(l.after) == 0 {
		return nil //nolint:nilerr // there is no file, and nothing to put in one
	}
	return statefile.Replace(l.result.Path, data, 0o644)
}

// plan settles the launches that need no network, and makes the request for the rest.
func (l *locker) plan() (err error) {
	l.request = verify.ResolveRequest{Root: l.Root, Timeout: l.wish.Timeout}
	if l.request.MinAge, err = l.minReleaseAge(); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, p := range l.packages {
		launch, key := l.withRegistries(p.Launch), p.Launch.Key()
		if why := l.pins.refused[use{p.Item, key}]; why != "" {
			l.note(launch, LockSkipped, why)
			continue
		}
		if seen[key] && key != "" || p.Offer {
			continue
		}
		seen[key] = true
		pin, locked := l.before[key]
		switch {
		case key == "":
			l.note(launch, LockSkipped, "cannot be pinned: "+launch.Unpinnable)
		case p.OwnCopy && !locked:
			l.note(launch, LockSkipped, "runs the project's own copy")
		case l.wish.UpdateAll || slices.ContainsFunc(l.wish.Update, func(name string) bool { return isNamed(launch, name) }):
			l.request.Add(launch)
		case locked && !pin.Serves(launch):
			return fault.New(fault.Workspace, "%s pins %s to %s %s, which is not what is asked for; run `trust lock --update`",
				lockfile.FileName, launch, pin.Name, pin.Version)
		case locked:
			l.keep(launch, pin)
		case l.wish.Check:
			l.note(launch, LockMissing, "is not in "+lockfile.FileName)
		case p.Pin != nil:
			l.keep(launch, *p.Pin)
		default:
			l.request.Add(launch)
		}
		if locked {
			l.after[key] = pin
		}
	}
	return nil
}

// keep takes a pin that exists. If settings name a registry for it, that must first prove to be the user's own.
func (l *locker) keep(launch lockfile.Launch, pin lockfile.Pin) {
	if len(launch.Registries) == 0 || l.wish.Check {
		l.take(launch, pin, nil)
		return
	}
	l.known = append(l.known, launch)
	l.request.Known = append(l.request.Known, verify.KnownPin{Pin: pin, Registries: launch.Registries})
}

func (l *locker) resolve(ctx context.Context) error {
	answers, err := l.wish.Fetcher.Resolve(ctx, l.request)
	if err != nil {
		return err
	}
	l.recallPublishers(ctx, answers)
	for i, launch := range slices.Concat(l.request.Launches, l.known) {
		_, locked := l.before[launch.Key()]
		if answer := answers[i]; answer.Pin != nil {
			l.take(launch, *answer.Pin, answer.Notes)
		} else if answer.Offline || locked {
			return fmt.Errorf("cannot pin %s: %s; %s is unchanged", launch, answer.Error, lockfile.FileName)
		} else {
			l.note(launch, LockFailed, "cannot be pinned: "+answer.Error)
		}
	}
	return nil
}

// recallPublishers asks who published the pins that move, since trust.lock does not say. A failure only leaves
// that unknown: it must not keep a user on the old release.
func (l *locker) recallPublishers(ctx context.Context, answers []verify.Resolution) {
	request := verify.ResolveRequest{Root: l.Root, Timeout: l.wish.Timeout}
	for _, answer := range answers {
		if pin := answer.Pin; pin != nil && l.before[pin.Request].Request != "" && l.before[pin.Request].Version != pin.Version {
			request.Known = append(request.Known, verify.KnownPin{Pin: l.before[pin.Request]})
		}
	}
	recalled, _ := l.wish.Fetcher.Resolve(ctx, request)
	for _, answer := range recalled {
		if answer.Pin != nil {
			l.before[answer.Pin.Request] = *answer.Pin
		}
	}
}

func (l *locker) note(launch lockfile.Launch, status LockStatus, detail string) {
	detail = safetext.Redact(detail)
	if !slices.ContainsFunc(l.result.Pins, func(r LockedPin) bool { return r.Name == launch.String() && r.Detail == detail }) {
		l.result.Pins = append(l.result.Pins, LockedPin{Request: launch.Key(), Name: launch.String(), Status: status,
			Detail: detail})
	}
}

func (l *locker) take(launch lockfile.Launch, pin lockfile.Pin, choices []string) {
	const changesShown = 20
	result := LockedPin{
		Request: pin.Request, Name: launch.String(), Version: pin.Version,
		Status: LockKept, Detail: "pins to " + pintext.Summary(pin), Changes: choices,
	}
	warnings := slices.Concat(choices, pintext.Warnings(pin, l.request.MinAge))
	switch old, existed := l.before[pin.Request]; {
	case !existed:
		result.Status, result.Changes = LockAdded, warnings
	case old.ID() != pin.ID():
		result.Status, result.Detail = LockMoved, pintext.Move(old, pin)
		result.Changes = slices.Concat(pintext.Risks(l.Env.Dirs, old, pin), pintext.Changes(old, pin, changesShown), warnings)
	}
	l.after[pin.Request], l.result.Pins = pin, append(l.result.Pins, result)
}

// refuseMalware keeps a pin that every check would deny from entering the file.
func (l *locker) refuseMalware() error {
	index, err := advisory.Load(advisory.Options{Internal: l.Env.Dirs})
	if index == nil {
		return err
	}
	for _, p := range l.packages {
		pin, pinned := l.after[p.Launch.Key()]
		if old, locked := l.before[p.Launch.Key()]; !pinned || locked && old.ID() == pin.ID() {
			continue
		}
		matches, err := index.Match(advisory.Use{Launch: p.Launch, Pin: &pin, Root: l.Root})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(matches, advisory.Match.Denies); i >= 0 {
			return fault.New(fault.Denied, "cannot pin %s, since %s; %s is unchanged. Name another version, or try --update for a newer one",
				p.Launch, matches[i], lockfile.FileName)
		}
	}
	return nil
}

// settleUnused drops the pins that nothing launches.
func (l *locker) settleUnused() error {
	chosen, err := settings.Load(l.Env.Dirs)
	if err != nil {
		return err
	}
	// From a subfolder or for some agents, the launches that use the other pins are out of sight.
	seesAll := l.Start == l.Root && len(l.wish.Agents) == 0 && len(chosen.Agents) == 0
	for key, pin := range l.before {
		if _, used := l.after[key]; used || !seesAll {
			l.after[key] = pin
			continue
		}
		result := LockedPin{Request: key, Name: pin.Name, Version: pin.Version, Status: LockRemoved, Detail: "is no longer used"}
		if l.wish.Check {
			result.Status = LockUnused
		}
		l.result.Pins = append(l.result.Pins, result)
	}
	return nil
}

// install fills the store, which also proves that the digests can be met. What is denied is left out, as is a
// build from source: that runs code, and so waits for approval.
func (l *locker) install(ctx context.Context) error {
	request := verify.InstallRequest{Root: l.Root, Timeout: l.wish.Timeout}
	for key, pin := range l.after {
		used := slices.ContainsFunc(l.packages, func(p Package) bool { return p.Launch.Key() == key && p.Status != StatusDenied })
		if used && (pin.Ecosystem != lockfile.Git || pin.Installer != lockfile.PyPI) {
			request.Pins = append(request.Pins, pin)
		}
	}
	err := l.wish.Fetcher.Install(ctx, request)
	if err == nil || fault.CodeOf(err) == fault.Verification || ctx.Err() != nil {
		return err
	}
	l.result.Notices = append(l.result.Notices, safetext.Redact(err.Error()))
	return nil
}
