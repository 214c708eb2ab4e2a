package companion

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/trustgate/trustgate/lockfile"
)

// ResolveRequest is the input of `trust-supply resolve`.
type ResolveRequest struct {
	// Root is the workspace, whose programs and settings the package managers must not use.
	Root     string            `json:"root"`
	Launches []lockfile.Launch `json:"launches"`
	// Known are pins whose provenance is to be checked. Their answers follow those of Launches.
	Known []lockfile.Pin `json:"known,omitempty"`
	// Timeout bounds the work on each launch. Zero means the default.
	Timeout time.Duration `json:"timeout"`
	// Waiting means that a person waits for the answer. Sources that do not answer at once count as
	// offline, and all the work together has a limit.
	Waiting bool `json:"waiting,omitempty"`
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
	Pin     *lockfile.Pin `json:"pin,omitempty"`
	Error   string        `json:"error,omitempty"`
	Offline bool          `json:"offline,omitempty"`
}

// InstallRequest is the input of `trust-supply install`.
type InstallRequest struct {
	Root    string         `json:"root"`
	Pins    []lockfile.Pin `json:"pins"`
	Timeout time.Duration  `json:"timeout"`
	// Waiting means that sources which do not answer at once count as offline.
	Waiting bool `json:"waiting,omitempty"`
}

// Resolve asks what each launch would fetch today. It runs none of that code.
func Resolve(ctx context.Context, request ResolveRequest, progress io.Writer) ([]Resolution, error) {
	asked := len(request.Launches) + len(request.Known)
	if asked == 0 {
		return nil, nil
	}
	var answers []Resolution
	if err := Call(ctx, "resolve", request, &answers, progress); err != nil {
		return nil, err
	}
	if len(answers) != asked {
		return nil, fmt.Errorf("trust-supply answered for %d packages of %d", len(answers), asked)
	}
	return answers, nil
}

// Install puts pins into the store.
func Install(ctx context.Context, request InstallRequest, progress io.Writer) error {
	if len(request.Pins) == 0 {
		return nil
	}
	return Call(ctx, "install", request, &struct{}{}, progress)
}
