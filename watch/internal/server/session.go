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

	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/supply"
	"github.com/trustgate/trustgate/verify/toolpin"
)

// Session holds one run of an agent to its pins.
type Session struct {
	// dir holds the plan and the shims. It is made only once there is something to put in it.
	dir   string
	book  toolpin.Book
	spool toolpin.Book
	// prepared lists the approved launches as of the last update.
	prepared string
	// grants holds every launch that has been approved during the run.
	grants []grant
}

// Prepare verifies the approved packages of a report, installs those that are missing, fills the agent's
// plugin cache and writes the launcher shims. If it fails, the agent must not start.
func Prepare(ctx context.Context, report *trust.Report, progress io.Writer) (*Session, error) {
	dirs, err := userdir.Current()
	if err != nil {
		return nil, err
	}
	s := &Session{dir: filepath.Join(dirs.Data(), "sessions", rand.Text()), book: toolpin.For(dirs, report.Root)}
	if err := s.Update(ctx, report, progress); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Session) shims() string { return filepath.Join(s.dir, "bin") }

// Env returns env with the shims first on PATH.
func (s *Session) Env(env []string) []string {
	path := s.shims()
	if rest := safeenv.Get(env, "PATH"); rest != "" {
		path += string(os.PathListSeparator) + rest
	}
	return append(slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, "PATH=") }), "PATH="+path)
}

// Update takes in a later approval, or a switch to another approved branch.
func (s *Session) Update(ctx context.Context, report *trust.Report, progress io.Writer) error {
	plan, packages, err := planFor(ctx, report)
	if err != nil {
		return err
	}
	lists, err := allowlist.Load(allowlist.Options{Internal: plan.Dirs})
	if err != nil {
		return err
	}
	// A list binds every launch, so every launcher that is installed gets a shim.
	var launchers []string
	if len(lists) > 0 {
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
	if approved.String() == s.prepared {
		return nil
	}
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
	return nil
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
	return errors.Join(s.book.Adopt(s.spool, pins), s.spool.Forget(), os.RemoveAll(s.dir))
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
	if s.grants = plan.Grants; len(plan.Grants)+len(launchers) == 0 {
		return nil
	}
	self, err := companion.Self()
	if err != nil {
		return err
	}
	if s.spool == "" {
		spool, err := os.MkdirTemp("", "trust-tools-")
		if err != nil {
			return err
		}
		s.spool = toolpin.Book(spool)
	}
	plan.Shims, plan.Books = s.shims(), append(plan.Books, s.spool)
	data, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	planPath := filepath.Join(s.dir, "plan.json")
	if err := errors.Join(statefile.Write(planPath, data), os.MkdirAll(s.shims(), 0o700)); err != nil {
		return err
	}
	for _, p := range packages {
		if isCommand(p.Launch) && !slices.Contains(launchers, launcherProgram(p.Launch)) {
			launchers = append(launchers, launcherProgram(p.Launch))
		}
	}
	for _, name := range launchers {
		shim := filepath.Join(s.shims(), name)
		script := fmt.Sprintf("#!/bin/sh\n# trustgate shim\nexec %s exec --plan %s -- %s \"$@\"\n", quote(self), quote(planPath), name)
		if err := statefile.Replace(shim, []byte(script), 0o700); err != nil {
			return err
		}
		// A search of PATH would skip the shim without a word, and find the real launcher.
		if _, err := exec.LookPath(shim); err != nil || strings.ContainsRune(shim, os.PathListSeparator) {
			return fault.New(fault.Settings, "programs in %s cannot be run from PATH, so pins would not hold; point XDG_DATA_HOME at a folder that allows it", s.shims())
		}
	}
	return nil
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
