package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/trustgate/trustgate/internal/hostport"
)

// public is an address for documentation. The tests' dialer leads it to a loopback fixture, and dials nothing else.
const public = "192.0.2.1"

type fixture struct {
	*Proxy
	address string
	mutex   sync.Mutex
	events  []string
}

func (f *fixture) note(event string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.events = append(f.events, event)
}

// take returns the events since the last call.
func (f *fixture) take() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	events := strings.Join(f.events, "; ")
	f.events = nil
	return events
}

func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

// start runs a proxy for which each name has the given addresses, and the public one is the fixture at server.
func start(t *testing.T, server, resolvesTo string, hosts ...string) *fixture {
	f := &fixture{Proxy: &Proxy{}}
	for _, host := range hosts {
		pattern, _ := hostport.Parse(host)
		f.Hosts = append(f.Hosts, pattern)
	}
	f.Refused = func(_, grant hostport.Pattern) { f.note("needs " + grant.String()) }
	f.lookup = func(_ context.Context, _, name string) (found []netip.Addr, err error) {
		f.note("lookup " + name)
		for _, text := range strings.Fields(resolvesTo) {
			found = append(found, netip.MustParseAddr(text))
		}
		return found, nil
	}
	f.dial = func(_ context.Context, _, address string) (net.Conn, error) {
		if f.note("dial " + address); !strings.HasPrefix(address, public+":") {
			return nil, errors.New("no such fixture")
		}
		return net.Dial("tcp", server)
	}
	f.address = listen(t, func(conn net.Conn) { f.Serve(t.Context(), conn) })
	return f
}

func (f *fixture) send(t *testing.T, text string) string {
	conn, err := net.Dial("tcp", f.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, text)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestARealClientGetsThrough(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s", r.Host, r.RequestURI, body)
	})
	for _, server := range []*httptest.Server{httptest.NewServer(echo), httptest.NewTLSServer(echo)} {
		defer server.Close()
		f := start(t, server.Listener.Addr().String(), public, "example.com")
		client := server.Client()
		client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: f.address})
		scheme, _, _ := strings.Cut(server.URL, ":")
		// A reader of unknown length is sent in chunks.
		for _, body := range []io.Reader{strings.NewReader("body"), io.MultiReader(strings.NewReader("bo"), strings.NewReader("dy"))} {
			response, err := client.Post(scheme+"://example.com/a?b", "text/plain", body)
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := io.ReadAll(response.Body); string(got) != "example.com /a?b body" {
				t.Errorf("%s: got %q", scheme, got)
			}
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	for _, c := range []struct{ target, resolvesTo, events string }{
		{"other.test:443", public, "needs other.test:443"},
		{"docs.test:22", public, "needs docs.test:22"},
		{"wild.test:443", public, "needs wild.test:443"},
		{public + ":443", public, "needs " + public + ":443"},
		{"localhost:80", public, "needs 127.0.0.1:80"},
		{"a.wild.test:80", public + " 127.0.0.1", "lookup a.wild.test; needs 127.0.0.1:80"},
		{"a.wild.test:80", "::ffff:169.254.0.1", "lookup a.wild.test; needs 169.254.0.1:80"},
		{"a.wild.test:80", "fe80::1", "lookup a.wild.test; needs [fe80::1]:80"},
		{"a.wild.test:80", "::1", "lookup a.wild.test; needs [::1]:80"},
		{"a.wild.test:80", "0.0.0.0", "lookup a.wild.test; needs 0.0.0.0:80"},
	} {
		f := start(t, "", c.resolvesTo, "docs.test:443", "*.wild.test", "localhost")
		for _, line := range []string{"CONNECT " + c.target, "GET http://" + c.target + "/"} {
			got := f.send(t, line+" HTTP/1.1\r\nHost: docs.test\r\n\r\n")
			if events := f.take(); !strings.HasPrefix(got, "HTTP/1.1 403") || strings.Contains(got, "trust grant") || events != c.events {
				t.Errorf("%s: got %q, with %q", line, got, events)
			}
		}
	}
}

func TestTheUsersOwnProxy(t *testing.T) {
	// It answers with the request that it got, and with whatever followed.
	upstream := listen(t, func(conn net.Conn) {
		defer conn.Close()
		from := bufio.NewReader(conn)
		first, headers, _ := readHead(from)
		status := "200 OK"
		if strings.Contains(first, "barred") {
			status = "403 Forbidden"
		}
		rest, _ := from.Peek(from.Buffered())
		fmt.Fprintf(conn, "HTTP/1.1 %s\r\n\r\n%s|%s|%s", status, first, strings.Join(headers, "|"), rest)
	})
	f := start(t, upstream, "", "*.docs.test")
	f.Upstream.HTTPProxy = "http://me:pw@" + public + ":3128"
	f.Upstream.HTTPSProxy, f.Upstream.NoProxy = f.Upstream.HTTPProxy, "direct.docs.test"
	const credentials = "Proxy-Authorization: Basic bWU6cHc="
	for request, want := range map[string]string{
		"CONNECT a.docs.test:443 HTTP/1.1\r\n\r\n": "CONNECT a.docs.test:443 HTTP/1.1|Host: a.docs.test:443|" + credentials + "|",
		"GET http://a.docs.test/x HTTP/1.1\r\nHost: other.test\r\n\r\nGET http://other.test/ HTTP/1.1\r\n\r\n": "GET http://a.docs.test/x " +
			"HTTP/1.1|Host: a.docs.test|Connection: close|" + credentials + "|",
		"CONNECT barred.docs.test:443 HTTP/1.1\r\n\r\n": "answered \"HTTP/1.1 403 Forbidden\"\n",
		"CONNECT direct.docs.test:443 HTTP/1.1\r\n\r\n": "the name has no address\n",
		"CONNECT other.test:443 HTTP/1.1\r\n\r\n":       ErrRefused.Error() + "\n",
	} {
		if got := f.send(t, request); !strings.HasSuffix(got, want) {
			t.Errorf("%q: got %q", request, got)
		}
	}
}

var malformed = []string{
	"GET /x HTTP/1.1\r\nHost: docs.test\r\n\r\n",
	"CONNECT docs.test HTTP/1.1\r\n\r\n",
	"CONNECT *.docs.test:443 HTTP/1.1\r\n\r\n",
	"GET ftp://docs.test/ HTTP/1.1\r\n\r\n",
	"POST http://docs.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
	"POST http://docs.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
	"POST http://docs.test/ HTTP/1.1\r\nContent-Length : 1\r\n\r\n",
	"GET http://docs.test/ HTTP/1.1\r\nA: b\rHost: other.test\r\n\r\n",
	"GET http://docs.test/ HTTP/1.1\r\nA: " + strings.Repeat("x", maxHead) + "\r\n\r\n",
}

func TestMalformedRequestsGoNowhere(t *testing.T) {
	f := start(t, "", public, "docs.test", "*.docs.test")
	for _, request := range malformed {
		if got := f.send(t, request); !strings.HasPrefix(got, "HTTP/1.1 400") || f.take() != "" {
			t.Errorf("%.80q: got %q", request, got)
		}
	}
}

// Whatever is passed to an upstream proxy is, to another parser, one request for the host that was checked.
func FuzzForward(f *testing.F) {
	for _, text := range append(malformed[:8:8], "POST http://a.test/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\nGET") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		from := bufio.NewReader(strings.NewReader(text))
		request, err := readRequest(from)
		var sent strings.Builder
		if err != nil || request.isTunnel() || request.forward(&sent, from, &url.URL{}) != nil {
			return
		}
		again := bufio.NewReader(strings.NewReader(sent.String()))
		if parsed, err := http.ReadRequest(again); err == nil {
			_, _ = io.Copy(io.Discard, parsed.Body)
			if rest, _ := io.ReadAll(again); len(rest) > 0 || parsed.URL.Hostname() != request.target.Host() {
				t.Errorf("%q was passed on as %q", text, sent.String())
			}
		}
	})
}
