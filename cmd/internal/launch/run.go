package launch

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/cmd/internal/launch/process"
	"github.com/trustgate/trustgate/cmd/internal/launch/seal"
	"github.com/trustgate/trustgate/cmd/internal/lease"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/pinned"
)

// Options are the arguments of `trust run`.
type Options struct {
	// Argv is the agent's command line.
	Argv []string
	// Agents are judged as well as the one that Argv names.
	Agents           []string
	Expect           string
	Restricted, Seal bool
	// JSON prints a refusal on standard output, as `trust check --json` does.
	JSON bool
}

// run is one start of an agent. All that it says goes to standard error or the terminal.
type run struct {
	Options
	invocation
	// name is the agent as messages call it.
	name       string
	dirs       userdir.Dirs
	cwd        string
	terminal   *process.Terminal
	workspaces []*workspace
	// seal is set once we know that one can be had, whether or not it is used.
	seal        *seal.Seal
	restriction restriction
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
	pins *pinned.Session
}

// Run starts the agent if the gate lets it, and returns the exit status for this process. When the gate
// stops the agent, the error is a cli.Exit or says why it could not decide.
func Run(ctx context.Context, options Options) (int, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return 0, fmt.Errorf("cannot find the current folder: %w; change to another", err)
	}
	if onlyAsksForHelp(options.Argv) {
		return passThrough(options.Argv, cwd)
	}
	r := &run{Options: options, name: safetext.Line(filepath.Base(options.Argv[0])), cwd: cwd, said: map[string]bool{}}
	if r.dirs, err = userdir.Current(); err != nil {
		return 0, err
	}
	if r.invocation, err = parseInvocation(options.Argv, cwd); err != nil {
		return 0, err
	}
	r.terminal = process.OpenTerminal()
	defer func() { r.seal.Close() }()

	r.syncStaleLists(ctx)
	if err := r.decideAll(ctx); err != nil {
		return 0, err
	}
	// Nobody should sit through a review for an agent that cannot start.
	program, err := LookPath(r.Argv[0], r.foreignRoots()...)
	if err == nil && r.Seal {
		err = r.needSeal()
	}
	if err == nil {
		err = r.admit(ctx)
	}
	if err != nil {
		return 0, err
	}
	r.Argv = slices.Insert(r.Argv, 1, r.daemonArgs(ctx, program)...)
	return r.start(ctx, program)
}

// passThrough answers --version and --help with no decision. Some agents read config even for those, so
// it runs where there is none.
func passThrough(argv []string, cwd string) (int, error) {
	program, err := LookPath(argv[0], repositoryOf(cwd)...)
	if err != nil {
		return 0, err
	}
	if err := os.Chdir(nowhere(cwd)); err != nil {
		return 0, err
	}
	return process.Replace(program, argv, withVariables(os.Environ(), "PWD="+nowhere(cwd)))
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
func (r *run) foreignRoots() []string {
	roots := repositoryOf(r.cwd)
	for _, w := range r.workspaces {
		if !r.dirs.OwnsWorkspace(w.report.Root) {
			roots = append(roots, w.report.Root)
		}
	}
	return roots
}

// judgedAgents always includes the agent that is started. Nil stands for the user's default.
func (r *run) judgedAgents() []string {
	if r.agent.Name == "" || r.wrapped && len(r.Agents) == 0 {
		return r.Agents
	}
	if slices.Contains(r.Agents, r.agent.Name) {
		return r.Agents
	}
	return append(slices.Clone(r.Agents), r.agent.Name)
}

// decideAll checks each folder, against each config of the user's that the arguments bring into play.
func (r *run) decideAll(ctx context.Context) error {
	for i, dir := range r.folders {
		for _, userConfig := range append([]string{r.userConfig}, r.profiles...) {
			w := &workspace{dir: dir, options: trust.Options{Agents: r.judgedAgents(), UserConfig: userConfig}}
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
func (r *run) decide(ctx context.Context, w *workspace) error {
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
	if all, err := trust.Check(ctx, w.dir, wider); err == nil && all.Digest == wider.Expect && slices.Contains(all.Agents, r.agent.Name) {
		w.options, w.report = wider, all
	}
	return nil
}

func (r *run) sealed() bool {
	return r.Seal || len(r.restriction.hidden) > 0 && !r.restriction.byFlags
}

// command returns the agent's arguments and environment. Call release when it has ended.
func (r *run) command() (argv, env []string, release func()) {
	argv = slices.Concat(r.Argv[:1], r.restriction.args, r.Argv[1:])
	// OpenCode and Kilo work in the folder that PWD names, also when it is not the current one.
	env = withVariables(os.Environ(), slices.Concat([]string{"PWD=" + r.cwd}, r.agent.env, r.restriction.env)...)
	first := r.workspaces[0]
	if r.agent.Name == "" || !r.sealed() && len(r.restriction.hidden) == 0 && first.options.Expect == "" {
		return argv, env, func() {}
	}
	held, err := lease.Hold(r.dirs, r.agent.Name, r.folders...)
	if err != nil {
		// A fresh container may have no state folder to write to, and then it has no installed hooks either.
		r.notify(os.Stderr, err.Error())
		return argv, env, func() {}
	}
	return argv, withVariables(env, held.Env()), held.Release
}

// notify gives each notice once.
func (r *run) notify(out io.Writer, notices ...string) {
	for _, notice := range notices {
		if notice != "" && !r.said[notice] {
			r.said[notice] = true
			fmt.Fprintln(out, "trust:", safetext.Line(notice))
		}
	}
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
