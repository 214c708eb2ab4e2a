package trust

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/pintext"
	"github.com/trustgate/trustgate/verify"
)

// VerifyOptions steer [Verify].
type VerifyOptions struct {
	Options
	// Repair installs again what does not match, and installs the approved packages that are missing.
	Repair bool
	// Provenance also asks the registries who published each pin. The answers are remembered, which is what lets a
	// fresh machine match an allowlist's publisher entries.
	Provenance bool
	// Fetcher is needed for those two. Nothing else uses the network.
	Fetcher verify.Fetcher
}

// VerifyStatus is the state of one installed copy of a package.
type VerifyStatus string

// The states. Only VerifyMismatch is a failure.
const (
	VerifyMatch     VerifyStatus = "verified"
	VerifyMismatch  VerifyStatus = "mismatch"
	VerifyAbsent    VerifyStatus = "absent"    // it is not installed
	VerifyExternal  VerifyStatus = "external"  // others fetch it, as with an image
	VerifyUnpinned  VerifyStatus = "unpinned"  // the launch has no pin
	VerifyPublisher VerifyStatus = "publisher" // a further result for each pin, with VerifyOptions.Provenance
)

// Verification is one result of [Verify].
type Verification struct {
	Name    string       `json:"name"`
	Version string       `json:"version,omitempty"`
	Status  VerifyStatus `json:"status"`
	Path    string       `json:"path,omitempty"`
	// User is true for one of the user's own extensions.
	User bool `json:"user,omitempty"`
	// Detail is a line for a person. It is not escaped.
	Detail     string              `json:"detail"`
	Provenance lockfile.Provenance `json:"provenance,omitempty"`
	Publisher  lockfile.Publisher  `json:"publisher,omitzero"`
}

// Verify hashes every installed file of the pinned packages of the workspace around dir, in the store and in
// agents' plugin caches. A file that differs is a result, and a wrong signature is [ErrVerification].
func Verify(ctx context.Context, dir string, options VerifyOptions) ([]Verification, error) {
	if options.Fetcher == nil && (options.Repair || options.Provenance) {
		return nil, errNoFetcher
	}
	j, packages, err := checkPackages(ctx, dir, options.Options)
	if err == nil {
		_, _, err = readLockFile(j.Root)
	}
	if err == nil && options.Repair {
		err = j.repair(ctx, options.Fetcher, packages)
	}
	var publishers []Verification
	if err == nil && options.Provenance {
		publishers, err = j.verifyProvenance(ctx, options.Fetcher, packages)
	}
	if err != nil {
		return nil, err
	}
	installed, err := j.compareInstalled()
	if err != nil {
		return nil, err
	}
	results := slices.Concat(verifyPackages(j.packageStore(), j.Root, packages), installed, j.verifyOwnPlugins(), publishers)
	for i := range results {
		results[i].User = j.IsUserScope()
	}
	return append([]Verification{}, results...), nil
}

var errNoFetcher = fault.New(fault.Usage, "this needs the network, so set Fetcher, for instance to fetch.Client{}")

func checkPackages(ctx context.Context, dir string, options Options) (*judgement, []Package, error) {
	report, err := Check(ctx, dir, options)
	if err != nil {
		return nil, nil, err
	}
	packages, err := report.Packages()
	return report.judged, packages, err
}

// existingCopies returns those of a package's Copies that are there.
func (p Package) existingCopies() []string {
	return slices.DeleteFunc(slices.Clone(p.Copies), func(folder string) bool {
		_, err := os.Lstat(folder)
		return err != nil
	})
}

func (w *workspace) repair(ctx context.Context, fetcher verify.Fetcher, packages []Package) error {
	store, request := w.packageStore(), verify.InstallRequest{Root: w.Root}
	for _, p := range packages {
		if p.Pin == nil || !p.Pin.Installable() {
			continue
		}
		if _, err := store.VerifyWorkingCopy(*p.Pin, w.Root); err == nil {
			continue
		}
		if _, err := store.Verify(*p.Pin); err == nil {
			if err := store.ResetWorkingCopy(*p.Pin, w.Root); err != nil {
				return err
			}
			continue
		}
		if err := store.Remove(*p.Pin); err != nil {
			return err
		}
		asked := slices.ContainsFunc(request.Pins, func(pin lockfile.Pin) bool { return pin.Request == p.Pin.Request })
		if p.Status == StatusApproved && !asked {
			request.Pins = append(request.Pins, *p.Pin)
		}
	}
	if err := fetcher.Install(ctx, request); err != nil {
		return err
	}
	for _, p := range packages {
		if p.Pin == nil || p.Status != StatusApproved {
			continue
		}
		for _, folder := range p.existingCopies() {
			if _, err := store.Copy(*p.Pin, folder); err != nil {
				return err
			}
		}
	}
	return nil
}

func verifyPackages(store verify.Store, root string, packages []Package) []Verification {
	results := []Verification{}
	add := func(result Verification) {
		if !slices.Contains(results, result) {
			results = append(results, result)
		}
	}
	entries := map[*lockfile.Pin]Verification{}
	for _, p := range packages {
		if p.Pin == nil {
			add(Verification{Name: p.Launch.String(), Status: VerifyUnpinned, Detail: p.Launch.String() + " has no pin"})
			continue
		}
		entry, known := entries[p.Pin]
		if !known {
			entry = verifyEntry(store, root, *p.Pin)
			entries[p.Pin] = entry
		}
		if add(entry); p.Offer || entry.Status != VerifyMatch {
			continue
		}
		for _, folder := range p.existingCopies() {
			cached := entry
			cached.Path, cached.Detail = folder, entry.Detail+" in "+folder
			if err := store.CompareCopy(*p.Pin, folder); err != nil {
				cached.Status = VerifyMismatch
				cached.Detail += fmt.Sprintf(" does not match its pin: %v; `trust run` or `trust verify --repair` replaces it", err)
			}
			add(cached)
		}
	}
	return results
}

func verifyEntry(store verify.Store, root string, pin lockfile.Pin) Verification {
	result := Verification{Name: pin.Name, Version: pin.Version, Status: VerifyMatch,
		Detail: pin.Name + " " + pintext.Version(pin)}
	if !pin.Installable() {
		result.Status, result.Detail = VerifyExternal, result.Detail+" is not kept in the store"
		return result
	}
	var err error
	if result.Path, err = store.VerifyWorkingCopy(pin, root); errors.Is(err, verify.ErrNotInstalled) {
		result.Status, result.Detail = VerifyAbsent, err.Error()
	} else if err != nil {
		result.Status, result.Detail = VerifyMismatch, err.Error()
	}
	return result
}

func (w *workspace) verifyProvenance(ctx context.Context, fetcher verify.Fetcher, packages []Package) ([]Verification, error) {
	request := verify.ResolveRequest{Root: w.Root}
	seen := map[string]bool{}
	for _, p := range packages {
		if p.Pin != nil && !seen[p.Pin.ID()] {
			pin := *p.Pin
			seen[pin.ID()], pin.Provenance = true, ""
			request.Known = append(request.Known, verify.KnownPin{Pin: pin})
		}
	}
	answers, err := fetcher.Resolve(ctx, request)
	var results []Verification
	for _, answer := range answers {
		if pin := answer.Pin; pin != nil && pin.Provenance != "" {
			detail := pin.Name + " " + pintext.Version(*pin) + ": " + pintext.Provenance(*pin)
			if pin.ProvenanceNote != "" {
				detail += ": " + pin.ProvenanceNote
			}
			results = append(results, Verification{
				Name: pin.Name, Version: pin.Version, Status: VerifyPublisher, Detail: detail,
				Provenance: pin.Provenance, Publisher: pin.Publisher,
			})
		}
	}
	return results, err
}
