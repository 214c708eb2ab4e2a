// Package publish drafts, signs and uploads allowlists. The format is specified in package allowlist.
//
// Start a list with a [Draft], edit it, and call [Sign]. Then call [Push], or copy the list and its
// signature to a web server.
package publish

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/internal/feed"
	"github.com/trustgate/trustgate/verify/internal/listfile"
)

// SignOptions say how to sign a list, and what to change in it first.
type SignOptions struct {
	// Signer returns a Sigstore bundle for the list, as signed.SignWithKey and signed.SignKeyless do.
	Signer func(list []byte) (bundle []byte, err error)
	// Bump raises the serial by one, as every change needs.
	Bump bool
	// Expires, if it is not zero, replaces the expiry.
	Expires time.Time
	// CheckSetting refuses an entry for a setting that the agent does not have, which would never match.
	// Pass trust.CheckSetting. Nil takes every name.
	CheckSetting func(agent, key string) error
	// Internal is for this module's own commands. Other programs leave it out.
	Internal userdir.Dirs
}

// Signed is a list that has just been signed.
type Signed struct {
	allowlist.Header
	// Signature is the path of the bundle.
	Signature string
	// Warnings say why subscribers may refuse the list.
	Warnings []string
}

// Sign checks the list at path and writes its signature beside it. Nothing is written until the signature
// exists, so a wrong password does not use up a serial.
func Sign(path string, options SignOptions) (Signed, error) {
	data, err := statefile.Read(path, listfile.MaxSize)
	if err != nil {
		return Signed{}, err
	}
	list, err := listfile.Parse(path, data)
	if err != nil {
		return Signed{}, err
	}
	for _, setting := range list.Settings {
		if options.CheckSetting == nil {
			break
		}
		if err := options.CheckSetting(setting.Agent, setting.Key); err != nil {
			return Signed{}, fault.New(fault.Usage, "%s:%d: %w", path, setting.Line(), err)
		}
	}
	edits := map[string]string{}
	if options.Bump {
		edits["serial"] = strconv.FormatUint(uint64(list.Serial)+1, 10)
	}
	if !options.Expires.IsZero() {
		edits["expires"] = options.Expires.UTC().Format(time.RFC3339)
	}
	if len(edits) > 0 {
		if data, err = listfile.Edit(data, edits); err != nil {
			return Signed{}, err
		}
		if list, err = listfile.Parse(path, data); err != nil {
			return Signed{}, err
		}
	}
	result := Signed{Header: list.Header, Signature: path + feed.BundleSuffix}
	if list.Expired(time.Now()) {
		result.Warnings = append(result.Warnings, "the list has expired, so subscribers will refuse it; sign it again with --bump --expires 90d")
	}
	history := historyOf(options.Internal, path, list.Header)
	if warning := history.warning(data, options.Bump); warning != "" {
		result.Warnings = append(result.Warnings, warning)
	}
	bundle, err := options.Signer(data)
	if err == nil && len(edits) > 0 {
		err = rewrite(path, data)
	}
	if err == nil {
		err = statefile.Replace(result.Signature, bundle, 0o644)
	}
	if err == nil {
		history.record(data)
	}
	return result, err
}

// rewrite keeps the file's mode, and any link to it.
func rewrite(path string, data []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	return statefile.Replace(target, data, info.Mode().Perm())
}

// Push uploads the signed list at path to oci://REGISTRY/REPOSITORY[:TAG], with the user's Docker credentials.
// It returns the digest of the artifact.
func Push(ctx context.Context, path, destination string) (header allowlist.Header, digest string, err error) {
	list, digest, err := feed.Push(ctx, path, destination)
	if err != nil {
		return header, "", err
	}
	return list.Header, digest, nil
}
