package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/trustgate/trustgate/internal/hostport"
)

const (
	dialTimeout = 30 * time.Second
	// lookupTimeout is for a name that an upstream proxy will resolve, where this machine may have no resolver.
	lookupTimeout = 2 * time.Second
)

// Proxy holds one program to its hosts.
type Proxy struct {
	Hosts []hostport.Pattern
	// Upstream names the user's own proxies.
	Upstream httpproxy.Config
	// Refused is told of each refusal. Grant is the host that would have to be granted.
	Refused func(target, grant hostport.Pattern)

	// Tests replace these.
	lookup func(ctx context.Context, network, name string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// ErrRefused means that the target is not granted.
var ErrRefused = errors.New("the sandbox does not allow this host")

// Dial connects to an address, if it is granted.
func (p *Proxy) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	target := hostport.Pattern{Addr: address.Addr().Unmap(), Port: address.Port()}
	if !p.grants(target) {
		p.Refused(target, target)
		return nil, ErrRefused
	}
	return p.connect(ctx, target.String())
}

func (p *Proxy) grants(target hostport.Pattern) bool {
	return slices.ContainsFunc(p.Hosts, func(host hostport.Pattern) bool { return host.Covers(target) })
}

func (p *Proxy) connect(ctx context.Context, address string) (net.Conn, error) {
	if p.dial != nil {
		return p.dial(ctx, "tcp", address)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
}

// cloudMetadata are the metadata services that are not on link-local addresses.
var cloudMetadata = []string{"fd00:ec2::254", "fd20:ce::254", "100.100.100.200"}

// isLocal reports whether an address leads to this machine or its link. Whoever owns a granted name can point it there.
func isLocal(addr netip.Addr) bool {
	addr = addr.Unmap()
	return !addr.IsGlobalUnicast() || addr.Is4() && addr.As4()[0] == 0 || slices.Contains(cloudMetadata, addr.String())
}

// open connects to a target, or to the upstream proxy that leads there, which it then returns too.
func (p *Proxy) open(ctx context.Context, scheme string, target hostport.Pattern) (net.Conn, *url.URL, error) {
	if target.Addr.IsValid() {
		conn, err := p.Dial(ctx, netip.AddrPortFrom(target.Addr, target.Port))
		return conn, nil, err
	}
	if target.IsLocalName() {
		p.Refused(target, hostport.Pattern{Addr: netip.AddrFrom4([4]byte{127, 0, 0, 1}), Port: target.Port})
		return nil, nil, ErrRefused
	}
	// A name that is not granted is not looked up, since the question alone could carry data out.
	if !p.grants(target) {
		p.Refused(target, target)
		return nil, nil, ErrRefused
	}
	upstream, err := p.Upstream.ProxyFunc()(&url.URL{Scheme: scheme, Host: target.String()})
	if err != nil || upstream != nil && upstream.Scheme != "http" {
		return nil, nil, errors.New("the user's own proxy is not an http:// one")
	}
	addresses, err := p.resolve(ctx, target.Name, upstream != nil)
	if i := slices.IndexFunc(addresses, isLocal); i >= 0 {
		p.Refused(target, hostport.Pattern{Addr: addresses[i].Unmap().WithZone(""), Port: target.Port})
		return nil, nil, ErrRefused
	}
	if upstream != nil {
		conn, err := p.connect(ctx, withPort(upstream))
		return conn, upstream, err
	}
	if err != nil {
		return nil, nil, err
	}
	conn, err := p.connectAny(ctx, addresses, target.Port)
	return conn, nil, err
}

func (p *Proxy) resolve(ctx context.Context, name string, briefly bool) ([]netip.Addr, error) {
	timeout, lookup := dialTimeout, p.lookup
	if briefly {
		timeout = lookupTimeout
	}
	if lookup == nil {
		lookup = net.DefaultResolver.LookupNetIP
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return lookup(ctx, "ip", name)
}

// connectAny dials the very addresses that were checked, so a second answer for the name changes nothing.
func (p *Proxy) connectAny(ctx context.Context, addresses []netip.Addr, port uint16) (conn net.Conn, err error) {
	err = errors.New("the name has no address")
	for _, addr := range addresses {
		// Each gets a share of the time, as one family may be unreachable.
		attempt, cancel := context.WithTimeout(ctx, dialTimeout/time.Duration(min(len(addresses), 10)))
		conn, err = p.connect(attempt, netip.AddrPortFrom(addr.Unmap(), port).String())
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

// Serve answers one client, and closes its connection.
func (p *Proxy) Serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	from := bufio.NewReader(client)
	request, err := readRequest(from)
	if err != nil {
		answer(client, "400 Bad Request", err)
		return
	}
	server, upstream, err := p.open(ctx, request.scheme(), request.target)
	if errors.Is(err, ErrRefused) {
		answer(client, "403 Forbidden", err)
		return
	}
	if err != nil {
		answer(client, "502 Bad Gateway", err)
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if request.isTunnel() {
		tunnel(client, from, server, request.target, upstream)
		return
	}
	go func() {
		// Whatever follows the request is dropped: an upstream proxy would take it for a request to any host.
		if request.forward(server, from, upstream) != nil {
			_ = server.Close()
		}
	}()
	_, _ = io.Copy(client, server)
}

func tunnel(client net.Conn, from io.Reader, server net.Conn, target hostport.Pattern, upstream *url.URL) {
	back := bufio.NewReader(server)
	if upstream != nil {
		fmt.Fprintf(server, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", target, authorization(upstream))
		status, _, err := readHead(back)
		// After a refusal the connection still leads to the upstream proxy, so the client must not get it.
		if _, code, _ := strings.Cut(status, " "); err != nil || !strings.HasPrefix(code, "2") {
			answer(client, "502 Bad Gateway", fmt.Errorf("the user's own proxy answered %q", status))
			return
		}
	}
	fmt.Fprint(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, from)
		closeWrite(server)
	}()
	_, _ = io.Copy(client, back)
}

func closeWrite(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
}

// answer ends a request. The model may read the text, so it does not say how to get a grant.
func answer(client net.Conn, status string, why error) {
	body := why.Error() + "\n"
	fmt.Fprintf(client, "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		status, len(body), body)
	// Closing with a request still unread would reset the connection, and lose the answer.
	closeWrite(client)
	_ = client.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, client)
}
