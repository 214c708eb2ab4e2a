package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/pintext"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/supply"
)

// verifyProvenance asks the registries who published each pin, and installs nothing. The companion records
// the publishers, which is what lets a fresh machine match an allowlist's publisher entries.
func verifyProvenance(command *cobra.Command, root string, packages []trust.Package) ([]verification, error) {
	request := verify.ResolveRequest{Root: root}
	for _, p := range packages {
		if p.Pin != nil && !slices.ContainsFunc(request.Known, func(pin lockfile.Pin) bool { return pin.ID() == p.Pin.ID() }) {
			request.Known = append(request.Known, *p.Pin)
		}
	}
	answers, err := supply.Command{Progress: command.ErrOrStderr()}.Resolve(command.Context(), request)
	var results []verification
	for _, answer := range answers {
		if pin := answer.Pin; pin != nil && pin.Provenance != "" {
			detail := pin.Name + " " + pintext.Version(*pin) + ": " + pintext.Provenance(*pin)
			if pin.ProvenanceNote != "" {
				detail += ": " + pin.ProvenanceNote
			}
			results = append(results, verification{
				Name: pin.Name, Version: pin.Version, Status: "publisher", Detail: detail, Provenance: pin.Provenance, Publisher: pin.Publisher,
			})
		}
	}
	return results, err
}
