package seal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/watch/internal/process"
)

// Seal is a running program's mounts.
type Seal struct {
	// Breaches delivers each breach once.
	Breaches chan Breach

	bwrap   string
	layout  layout
	stage   *os.File
	watcher *fsnotify.Watcher
}

func namespaces() []string {
	return strings.Fields("--unshare-pid --as-pid-1 --proc /proc --die-with-parent --cap-drop ALL")
}

// New checks that the bubblewrap at this path can make a seal here.
func New(bwrap string) (*Seal, error) {
	probe := exec.Command(bwrap, slices.Concat([]string{"--dev-bind", "/", "/"}, namespaces(), []string{"/bin/sh", "-c", ":"})...)
	probe.Env = []string{}
	if out, err := probe.CombinedOutput(); err != nil {
		if out = bytes.TrimSpace(out); len(out) > 0 {
			err = errors.New(string(out))
		}
		return nil, fmt.Errorf("this system does not let bubblewrap make the seal (%w); allow unprivileged user namespaces for %s, "+
			"which on Ubuntu takes an AppArmor profile and in a container the runtime's permission", err, bwrap)
	}
	return &Seal{bwrap: bwrap}, nil
}

// Start runs a program under the seal. Call Close afterwards, also if it fails.
func (s *Seal) Start(plan Plan, path string, argv, env []string, terminal *process.Terminal) (*process.Job, error) {
	self, err := companion.Self()
	if err != nil {
		return nil, err
	}
	mounts, err := s.prepare(plan, self)
	if err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "seal"), os.NewFile(uintptr(pair[1]), "seal")
	defer ours.Close()
	// It keeps its number, so as not to displace a descriptor that the program is to inherit.
	_, _ = unix.FcntlInt(theirs.Fd(), unix.F_SETFD, 0)
	// Bubblewrap would die of a signal meant for the program, and take the program with it.
	const deaf = `trap '' INT QUIT TERM HUP USR1 USR2; exec "$@"`
	command := slices.Concat([]string{"sh", "-c", deaf, "sh", s.bwrap, "--dev-bind", "/", "/"}, mounts, namespaces(),
		[]string{self, isolation.InitCommand, strconv.Itoa(pair[1])})
	order := request{plan.View, s.layout.absent, toBytes([]string{path})[0], toBytes(argv), toBytes(env), process.IgnoredSignals()}
	job, err := process.Start("/bin/sh", command, env, terminal)
	_ = theirs.Close()
	if err != nil {
		return nil, err
	}
	var answer reply
	if err = json.NewEncoder(ours).Encode(order); err == nil {
		err = json.NewDecoder(ours).Decode(&answer)
	}
	switch {
	case err != nil:
		err = errors.New("bubblewrap could not make the seal, so nothing was started; its own message is above")
	case answer.Error != "":
		err = fault.New(answer.Code, "%s", answer.Error)
	default:
		return job, nil
	}
	job.End()
	job.Close()
	return nil, err
}

func (s *Seal) prepare(plan Plan, self string) ([]string, error) {
	own := []string{plan.Dirs.State(), plan.Dirs.Config(), plan.Dirs.Data()}
	for _, dir := range own {
		if err := os.MkdirAll(dir, 0o700); err != nil && !errors.Is(err, unix.EROFS) {
			return nil, fmt.Errorf("cannot seal %s: %w", dir, statefile.Cause(err))
		}
	}
	for _, step := range steps(plan.Dirs.State()) {
		if _, err := os.Readlink(step); err == nil && unix.Access(filepath.Dir(step), unix.W_OK) == nil {
			return nil, fault.New(fault.Settings, "cannot seal your approvals: the way to them leads through the link %s, which the agent could replace; "+
				"set XDG_STATE_HOME to a path without links", step)
		}
	}
	plan.ReadOnly = slices.Concat(plan.ReadOnly, own, []string{plan.Dirs.System(), self, filepath.Join(filepath.Dir(self), "trust-supply")})
	if err := s.makeStage(filepath.Join(plan.Dirs.State(), "seals")); err != nil {
		return nil, fmt.Errorf("cannot make the seal's private copy: %w", err)
	}
	s.layout = layout{Plan: plan, stage: s.stage.Name()}
	if err := s.layout.build(); err != nil {
		return nil, err
	}
	if err := s.guard(); err != nil {
		return nil, fmt.Errorf("cannot watch the sealed files: %w; raise the fs.inotify limits", err)
	}
	return s.layout.arguments()
}

// makeStage makes the folder of copies. It is in the state folder, which no sealed program can write.
func (s *Seal) makeStage(parent string) error {
	unlock, err := statefile.Lock(parent)
	if err != nil {
		return err
	}
	defer unlock()
	sweep(parent)
	path, err := os.MkdirTemp(parent, "")
	if err == nil {
		s.stage, err = os.Open(path)
	}
	if err != nil {
		return err
	}
	return unix.Flock(int(s.stage.Fd()), unix.LOCK_EX)
}

// sweep removes the copies of runs that have ended, and counts those of the rest.
func sweep(parent string) (live int) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if stage, err := os.Open(filepath.Join(parent, entry.Name())); err == nil {
			if unix.Flock(int(stage.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
				_ = os.RemoveAll(stage.Name())
			} else {
				live++
			}
			_ = stage.Close()
		}
	}
	return live
}

// Close removes the copies and the reserved paths. It does nothing to a nil Seal.
func (s *Seal) Close() {
	if s == nil || s.stage == nil {
		return
	}
	if s.watcher != nil {
		_ = s.watcher.Close()
	}
	parent := filepath.Dir(s.stage.Name())
	if unlock, err := statefile.Lock(parent); err == nil {
		defer unlock()
	}
	_ = s.stage.Close()
	// Another seal may have mounted the same reserved paths, and would lose them.
	if sweep(parent) > 0 {
		return
	}
	for _, path := range slices.Backward(s.layout.made) {
		// The user may have put something there meanwhile. Remove leaves a folder that is not empty.
		if data, err := statefile.Read(path, 1<<10); errors.Is(err, os.ErrNotExist) || isFolder(path) ||
			err == nil && (bytes.Equal(data, standIn(path)) || string(data) == gitignore) {
			_ = os.Remove(path)
		}
	}
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// guard reports sealed paths that are replaced. The bytes may be the same, so no decision would show it.
func (s *Seal) guard() error {
	guarded := map[string]Breach{}
	add := func(path string, breach Breach) {
		for _, step := range steps(path) {
			if !guarded[step].Exposed && !s.layout.isCopiedBelow(step) {
				guarded[step] = breach
			}
		}
	}
	withheld := slices.AppendSeq(slices.Clone(s.layout.absent), maps.Keys(s.layout.Replaced))
	for _, m := range s.layout.mounts {
		hides := slices.ContainsFunc(withheld, func(path string) bool { return userdir.Within(m.target, path) })
		if !m.writable {
			add(m.target, Breach{m.target, hides})
		}
	}
	for _, path := range slices.Concat(s.layout.Hidden, s.layout.ReadOnly, s.layout.Reserved) {
		for _, step := range steps(filepath.Clean(path)) {
			if _, err := os.Readlink(step); err == nil && !s.layout.isCopiedBelow(step) {
				guarded[step] = Breach{step, true}
			}
		}
	}
	var err error
	if s.watcher, err = fsnotify.NewWatcher(); err != nil {
		return err
	}
	for step := range guarded {
		if err := s.watcher.Add(filepath.Dir(step)); err != nil && !errors.Is(err, os.ErrPermission) {
			return err
		}
	}
	s.Breaches = make(chan Breach, len(guarded)+1)
	go s.report(guarded)
	return nil
}

// isCopiedBelow reports whether path is inside a copied folder, where the real one no longer matters.
func (l *layout) isCopiedBelow(path string) bool {
	return l.isCopied(path) && !slices.Contains(l.copied, path)
}

func (s *Seal) report(guarded map[string]Breach) {
	for {
		select {
		case event, open := <-s.watcher.Events:
			if !open {
				return
			}
			name := filepath.Clean(event.Name)
			if breach, ok := guarded[name]; ok && event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) {
				delete(guarded, name)
				s.Breaches <- breach
			}
		case _, open := <-s.watcher.Errors:
			if !open {
				return
			}
			// Events were lost, so look at the files.
			for step, breach := range guarded {
				if s.wasReplaced(step) {
					delete(guarded, step)
					s.Breaches <- breach
				}
			}
		}
	}
}

// wasReplaced reports whether what is at path was made after the seal.
func (s *Seal) wasReplaced(path string) bool {
	var stage, now unix.Statx_t
	const times = unix.STATX_BTIME | unix.STATX_CTIME
	if unix.Statx(unix.AT_FDCWD, s.layout.stage, 0, times, &stage) != nil ||
		unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, times, &now) != nil {
		return true
	}
	// A folder's change time moves with its entries.
	stamp := now.Ctime
	if now.Mode&unix.S_IFMT == unix.S_IFDIR && now.Mask&unix.STATX_BTIME != 0 {
		stamp = now.Btime
	}
	return stamp.Sec > stage.Ctime.Sec || stamp.Sec == stage.Ctime.Sec && stamp.Nsec > stage.Ctime.Nsec
}

// steps returns the real place of each name on the way to path, links included.
func steps(path string) []string {
	var all []string
	for _, end := range []string{path, userdir.Canonical(path)} {
		for ; end != "/"; end = filepath.Dir(end) {
			all = append(all, locate(end))
		}
	}
	return all
}
