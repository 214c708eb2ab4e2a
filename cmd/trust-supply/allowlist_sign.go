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
	"strings"
	"sync"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore/pkg/oauthflow"
	"golang.org/x/term"

	"github.com/trustgate/trustgate/cmd/internal/listcli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/allowlist/publish"
	"github.com/trustgate/trustgate/verify/signed"
)

func (c listCommand) sign(args []string) (err error) {
	options := publish.SignOptions{Signer: c.signWithKey, Bump: c.Bump}
	if !c.AnySetting {
		options.CheckSetting = trust.CheckSetting
	}
	if c.Keyless {
		options.Signer = c.signKeyless
	}
	if c.Expires != "" {
		if options.Expires, err = listcli.ParseMoment("--expires", c.Expires, listcli.Future); err != nil {
			return err
		}
	}
	list, err := publish.Sign(args[0], options)
	if err != nil {
		return err
	}
	for _, warning := range list.Warnings {
		fmt.Fprintln(c.command.ErrOrStderr(), "trust: "+safetext.Line(warning))
	}
	return c.report(listResult{Header: list.Header, Path: list.Signature}, "signed %s in %s", list.Header, list.Signature)
}

func (c listCommand) signWithKey(data []byte) (bundle []byte, err error) {
	var key []byte
	switch scheme, variable, found := strings.Cut(c.PrivateKey, "://"); {
	case !found:
		if key, err = readFlagFile("key", c.PrivateKey); err != nil {
			return nil, err
		}
	case scheme == "env":
		key = []byte(os.Getenv(variable))
	default:
		return nil, fault.New(fault.Usage, "the key must be a file or env://NAME; for one in a KMS, write the bundle with `cosign sign-blob`")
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
		return nil, fmt.Errorf("cannot sign with %s: %w; the password is read from COSIGN_PASSWORD", c.PrivateKey, err)
	}
	return bundle, nil
}

func (c listCommand) signKeyless(data []byte) ([]byte, error) {
	cache := c.dirs.SigstoreCache()
	services, trustedRoot := signed.PublicServices(cache), signed.PublicRoot(cache)
	if c.SigningConfig != "" {
		services = func() ([]byte, error) { return readFlagFile("signing configuration", c.SigningConfig) }
		trustedRoot = func() ([]byte, error) { return readFlagFile("trusted root", c.TrustedRoot) }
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
		if content, err := statefile.Read(token, maxFlagFile); err == nil {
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
		return "", fault.New(fault.Usage, "--keyless needs an OIDC token; pass --identity-token or set SIGSTORE_ID_TOKEN, or run it on a terminal to sign in")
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
	if json.NewDecoder(io.LimitReader(response.Body, maxFlagFile)).Decode(&reply) != nil || reply.Value == "" {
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
