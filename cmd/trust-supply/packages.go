package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/trust-supply/internal/resolve"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/signed"
)

// parallel is how many package managers run at once. They mostly wait for the network.
const parallel = 4

// reviewTimeout bounds all the pinning that one review waits for.
const reviewTimeout = 2 * time.Minute

func resolveCommand() *cobra.Command {
	return requestCommand("resolve", "Pin the launches given as JSON on standard input",
		func(ctx context.Context, command *cobra.Command, request companion.ResolveRequest) (any, error) {
			supplier, err := newSupplier(ctx, command, request.Root, request.Timeout)
			if err != nil {
				return nil, err
			}
			launches := slices.Clone(request.Launches)
			for _, pin := range request.Known {
				// Go modules and git repositories have no provenance, so nobody is asked about them.
				var asked lockfile.Launch
				if pin.Ecosystem != lockfile.Git && pin.Ecosystem != lockfile.Go {
					asked = lockfile.Launch{Ecosystem: pin.Ecosystem, Name: pin.Name}
				}
				launches = append(launches, asked)
			}
			supplier.Announce(launches)
			work, unreachable := ctx, make([]error, len(launches))
			if request.Waiting {
				var cancel func()
				work, cancel = context.WithTimeoutCause(ctx, reviewTimeout, fmt.Errorf("a review stops pinning after %s; `trust lock` waits longer", reviewTimeout))
				defer cancel()
				unreachable = supplier.Unreachable(work, launches)
			}
			answers := make([]companion.Resolution, len(launches))
			forged := make([]error, len(answers))
			inParallel(len(answers), func(i int) {
				var pin lockfile.Pin
				err := unreachable[i]
				switch known := i - len(request.Launches); {
				case known >= 0 && err != nil:
					pin = request.Known[known]
					pin.Provenance, pin.Publisher, pin.ProvenanceNote, err = lockfile.ProvenanceUnverified, lockfile.Publisher{}, err.Error(), nil
				case known >= 0:
					pin = request.Known[known]
					err = supplier.Provenance(work, &pin)
				case err == nil:
					pin, err = supplier.Resolve(work, request.Launches[i])
				}
				if errors.Is(err, signed.ErrInvalid) {
					forged[i] = err
				}
				if err != nil {
					answers[i] = companion.Resolution{Error: safetext.Redact(err.Error()), Offline: errors.Is(err, resolve.ErrOffline)}
					return
				}
				answers[i].Pin = &pin
			})
			return answers, errors.Join(append(forged, ctx.Err())...)
		})
}

func installCommand() *cobra.Command {
	return requestCommand("install", "Install the pins given as JSON on standard input",
		func(ctx context.Context, command *cobra.Command, request companion.InstallRequest) (any, error) {
			supplier, err := newSupplier(ctx, command, request.Root, request.Timeout)
			if err != nil {
				return nil, err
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
			return struct{}{}, errors.Join(failures...)
		})
}

// requestCommand answers one JSON request from trust with one JSON value.
func requestCommand[Request any](name, short string, answer func(context.Context, *cobra.Command, Request) (any, error)) *cobra.Command {
	command := &cobra.Command{
		Use:     name,
		Short:   short,
		Example: "  trust-supply " + name + " --json < request.json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var request Request
			if err := json.NewDecoder(command.InOrStdin()).Decode(&request); err != nil {
				return fault.New(fault.Usage, "cannot read the request: %w; use `trust lock`, which writes it", err)
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			response, err := answer(ctx, command, request)
			if err != nil {
				return err
			}
			return cli.PrintJSON(command.OutOrStdout(), response)
		},
	}
	command.Flags().Bool("json", false, "print errors as JSON too")
	return command
}

func newSupplier(ctx context.Context, command *cobra.Command, root string, timeout time.Duration) (*resolve.Supplier, error) {
	dirs, err := userdir.Current()
	if err != nil {
		return nil, err
	}
	return resolve.New(dirs, root, os.Environ(), timeout, command.ErrOrStderr()), nil
}

func inParallel(count int, work func(i int)) {
	var group sync.WaitGroup
	slots := make(chan struct{}, parallel)
	for i := range count {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			work(i)
		})
	}
	group.Wait()
}
