package resolve

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/sync/errgroup"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/provenance"
	"github.com/trustgate/trustgate/verify/signed"
)

const parallelDownloads = 8

// pythonFile is a wheel on an index's page.
type pythonFile struct {
	Filename   string
	Hashes     struct{ SHA256 string }
	Provenance string
}

// pythonProvenance names a publisher only if that one published every pinned wheel: a stolen token can
// add a wheel to a release that was built honestly.
func (s *Supplier) pythonProvenance(ctx context.Context, scratch string, pin *lockfile.Pin,
	root signed.Document) (lockfile.Provenance, lockfile.Publisher, error) {
	var nobody lockfile.Publisher
	own, _ := pin.Root()
	files, page, err := s.pinnedPythonFiles(ctx, scratch, own)
	if err != nil {
		return "", nobody, err
	}
	if files = slices.DeleteFunc(files, func(f pythonFile) bool { return f.Provenance == "" }); len(files) == 0 {
		return lockfile.ProvenanceNone, nobody, nil
	}
	publishers, failures := make([]lockfile.Publisher, len(files)), make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(parallelDownloads)
	for i, file := range files {
		group.Go(func() error {
			publishers[i], failures[i] = file.verify(ctx, page, root)
			if errors.Is(failures[i], signed.ErrInvalid) {
				return fmt.Errorf("%s: %w", file.Filename, failures[i])
			}
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), cmp.Or(failures...)); err != nil {
		return "", nobody, err
	}
	for _, digest := range own.Digests {
		if !slices.ContainsFunc(files, func(f pythonFile) bool { return "sha256:"+f.Hashes.SHA256 == digest }) {
			return "", nobody, errors.New("only some of its wheels have provenance")
		}
	}
	if slices.ContainsFunc(publishers, func(p lockfile.Publisher) bool {
		return p.Name() != publishers[0].Name() || p.Issuer != publishers[0].Issuer
	}) {
		return "", nobody, errors.New("its wheels have different publishers")
	}
	return lockfile.ProvenanceVerified, publishers[0], nil
}

func (f pythonFile) verify(ctx context.Context, page *url.URL, root signed.Document) (lockfile.Publisher, error) {
	address, addressErr := page.Parse(f.Provenance)
	sum, sumErr := hex.DecodeString(f.Hashes.SHA256)
	if err := errors.Join(addressErr, sumErr); err != nil {
		return lockfile.Publisher{}, err
	}
	if address.Scheme != "https" && address.Host != page.Host {
		return lockfile.Publisher{}, errors.New("the index points to provenance on another host, without HTTPS")
	}
	attestations, _, err := download(ctx, address.String(), "application/vnd.pypi.integrity.v1+json, application/json;q=0.9")
	if err != nil {
		return lockfile.Publisher{}, err
	}
	return provenance.VerifyPythonFile(ctx, f.Filename, sum, attestations, root)
}

// pinnedPythonFiles finds the pinned wheels on the first of the user's indexes that has them.
func (s *Supplier) pinnedPythonFiles(ctx context.Context, scratch string, own lockfile.Package) ([]pythonFile, *url.URL, error) {
	indexes, _, err := s.pythonIndexes(ctx, scratch)
	if err != nil {
		return nil, nil, err
	}
	failure := errors.New("none of your indexes lists its pinned wheels")
	for _, index := range indexes {
		data, page, err := download(ctx, index+"/"+own.Name+"/", "application/vnd.pypi.simple.v1+json, text/html;q=0.1")
		if err != nil {
			failure = err
			continue
		}
		files := slices.DeleteFunc(parseIndexPage(data),
			func(f pythonFile) bool { return !slices.Contains(own.Digests, "sha256:"+f.Hashes.SHA256) })
		if len(files) > 0 {
			return files, page, nil
		}
	}
	return nil, nil, failure
}

// pythonIndexes asks uv for the user's indexes, and for the other places that it finds wheels in.
func (s *Supplier) pythonIndexes(ctx context.Context, scratch string, flags ...string) (indexes, links []string, err error) {
	if err := os.WriteFile(filepath.Join(scratch, "nothing.in"), nil, 0o600); err != nil {
		return nil, nil, err
	}
	out, err := s.run(ctx, scratch, nil, "uv", append([]string{
		"pip", "compile", "nothing.in", "--emit-index-url", "--emit-find-links", "--no-header", "--no-progress",
	}, flags...)...)
	if err != nil {
		return nil, nil, err
	}
	values := func(option string) (found []string) {
		for line := range strings.Lines(string(out)) {
			if value, ok := strings.CutPrefix(strings.TrimSpace(line), option+" "); ok {
				found = append(found, strings.TrimRight(value, "/"))
			}
		}
		return found
	}
	// This is the order in which uv asks them.
	return append(values("--extra-index-url"), values("--index-url")...), values("--find-links"), nil
}

// parseIndexPage reads either form of the simple repository API.
func parseIndexPage(data []byte) []pythonFile {
	var page struct{ Files []pythonFile }
	if json.Unmarshal(data, &page) == nil {
		return page.Files
	}
	var files []pythonFile
	for tokens := html.NewTokenizer(bytes.NewReader(data)); tokens.Next() != html.ErrorToken; {
		var file pythonFile
		for _, attribute := range tokens.Token().Attr {
			if attribute.Key == "data-provenance" {
				file.Provenance = attribute.Val
			} else if link, err := url.Parse(attribute.Val); err == nil && attribute.Key == "href" {
				file.Filename, file.Hashes.SHA256 = path.Base(link.Path), strings.TrimPrefix(link.Fragment, "sha256=")
			}
		}
		if file.Filename != "" {
			files = append(files, file)
		}
	}
	return files
}
