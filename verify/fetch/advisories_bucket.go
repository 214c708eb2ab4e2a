package fetch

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
	"github.com/trustgate/trustgate/internal/statefile"
)

const (
	// bucketSilence is how long a server may send nothing. An archive takes too long for a limit on the whole.
	bucketSilence               = 30 * time.Second
	maxBucketRedirects, maxETag = 10, 256
)

var errUnchanged = errors.New("it has not changed")

// bucket is a folder or a URL that is laid out like OSV's bucket.
type bucket string

func (b bucket) isRemote() bool { return strings.Contains(string(b), "://") }

// open returns one of the bucket's files, and its ETag if it has one. The error is fs.ErrNotExist if there is no such
// file, and errUnchanged if it still has the given ETag.
func (b bucket) open(ctx context.Context, name, etag string) (io.ReadCloser, string, error) {
	if !b.isRemote() {
		file, _, err := statefile.Open(filepath.Join(string(b), filepath.FromSlash(name)))
		if err != nil {
			return nil, "", statefile.Cause(err)
		}
		return file, "", nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{cancel: cancel}
	body.timer = time.AfterFunc(bucketSilence, func() { cancel(fmt.Errorf("the server was silent for %s", bucketSilence)) })
	response, err := getFromBucket(ctx, string(b)+"/"+name, etag)
	if err != nil {
		body.stop()
		return nil, "", err
	}
	body.ReadCloser = response.Body
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		if etag = response.Header.Get("ETag"); len(etag) > maxETag {
			etag = ""
		}
		return body, etag, nil
	case status == http.StatusNotModified && etag != "":
		err = errUnchanged
	case status == http.StatusNotFound, status == http.StatusGone:
		err = fs.ErrNotExist
	case status == http.StatusForbidden:
		// Object stores say this of a missing file.
		err = fmt.Errorf("access is forbidden, or the %w", fs.ErrNotExist)
	default:
		err = fmt.Errorf("the server answered %s", response.Status)
	}
	_ = body.Close()
	return nil, "", err
}

func getFromBucket(ctx context.Context, address, etag string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "trustgate/"+cli.Version())
	request.Header.Set("Cache-Control", "no-cache")
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		sameServer := next.URL.Scheme == via[0].URL.Scheme && next.URL.Host == via[0].URL.Host
		if next.URL.Scheme != "https" && !sameServer || len(via) > maxBucketRedirects {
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

// watchedBody puts off its request's timeout for as long as bytes come.
type watchedBody struct {
	io.ReadCloser
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

func (w *watchedBody) Read(buffer []byte) (int, error) {
	w.timer.Reset(bucketSilence)
	return w.ReadCloser.Read(buffer)
}

func (w *watchedBody) Close() error {
	defer w.stop()
	return w.ReadCloser.Close()
}

func (w *watchedBody) stop() {
	w.timer.Stop()
	w.cancel(nil)
}
