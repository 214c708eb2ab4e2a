package server

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/toolpin"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/supply"
	"github.com/trustgate/trustgate/watch/internal/guard"
	"github.com/trustgate/trustgate/watch/internal/relay"
)

// errNotApproved means that no approved item with a pin makes this launch.
var errNotApproved = errors.New("not approved with a pin")

// Store returns the user's package store.
func Store(dirs userdir.Dirs) verify.Store {
	return verify.Store{Data: dirs.Data(), State: dirs.State()}
}

// direct returns the launch that argv itself makes, and not one inside a shell line or an argument.
func direct(argv []string) (lockfile.Launch, bool) {
	launches := lockfile.Launches(argv)
	if len(launches) == 0 {
		return lockfile.Launch{}, false
	}
	name := strings.ToLower(filepath.Base(argv[0]))
	return launches[0], strings.TrimSuffix(name, filepath.Ext(name)) == launcherProgram(launches[0])
}

// exec verifies an approved launch's package, installing it first if need be, runs it, and returns its exit status.
// The items are those that make the launch, if the caller knows them.
func (p *Plan) exec(ctx context.Context, launch lockfile.Launch, call Call, items ...guard.Item) (int, error) {
	approved, ok := p.match(launch)
	if !ok {
		return 0, errNotApproved
	}
	own := guard.Command(call.Argv, &approved.Pin)
	own.Judged, own.Shimmed = true, true
	g, err := p.admit(ctx, call, approved.terms, append([]guard.Item{own}, items...)...)
	if err != nil {
		return 0, err
	}
	s, path := start{terms: approved.terms}, p.Path
	var working verify.WorkingCopy
	if approved.Pin.Installable() {
		if working, err = p.verified(ctx, approved, call); err != nil {
			return 0, err
		}
		s.copies = append(s.copies, working)
	}
	if len(s.Confined) > 0 {
		path = p.pathInSandbox(ctx, path)
	}
	program, err := p.programFor(launch, approved.Pin, working.Dir, path)
	if err != nil {
		return 0, err
	}
	if len(s.Confined) == 0 {
		path = p.Shims + string(os.PathListSeparator) + path
	}
	s.argv, s.env = program.argv, program.environment(launch, call.Env, s.passed(call.Env), safeenv.Of(p.Dirs, p.Root).Path(path))
	if s.Server {
		// Words that are computed differ from one start to the next, and must not make each a first use.
		s.server, s.pin = toolpin.ServerOf(launch.Name, approved.Words), approved.Pin.ID()
	}
	return p.start(ctx, g, s, call)
}

// programFor says how to run a launch from the verified copy at dir, with the user's programs on path.
func (p *Plan) programFor(launch lockfile.Launch, pin lockfile.Pin, dir, path string) (program, error) {
	workspace := safeenv.Of(p.Dirs, p.Root)
	return programFor(launch, pin, dir, func(name string) (string, error) { return workspace.Look(name, path) })
}

// start is an approved command that is ready to run.
type start struct {
	terms
	argv, env []string
	// server is set if its tools are pinned, and pin is then the ID of its package's pin.
	server toolpin.Server
	pin    string
	// If it is confined, it needs these copies of packages, these further paths, and perhaps these programs.
	copies         []verify.WorkingCopy
	read, programs []string
}

// start runs a command to its end: in its sandbox if it has one, and behind the relay if its tools are pinned.
func (p *Plan) start(ctx context.Context, g guarded, s start, call Call) (int, error) {
	return g.run(ctx, s.argv, func(command *exec.Cmd) (int, error) {
		command.Dir, command.Env = call.Dir, s.env
		var hints *hinter
		if len(s.Confined) > 0 {
			watching, release, err := p.confine(command, s, call)
			if err != nil {
				return 0, err
			}
			defer release()
			hints = watching
		}
		command.Stderr = hints.watching(call.Stderr)
		if s.server.ID == "" {
			command.Stdin, command.Stdout = call.Stdin, hints.watching(call.Stdout)
			return supervise(command, func() {})
		}
		link := &relay.Relay{Server: s.server, Pin: s.pin, Books: p.Books, Agent: hints.watching(call.Stdout), Log: call.Stderr}
		return serve(command, call.Stdin, link)
	})
}

// workingCopy returns this workspace's verified copy of an installed pin.
func (p *Plan) workingCopy(pin lockfile.Pin) (verify.WorkingCopy, error) {
	var inUse []lockfile.Pin
	for _, g := range p.Grants {
		if !g.Dropped && g.Pin.Name == pin.Name {
			inUse = append(inUse, g.Pin)
		}
	}
	return Store(p.Dirs).WorkingCopy(pin, p.Root, inUse)
}

// verified is workingCopy, but installs the pin first if need be.
func (p *Plan) verified(ctx context.Context, approved grant, call Call) (verify.WorkingCopy, error) {
	working, err := p.workingCopy(approved.Pin)
	if !errors.Is(err, verify.ErrNotInstalled) {
		return working, err
	}
	request := verify.InstallRequest{Root: p.Root, Pins: []lockfile.Pin{approved.Pin}}
	if err := p.fetcherFor(approved, call).Install(ctx, request); err != nil {
		return working, err
	}
	return p.workingCopy(approved.Pin)
}

// fetcherFor leaves out the entry's variables, which are for the package and not for the package manager.
func (p *Plan) fetcherFor(approved grant, call Call) supply.Command {
	env := approved.usersOwn(call.Env)
	if p.Shims != "" {
		// Under an agent, other settings of the repository can add variables too.
		env = safeenv.Scrub(env, nil)
	}
	return supply.Command{Env: companion.Environment(p.Dirs, append(env, "PATH="+p.Path)), Progress: call.Stderr}
}

// serve runs an MCP server behind the relay.
func serve(command *exec.Cmd, agent io.Reader, link *relay.Relay) (int, error) {
	if err := link.Load(); err != nil {
		return 0, err
	}
	input, err := command.StdinPipe()
	if err != nil {
		return 0, err
	}
	output, serverEnd, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer output.Close()
	command.Stdout = serverEnd
	remains := &draining{pipe: output}
	relayed := make(chan error, 1)
	started := false
	status, err := supervise(command, func() {
		started = true
		_ = serverEnd.Close()
		go func() {
			if agent != nil {
				_ = link.FromAgent(agent, input)
			}
			_ = input.Close()
		}()
		go func() {
			err := link.FromServer(remains)
			if err != nil {
				// It is asked first, so that a sandbox can end its children too.
				_ = command.Cancel()
				time.AfterFunc(stopDelay, func() { _ = command.Process.Kill() })
			}
			relayed <- err
		}()
	})
	if !started {
		return status, err
	}
	remains.finish()
	if err := <-relayed; err != nil {
		return 0, err
	}
	return status, err
}

// draining reads a server's output. Once the server has ended it stops at the first pause, since a
// process that the server left behind may hold the pipe open.
type draining struct {
	pipe  *os.File
	ended atomic.Bool
}

const drainPause = 250 * time.Millisecond

// stopDelay is how long a server has to end after it was asked to.
const stopDelay = 5 * time.Second

func (d *draining) finish() {
	d.ended.Store(true)
	_ = d.pipe.SetReadDeadline(time.Now().Add(drainPause))
}

func (d *draining) Read(buffer []byte) (int, error) {
	if d.ended.Load() {
		d.finish()
	}
	n, err := d.pipe.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, io.EOF
	}
	return n, err
}

// supervise runs a command to its end, passes signals on to it, and returns its status.
func supervise(command *exec.Cmd, started func()) (int, error) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer close(signals)
	defer signal.Stop(signals)
	if err := command.Start(); err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			_ = command.Process.Signal(received)
		}
	}()
	started()
	err := command.Wait()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}

// passThrough replaces this process with the launcher that a shim stands in for.
func (p *Plan) passThrough(argv []string) error {
	path, err := p.realLauncher(argv[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, argv, os.Environ())
}

// replaceProcess runs a program in the place of this process. It returns only a failure.
func replaceProcess(argv, env []string) error {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, argv, env)
}

// withVariables returns env with these NAME=VALUE entries in the place of any with their names.
func withVariables(env []string, assignments ...string) []string {
	return append(slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(assignments, func(assignment string) bool { return strings.HasPrefix(assignment, name+"=") })
	}), assignments...)
}

// realLauncher finds the program that a shim stands in for, and takes the shims off this process's PATH.
func (p *Plan) realLauncher(name string) (string, error) {
	// A version manager's own shim searches PATH again, and would come back to ours.
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return filepath.Clean(dir) == p.Shims || slices.Contains(p.Behind, filepath.Dir(filepath.Clean(dir)))
	})
	if err := os.Setenv("PATH", strings.Join(folders, string(os.PathListSeparator))); err != nil {
		return "", err
	}
	return exec.LookPath(name)
}
