package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/private"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/toolpin"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/supply"
	"github.com/trustgate/trustgate/watch/internal/guard"
)

// Session holds one run of an agent to its pins.
type Session struct {
	// dir holds the plan and the shims. It is made only once there is something to put in it.
	dir string
	// behind is as in Plan.
	behind      []string
	book        toolpin.Book
	spool       toolpin.Book
	removeSpool func()
	// prepared lists the approved launches as of the last update.
	prepared string
	// grants holds every launch that has been approved during the run.
	grants []grant
	// commands are the approved ones as of the last update, and locals all that have been during the run.
	commands []trust.Command
	locals   []local
	// plan is the last that was written, and began the time at which the session did.
	plan  *Plan
	began time.Time
	// agent is as in Wrap, and so are named. Wrapped is nil unless it was started with its wrapper, and holds the
	// servers that were wrapped by name.
	agent   *agents.Manifest
	named   []string
	wrap    agentinfo.Wrap
	wrapped map[string]bool
}

// Prepare verifies the approved packages of a report, installs those that are missing, fills the agent's
// plugin cache and writes the launcher shims. If it fails, the agent must not start.
// Project is the decision on the folder that the agent starts in. Earlier is the session that the same run prepared
// last, or nil.
func Prepare(ctx context.Context, report, project *trust.Report, earlier *Session, progress io.Writer) (*Session, error) {
	dirs, err := userdir.Current()
	if err != nil {
		return nil, err
	}
	s := &Session{dir: filepath.Join(dirs.Data(), "sessions", rand.Text()), book: toolpin.For(dirs, report.Root), began: time.Now()}
	if earlier != nil {
		s.behind = append([]string{earlier.dir}, earlier.behind...)
	}
	if err := s.Update(ctx, report, project, progress); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// A session's folder holds these.
const shimsName, planName = "bin", "plan.json"

func (s *Session) shims() string { return filepath.Join(s.dir, shimsName) }

func (s *Session) planPath() string { return filepath.Join(s.dir, planName) }

// Confines reports whether any approved command is confined.
func (s *Session) Confines() bool {
	return slices.ContainsFunc(s.commands, func(c trust.Command) bool { return c.Confined != nil })
}

// Writable makes and returns the folders in which packages and confined commands keep their data. A seal must
// leave them writable.
func (s *Session) Writable() (folders []string) {
	if s.plan == nil {
		return nil
	}
	for _, g := range s.grants {
		// One that fails here fails again in its shim, which says why.
		if working, err := s.plan.workingCopy(g.Pin); err == nil && working.Own != "" && !slices.Contains(folders, working.Own) {
			folders = append(folders, working.Own)
		}
	}
	if homes := private.Workspace(s.plan.Dirs, s.plan.Root); s.Confines() && os.MkdirAll(homes, 0o700) == nil {
		folders = append(folders, homes)
	}
	return folders
}

// Hints returns a line for each thing that a confined command was refused during the session.
func (s *Session) Hints() (hints []string) {
	for _, c := range s.commands {
		if c.Confined == nil {
			continue
		}
		refusals := private.For(s.plan.Dirs, s.plan.Root, c.Server, c.Name).Refusals()
		for _, refusal := range refusals[max(0, len(refusals)-maxShown):] {
			if line := s.plan.hint(c.Name, refusal); refusal.At.After(s.began) && !slices.Contains(hints, line) {
				hints = append(hints, line)
			}
		}
	}
	return hints
}

// Env returns env with the shims first on PATH.
func (s *Session) Env(env []string) []string {
	path := s.shims()
	if rest := safeenv.Get(env, "PATH"); rest != "" {
		path += string(os.PathListSeparator) + rest
	}
	return withVariables(env, "PATH="+path)
}

// Update takes in a later approval, or a switch to another approved branch.
func (s *Session) Update(ctx context.Context, report, project *trust.Report, progress io.Writer) error {
	commands := report.CommandsIn(project)
	plan, packages, err := planFor(report, commands)
	if err != nil {
		return err
	}
	packages = slices.DeleteFunc(packages, func(p trust.Package) bool { return !isApproved(p) })
	if err := plan.checkRegistries(ctx, supply.Command{Progress: progress}, packages); err != nil {
		return err
	}
	lists, err := allowlist.Load(allowlist.Options{Internal: plan.Dirs})
	if err != nil {
		return err
	}
	// A list or an advisory binds every launch, so every launcher that is installed gets a shim.
	var launchers []string
	if (guard.Guard{Dirs: plan.Dirs}).Binds(lists) {
		launchers = slices.DeleteFunc(lockfile.Programs(), func(name string) bool {
			_, err := exec.LookPath(name)
			return err != nil
		})
	}
	var approved strings.Builder
	approved.WriteString(strings.Join(launchers, " "))
	for _, p := range packages {
		fmt.Fprintln(&approved, p.Agent, p.Item, p.Launch, words(p.Launch), p.Env, p.Pin.ID())
	}
	s.commands = slices.DeleteFunc(commands, func(c trust.Command) bool { return c.Status != trust.StatusApproved })
	for _, c := range s.commands {
		fmt.Fprintln(&approved, c.Item, c.Obstacle, localOf(c))
	}
	if approved.String() == s.prepared {
		return nil
	}
	isFirst := s.plan == nil
	s.prepared = approved.String()
	if err := s.writeShims(plan, packages, launchers); err != nil {
		return err
	}
	if err := plan.install(ctx, packages, progress); err != nil {
		if fault.CodeOf(err) == fault.Verification {
			return err
		}
		// Offline, the agent is still of use. Its shim will not start this server unpinned, and a plugin fails below.
		say(progress, "%v", err)
	}
	for _, p := range packages {
		if err := fillPluginCache(plan, p, progress); err != nil {
			return err
		}
	}
	if isFirst {
		return nil
	}
	return s.checkWrapped()
}

func say(progress io.Writer, format string, args ...any) {
	fmt.Fprintln(progress, "trust: "+safetext.Line(fmt.Sprintf(format, args...)))
}

// Close removes the shims, and keeps the tool definitions that were recorded while the state was read-only.
func (s *Session) Close() error {
	if s.spool == "" {
		return os.RemoveAll(s.dir)
	}
	var pins []string
	for _, g := range s.grants {
		pins = append(pins, g.Pin.ID())
	}
	defer s.removeSpool()
	return errors.Join(s.book.Adopt(s.spool, pins), os.RemoveAll(s.dir))
}

// install verifies the store's entries for packages, and installs those that are missing.
func (p *Plan) install(ctx context.Context, packages []trust.Package, progress io.Writer) error {
	request := verify.InstallRequest{Root: p.Root}
	seen := map[string]bool{}
	for _, member := range packages {
		if seen[member.Pin.Request] || !member.Pin.Installable() {
			continue
		}
		seen[member.Pin.Request] = true
		if _, err := Store(p.Dirs).Verify(*member.Pin); errors.Is(err, verify.ErrNotInstalled) {
			request.Pins = append(request.Pins, *member.Pin)
		} else if err != nil {
			return err
		}
	}
	return supply.Command{Progress: progress}.Install(ctx, request)
}

func fillPluginCache(plan *Plan, p trust.Package, progress io.Writer) error {
	for _, folder := range p.Copies {
		if !filepath.IsAbs(folder) || safeenv.Of(plan.Dirs, plan.Root).Holds(folder) {
			return fault.New(fault.Settings, "XDG_CACHE_HOME puts the plugins of %s at %s, where the repository could write them; point it elsewhere", p.Agent, folder)
		}
		replaced, err := Store(plan.Dirs).Copy(*p.Pin, folder)
		if err != nil {
			return fmt.Errorf("cannot give %s the pinned plugin: %w", p.Agent, err)
		}
		if replaced {
			say(progress, "%s had another copy of the plugin %s in %s; it now has the pinned %s", p.Agent, p.Pin.Name, folder, p.Pin.Version)
		}
	}
	return nil
}

func (s *Session) writeShims(plan *Plan, packages []trust.Package, launchers []string) error {
	// The agent may still start a server that the config no longer has, and must not get it unpinned.
	for _, old := range s.grants {
		if !slices.ContainsFunc(plan.Grants, func(g grant) bool { return g.Pin.Request == old.Pin.Request && slices.Equal(g.Words, old.Words) }) {
			old.Dropped = true
			plan.Grants = append(plan.Grants, old)
		}
	}
	// Nor must it get such a one unconfined.
	for _, c := range s.commands {
		if c.NeedsWrapper || c.Confined == nil && s.wrapped[c.Name] {
			plan.Locals = append(plan.Locals, localOf(c))
		}
	}
	for _, old := range s.locals {
		if !slices.ContainsFunc(s.commands, func(c trust.Command) bool { return c.Name == old.Name && slices.Equal(localOf(c).Words, old.Words) }) {
			plan.Locals = append(plan.Locals, old)
		}
	}
	s.plan, s.grants, s.locals = plan, plan.Grants, plan.Locals
	if len(plan.Grants)+len(launchers) == 0 && !s.Confines() && s.spool == "" {
		return nil
	}
	plan.Prefix = os.Getenv("CLAUDE_CODE_SHELL_PREFIX")
	plan.Upstream = upstreamOf(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.Contains(entry, "@") }))
	if s.spool == "" {
		spool, remove, err := statefile.Scratch("", "tools")
		if err != nil {
			return err
		}
		s.spool, s.removeSpool = toolpin.Book(spool), remove
	}
	plan.Shims, plan.Behind, plan.Books = s.shims(), s.behind, append(plan.Books, s.spool)
	data, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	if err := errors.Join(statefile.Write(s.planPath(), data), os.MkdirAll(s.shims(), 0o700)); err != nil {
		return err
	}
	for _, p := range packages {
		if isCommand(p.Launch) && !slices.Contains(launchers, launcherProgram(p.Launch)) {
			launchers = append(launchers, launcherProgram(p.Launch))
		}
	}
	for _, name := range launchers {
		if err := writeShim(filepath.Join(s.shims(), name), s.planPath(), name); err != nil {
			return err
		}
	}
	return nil
}

// writeShim writes a script that hands its arguments to the gate, after the word first.
func writeShim(path, plans, first string) error {
	self, err := companion.Self()
	if err != nil {
		return err
	}
	script := fmt.Sprintf("#!/bin/sh\n# trustgate shim\nexec %s exec --plan %s -- %s \"$@\"\n", quote(self), quote(plans), quote(first))
	if err := statefile.Replace(path, []byte(script), 0o700); err != nil {
		return err
	}
	// A search of PATH would skip the shim without a word, and find the real launcher.
	if _, err := exec.LookPath(path); err != nil || strings.ContainsRune(path, os.PathListSeparator) {
		return fault.New(fault.Settings, "programs in %s cannot be run from PATH, so pins would not hold; "+
			"point XDG_DATA_HOME and TMPDIR at folders that allow it", filepath.Dir(path))
	}
	return nil
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
