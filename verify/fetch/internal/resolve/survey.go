package resolve

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/mod/module"
	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sync/errgroup"

	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/lockfile"
)

// probeTimeout is how long a source has to show that it is there.
const probeTimeout = 4 * time.Second

// source is where a package comes from. With no address, only its tool can tell whether it answers.
type source struct{ address, proxy string }

// Announce names the hosts that a repository chose, before any of them is contacted.
func (s *Supplier) Announce(launches []lockfile.Launch) {
	hosts := map[string]bool{}
	for _, launch := range launches {
		host := ""
		switch launch.Ecosystem {
		case lockfile.Git:
			if address, err := url.Parse(launch.Name); err == nil {
				host = address.Host
			} else {
				host, _, _ = strings.Cut(launch.Name[strings.IndexByte(launch.Name, '@')+1:], ":")
			}
		case lockfile.OCI:
			if repository, err := name.NewRepository(launch.Name); err == nil {
				host = repository.RegistryStr()
			}
		case lockfile.Go:
			host, _, _ = strings.Cut(launch.Name, "/")
		}
		hosts[host] = true
	}
	if delete(hosts, ""); len(hosts) > 0 {
		s.say("to pin packages, this may contact hosts that the repository names: " + strings.Join(slices.Sorted(maps.Keys(hosts)), ", "))
	}
}

// Unreachable returns an error for each launch whose source does not answer. It asks each source once and
// all at the same time, where the tools would wait and retry for every package.
func (s *Supplier) Unreachable(ctx context.Context, launches []lockfile.Launch) []error {
	failures := make([]error, len(launches))
	scratch, remove, err := s.scratch()
	if err != nil {
		return failures
	}
	defer remove()
	sources := make([][]source, len(launches))
	locate := s.locator(ctx, scratch)
	var locating errgroup.Group
	locating.SetLimit(parallelDownloads)
	for i, launch := range launches {
		locating.Go(func() error {
			sources[i] = locate(launch)
			return nil
		})
	}
	_ = locating.Wait()

	probes := map[source]func() error{}
	for _, each := range slices.Concat(sources...) {
		if probes[each] == nil {
			probes[each] = sync.OnceValue(func() error { return s.probe(ctx, each) })
			go func(probe func() error) { _ = probe() }(probes[each])
		}
	}
	for i := range launches {
		for _, each := range sources[i] {
			if failures[i] = probes[each](); failures[i] == nil {
				break
			}
		}
	}
	return failures
}

// locator returns the function that finds a launch's sources. It asks each tool for its settings once.
func (s *Supplier) locator(ctx context.Context, scratch string) func(lockfile.Launch) []source {
	python := sync.OnceValue(func() (sources []source) {
		if safeenv.Get(s.env, "UV_OFFLINE") != "" {
			return nil
		}
		if indexes, links, _ := s.pythonIndexes(ctx, scratch); len(links) == 0 {
			for _, index := range indexes {
				sources = append(sources, source{address: index})
			}
		}
		return sources
	})
	golang := sync.OnceValue(func() (settings struct{ GOPROXY, GONOPROXY string }) {
		out, _ := s.goTool(ctx, scratch, "env", "-json", "GOPROXY", "GONOPROXY")
		_ = json.Unmarshal(out, &settings)
		return settings
	})
	return func(launch lockfile.Launch) []source {
		switch launch.Ecosystem {
		case lockfile.NPM:
			npm, _ := s.npmConfig(ctx, scratch)
			found := source{address: npm.registry(launch.Name)}
			// Which hosts go through npm's own proxy is npm's to say, so either way will do.
			if proxy := cmp.Or(npm.text("https-proxy"), npm.text("proxy")); npm["offline"] != true {
				return slices.Compact([]source{{found.address, proxy}, found})
			}
		case lockfile.PyPI:
			return python()
		case lockfile.Go:
			// After a comma, go tries the next proxy only for a module that the first one lacks.
			if first, _, _ := strings.Cut(golang().GOPROXY, ","); !strings.Contains(first, "|") &&
				!module.MatchPrefixPatterns(golang().GONOPROXY, launch.Name) {
				return []source{{address: first}}
			}
		case lockfile.Git:
			address, _ := s.git(ctx, scratch, "ls-remote", "--get-url", "--", launch.Name)
			proxy, _ := s.git(ctx, scratch, "config", "--get-urlmatch", "http.proxy", address)
			return []source{{address, proxy}}
		case lockfile.OCI:
			if repository, err := name.NewRepository(launch.Name); err == nil {
				return []source{{address: repository.Scheme() + "://" + repository.RegistryStr()}}
			}
		}
		return nil
	}
}

// probe fails only if a source cannot be connected to or stays silent. Any answer will do, even a
// certificate that only the tool would trust. It sends no credentials of the source's.
func (s *Supplier) probe(ctx context.Context, at source) error {
	address, err := url.Parse(at.address)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil //nolint:nilerr // only the tool can tell
	}
	setting := func(name string) string {
		return cmp.Or(safeenv.Get(s.env, strings.ToLower(name)), safeenv.Get(s.env, name))
	}
	proxyFor := (&httpproxy.Config{
		HTTPSProxy: cmp.Or(at.proxy, setting("HTTPS_PROXY"), setting("ALL_PROXY"), setting("HTTP_PROXY")),
		HTTPProxy:  cmp.Or(at.proxy, setting("HTTP_PROXY"), setting("ALL_PROXY")), NoProxy: setting("NO_PROXY"),
	}).ProxyFunc()
	transport := &http.Transport{DisableKeepAlives: true,
		Proxy: func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }}

	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var answered atomic.Bool
	trace := &httptrace.ClientTrace{TLSHandshakeDone: func(_ tls.ConnectionState, err error) {
		if err == nil {
			answered.Store(true)
			cancel()
		}
	}}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), http.MethodHead,
		address.Scheme+"://"+address.Host+"/", nil)
	if err != nil {
		return nil //nolint:nilerr // only the tool can tell
	}
	response, err := transport.RoundTrip(request)
	if err == nil {
		_ = response.Body.Close()
	}
	failure, _ := errors.AsType[*net.OpError](err)
	if err == nil || answered.Load() || ctx.Err() == nil &&
		(failure == nil || failure.Op != "dial" && failure.Op != "proxyconnect") {
		return nil
	}
	return fmt.Errorf("%w (no answer from %s; `trust lock` waits longer)", ErrOffline, address.Host)
}
