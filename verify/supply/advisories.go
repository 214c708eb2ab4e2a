package supply

import (
	"context"

	"github.com/trustgate/trustgate/internal/companion"
)

// RefreshAdvisories implements advisory.Fetcher.
func (c Command) RefreshAdvisories(ctx context.Context, source string) error {
	return companion.Call(ctx, c.Env, "advisories", source, &struct{}{}, c.Progress)
}
