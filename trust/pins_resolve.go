package trust

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify"
)

// ResolveOptions steer [Report.Resolve].
type ResolveOptions struct {
	// Update asks what every launch would fetch today, and offers to move the pins that differ.
	Update bool
}

// Resolve returns the report as a review shows it: with pins on offer for the launches that lack one, also
// those that were approved unpinned. Pass the result to [Approve] as Approval.Reviewed. A package that
// cannot be resolved is left unpinned, with the reason in a note. A wrong signature is [ErrVerification].
//
// It is meant for a person who waits: a source that does not answer within seconds counts as offline.
func (r *Report) Resolve(ctx context.Context, fetcher verify.Fetcher, options ResolveOptions) (*Report, error) {
	if r == nil || r.judged == nil {
		return nil, errNoReport
	}
	if !slices.ContainsFunc(r.Items, func(item Item) bool { return item.Pin != "" }) {
		return r, nil
	}
	// What an earlier review offered is not approved, and may be stale.
	r, err := r.WithPins(nil, nil)
	if err != nil {
		return nil, err
	}
	request, offers, err := r.reviewRequest(options)
	if err != nil || len(request.Launches)+len(request.Known) == 0 {
		return r, err
	}
	answers, err := fetcher.Resolve(ctx, request)
	if fault.CodeOf(err) == fault.Verification || ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	if err != nil {
		answers = slices.Repeat([]verify.Resolution{{Error: err.Error()}}, len(request.Launches))
	}
	var pins []lockfile.Pin
	failures, doubts, choices := map[string]string{}, map[string]string{}, map[string][]string{}
	for i, answer := range answers {
		if known := i - len(request.Launches); known >= 0 {
			key := request.Known[known].Pin.Request
			if doubts[key] = answer.Error; answer.Pin != nil && offers[key] {
				pins = append(pins, *answer.Pin)
			}
		} else if key := request.Launches[i].Key(); answer.Pin == nil {
			failures[key] = answer.Error
		} else {
			pins, choices[key] = append(pins, *answer.Pin), answer.Notes
		}
	}
	return r.judged.offer(pins, failures, doubts, choices)
}

// reviewRequest also returns the requests whose pin trust.lock offers, and whose provenance the review shows.
func (r *Report) reviewRequest(options ResolveOptions) (_ verify.ResolveRequest, offers map[string]bool, err error) {
	j := r.judged
	request := verify.ResolveRequest{Root: r.Root, Waiting: true}
	if request.MinAge, err = j.minReleaseAge(); err != nil {
		return request, nil, err
	}
	packages, err := r.Packages()
	known, offers := map[string]lockfile.Pin{}, map[string]bool{}
	for _, p := range packages {
		key, pending := p.Launch.Key(), Item{Status: p.Status}.Pending()
		switch {
		case key == "" || p.OwnCopy || j.pins.refused[use{p.Item, key}] != "":
		case options.Update || p.Pin == nil && !p.Locked && (pending || p.Status == StatusApproved):
			request.Add(j.withRegistries(p.Launch))
		case pending && p.Offer && p.Pin != nil:
			pin := *p.Pin
			pin.Provenance = ""
			known[key], offers[key] = pin, true
		case p.Pin != nil && !offers[key] && len(j.pins.registries()[key]) > 0:
			known[key] = *p.Pin
		}
	}
	for _, key := range slices.Sorted(maps.Keys(known)) {
		request.Known = append(request.Known, verify.KnownPin{Pin: known[key], Registries: j.pins.registries()[key]})
	}
	return request, offers, err
}

func (w *workspace) withRegistries(launch lockfile.Launch) lockfile.Launch {
	launch.Registries = w.pins.registries()[launch.Key()]
	return launch
}

// minReleaseAge is how old a release must be for a floating request to take it.
func (w *workspace) minReleaseAge() (time.Duration, error) {
	const usual = 3 * 24 * time.Hour
	chosen, err := settings.Load(w.Env.Dirs)
	return chosen.For(w.Env.Dirs, w.Root).MinReleaseAge.Or(usual), err
}

// WithPins is [Report.Resolve] for pins that the caller has resolved. It returns the report with these pins on
// offer, and with notes that describe them. Failures say, by Launch.Key, why others have none. The offer
// is remembered, so that an approval of the same digest takes exactly these pins.
func (r *Report) WithPins(pins []lockfile.Pin, failures map[string]string) (*Report, error) {
	if r == nil || r.judged == nil {
		return nil, errNoReport
	}
	return r.judged.offer(pins, maps.Clone(failures), nil, nil)
}

var errNoReport = fault.New(fault.Usage, "this needs a report from Check or Approve")

func (reviewed *workspace) offer(pins []lockfile.Pin, failures, doubts map[string]string,
	choices map[string][]string) (*Report, error) {
	w := *reviewed
	w.pins.shown, w.pins.resolved, w.pins.moves = map[string]string{}, map[string]*lockfile.Pin{}, true
	w.pins.failures, w.pins.doubts, w.pins.choices = failures, doubts, choices
	for _, pin := range pins {
		if err := pin.Validate(); err != nil {
			return nil, err
		}
		for _, launch := range w.launches {
			if pin.Serves(launch) {
				w.pins.shown[pin.Request], w.pins.resolved[pin.ID()] = pin.ID(), &pin
				break
			}
		}
	}
	if err := w.rememberShown(); err != nil {
		return nil, err
	}
	j, err := w.decide()
	if err != nil {
		return nil, err
	}
	if err := j.describePins(); err != nil {
		return nil, err
	}
	j.noteMissingAdvisories()
	return j.report(), nil
}

func (w *workspace) rememberShown() error {
	if len(w.pins.resolved) > 0 {
		unlock, err := w.store.Lock()
		if err != nil {
			return err
		}
		defer unlock()
	}
	for _, pin := range w.pins.resolved {
		if err := w.store.SavePin(*pin); err != nil {
			return err
		}
	}
	return w.store.SaveShown(w.Root, w.pins.configDigest, w.pins.shown)
}

// preparePins readies a workspace for an approval, which takes the pins of the review that was shown.
func (w *workspace) preparePins(approval Approval) {
	if w.pins.moves = true; approval.Reviewed != nil && approval.Reviewed.judged != nil {
		w.pins.shown, w.pins.resolved = approval.Reviewed.judged.pins.shown, approval.Reviewed.judged.pins.resolved
	}
	if approval.Digest == w.pins.configDigest {
		// The config is as it was reviewed. Tools that were withheld since then stay withheld.
		w.digest, w.pins.withheld = w.pins.configDigest, nil
	}
	if approval.Replace {
		if j, err := w.decide(); err == nil {
			w.pins.earlier = maps.Clone(j.approvedPins)
			for f := range j.all {
				for _, launch := range f.item.Launches {
					if f.pending() && !f.derived && !j.keepsPin(f, launch.Key()) {
						delete(w.pins.earlier, launch.Key())
					}
				}
			}
		}
	}
}
