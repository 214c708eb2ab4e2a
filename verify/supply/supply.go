// Package supply resolves and installs packages by running the trust-supply command, for a program that
// must start quickly and so cannot link package fetch.
//
// Start with [Command]. trust-supply is taken from the folder of the running program and never from PATH,
// which a repository can influence. Both must be built from the same version of this module.
package supply

import (
	"context"
	"fmt"
	"io"

	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/verify"
)

// Command is a [verify.Fetcher] that runs trust-supply once for each request that asks for anything.
type Command struct {
	// Env is its environment, which names the user's folders and registries. Nil means this process's.
	Env []string
	// Progress receives a line for each step. It may be nil.
	Progress io.Writer
}

// Resolve implements [verify.Fetcher].
func (c Command) Resolve(ctx context.Context, request verify.ResolveRequest) ([]verify.Resolution, error) {
	asked := len(request.Launches) + len(request.Known)
	if asked == 0 {
		return nil, nil
	}
	var answers []verify.Resolution
	if err := companion.Call(ctx, c.Env, "resolve", request, &answers, c.Progress); err != nil {
		return nil, err
	}
	if len(answers) != asked {
		return nil, fmt.Errorf("trust-supply answered for %d packages of %d", len(answers), asked)
	}
	return answers, nil
}

// Install implements [verify.Fetcher].
func (c Command) Install(ctx context.Context, request verify.InstallRequest) error {
	if len(request.Pins) == 0 {
		return nil
	}
	return companion.Call(ctx, c.Env, "install", request, &struct{}{}, c.Progress)
}
