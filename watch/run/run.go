package run

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/lease"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/watch/internal/guard"
	"github.com/trustgate/trustgate/watch/internal/process"
	"github.com/trustgate/trustgate/watch/internal/seal"
	"github.com/trustgate/trustgate/watch/internal/server"
)

// Options say how to run an agent. With the zero value, it starts only if all is approved, and nothing is asked.
type Options struct {
	// Agents are judged as well as the one that the command names.
	Agents []string
	// Manifests are files that describe further agents, as in trust.Options.
	Manifests []string
	// Expect accepts the workspace if it has this digest, with no receipt.
	Expect string
	// Restricted starts the agent without what is unapproved, declined or denied.
	Restricted bool
	// Seal makes the config and the gate's state read-only for the agent. It needs Linux and bubblewrap. The first
	// process inside the seal is a copy of this program, which this package takes over before main begins.
	Seal bool

	// Ask puts a question to the user. It should return soon after ctx ends, which means that the question no longer
	// stands, as when the change was reverted. It may be called on another goroutine, but never twice at once.
	Ask func(ctx context.Context, question Question) (Answer, error)
	// Notify tells the user something. While the agent has the screen, notices wait until it has ended.
	Notify func(Notice)
	// Progress receives lines about packages that are being installed. They wait as notices do.
	Progress io.Writer
}

// quietWait is how long something slow may go on before the gate acts on it or speaks of it.
const quietWait = time.Second

// session is one start of an agent.
type session struct {
	Options
	invocation
	argv  []string
	known []*agents.Manifest
	// name is the agent as messages call it.
	name       string
	dirs       userdir.Dirs
	cwd        string
	terminal   *process.Terminal
	workspaces []*workspace
	// seal is set once we know that one can be had, whether or not it is used.
	seal        *seal.Seal
	restriction restriction
	// guard holds launches to the lists. Own are those that the user's config and the arguments add.
	guard guard.Guard
	lists allowlist.Lists
	own   []guard.Item
	// said holds the notices that have been given.
	said map[string]bool
}

// workspace is one folder that the agent loads from.
type workspace struct {
	// dir is the start folder, and root that of its workspace.
	dir, root string
	options   trust.Options
	// report is the decision that the agent runs on.
	report *trust.Report
	// pins holds the agent to the pins of that decision.
	pins *server.Session
	// launches are what the agent starts for it.
	launches []guard.Item
}

// Agent runs the command line argv in the current folder, if the gate lets it, and returns its exit status as a shell
// would. When the gate stops the agent, the error is a [*StoppedError], or says why it could not decide.
func Agent(ctx context.Context, argv []string, options Options) (int, error) {
	if len(argv) == 0 || argv[0] == "" {
		return 0, fault.New(fault.Usage, "name the agent to start")
	}
	if options.Notify == nil {
		options.Notify = func(Notice) {}
	}
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	cwd, err := os.Getwd()
	if err != nil {
		return 0, fmt.Errorf("cannot find the current folder: %w; change to another", err)
	}
	known, err := agents.Load(agents.Options{Files: options.Manifests})
	if err != nil {
		return 0, err
	}
	if onlyAsksForHelp(known, argv) {
		return runOutside(argv, cwd)
	}
	r := &session{Options: options, argv: argv, name: safetext.Line(filepath.Base(argv[0])), cwd: cwd, said: map[string]bool{}}
	r.known = known
	if r.dirs, err = userdir.Current(); err != nil {
		return 0, err
	}
	if r.invocation, err = parseInvocation(known, argv, cwd); err != nil {
		return 0, err
	}
	r.terminal = process.OpenTerminal()
	defer func() { r.seal.Close() }()

	r.syncStaleLists(ctx)
	if err := r.decideAll(ctx); err != nil {
		return 0, err
	}
	// Nobody should sit through a review for an agent that cannot start.
	program, err := lookPath(r.argv[0], r.foreignRoots()...)
	if err == nil && r.Seal {
		err = r.needSeal()
	}
	if err != nil {
		return 0, err
	}
	own, err := r.admitUserScope(ctx)
	if err != nil {
		return 0, err
	}
	if code, ran, err := r.housekeeping(program); ran {
		return code, err
	}
	if err := r.admit(ctx); err != nil {
		return 0, err
	}
	if err := r.admitLaunches(ctx, own); err != nil {
		return 0, err
	}
	if r.makesWorktree() {
		return r.startInWorktree(ctx, program, options)
	}
	r.workspaces = append(r.workspaces, own...)
	r.argv = slices.Insert(r.argv, 1, r.daemonArgs(ctx, program)...)
	return r.start(ctx, program)
}

// repositoryOf returns the git root at or above dir, if there is one and it does not hold the home folder.
func repositoryOf(dir string) []string {
	home, _ := os.UserHomeDir()
	for dir = userdir.Canonical(dir); dir != filepath.Dir(dir) && !userdir.Within(dir, userdir.Canonical(home)); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return []string{dir}
		}
	}
	return nil
}

// likelyRoots returns the workspace of dir before there is a decision, unless it holds the home folder.
func likelyRoots(dir string) []string {
	home, _ := os.UserHomeDir()
	if roots := repositoryOf(dir); roots != nil || userdir.Within(userdir.Canonical(dir), userdir.Canonical(home)) {
		return roots
	}
	return []string{userdir.Canonical(dir)}
}

// foreignRoots returns the workspaces whose files are not simply the user's own.
func (r *session) foreignRoots() []string {
	roots := repositoryOf(r.cwd)
	for _, w := range r.workspaces {
		if !r.dirs.OwnsWorkspace(w.report.Root) {
			roots = append(roots, w.report.Root)
		}
	}
	return roots
}

// judgedAgents always includes the agent that is started. Nil stands for the user's default.
func (r *session) judgedAgents() []string {
	if r.agent.Name == "" || r.wrapped && len(r.Agents) == 0 {
		return r.Agents
	}
	names := slices.Clone(r.Agents)
	for _, name := range append([]string{r.agent.Name}, r.alsoNamed...) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// decideAll checks each folder, against each config of the user's that the arguments bring into play.
func (r *session) decideAll(ctx context.Context) error {
	for i, dir := range r.folders {
		for _, userConfig := range append([]string{r.userConfig}, r.profiles...) {
			w := &workspace{dir: dir, options: trust.Options{Agents: r.judgedAgents(), UserConfig: userConfig}}
			w.options.Manifests = r.Manifests
			if i == 0 {
				w.options.Expect = r.Expect
			}
			if err := r.decide(ctx, w); err != nil {
				return err
			}
			w.root, r.workspaces = w.report.Root, append(r.workspaces, w)
		}
	}
	return nil
}

// decide checks a workspace afresh.
func (r *session) decide(ctx context.Context, w *workspace) error {
	report, err := trust.Check(ctx, w.dir, w.options)
	if err != nil {
		return err
	}
	// The user's settings may leave out the agent behind a wrapper.
	if name := r.agent.Name; name != "" && !slices.Contains(report.Agents, name) {
		w.options.Agents = append(slices.Clone(report.Agents), name)
		return r.decide(ctx, w)
	}
	w.report = report
	if w.options.Expect == "" || report.Digest == w.options.Expect || len(r.Agents) > 0 {
		return nil
	}
	// A digest depends on the agents, and a plain `trust check` prints the one for all of them.
	wider := w.options
	wider.Agents, wider.UserConfig = nil, ""
	if all, err := trust.Check(ctx, w.dir, wider); err == nil && slices.Contains(all.Agents, r.agent.Name) &&
		(all.Digest == wider.Expect || all.Allowed() && !report.Allowed()) {
		w.options, w.report = wider, all
	}
	return nil
}

func (r *session) sealed() bool {
	return r.Seal || len(r.restriction.hidden) > 0 && !r.restriction.byFlags
}

// command returns the agent's arguments and environment. Call release when it has ended.
func (r *session) command() (argv, env []string, release func()) {
	argv = slices.Concat(r.argv[:1], r.restriction.args, r.argv[1:])
	// OpenCode and Kilo work in the folder that PWD names, also when it is not the current one.
	env = withVariables(os.Environ(), slices.Concat([]string{"PWD=" + r.cwd}, r.agent.Env, r.restriction.env)...)
	first := r.workspaces[0]
	// An installed hook leaves these folders to the run. With none, the lease only tells it that confinement holds.
	var guarded []string
	if r.sealed() || len(r.restriction.hidden) > 0 || first.options.Expect != "" {
		guarded = r.folders
	}
	confines := slices.ContainsFunc(r.workspaces, func(w *workspace) bool {
		return slices.ContainsFunc(w.report.Items, func(item trust.Item) bool { return item.Confinement == trust.ConfinementEnforced })
	})
	if r.agent.Name == "" || guarded == nil && !confines {
		return argv, env, func() {}
	}
	held, err := lease.Hold(r.dirs, r.agent.Name, guarded...)
	if err != nil {
		// A fresh container may have no state folder to write to, and then it has no installed hooks either.
		r.notify(err.Error())
		return argv, env, func() {}
	}
	return argv, withVariables(env, held.Env()), held.Release
}

// listed joins a few names, and counts the rest.
func listed(names []string) string {
	const shown = 4
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
