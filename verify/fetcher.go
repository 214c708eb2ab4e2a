package verify

import (
	"context"
	"slices"
	"time"

	"github.com/trustgate/trustgate/lockfile"
)

// Fetcher does the work that needs the network. It is an interface so that a program which only decides
// links no HTTP or Sigstore code. Package fetch does the work in this process, and package supply hands it
// to the trust-supply command.
type Fetcher interface {
	// Resolve answers once for each launch, and then once for each known pin. It runs no package's code.
	// A package that cannot be resolved is no error, but a wrong signature is.
	Resolve(ctx context.Context, request ResolveRequest) ([]Resolution, error)
	// Install puts pins into the user's [Store], unless they are there.
	Install(ctx context.Context, request InstallRequest) error
}

// ResolveRequest asks what some launches would fetch today.
type ResolveRequest struct {
	// Root is the workspace, whose programs and settings the package managers must not use.
	Root     string            `json:"root"`
	Launches []lockfile.Launch `json:"launches"`
	// Known are pins to check. Their answers follow those of Launches.
	Known []KnownPin `json:"known,omitempty"`
	// MinAge makes a request that names no exact version pass over the releases that are younger.
	MinAge time.Duration `json:"minAge,omitempty"`
	// Timeout bounds the work on each launch. Zero means five minutes.
	Timeout time.Duration `json:"timeout"`
	// Waiting means that a person waits for the answer. Sources that do not answer at once count as
	// offline, and all the work together has a limit.
	Waiting bool `json:"waiting,omitempty"`
}

// KnownPin is a pin that exists already. Its provenance is checked if it has none, and its Registries are held
// against the user's own.
type KnownPin struct {
	Pin        lockfile.Pin        `json:"pin"`
	Registries []lockfile.Registry `json:"registries,omitempty"`
}

// Add asks for a launch, once for each key. Its arguments stay behind, since they can hold secrets.
func (r *ResolveRequest) Add(launch lockfile.Launch) {
	if !slices.ContainsFunc(r.Launches, func(other lockfile.Launch) bool { return other.Key() == launch.Key() }) {
		launch.Args, launch.Options = nil, nil
		r.Launches = append(r.Launches, launch)
	}
}

// Resolution is the answer for one launch: a pin, or why there is none.
type Resolution struct {
	Pin   *lockfile.Pin `json:"pin,omitempty"`
	Error string        `json:"error,omitempty"`
	// Notes say which release was passed over for its age, and where that could not be done.
	Notes []string `json:"notes,omitempty"`
	// Offline means that the source could not be reached, so the same request may work later.
	Offline bool `json:"offline,omitempty"`
}

// InstallRequest asks for pins to be put into the store.
type InstallRequest struct {
	// Root is the workspace, whose programs and settings the package managers must not use.
	Root string         `json:"root"`
	Pins []lockfile.Pin `json:"pins"`
	// Timeout bounds the work on each pin. Zero means five minutes.
	Timeout time.Duration `json:"timeout"`
	// Waiting means that sources which do not answer at once count as offline.
	Waiting bool `json:"waiting,omitempty"`
}
