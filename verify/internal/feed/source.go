// Package feed moves allowlists and their signatures to and from files, web servers and OCI registries.
// It verifies nothing.
package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/verify/internal/listfile"
)

// BundleSuffix turns a list's name into that of its signature.
const BundleSuffix = ".sigstore.json"

// MaxBundle bounds a signature, and any other document that is not a list.
const MaxBundle = 1 << 20

// Timeout bounds fetching one list with its signature.
const Timeout = 30 * time.Second

const (
	maxRedirects = 10
	maxETag      = 256
)

// Download is what a source serves. None of it is verified yet.
type Download struct {
	List, Bundle []byte
	ETag         string
	// Unchanged means that the source still has the ETag that was sent, and served nothing.
	Unchanged bool
}

// Refused is the error for a list that was reached and is not acceptable.
func Refused(format string, args ...any) error { return fault.New(fault.Verification, format, args...) }

func unsigned(where string) error {
	return Refused("it is unsigned: there is no %s; its publisher must run `trust allowlist sign`", where)
}

// CanonicalSource checks a source as the user wrote it, and makes a path absolute.
func CanonicalSource(source string) (string, error) {
	scheme, _, found := strings.Cut(source, "://")
	switch {
	case !found:
		return filepath.Abs(source)
	case scheme == "oci":
		_, err := parseReference(source)
		return source, err
	case scheme != "https":
		return "", fault.New(fault.Usage, "a source is a path, an https:// URL or an oci:// reference, not %s://", scheme)
	}
	address, err := url.Parse(source)
	switch {
	case err != nil || address.Host == "":
		return "", fault.New(fault.Usage, "%s is not a valid URL", source)
	case address.User != nil:
		return "", fault.New(fault.Usage, "the URL holds credentials, which would be stored; serve the list without them, or from an OCI registry")
	}
	return source, nil
}

// Fetch downloads a list, unless the source still has the ETag.
func Fetch(ctx context.Context, source, etag string) (Download, error) {
	switch {
	case strings.HasPrefix(source, "oci://"):
		return pull(ctx, source, etag)
	case strings.HasPrefix(source, "https://"):
		return fetchHTTPS(ctx, source, etag)
	}
	return readFiles(source)
}

// readBounded refuses content past the limit without reading it all.
func readBounded(r io.Reader, what string, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, Refused("%s is larger than the limit of %s", what, statefile.Size(limit))
	}
	return data, err
}

func readFiles(path string) (d Download, err error) {
	read := func(path, what string, limit int64) ([]byte, error) {
		file, _, err := statefile.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return readBounded(file, what, limit)
	}
	if d.List, err = read(path, "the list", listfile.MaxSize); err != nil {
		return d, err
	}
	if d.Bundle, err = read(path+BundleSuffix, "its signature", MaxBundle); errors.Is(err, fs.ErrNotExist) {
		return d, unsigned(path + BundleSuffix)
	}
	return d, err
}

func fetchHTTPS(ctx context.Context, source, etag string) (d Download, err error) {
	address, err := url.Parse(source)
	if err != nil {
		return d, err
	}
	response, err := get(ctx, address, etag)
	if err != nil {
		return d, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotModified && etag != "":
		return Download{ETag: etag, Unchanged: true}, nil
	case response.StatusCode != http.StatusOK:
		return d, fmt.Errorf("the server answered %s", response.Status)
	}
	if d.ETag = response.Header.Get("ETag"); len(d.ETag) > maxETag {
		d.ETag = ""
	}
	if d.List, err = readBounded(response.Body, "the list", listfile.MaxSize); err != nil {
		return d, err
	}
	address.Path, address.RawPath = address.Path+BundleSuffix, address.EscapedPath()+BundleSuffix
	signature, err := get(ctx, address, "")
	if err != nil {
		return d, err
	}
	defer signature.Body.Close()
	switch signature.StatusCode {
	case http.StatusOK:
		d.Bundle, err = readBounded(signature.Body, "its signature", MaxBundle)
		return d, err
	case http.StatusNotFound, http.StatusGone, http.StatusForbidden: // object stores say Forbidden for a missing file
		return d, unsigned(address.String())
	}
	return d, fmt.Errorf("the server answered %s for the signature", signature.Status)
}

func get(ctx context.Context, address *url.URL, etag string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", userAgent())
	request.Header.Set("Cache-Control", "no-cache")
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != "https" || len(via) > maxRedirects {
			return errors.New("the server redirects away from HTTPS, or too often")
		}
		return nil
	}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the caller names the source
	}
	return response, err
}

func userAgent() string { return "trustgate/" + cli.Version() }
