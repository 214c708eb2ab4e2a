// Package resolve turns launches into pins, and pins into store entries, with the user's own tools.
//
// The tools run in a private folder outside the workspace, with install scripts off, and take their
// registries and credentials from the user's settings. Resolving runs none of a package's code.
package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify"
)

// ErrOffline marks a failure to reach a registry or a git host.
var ErrOffline = errors.New("offline, or the registry cannot be reached")

const (
	defaultTimeout = 5 * time.Minute
	// heartbeat is how often slow work says that it is still going.
	heartbeat = 15 * time.Second
)

// Supplier resolves and installs packages for one workspace. It is safe for concurrent use.
type Supplier struct {
	// MinAge is how old a release must be for a floating request to take it. Set it before the first use.
	MinAge time.Duration

	dirs      userdir.Dirs
	workspace safeenv.Workspace
	env       []string
	timeout   time.Duration

	// npm is asked once for its settings, and once for its default registry.
	npmOnce, publicOnce sync.Once
	npmDefault          string
	npmSettings         npmSettings
	npmErr              error

	progressLock sync.Mutex
	progress     io.Writer
}

// New returns a supplier that stays out of the workspace at root. A zero timeout means the default.
func New(dirs userdir.Dirs, root string, env []string, timeout time.Duration, progress io.Writer) *Supplier {
	if timeout <= 0 {
		timeout = defaultTimeout
	}
	workspace := safeenv.Of(dirs, root)
	return &Supplier{dirs: dirs, workspace: workspace, env: workspace.ToolEnvironment(env), timeout: timeout, progress: progress}
}

// draft is a pin that is being resolved, with what the review should say about the choice.
type draft struct {
	lockfile.Pin
	notes []string
}

// Resolve pins what a launch would fetch today, less the releases that are too new.
func (s *Supplier) Resolve(ctx context.Context, launch lockfile.Launch) (_ lockfile.Pin, notes []string, err error) {
	pin := &draft{Pin: lockfile.Pin{
		Request: launch.Key(), Ecosystem: launch.Ecosystem, Name: launch.Name, Installer: launch.Installer, Python: launch.Python,
	}}
	if pin.Request == "" {
		return pin.Pin, nil, fmt.Errorf("%s cannot be pinned: %s", launch, launch.Unpinnable)
	}
	// This comes first, so that a private name is not asked of another registry.
	if err := s.CheckRegistries(ctx, pin.Pin, launch.Registries); err != nil {
		return pin.Pin, nil, err
	}
	err = s.work(ctx, "resolving "+launch.String(), func(ctx context.Context, scratch string) error {
		switch launch.Ecosystem {
		case lockfile.NPM:
			return s.resolveNPM(ctx, scratch, launch, pin)
		case lockfile.PyPI:
			return s.resolvePythonTree(ctx, scratch, []string{launch.String()}, launch.With, "", pin)
		case lockfile.Go:
			return s.resolveGo(ctx, scratch, launch, pin)
		case lockfile.Git:
			return s.resolveGit(ctx, scratch, launch, pin)
		case lockfile.OCI:
			return resolveImage(ctx, launch, &pin.Pin)
		}
		return fmt.Errorf("pins do not cover %q", launch.Ecosystem)
	})
	if name := missingPackage(err); name != "" {
		pin.Packages = append(pin.Packages, lockfile.Package{Name: name})
	}
	// A dependency may be in a scope with a registry of its own, which also explains why it was not found.
	if err = cmp.Or(s.CheckRegistries(ctx, pin.Pin, launch.Registries), err); err != nil {
		return pin.Pin, nil, err
	}
	for _, member := range pin.Packages {
		pin.InstallScript = pin.InstallScript || member.InstallScript
	}
	pin.Published = pin.Published.UTC().Truncate(time.Second)
	if err := pin.Validate(); err != nil {
		return pin.Pin, nil, fmt.Errorf("the registry's answer cannot be pinned: %w", err)
	}
	if !pin.Serves(launch) {
		return pin.Pin, nil, fmt.Errorf("the registry answered with version %s", pin.Version)
	}
	err = s.Provenance(ctx, &pin.Pin)
	return pin.Pin, pin.notes, err
}

// Install puts a pin into the store, unless it is there. An image has no entry.
func (s *Supplier) Install(ctx context.Context, pin lockfile.Pin) error {
	if err := pin.Validate(); err != nil {
		return fmt.Errorf("cannot install %s: %w", pin.Name, err)
	}
	var install func(ctx context.Context, scratch, dir string, pin lockfile.Pin) error
	switch pin.PackageEcosystem() {
	case lockfile.NPM:
		install = s.installNPM
	case lockfile.PyPI:
		install = s.installPython
	case lockfile.Go:
		install = s.installGo
	case "":
		// The agent clones a marketplace or a plugin itself, and what it installs is compared with this.
		install = s.checkOutPin
	default:
		return nil
	}
	return verify.Store{Data: s.dirs.Data(), State: s.dirs.State()}.Install(pin, func(dir string) error {
		err := s.work(ctx, "installing "+pin.Name+" "+pin.Version, func(ctx context.Context, scratch string) error {
			return install(ctx, scratch, dir, pin)
		})
		if fault.CodeOf(err) == fault.Verification {
			return fmt.Errorf("%s %s does not match its pin, and was not installed: %w; find out why before you move the pin", pin.Name, pin.Version, err)
		}
		if err != nil {
			return fmt.Errorf("cannot install %s %s: %w", pin.Name, pin.Version, err)
		}
		return nil
	})
}

// work runs one job in a scratch folder, under the time limit, and reports its progress.
func (s *Supplier) work(ctx context.Context, what string, job func(ctx context.Context, scratch string) error) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	scratch, remove, err := s.scratch()
	if err != nil {
		return err
	}
	defer remove()

	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout,
		fmt.Errorf("timed out after %s; check the network and your registry settings, or use `trust lock --timeout`", s.timeout))
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer cancel()
	s.say(what)
	reporter.Go(func() {
		for waited := heartbeat; ; waited += heartbeat {
			select {
			case <-ctx.Done():
				return
			case <-time.After(heartbeat):
				s.say(fmt.Sprintf("still %s (%s)", what, waited))
			}
		}
	})
	err = job(ctx, scratch)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	return err
}

// scratch makes a private folder. Package managers look for settings in parent folders, so a shared
// temporary folder will not do.
func (s *Supplier) scratch() (dir string, remove func(), err error) {
	parent := filepath.Join(s.dirs.Data(), "scratch")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", nil, err
	}
	return statefile.Scratch(parent, "resolve")
}

func (s *Supplier) say(line string) {
	s.progressLock.Lock()
	defer s.progressLock.Unlock()
	fmt.Fprintln(s.progress, "trust: "+safetext.Line(safetext.Redact(line)))
}
