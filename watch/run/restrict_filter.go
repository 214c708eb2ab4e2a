package run

import (
	"context"
	"slices"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

// restrictByFiltering is restrictByHiding in which the agent finds a config file's filtered text in the file's place,
// so that its restrictions and approved items still hold. Where that gives no allowed view, whole files are hidden.
func (r *session) restrictByFiltering(ctx context.Context) (restriction, error) {
	way := restriction{filtered: map[string][]byte{}}
	for _, w := range r.workspaces {
		if w.report.Allowed() {
			continue
		}
		options := w.options
		options.Expect, options.Filtered, options.Internal = "", true, &checking.Options{Sealed: true}
		report, err := trust.Check(ctx, w.dir, options)
		if err != nil {
			return way, err
		}
		worthKeeping := map[string]bool{}
		for _, item := range report.Items {
			if item.Kind != trust.KindInert && !item.Pending() && item.Status != trust.StatusRemoved {
				worthKeeping[item.Path] = true
			}
		}
		for _, file := range report.Files {
			if file.Filtered != nil && !file.Loadable && worthKeeping[file.Path] {
				path := userdir.Canonical(absolute(report, file.Path))
				way.hidden, way.filtered[path] = append(way.hidden, path), []byte(*file.Filtered)
			}
		}
	}
	if len(way.filtered) > 0 {
		err := r.judgeViews(ctx, &way)
		if err == nil {
			way, err = r.restrictByHiding(ctx, way)
		}
		if err != nil || way.allowed() {
			return way, err
		}
	}
	way = restriction{}
	for _, w := range r.workspaces {
		way.views = append(way.views, w.report)
	}
	return r.restrictByHiding(ctx, way)
}

// absent returns the hidden files that have nothing in their place.
func (way restriction) absent() userdir.Paths {
	return slices.DeleteFunc(slices.Clone(way.hidden), func(path string) bool { return way.filtered[path] != nil })
}

// asSeen makes a decision judge what the agent finds.
func (way restriction) asSeen() *checking.Options {
	return &checking.Options{Hidden: way.absent(), Replaced: way.filtered}
}

// keeps reports whether the item is in a file that the agent gets filtered.
func (way restriction) keeps(report *trust.Report, item trust.Item) bool {
	return !item.Pending() && way.filtered[userdir.Canonical(absolute(report, item.Path))] != nil
}
