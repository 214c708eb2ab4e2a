package trust

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/all"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// maxFilterRounds bounds how often a view is cut and judged again. Two rounds are usual.
const maxFilterRounds = 8

// Filtered returns the workspace with only its free and approved items, for an agent to load with no prompt. It
// is like [Report.FS], but config files have lost what needs attention, and other such files are absent. That
// very view was judged, and allowed. Its files hold their secrets, so do not log or store them.
//
// It reports false unless [Options.Filtered] was set, and when no such view is allowed: leaving an item out does
// not bring back an approved guard, and does not keep git from running its own config.
func (r *Report) Filtered() (fs.FS, bool) {
	if r == nil || r.view == nil {
		return nil, false
	}
	return r.view.FS(), true
}

// addFiltered gives the report its filtered view, if there is one.
func (w *workspace) addFiltered(ctx context.Context, report *Report) error {
	view, err := w.filter(ctx, report)
	if view == nil {
		return err
	}
	inView := map[string]*snapshot.File{}
	for _, file := range view.judged.Files() {
		inView[view.judged.Name(file.Path)] = file
	}
	for i := range report.Files {
		listed := &report.Files[i]
		file := inView[listed.Path]
		// Whoever loads the filtered texts and the loadable files gets the view, and nothing else.
		listed.Loadable = file != nil && file.SHA256 == listed.SHA256
		if file != nil && view.judged.IsConfig(file) {
			text, _ := parse.Text(file.Data)
			listed.Filtered = new(string(text))
		}
	}
	report.view = view
	return nil
}

// filter leaves out what needs attention, and judges the rest as a workspace of its own. That can bring another
// file into play, or leave a rule that loosens when it stands alone, so it goes on until the view is allowed.
// It returns nil if none is.
func (w *workspace) filter(ctx context.Context, report *Report) (*Report, error) {
	options, internal := w.options, w.internal
	options.Filtered, options.Internal = false, &internal
	internal.Session, internal.Search, internal.JSON, internal.VerdictOnly = nil, nil, nil, false
	altered := map[string]bool{}
	for range maxFilterRounds {
		j := report.judged
		unwanted := j.unwanted(altered)
		switch {
		case len(unwanted) == 0 && report.Allowed():
			return report, nil
		case len(unwanted) == 0 || j.Exhausted() || !internal.Sealed && j.concernsGit(unwanted):
			return nil, nil
		}
		// Each decision keeps the options that it was made with.
		internal.Hidden, internal.Replaced = slices.Clone(internal.Hidden), maps.Clone(internal.Replaced)
		if internal.Replaced == nil {
			internal.Replaced = map[string][]byte{}
		}
		origins := map[*snapshot.File][]adapter.Origin{}
		for _, item := range unwanted {
			origins[item.Origin.File] = append(origins[item.Origin.File], item.Origin)
		}
		for file, cuts := range origins {
			if file == nil {
				return nil, nil
			}
			altered[j.Name(file.Path)] = true
			if data, ok := j.Without(file, cuts); ok {
				internal.Replaced[file.Real], altered[j.Name(file.Real)] = data, true
			} else {
				internal.Hidden = append(internal.Hidden, j.entryOf(file))
			}
		}
		var err error
		if report, err = Check(ctx, w.Start, options); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// unwanted returns the items that the view must lose next. Altered names the files that it has changed or lost.
func (j *judgement) unwanted(altered map[string]bool) []adapter.Item {
	var items, pins []adapter.Item
	for i, findings := range j.findings {
		for _, f := range findings {
			// Code finds the files that it names on disk, and not in the view.
			readsDisk := !j.internal.Sealed && f.item.Kind == adapter.Code &&
				slices.ContainsFunc(f.item.Covers, func(c reach.Cover) bool { return altered[c.Path] })
			switch {
			case f.change == StatusRemoved || !f.pending() && !readsDisk:
			case !f.derived:
				items = append(items, f.item)
			case j.pins.lock != nil && f.item.Path == j.Name(j.pins.lock.Path):
				pins = append(pins, adapter.Item{Origin: adapter.Origin{File: j.pins.lock}})
			default:
				// A withheld tool, or a pin on offer, has the place of the entry that it belongs to.
				for _, item := range j.agents[i].items {
					if item.Path == f.item.Path && item.Line == f.item.Line && len(item.Launches) > 0 {
						pins = append(pins, item)
					}
				}
			}
		}
	}
	// Most pins that need attention go with their items.
	if len(items) == 0 {
		return pins
	}
	return items
}

// concernsGit reports whether one of the items is loaded by git, which any agent may start, and not by the agent.
func (j *judgement) concernsGit(items []adapter.Item) bool {
	ofGit := map[string]bool{}
	for _, item := range j.SharedItems(all.Common, 1) {
		ofGit[item.ID] = true
	}
	return slices.ContainsFunc(items, func(item adapter.Item) bool { return ofGit[item.ID] })
}

// entryOf returns the path of a file's own entry in its real folder. For a link, that is the link.
func (j *judgement) entryOf(file *snapshot.File) string {
	return filepath.Join(j.User().Stat(filepath.Dir(file.Path)).Real, filepath.Base(file.Path))
}
