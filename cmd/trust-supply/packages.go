package main

import (
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/fetch"
)

func resolveCommand() *cobra.Command {
	return requestCommand("resolve", "Pin the launches given as JSON on standard input",
		func(ctx context.Context, client fetch.Client, request verify.ResolveRequest) (any, error) {
			return client.Resolve(ctx, request)
		})
}

func installCommand() *cobra.Command {
	return requestCommand("install", "Install the pins given as JSON on standard input",
		func(ctx context.Context, client fetch.Client, request verify.InstallRequest) (any, error) {
			return struct{}{}, client.Install(ctx, request)
		})
}

// requestCommand answers one JSON request from trust with one JSON value.
func requestCommand[Request any](name, short string, answer func(context.Context, fetch.Client, Request) (any, error)) *cobra.Command {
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
			response, err := answer(ctx, fetch.Client{Progress: command.ErrOrStderr()}, request)
			if err != nil {
				return err
			}
			return cli.PrintJSON(command.OutOrStdout(), response)
		},
	}
	command.Flags().Bool("json", false, "print errors as JSON too")
	return command
}
