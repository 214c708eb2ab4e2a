package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore/pkg/oauthflow"
	"golang.org/x/term"

	"github.com/trustgate/trustgate/cmd/trust-supply/internal/feed"
	"github.com/trustgate/trustgate/internal/allowlist/listfile"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/verify/signed"
)

// parseExpiry returns the value of --expires as TOML.
func parseExpiry(text string) (string, error) {
	if period, ok := parsePeriod(text); ok {
		return time.Now().Add(period).UTC().Format(time.RFC3339), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if when, err := time.Parse(layout, text); err == nil {
			return when.UTC().Format(time.RFC3339), nil
		}
	}
	return "", fault.New(fault.Usage, "--expires %q is neither a period such as 90d nor a date such as 2027-03-01", text)
}

func (c listCommand) sign(args []string) error {
	path := args[0]
	data, err := statefile.Read(path, listfile.MaxSize)
	if err != nil {
		return err
	}
	list, err := listfile.Parse(path, data)
	if err != nil {
		return err
	}
	edits := map[string]string{}
	if c.Bump {
		edits["serial"] = strconv.FormatUint(uint64(list.Serial)+1, 10)
	}
	if c.Expires != "" {
		if edits["expires"], err = parseExpiry(c.Expires); err != nil {
			return err
		}
	}
	if len(edits) > 0 {
		if data, err = listfile.Edit(data, edits); err != nil {
			return err
		}
		if list, err = listfile.Parse(path, data); err != nil {
			return err
		}
	}
	// Nothing is written until the signature exists, so a wrong password does not use up a serial.
	makeBundle := c.signWithKey
	if c.Keyless {
		makeBundle = c.signKeyless
	}
	bundle, err := makeBundle(data)
	if err == nil && len(edits) > 0 {
		err = rewrite(path, data)
	}
	if err == nil {
		err = statefile.Replace(path+feed.BundleSuffix, bundle, 0o644)
	}
	if err != nil {
		return err
	}
	if list.Expired(time.Now()) {
		fmt.Fprintln(c.command.ErrOrStderr(), "trust: the list has expired, so subscribers will refuse it; sign it again with --bump --expires 90d")
	}
	return c.report(listResult{Header: list.Header, Path: path + feed.BundleSuffix}, "signed %s in %s", list.Header, path+feed.BundleSuffix)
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

func (c listCommand) signWithKey(data []byte) (bundle []byte, err error) {
	var key []byte
	switch scheme, variable, found := strings.Cut(c.PrivateKey, "://"); {
	case !found:
		if key, err = readFlagFile("--key", c.PrivateKey); err != nil {
			return nil, err
		}
	case scheme == "env":
		key = []byte(os.Getenv(variable))
	default:
		return nil, fault.New(fault.Usage, "--key takes a file or env://NAME; for a key in a KMS, write the bundle with `cosign sign-blob`")
	}
	text, set := os.LookupEnv("COSIGN_PASSWORD")
	password := []byte(text)
	if input := int(os.Stdin.Fd()); !set && term.IsTerminal(input) {
		fmt.Fprint(c.command.ErrOrStderr(), "Password of the key: ")
		password, err = term.ReadPassword(input)
		fmt.Fprintln(c.command.ErrOrStderr())
		if err != nil {
			return nil, err
		}
	}
	if bundle, err = signed.SignWithKey(data, key, password); err != nil {
		return nil, fmt.Errorf("--key %s: %w; the password is read from COSIGN_PASSWORD", c.PrivateKey, err)
	}
	return bundle, nil
}

func (c listCommand) signKeyless(data []byte) ([]byte, error) {
	cache := feed.SigstoreCache(c.dirs)
	services, trustedRoot := signed.PublicServices(cache), signed.PublicRoot(cache)
	if c.SigningConfig != "" {
		services = func() ([]byte, error) { return readFlagFile("--signing-config", c.SigningConfig) }
		trustedRoot = func() ([]byte, error) { return readFlagFile("--trusted-root", c.TrustedRoot) }
	}
	services = sync.OnceValues(services)
	token, err := c.identityToken(services)
	if err != nil {
		return nil, err
	}
	bundle, err := signed.SignKeyless(c.ctx, data, token, services, trustedRoot)
	if err != nil {
		return nil, fmt.Errorf("cannot sign: %w", err)
	}
	return bundle, nil
}

func (c listCommand) identityToken(services signed.Document) (string, error) {
	if token := cmp.Or(c.Token, os.Getenv("SIGSTORE_ID_TOKEN")); token != "" {
		if content, err := statefile.Read(token, feed.MaxBundle); err == nil {
			token = string(content)
		}
		return strings.TrimSpace(token), nil
	}
	if address := os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"); address != "" {
		token, err := actionsToken(c.ctx, address)
		if err != nil {
			return "", fmt.Errorf("cannot get an OIDC token from GitHub Actions: %w; the job needs `id-token: write`", err)
		}
		return token, nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return "", fault.New(fault.Usage, "--keyless needs an OIDC token: pass --identity-token or set SIGSTORE_ID_TOKEN, or run it on a terminal to sign in")
	}
	return browserToken(services)
}

func actionsToken(ctx context.Context, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	query := request.URL.Query()
	query.Set("audience", "sigstore")
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", "Bearer "+os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var reply struct{ Value string }
	if json.NewDecoder(io.LimitReader(response.Body, feed.MaxBundle)).Decode(&reply) != nil || reply.Value == "" {
		return "", errors.New("it answered " + response.Status)
	}
	return reply.Value, nil
}

func browserToken(services signed.Document) (string, error) {
	data, err := services()
	if err != nil {
		return "", err
	}
	config, err := root.NewSigningConfigFromJSON(data)
	if err != nil {
		return "", fmt.Errorf("the signing configuration is malformed: %w", err)
	}
	provider, err := root.SelectService(config.OIDCProviderURLs(), []uint32{1}, time.Now())
	if err != nil {
		return "", fmt.Errorf("the signing configuration has no OIDC provider (%w); pass --identity-token", err)
	}
	token, err := oauthflow.OIDConnect(provider.URL, "sigstore", "", "", oauthflow.DefaultIDTokenGetter)
	if err != nil {
		return "", fmt.Errorf("cannot sign in: %w", err)
	}
	return token.RawString, nil
}
