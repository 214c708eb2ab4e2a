package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/fetch/internal/resolve"
	"github.com/trustgate/trustgate/verify/signed"
)

const (
	// parallel is how many package managers run at once. They mostly wait for the network.
	parallel = 4
	// reviewTimeout bounds all the pinning that a person waits for.
	reviewTimeout = 2 * time.Minute
)

// Client is a [verify.Fetcher] that works in this process. The zero value is ready to use.
type Client struct {
	// Progress receives a line for each step. It may be nil.
	Progress io.Writer
}

// Resolve implements [verify.Fetcher].
func (c Client) Resolve(ctx context.Context, request verify.ResolveRequest) ([]verify.Resolution, error) {
	supplier, err := c.supplier(request.Root, request.Timeout)
	if err != nil {
		return nil, err
	}
	launches := slices.Clone(request.Launches)
	for _, known := range request.Known {
		// Go modules and git repositories have no provenance, so nobody is asked about them.
		var asked lockfile.Launch
		if pin := known.Pin; pin.Provenance == "" && pin.Ecosystem != lockfile.Git && pin.Ecosystem != lockfile.Go {
			asked = lockfile.Launch{Ecosystem: pin.Ecosystem, Name: pin.Name}
		}
		launches = append(launches, asked)
	}
	supplier.MinAge = request.MinAge
	supplier.Announce(launches)
	work, unreachable := ctx, make([]error, len(launches))
	if request.Waiting {
		var cancel func()
		work, cancel = context.WithTimeoutCause(ctx, reviewTimeout,
			fmt.Errorf("a review stops pinning after %s; `trust lock` waits longer", reviewTimeout))
		defer cancel()
		unreachable = supplier.Unreachable(work, launches)
	}
	answers := make([]verify.Resolution, len(launches))
	forged := make([]error, len(answers))
	inParallel(len(answers), func(i int) {
		var pin lockfile.Pin
		var notes []string
		err := unreachable[i]
		if known := i - len(request.Launches); known >= 0 {
			pin, err = checkKnown(work, supplier, request.Known[known], err)
		} else if err == nil {
			pin, notes, err = supplier.Resolve(work, request.Launches[i])
		}
		if errors.Is(err, signed.ErrInvalid) {
			forged[i] = err
		}
		if err != nil {
			answers[i] = verify.Resolution{Error: safetext.Redact(err.Error()), Offline: errors.Is(err, resolve.ErrOffline)}
			return
		}
		answers[i] = verify.Resolution{Pin: &pin, Notes: notes}
	})
	return answers, errors.Join(append(forged, ctx.Err())...)
}

func checkKnown(ctx context.Context, supplier *resolve.Supplier, known verify.KnownPin, unreachable error) (lockfile.Pin, error) {
	pin := known.Pin
	if err := supplier.CheckRegistries(ctx, pin, known.Registries); err != nil || pin.Provenance != "" {
		return pin, err
	}
	if unreachable != nil {
		pin.Provenance, pin.Publisher = lockfile.ProvenanceUnverified, lockfile.Publisher{}
		pin.ProvenanceNote = unreachable.Error()
		return pin, nil //nolint:nilerr // the note says so
	}
	err := supplier.Provenance(ctx, &pin)
	return pin, err
}

// Install implements [verify.Fetcher].
func (c Client) Install(ctx context.Context, request verify.InstallRequest) error {
	supplier, err := c.supplier(request.Root, request.Timeout)
	if err != nil {
		return err
	}
	failures := make([]error, len(request.Pins))
	if request.Waiting {
		launches := make([]lockfile.Launch, len(request.Pins))
		for i, pin := range request.Pins {
			launches[i] = lockfile.Launch{Ecosystem: pin.Ecosystem, Name: pin.Name}
		}
		failures = supplier.Unreachable(ctx, launches)
	}
	inParallel(len(failures), func(i int) {
		if pin := request.Pins[i]; failures[i] != nil {
			failures[i] = fmt.Errorf("cannot install %s %s: %w", pin.Name, pin.Version, failures[i])
		} else {
			failures[i] = supplier.Install(ctx, pin)
		}
	})
	return errors.Join(failures...)
}

func (c Client) supplier(root string, timeout time.Duration) (*resolve.Supplier, error) {
	dirs, err := userdir.Current()
	if err != nil {
		return nil, err
	}
	if c.Progress == nil {
		c.Progress = io.Discard
	}
	return resolve.New(dirs, root, os.Environ(), timeout, c.Progress), nil
}

func inParallel(count int, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for i := range count {
		group.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = group.Wait()
}
