package main

import (
	"github.com/trustgate/trustgate/internal/settings"

	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/listcli"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/publish"
	"github.com/trustgate/trustgate/verify/fetch"
)

// listCommand is one run of an allowlist command.
type listCommand struct {
	*listcli.Flags
	command *cobra.Command
	ctx     context.Context
	dirs    userdir.Dirs
}

func allowlistCommand() *cobra.Command {
	parent := &cobra.Command{Use: "allowlist", Short: "Publish and follow signed allowlists", Example: "  trust allowlist sync"}
	parent.AddCommand(listcli.Commands(func(command *cobra.Command, flags *listcli.Flags, args []string) error {
		dirs, err := userdir.Current()
		if err != nil {
			return fault.New(fault.Settings, "%w", err)
		}
		c := listCommand{flags, command, command.Context(), dirs}
		return map[string]func([]string) error{
			"init": c.init, "sign": c.sign, "verify": c.verify, "push": c.push, "add": c.add, "sync": c.sync,
		}[command.Name()](args)
	})...)
	return parent
}

// listResult is the JSON of every command that deals with one list.
type listResult struct {
	Schema int `json:"schema"`
	allowlist.Header
	Path     string `json:"path,omitempty"`
	Source   string `json:"source,omitempty"`
	SignedBy string `json:"signedBy,omitempty"`
	Digest   string `json:"digest,omitempty"`
}

func (c listCommand) report(result listResult, format string, args ...any) error {
	if c.JSON {
		result.Schema, result.Source = 1, safetext.Redact(result.Source)
		return cli.PrintJSON(c.command.OutOrStdout(), result)
	}
	c.say(format, args...)
	return nil
}

func (c listCommand) say(format string, args ...any) {
	fmt.Fprintln(c.command.OutOrStdout(), safetext.Line(safetext.Redact(fmt.Sprintf(format, args...))))
}

// maxFlagFile bounds a key, a token or a Sigstore document.
const maxFlagFile = 1 << 20

// readFlagFile takes a description and not the flag's name, since the word after --key is redacted as a secret.
func readFlagFile(what, path string) ([]byte, error) {
	data, err := statefile.Read(path, maxFlagFile)
	if err != nil {
		return nil, fault.New(fault.Usage, "the %s file %s: %w", what, path, statefile.Cause(err))
	}
	return data, nil
}

// subscription reads SOURCE and SIGNER. The signer's files are copied, so that they need not stay.
func (c listCommand) subscription(source string) (request fetch.ListRequest, err error) {
	request = fetch.ListRequest{Source: source, Identity: c.Identity, Issuer: c.Issuer, System: c.System, MinSerial: c.MinSerial}
	if c.command.Flags().Changed("group") {
		request.Groups = append([]string{}, c.Groups...)
	}
	for _, path := range c.Keys {
		data, err := readFlagFile("key", path)
		if err != nil {
			return request, err
		}
		key := strings.TrimSpace(strings.ReplaceAll(decode.TrimBOM(string(data)), "\r", "")) + "\n"
		if strings.Count(key, "-----BEGIN ") != 1 || !strings.Contains(key, "PUBLIC KEY-----") {
			return request, fault.New(fault.Usage, "the key file %s: it must hold one public key in PEM, such as cosign.pub", path)
		}
		request.Keys = append(request.Keys, key)
	}
	if c.TrustedRoot != "" {
		data, err := readFlagFile("trusted root", c.TrustedRoot)
		if err != nil {
			return request, err
		}
		request.TrustedRoot = string(data)
	}
	if c.Refresh != "" {
		refresh, ok := settings.ParsePeriod(c.Refresh)
		if !ok {
			return request, fault.New(fault.Usage, "--refresh %q is not a period such as 30m, 6h or 1d", c.Refresh)
		}
		request.Refresh = &refresh
	}
	return request, nil
}

func (c listCommand) verify(args []string) error {
	request, err := c.subscription(args[0])
	if err != nil {
		return err
	}
	list, err := fetch.VerifyList(c.ctx, request)
	if err != nil {
		return err
	}
	return c.report(listResult{Header: list.Header, Source: list.Source, SignedBy: list.SignedBy}, "verified %s, signed by %s", list.Header, list.SignedBy)
}

func (c listCommand) add(args []string) error {
	request, err := c.subscription(args[0])
	if err != nil {
		return err
	}
	list, err := fetch.FollowList(c.ctx, request)
	if err != nil {
		return err
	}
	if c.System && list.MaxAgeSeconds > 0 {
		fmt.Fprintf(c.command.ErrOrStderr(), "trust: the administrator must sync this list at least every %s; `trust install --system` adds a timer\n",
			list.MaxAge())
	}
	return c.report(listResult{Header: list.Header, Source: list.Source, SignedBy: list.SignedBy}, "following %s", list.Header)
}

func (c listCommand) push(args []string) error {
	header, digest, err := publish.Push(c.ctx, args[0], args[1])
	if err != nil {
		return err
	}
	return c.report(listResult{Header: header, Path: args[0], Source: args[1], Digest: digest}, "pushed %s to %s as %s", header, args[1], digest)
}

func (c listCommand) sync(names []string) error {
	results, err := fetch.SyncLists(c.ctx, fetch.SyncOptions{Names: names, OnlyDue: c.Stale})
	for _, result := range results {
		c.saySynced(result)
	}
	switch {
	case err != nil:
		return err
	case c.JSON:
		return cli.PrintJSON(c.command.OutOrStdout(), struct {
			Schema int                `json:"schema"`
			Lists  []fetch.SyncedList `json:"lists"`
		}{1, results})
	case len(results) == 0 && !c.Stale:
		c.say("you follow no allowlist; see `trust allowlist add --help`")
	}
	return nil
}

func (c listCommand) saySynced(result fetch.SyncedList) {
	if result.NewSigner != "" && !c.JSON {
		c.say("allowlist %q is now signed by %s, and its old signer no longer counts", result.Name, result.NewSigner)
	}
	switch {
	case c.JSON:
	case !result.Updated:
		c.say("allowlist %q is up to date at serial %d", result.Name, result.Serial)
	case result.UserCopy:
		c.say("allowlist %q: the denials of serial %d apply now, and the rest when the administrator syncs", result.Name, result.Serial)
	default:
		c.say("allowlist %q is now at serial %d", result.Name, result.Serial)
	}
}
