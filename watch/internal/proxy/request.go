package proxy

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/internal/hostport"
)

// maxHead bounds a request's first line and headers.
const maxHead = 64 << 10

var errMalformed = errors.New("this is not a request that the sandbox's proxy can pass on")

// request is the head of a client's request.
type request struct {
	method string
	target hostport.Pattern
	// url is nil for a tunnel.
	url *url.URL
	// headers are those that are passed on as they are.
	headers []string
	length  int64
	chunked bool
}

func (r *request) isTunnel() bool { return r.url == nil }

func (r *request) scheme() string {
	if r.isTunnel() && r.target.Port != 80 {
		return "https"
	}
	return "http"
}

// readLine returns one line, and takes its length from budget.
func readLine(from *bufio.Reader, budget *int) (string, error) {
	var line []byte
	for more := true; more; {
		part, isPrefix, err := from.ReadLine()
		if *budget -= len(part) + 1; err != nil || *budget < 0 {
			return "", cmp.Or(err, fmt.Errorf("the headers are larger than the limit of %d KiB", maxHead>>10))
		}
		line, more = append(line, part...), isPrefix
	}
	// The next reader might end a line at a control character where we did not.
	if strings.ContainsFunc(string(line), func(r rune) bool { return r < ' ' && r != '\t' }) {
		return "", errMalformed
	}
	return string(line), nil
}

func readHead(from *bufio.Reader) (first string, headers []string, err error) {
	budget := maxHead
	first, err = readLine(from, &budget)
	for line := first; err == nil && line != ""; {
		if line, err = readLine(from, &budget); line != "" {
			headers = append(headers, line)
		}
	}
	return first, headers, err
}

func isToken(text string) bool {
	return text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

func readRequest(from *bufio.Reader) (*request, error) {
	first, headers, err := readHead(from)
	if err != nil {
		return nil, err
	}
	words := strings.Split(first, " ")
	if len(words) != 3 || !isToken(words[0]) {
		return nil, errMalformed
	}
	r, address := &request{method: words[0], length: -1}, words[1]
	if !strings.EqualFold(r.method, "CONNECT") {
		if r.url, err = url.Parse(address); err != nil || r.url.Scheme != "http" {
			return nil, errMalformed
		}
		address = withPort(r.url)
	}
	if r.target, err = hostport.Parse(address); err != nil || r.target.Port == 0 || strings.HasPrefix(r.target.Name, "*") {
		return nil, errMalformed
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		isFramed := r.chunked || r.length >= 0
		switch name, value = strings.ToLower(name), strings.TrimSpace(value); name {
		case "content-length":
			if r.length, err = strconv.ParseInt(value, 10, 64); err != nil || r.length < 0 || isFramed {
				return nil, errMalformed
			}
		case "transfer-encoding":
			if r.chunked = true; !strings.EqualFold(value, "chunked") || isFramed {
				return nil, errMalformed
			}
		case "host", "connection", "keep-alive", "upgrade", "proxy-connection", "proxy-authorization":
		default:
			if !isToken(name) {
				return nil, errMalformed
			}
			r.headers = append(r.headers, header+"\r\n")
		}
	}
	return r, nil
}

func withPort(address *url.URL) string {
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "80"))
}

// forward sends a plain request and exactly its body. It writes the target and the framing itself.
func (r *request) forward(to io.Writer, body *bufio.Reader, upstream *url.URL) error {
	host, resource, added := strings.TrimSuffix(r.target.String(), ":80"), r.url.RequestURI(), "Connection: close\r\n"
	if upstream != nil {
		resource, added = "http://"+host+resource, added+authorization(upstream)
	}
	if r.chunked {
		added += "Transfer-Encoding: chunked\r\n"
	} else if r.length >= 0 {
		added += fmt.Sprintf("Content-Length: %d\r\n", r.length)
	}
	_, err := fmt.Fprintf(to, "%s %s HTTP/1.1\r\nHost: %s\r\n%s%s\r\n", r.method, resource, host, added, strings.Join(r.headers, ""))
	if err != nil {
		return err
	}
	if r.chunked {
		return copyChunks(to, body)
	}
	_, err = io.CopyN(to, body, max(r.length, 0))
	return err
}

// copyChunks copies a chunked body, without its extensions and trailers.
func copyChunks(to io.Writer, from *bufio.Reader) error {
	for {
		budget := maxHead
		line, err := readLine(from, &budget)
		digits, _, _ := strings.Cut(line, ";")
		size, bad := strconv.ParseUint(strings.TrimSpace(digits), 16, 62)
		if err != nil || bad != nil {
			return errMalformed
		}
		fmt.Fprintf(to, "%x\r\n", size)
		if _, err := io.CopyN(to, from, int64(size)); err != nil {
			return err
		}
		if _, err := io.WriteString(to, "\r\n"); err != nil || size == 0 {
			return err
		}
		if end, err := readLine(from, &budget); err != nil || end != "" {
			return errMalformed
		}
	}
}

// authorization is the header for the user's own proxy, or "". The confined program never sees it.
func authorization(upstream *url.URL) string {
	if upstream.User == nil {
		return ""
	}
	password, _ := upstream.User.Password()
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(upstream.User.Username()+":"+password)) + "\r\n"
}
