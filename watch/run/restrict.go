package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

// restriction is a way to start an agent without some of the workspace.
type restriction struct {
	// hidden is what the agent will not load.
	hidden userdir.Paths
	// filtered holds the text that stands in for some of the hidden files, by their real paths.
	filtered map[string][]byte
	// byFlags is set when args and env see to that. Otherwise the seal must.
	byFlags   bool
	args, env []string
	// views holds the decision on what is left of each workspace.
	views []*trust.Report
}

func (way restriction) allowed() bool {
	return !slices.ContainsFunc(way.views, func(view *trust.Report) bool { return !view.Allowed() })
}

// ownFlags returns an agent's own way to ignore project files, and which files that is known to cover.
// `make e2e` tries each one. Other agents have such flags too, but they leak or switch off the user's guards.
func (inv invocation) ownFlags(argv []string) (args, env []string, covers func(name string) bool) {
	way := inv.agent.Restrict
	// The user's own value for one of these flags may win over ours.
	overridden := slices.ContainsFunc(way.Args, func(ours string) bool {
		flag, _, _ := strings.Cut(ours, "=")
		return strings.HasPrefix(flag, "-") && slices.ContainsFunc(argv, func(arg string) bool { return strings.HasPrefix(arg, flag) })
	})
	if len(way.Ignores) == 0 || overridden || inv.wrapped || len(inv.alsoNamed) > 0 || len(inv.folders) > 1 ||
		inv.subcommand != "" && !slices.Contains(way.Subcommands, inv.subcommand) {
		return nil, nil, nil
	}
	return way.Args, way.Env, inv.agent.ignores
}

// restrict finds a way to start without what needs attention. The way's views may still not allow.
//
// Flags leave git usable, but drop all of the project's config. So they come first only when hiding would
// leave nothing that matters.
func (r *session) restrict(ctx context.Context) (restriction, error) {
	var flags restriction
	if !r.Seal {
		var err error
		if flags, err = r.restrictByFlags(ctx); err != nil {
			return flags, err
		}
	}
	hiding, err := r.restrictByFiltering(ctx)
	if err != nil {
		return hiding, err
	}
	flagsWork := flags.byFlags && flags.allowed()
	if flagsWork && countActive(flags.views) >= countActive(hiding.views) {
		return flags, nil
	}
	if err := r.needSeal(); err != nil && flagsWork {
		return flags, nil
	} else if err != nil {
		return restriction{}, noWay{err}
	}
	return hiding, nil
}

// noWay is the reason why an agent cannot be restricted here.
type noWay struct{ cause error }

func (n noWay) Error() string {
	return "this agent can be restricted here only by hiding files, but " + n.cause.Error()
}

func countActive(reports []*trust.Report) (count int) {
	for _, report := range reports {
		for _, item := range report.Items {
			if item.Kind != trust.KindInert && !item.Pending() {
				count++
			}
		}
	}
	return count
}

func (r *session) restrictByFlags(ctx context.Context) (restriction, error) {
	args, env, covers := r.ownFlags(r.argv[1:])
	if covers == nil {
		return restriction{}, nil
	}
	way := restriction{byFlags: true, args: args, env: env}
	report := r.workspaces[0].report
	for _, item := range report.Items {
		if covers(item.Path) {
			way.hidden = append(way.hidden, absolute(report, item.Path))
		}
	}
	if err := r.judgeViews(ctx, &way); err != nil {
		return restriction{}, err
	}
	// The files are still there for whatever else names them.
	for _, item := range way.views[0].Items {
		if slices.ContainsFunc(item.Files, func(name string) bool { return way.hidden.Has(absolute(report, name)) }) && item.Status != trust.StatusRemoved {
			return restriction{}, nil
		}
	}
	return way, nil
}

// restrictByHiding hides each file that asks for something unapproved. That can bring another file into
// play, or change an item that names it, so it goes on until nothing more can be hidden.
func (r *session) restrictByHiding(ctx context.Context, way restriction) (restriction, error) {
	for {
		before := len(way.hidden)
		for _, view := range way.views {
			for _, item := range view.Items {
				if file := absolute(view, item.Path); item.Pending() && item.Status != trust.StatusRemoved && !view.Allowed() {
					way.hide(view.Root, file, r.configFolders())
				}
			}
		}
		if len(way.hidden) == before {
			return way, nil
		}
		if err := r.judgeViews(ctx, &way); err != nil {
			return restriction{}, err
		}
	}
}

func (way *restriction) hide(root, file string, configFolders []string) {
	if _, err := os.Lstat(file); err != nil || way.hidden.Has(file) || (userdir.Paths{file}).Has(root) {
		return
	}
	// Through a linked folder, the same file has other names.
	if folder, err := filepath.EvalSymlinks(filepath.Dir(file)); err == nil {
		file = filepath.Join(folder, filepath.Base(file))
	}
	if way.hidden.Has(file) {
		return
	}
	way.hidden = append(way.hidden, file)
	// Outside a config folder, the seal can hide a link only by hiding its target.
	inConfigFolder := slices.ContainsFunc(strings.Split(strings.TrimPrefix(filepath.Dir(file), root), "/"), func(name string) bool {
		return slices.Contains(configFolders, name)
	})
	if target, err := filepath.EvalSymlinks(file); err == nil && !inConfigFolder && (userdir.Paths{root}).Has(target) {
		way.hide(root, target, configFolders)
	}
}

func (r *session) judgeViews(ctx context.Context, way *restriction) error {
	way.views = nil
	var errs []error
	for _, w := range r.workspaces {
		options := w.options
		// An expected digest that did not match says nothing about a part of the workspace.
		if !w.report.Allowed() {
			options.Expect = ""
		}
		options.Internal = way.asSeen()
		view, err := trust.Check(ctx, w.dir, options)
		way.views, errs = append(way.views, view), append(errs, err)
	}
	return errors.Join(errs...)
}

// absolute turns a path of a report into one of this system.
func absolute(report *trust.Report, name string) string {
	if name = filepath.FromSlash(name); filepath.IsAbs(name) {
		return name
	}
	// A linked worktree's git config has this name too, but lies in the main checkout.
	if rest, ok := strings.CutPrefix(name, ".git"+string(filepath.Separator)); ok {
		for _, folder := range gitFolders(report.Root) {
			if _, err := os.Lstat(filepath.Join(folder, rest)); err == nil {
				return filepath.Join(folder, rest)
			}
		}
	}
	return filepath.Join(report.Root, name)
}
