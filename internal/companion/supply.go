package companion

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/trustgate/trustgate/lockfile"
)

// ResolveRequest is the input of `trust-supply resolve`.
type ResolveRequest struct {
	// Root is the workspace, whose programs and settings the package managers must not use.
	Root     string            `json:"root"`
	Launches []lockfile.Launch `json:"launches"`
	// Timeout bounds the work on each launch. Zero means the default.
	Timeout time.Duration `json:"timeout"`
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
}

// Resolve asks what each launch would fetch today. It runs none of that code.
func Resolve(ctx context.Context, request ResolveRequest, progress io.Writer) ([]Resolution, error) {
	if len(request.Launches) == 0 {
		return nil, nil
	}
	var answers []Resolution
	if err := Call(ctx, "resolve", request, &answers, progress); err != nil {
		return nil, err
	}
	if len(answers) != len(request.Launches) {
		return nil, fmt.Errorf("trust-supply answered for %d packages of %d", len(answers), len(request.Launches))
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
