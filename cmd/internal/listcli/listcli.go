// Package listcli declares the allowlist commands that the companion carries out. Both programs build
// them from here, so trust has their help and completion and can pass its arguments on unchanged.
package listcli

import (
	"github.com/spf13/cobra"
)

// Flags holds the flags of all these commands.
type Flags struct {
	JSON bool

	Name, Mode, Contact, Expires string
	From                         []string

	PrivateKey, Token, SigningConfig string
	Keyless, Bump, AnySetting        bool

	Keys                          []string
	Identity, Issuer, TrustedRoot string

	System, Stale bool
	MinSerial     int64
	Refresh       string
	Groups        []string
}

const sourceHelp = `SOURCE is a path, an https:// URL or oci://REGISTRY/REPOSITORY[:TAG]. Beside a path or URL,
the signature is at the same name plus .sigstore.json. A registry is reached with your Docker credentials.
SIGNER is --key PUB (one or more), or --identity ID with --issuer URL.`

// Commands returns init, sign, verify, push, add and sync, each of which calls run.
func Commands(run func(command *cobra.Command, flags *Flags, args []string) error) []*cobra.Command {
	f := &Flags{}
	commands := []*cobra.Command{initCommand(f), signCommand(f), verifyCommand(f), pushCommand(), addCommand(f), syncCommand(f)}
	for _, command := range commands {
		command.Flags().BoolVar(&f.JSON, "json", false, "print one JSON object")
		command.RunE = func(command *cobra.Command, args []string) error { return run(command, f, args) }
	}
	return commands
}

func initCommand(f *Flags) *cobra.Command {
	command := &cobra.Command{
		Use:   "init FILE --name NAME",
		Short: "Start a list, drafted from the repositories that you name",
		Long: `Start a list. With --from it gets an allow entry for each server and plugin in those folders.
Read the draft before you sign it: it says what is in use, not what is safe.`,
		Example: "  trust allowlist init acme.toml --name acme --from ~/src/shop --from ~/src/api",
		Args:    cobra.ExactArgs(1),
	}
	flags := command.Flags()
	flags.StringVar(&f.Name, "name", "", "the list's `NAME`, which subscribers hold on to")
	flags.StringArrayVar(&f.From, "from", nil, "draft entries from the repository in `DIR` (repeatable)")
	flags.StringVar(&f.Expires, "expires", "", "`WHEN` the list lapses: a period or a date (default 90d)")
	flags.StringVar(&f.Mode, "mode", "advise", "`MODE`: audit only reports, advise applies denies, enforce also denies what is unlisted")
	flags.StringVar(&f.Contact, "contact", "", "`WHO` to ask about a denial")
	_ = command.MarkFlagRequired("name")
	return command
}

func signCommand(f *Flags) *cobra.Command {
	command := &cobra.Command{
		Use:   "sign FILE (--key KEY | --keyless)",
		Short: "Check a list and write its signature, FILE.sigstore.json",
		Long: `Check a list and write its signature, FILE.sigstore.json.

KEY comes from "cosign generate-key-pair": a file, or env://NAME. Its password is read from
COSIGN_PASSWORD or the terminal. Signing with a key uses no network.

--keyless signs with an OIDC token from --identity-token, SIGSTORE_ID_TOKEN, GitHub Actions or your
browser. Unless you name your own services, the public Sigstore log records that identity for good.`,
		Example: "  trust allowlist sign acme.toml --key cosign.key --bump --expires 90d",
		Args:    cobra.ExactArgs(1),
	}
	flags := command.Flags()
	flags.StringVar(&f.PrivateKey, "key", "", "sign with the private `KEY`")
	flags.BoolVar(&f.Keyless, "keyless", false, "sign as an OIDC identity")
	flags.BoolVar(&f.Bump, "bump", false, "raise the serial by one first, as every change needs")
	flags.StringVar(&f.Expires, "expires", "", "move the expiry to `WHEN` first: a period such as 90d, or a date")
	flags.BoolVar(&f.AnySetting, "allow-unknown-settings", false, "take the names of settings that this version does not know")
	flags.StringVar(&f.Token, "identity-token", "", "the OIDC `TOKEN`, or a file that holds it")
	flags.StringVar(&f.SigningConfig, "signing-config", "", "the signing configuration `FILE` of your own Sigstore")
	flags.StringVar(&f.TrustedRoot, "trusted-root", "", "the trusted root `FILE` of your own Sigstore")
	command.MarkFlagsOneRequired("key", "keyless")
	command.MarkFlagsMutuallyExclusive("key", "keyless")
	command.MarkFlagsRequiredTogether("signing-config", "trusted-root")
	return command
}

func addSigner(command *cobra.Command, f *Flags) *cobra.Command {
	flags := command.Flags()
	flags.StringArrayVar(&f.Keys, "key", nil, "accept a signature by the public key in the file `PUB` (repeatable)")
	flags.StringVar(&f.Identity, "identity", "", "accept a keyless signature by exactly this `ID`")
	flags.StringVar(&f.Issuer, "issuer", "", "the `URL` of that identity's OIDC issuer")
	flags.StringVar(&f.TrustedRoot, "trusted-root", "", "the trusted root `FILE` of your own Sigstore (default: the public one)")
	command.MarkFlagsOneRequired("key", "identity")
	command.MarkFlagsMutuallyExclusive("key", "identity")
	command.MarkFlagsRequiredTogether("identity", "issuer")
	// Further words are more keys, as a shell expands --key keys/*.pub.
	command.Args = func(command *cobra.Command, args []string) error {
		if len(f.Keys) > 0 && len(args) > 1 {
			f.Keys = append(f.Keys, args[1:]...)
			return nil
		}
		return cobra.ExactArgs(1)(command, args)
	}
	return command
}

func verifyCommand(f *Flags) *cobra.Command {
	return addSigner(&cobra.Command{
		Use:     "verify SOURCE SIGNER",
		Short:   "Check a list's signature, format and expiry, and store nothing",
		Long:    "Check a list's signature, format and expiry, and store nothing. Exits 3 if it is refused.\n\n" + sourceHelp,
		Example: "  trust allowlist verify acme.toml --key cosign.pub",
	}, f)
}

func pushCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "push FILE oci://REF",
		Short:   "Upload a signed list to an OCI registry",
		Long:    "Upload a list and its signature to an OCI registry as one artifact, with your Docker credentials.",
		Example: "  trust allowlist push acme.toml oci://registry.example.com/security/allowlist",
		Args:    cobra.ExactArgs(2),
	}
}

func addCommand(f *Flags) *cobra.Command {
	command := addSigner(&cobra.Command{
		Use:   "add SOURCE SIGNER",
		Short: "Follow a list",
		Long: `Follow a list: fetch it, verify it, and apply it to every decision. Exits 3 if it is refused.
Add it again to change its keys, source or groups. The serial never goes back.

` + sourceHelp,
		Example: `  trust allowlist add oci://registry.example.com/security/allowlist --key cosign.pub
  sudo trust allowlist add https://security.example.com/acme.toml --key cosign.pub --system`,
	}, f)
	flags := command.Flags()
	flags.BoolVar(&f.System, "system", false, "follow it for every user of this machine (needs the administrator)")
	flags.StringSliceVar(&f.Groups, "group", nil, "enroll this machine in the group `NAME` (repeatable; \"\" for none)")
	flags.Int64Var(&f.MinSerial, "min-serial", 0, "refuse a list with a serial below `N`")
	flags.StringVar(&f.Refresh, "refresh", "", "the `PERIOD` after which it is fetched again (default 6h)")
	return command
}

func syncCommand(f *Flags) *cobra.Command {
	command := &cobra.Command{
		Use:   "sync [NAME]...",
		Short: "Fetch and verify the lists that you follow",
		Long: `Fetch and verify the lists that you follow. On any failure the last good list stays in force.
Exits 3 if a list is refused, and 2 if a source cannot be reached.`,
		Example: "  trust allowlist sync",
	}
	command.Flags().BoolVar(&f.Stale, "stale", false, "only the lists whose refresh period has passed, with a short time-out")
	return command
}
