package main

import (
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/verify/fetch"
)

func advisoriesCommand() *cobra.Command {
	return requestCommand("advisories", "Refresh the advisory index from the source given as JSON on standard input",
		func(ctx context.Context, client fetch.Client, source string) (any, error) {
			// By default, garbage may grow as large as the table of a whole archive.
			debug.SetGCPercent(25)
			return struct{}{}, client.RefreshAdvisories(ctx, source)
		})
}
