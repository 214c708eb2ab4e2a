package server

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/toolpin"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/internal/guard"
)

// local is an approved command that is more than one package launch: a server in the workspace, or a hook.
type local struct {
	terms
	// Name is as in trust.Command.
	Name  string
	Words []word
	// Requests name the pins of the packages that it launches.
	Requests []string
}

// word matches one word of a command by its digest, since it may be a secret. Of a word that the agent computes,
// only the fixed start and end count.
type word struct {
	Computed   bool
	Head, Tail int
	Digest     string
}

func wordOf(text string, mayBeComputed bool) word {
	start := strings.IndexAny(text, "${~")
	if start < 0 || !mayBeComputed {
		return word{Digest: digest(text)}
	}
	tail := ""
	if end := strings.LastIndexByte(text, '}'); end > start && !strings.ContainsAny(text[end:], "${~") {
		tail = text[end+1:]
	}
	return word{true, start, len(tail), digest(text[:start] + tail)}
}

func (w word) matches(text string) bool {
	if w.Computed && len(text) >= w.Head+w.Tail {
		text = text[:w.Head] + text[len(text)-w.Tail:]
	}
	return digest(text) == w.Digest
}

func localOf(c trust.Command) local {
	l := local{terms: termsOf(c), Name: c.Name}
	for _, text := range c.Argv {
		// A hook's line is expanded by the shell that we start.
		l.Words = append(l.Words, wordOf(text, c.Server))
	}
	for _, launch := range lockfile.Launches(c.Argv) {
		l.Requests = append(l.Requests, launch.Key())
	}
	return l
}

func (l local) matches(argv []string) bool {
	return slices.EqualFunc(l.Words, argv, word.matches)
}

// findLocal joins all the commands that keep accepts.
func findLocal(locals []local, keep func(local) bool) (found local, ok bool) {
	for _, l := range locals {
		switch {
		case !keep(l):
		case ok:
			found.terms, found.Requests = found.with(l.terms), slices.Concat(found.Requests, l.Requests)
		default:
			found, ok = l, true
		}
	}
	return found, ok
}

// startLocal runs a call that is no package launch, if it is the command of an approved item.
func (p *Plan) startLocal(ctx context.Context, report *trust.Report, commands []trust.Command, call Call) (int, error) {
	next := reviewCommand(report)
	var approved []local
	var ids []string
	var pending string
	for _, c := range commands {
		switch l := localOf(c); {
		case !l.matches(call.Argv):
		case c.Status == trust.StatusDenied:
			_ = report.LogBlock("did not start " + c.Item) // the refusal stands either way
			return 0, fault.New(fault.Denied, "%s is denied by an allowlist, and was not started; see `%s`", c.Item, next)
		case c.Status == trust.StatusApproved:
			approved, ids = append(approved, l), append(ids, c.Item)
		default:
			pending = c.Item
		}
	}
	if l, ok := findLocal(approved, func(local) bool { return true }); ok {
		items, err := approvedItems(report, ids)
		if err != nil {
			return 0, err
		}
		return p.execLocal(ctx, l, call, items...)
	}
	if pending != "" {
		return 0, fault.New(fault.Changed, "%s is not approved as it is, and was not started; run `%s`", pending, next)
	}
	for _, c := range commands {
		if c.Server && len(call.Argv) == 1 && c.Name == call.Argv[0] {
			return 0, fault.New(fault.Usage, "give the server's command in place of its name: %s",
				safetext.Command(append([]string{"trust", "exec", "--"}, c.Argv...)...))
		}
	}
	return 0, fault.New(fault.Usage, "this %s command is not a package launch, such as npx, uvx, go run or docker run, nor the command of "+
		"a server here; it must match the server's entry word for word", call.Argv[0])
}

// execLocal runs an approved local command. The packages that it launches are verified first, and reach it
// through shims of its own, since a confined command cannot read the gate's folders. The items are as for exec.
func (p *Plan) execLocal(ctx context.Context, l local, call Call, items ...guard.Item) (int, error) {
	own := guard.Command(call.Argv, nil)
	own.Name, own.Judged, own.Shimmed = l.Name, true, true
	inner := &Plan{Format: planFormat, Root: p.Root, Dirs: p.Dirs, Path: p.Path, Verified: map[string]string{}}
	for _, g := range p.Grants {
		if slices.Contains(l.Requests, g.Pin.Request) {
			inner.Grants = append(inner.Grants, grant{Words: g.Words, Open: g.Open, Pin: g.Pin})
		}
	}
	for i, launch := range own.Launches {
		if approved, ok := inner.match(launch.Launch); ok {
			own.Launches[i].Pin = &approved.Pin
		}
	}
	g, err := p.admit(ctx, call, l.terms, append([]guard.Item{own}, items...)...)
	if err != nil {
		return 0, err
	}
	s := start{terms: l.terms, env: call.Env}
	path := safeenv.Get(call.Env, "PATH")
	if len(l.Confined) > 0 {
		s.env, path = safeenv.Scrub(call.Env, l.passed(call.Env)), p.pathInSandbox(ctx, path)
		inner.Path = p.pathInSandbox(ctx, p.Path)
	}
	program := call.Argv[0]
	if filepath.Base(program) == program {
		if program, err = safeenv.Workspace("").Look(program, path); err != nil {
			return 0, err
		}
	}
	s.argv, s.programs = append([]string{program}, call.Argv[1:]...), programsIn(call.Argv)
	if len(inner.Grants) > 0 {
		// No later run may sweep these: a command that outlives us would then find the real launcher.
		if inner.Shims, err = os.MkdirTemp("", "trust-shims-"); err != nil {
			return 0, err
		}
		defer func() { _ = os.RemoveAll(inner.Shims) }()
		if err := p.prepareInner(ctx, inner, &s, call); err != nil {
			return 0, err
		}
		path = inner.Shims + string(os.PathListSeparator) + path
	}
	s.env = withVariables(s.env, "PATH="+path)
	return p.start(ctx, g, s, call)
}

// prepareInner verifies the packages of a local command, and writes the shims that start them.
func (p *Plan) prepareInner(ctx context.Context, inner *Plan, s *start, call Call) error {
	var launchers []string
	for _, launch := range lockfile.Launches(call.Argv) {
		launchers = append(launchers, launcherProgram(launch))
		if approved, ok := p.match(launch); ok && s.Server && s.server.ID == "" {
			s.server, s.pin = toolpin.ServerOf(launch.Name, approved.Words), approved.Pin.ID()
		}
	}
	for _, g := range inner.Grants {
		if _, done := inner.Verified[g.Pin.Request]; done || !g.Pin.Installable() {
			continue
		}
		g.terms = s.terms
		working, err := p.verified(ctx, g, call)
		if err != nil {
			return err
		}
		inner.Verified[g.Pin.Request], s.copies = working.Dir, append(s.copies, working)
	}
	self, err := companion.Self()
	if err != nil {
		return err
	}
	s.read = []string{inner.Shims, self}
	data, err := json.Marshal(inner)
	if err != nil {
		return err
	}
	planPath := filepath.Join(inner.Shims, "plan.json")
	err = statefile.WriteUnsynced(planPath, data)
	for _, name := range launchers {
		err = errors.Join(err, writeShim(filepath.Join(inner.Shims, name), planPath, name))
	}
	return err
}

// execVerified replaces this process with a package that the gate verified before it started the command above us.
func (p *Plan) execVerified(call Call) error {
	launch, isLaunch := direct(call.Argv)
	approved, ok := p.match(launch)
	if !isLaunch || !ok {
		return p.passThrough(call.Argv)
	}
	program, err := p.programFor(launch, approved.Pin, p.Verified[approved.Pin.Request], p.Path)
	if err != nil {
		return err
	}
	path := strings.TrimPrefix(program.bin+string(os.PathListSeparator), string(os.PathListSeparator)) + safeenv.Get(call.Env, "PATH")
	return replaceProcess(program.argv, withVariables(call.Env, append(program.env, "PATH="+path)...))
}
