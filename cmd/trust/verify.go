package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/pintext"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/supply"
	"github.com/trustgate/trustgate/watch/pinned"
)

// verification is the state of one installed copy of a package.
type verification struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Status is verified, mismatch, absent, external (an image or a repository that others fetch) or unpinned.
	Status string `json:"status"`
	Path   string `json:"path,omitempty"`
	Detail string `json:"detail"`
	// With --provenance, each pin has a further result, whose Status is publisher.
	Provenance lockfile.Provenance `json:"provenance,omitempty"`
	Publisher  lockfile.Publisher  `json:"publisher,omitzero"`
}

func verifyCommand() *cobra.Command {
	var options trust.Options
	var asJSON, repair, provenance bool
	command := &cobra.Command{
		Use:   "verify [DIR]",
		Short: "Verify installed packages against their pins",
		Long: `Hash every installed file of the workspace's pinned packages, in the store and in agents' plugin caches.

It exits 3 if any differs from its pin. A package that is not installed is no failure.
Only --repair and --provenance use the network.`,
		Example: `  trust verify
  trust verify --repair`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			report, err := trust.Check(command.Context(), startFolder(args), options)
			if err != nil {
				return err
			}
			if _, _, err := readLock(report.Root); err != nil {
				return err
			}
			plan, packages, err := pinned.PlanFor(command.Context(), report)
			if err == nil && repair {
				err = repairPackages(command, plan, packages)
			}
			var publishers []verification
			if err == nil && provenance {
				publishers, err = verifyProvenance(command, report.Root, packages)
			}
			if err != nil {
				return err
			}
			return printVerifications(command, append(verifyPackages(plan.Dirs, packages), publishers...), asJSON)
		},
	}
	addWorkspaceFlags(command, &options)
	command.Flags().StringVar(&options.Expect, "expect", "", "take this `DIGEST` in place of a receipt, with the pins of trust.lock")
	command.Flags().BoolVar(&repair, "repair", false, "delete what does not match, and install the approved packages that are then missing")
	command.Flags().BoolVar(&provenance, "provenance", false, "also verify who published each pin; a wrong signature exits 3")
	addJSONFlag(command, &asJSON)
	return command
}

func repairPackages(command *cobra.Command, plan *pinned.Plan, packages []trust.Package) error {
	store, request := pinned.Store(plan.Dirs), verify.InstallRequest{Root: plan.Root}
	for _, p := range packages {
		if p.Pin == nil || !pinned.Stored(*p.Pin) {
			continue
		}
		if _, err := store.Verify(*p.Pin); err == nil {
			continue
		}
		if err := store.Remove(*p.Pin); err != nil {
			return err
		}
		if p.Status == trust.StatusApproved && !slices.ContainsFunc(request.Pins, func(pin lockfile.Pin) bool { return pin.Request == p.Pin.Request }) {
			request.Pins = append(request.Pins, *p.Pin)
		}
	}
	if err := (supply.Command{Progress: command.ErrOrStderr()}).Install(command.Context(), request); err != nil {
		return err
	}
	for _, p := range packages {
		for _, folder := range pinned.PluginFolders(plan.Dirs, p) {
			if _, missing := os.Lstat(folder); missing != nil || p.Pin == nil || p.Status != trust.StatusApproved {
				continue
			}
			if _, err := store.Copy(*p.Pin, folder); err != nil {
				return err
			}
		}
	}
	return nil
}

func verifyPackages(dirs userdir.Dirs, packages []trust.Package) []verification {
	store, results := pinned.Store(dirs), []verification{}
	add := func(result verification) {
		if !slices.Contains(results, result) {
			results = append(results, result)
		}
	}
	entries := map[*lockfile.Pin]verification{}
	for _, p := range packages {
		if p.Pin == nil {
			add(verification{Name: p.Launch.String(), Status: "unpinned", Detail: p.Launch.String() + " has no pin"})
			continue
		}
		entry, known := entries[p.Pin]
		if !known {
			entry = verifyEntry(store, *p.Pin)
			entries[p.Pin] = entry
		}
		add(entry)
		for _, folder := range pinned.PluginFolders(dirs, p) {
			if _, missing := os.Lstat(folder); missing != nil || p.Offer || entry.Status != "verified" {
				continue
			}
			cached := entry
			cached.Path, cached.Detail = folder, entry.Detail+" in "+folder
			if err := store.CompareCopy(*p.Pin, folder); err != nil {
				cached.Status = "mismatch"
				cached.Detail += fmt.Sprintf(" does not match its pin: %v; `trust run` or `trust verify --repair` replaces it", err)
			}
			add(cached)
		}
	}
	return results
}

func verifyEntry(store verify.Store, pin lockfile.Pin) verification {
	result := verification{Name: pin.Name, Version: pin.Version, Status: "verified", Detail: pin.Name + " " + pintext.Version(pin)}
	if !pinned.Stored(pin) {
		result.Status, result.Detail = "external", result.Detail+" is not kept in the store"
		return result
	}
	var err error
	if result.Path, err = store.Verify(pin); errors.Is(err, verify.ErrNotInstalled) {
		result.Status, result.Detail = "absent", err.Error()
	} else if err != nil {
		result.Status, result.Detail = "mismatch", err.Error()
	}
	return result
}

func printVerifications(command *cobra.Command, results []verification, asJSON bool) error {
	var status error
	if slices.ContainsFunc(results, func(result verification) bool { return result.Status == "mismatch" }) {
		status = cli.Exit(cli.ExitDeny)
	}
	out := command.OutOrStdout()
	if asJSON {
		return cmp.Or(cli.PrintJSON(out, struct {
			Schema   int            `json:"schema"`
			Verified bool           `json:"verified"`
			Packages []verification `json:"packages"`
		}{1, status == nil, results}), status)
	}
	for _, result := range results {
		fmt.Fprintf(out, "%-9s %s\n", result.Status, safetext.Line(safetext.Redact(result.Detail)))
	}
	if len(results) == 0 {
		fmt.Fprintln(out, "Nothing here launches a package.")
	}
	return status
}
