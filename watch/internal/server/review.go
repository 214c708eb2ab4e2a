package server

import (
	"context"
	"io"
	"slices"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/supply"
)

// Resolve returns the report with pins on offer for the pending launches that lack one. With update, it asks
// what every launch would fetch today. A package that cannot be resolved is left unpinned, with the reason.
func Resolve(ctx context.Context, report *trust.Report, update bool, progress io.Writer) (*trust.Report, error) {
	if !slices.ContainsFunc(report.Items, func(item trust.Item) bool { return item.Pin != "" }) {
		return report, nil
	}
	// What an earlier review offered is not approved, and may be stale.
	report, err := report.WithPins(nil, nil)
	if err != nil {
		return nil, err
	}
	packages, err := report.Packages()
	if err != nil {
		return nil, err
	}
	request := verify.ResolveRequest{Root: report.Root, Waiting: true}
	for _, p := range packages {
		pending := trust.Item{Status: p.Status}.Pending()
		switch {
		case p.Launch.Key() == "" || p.OwnCopy:
		case update || pending && p.Pin == nil && !p.Locked:
			request.Add(p.Launch)
		case pending && p.Offer && p.Pin != nil && !slices.ContainsFunc(request.Known, func(pin lockfile.Pin) bool { return pin.Request == p.Pin.Request }):
			request.Known = append(request.Known, *p.Pin)
		}
	}
	if len(request.Launches)+len(request.Known) == 0 {
		return report, nil
	}
	answers, err := supply.Command{Progress: progress}.Resolve(ctx, request)
	if fault.CodeOf(err) == fault.Verification || ctx.Err() != nil {
		return nil, err
	}
	var pins []lockfile.Pin
	failures := map[string]string{}
	for i, launch := range request.Launches {
		if err != nil {
			failures[launch.Key()] = err.Error()
		} else if answers[i].Pin == nil {
			failures[launch.Key()] = answers[i].Error
		}
	}
	for _, answer := range answers {
		if answer.Pin != nil {
			pins = append(pins, *answer.Pin)
		}
	}
	return report.WithPins(pins, failures)
}

// Install puts the approved pins of a report into the store, so that they start offline.
func Install(ctx context.Context, report *trust.Report, progress io.Writer) error {
	plan, packages, err := planFor(ctx, report)
	if err != nil {
		return err
	}
	return plan.install(ctx, verify.InstallRequest{Waiting: true}, packages, progress)
}
