package match

import (
	"errors"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Address is a URL as a browser-style parser reads it, which is how most agents do.
type Address struct {
	Host         string
	scheme, port string
	// path is still percent-encoded, and tail is the query and fragment.
	path, tail string
	// odd is set when parsers may differ on the address, or a variable completes it.
	odd bool
}

// variableMarks start a substitution in one agent or another: $X, ${X} and {env:X}.
const variableMarks = "${"

// ParseAddress reports false when it cannot tell which host the URL reaches.
func ParseAddress(raw string) (Address, bool) {
	text := strings.Map(func(r rune) rune {
		switch r {
		case '\t', '\n', '\r':
			return -1
		case '\\':
			return '/'
		}
		return r
	}, strings.TrimFunc(raw, func(r rune) bool { return r <= ' ' }))
	scheme, rest, _ := strings.Cut(text, ":")
	a := Address{scheme: strings.ToLower(scheme)}
	if !slices.Contains([]string{"https", "http", "wss", "ws"}, a.scheme) {
		return Address{}, false
	}
	authority := strings.TrimLeft(rest, "/")
	a.odd = text != raw || len(rest)-len(authority) != 2
	if end := strings.IndexAny(authority, "?#"); end >= 0 {
		authority, a.tail = authority[:end], authority[end:]
	}
	authority, a.path, _ = strings.Cut(authority, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		if strings.ContainsAny(authority[:at], variableMarks) {
			return Address{}, false // its value could hold a slash, and so the real host
		}
		authority, a.odd = authority[at+1:], true
	}
	colon := strings.IndexByte(authority, ':')
	if strings.HasPrefix(authority, "[") {
		colon = strings.Index(authority, "]:") + 1
	}
	if colon > 0 {
		authority, a.port = authority[:colon], authority[colon+1:]
	}
	a.odd = a.odd || strings.ContainsAny(a.port+a.path, variableMarks)
	if port, err := strconv.ParseUint(a.port, 10, 16); err == nil {
		a.port = strconv.FormatUint(port, 10)
	} else if a.port != "" && !strings.ContainsAny(a.port, variableMarks) {
		return Address{}, false
	}
	if a.port == "" {
		a.port = "80"
		if a.scheme == "https" || a.scheme == "wss" {
			a.port = "443"
		}
	}
	a.Host = normalHost(authority)
	return a, a.Host != ""
}

// normalHost gives each host one spelling. It is empty for one that is not plain ASCII.
func normalHost(host string) string {
	if inner, found := strings.CutPrefix(host, "["); found {
		ip, err := netip.ParseAddr(strings.TrimSuffix(inner, "]"))
		switch {
		case err != nil:
			return ""
		case ip.Is4In6():
			return ip.Unmap().String()
		}
		return "[" + ip.WithZone("").String() + "]"
	}
	if host = Unescape(host); !ConsistsOf(host, "-._") {
		return ""
	}
	host = strings.TrimRight(strings.ToLower(host), ".")
	if ip, ok := parseLooseIPv4(host); ok {
		return ip.String()
	}
	return host
}

// parseLooseIPv4 reads the decimal, octal, hexadecimal and shortened forms that resolvers accept.
func parseLooseIPv4(host string) (netip.Addr, bool) {
	parts := strings.Split(host, ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var sum uint64
	for i, part := range parts {
		base, bits := 10, 8
		if digits, found := strings.CutPrefix(part, "0x"); found {
			base, part = 16, "0"+digits
		} else if strings.HasPrefix(part, "0") {
			base = 8
		}
		if i == len(parts)-1 {
			bits = 8 * (4 - i)
		}
		value, err := strconv.ParseUint(part, base, bits)
		if err != nil {
			return netip.Addr{}, false
		}
		sum = sum<<bits | value
	}
	return netip.AddrFrom4([4]byte{byte(sum >> 24), byte(sum >> 16), byte(sum >> 8), byte(sum)}), true
}

// Unescape decodes each valid %XX and leaves the rest, as servers do.
func Unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if value, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				out, i = append(out, byte(value)), i+2
				continue
			}
		}
		out = append(out, text[i])
	}
	return string(out)
}

// strictSegments is the path that a client sends: dot segments are resolved, and nothing else.
func strictSegments(encoded string) []string {
	var segments []string
	for segment := range strings.SplitSeq(encoded, "/") {
		switch segment = Unescape(segment); segment {
		case ".":
		case "..":
			segments = segments[:max(len(segments)-1, 0)]
		default:
			segments = append(segments, segment)
		}
	}
	return segments
}

// looseSegments is the path as the most lenient server reads it: decoded twice, with no ;parameters.
func looseSegments(encoded string) []string {
	segments := strings.Split(strings.ReplaceAll(Unescape(Unescape(encoded)), `\`, "/"), "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.FieldsFunc(path.Clean("/"+strings.Join(segments, "/")), func(r rune) bool { return r == '/' })
}

// readings are the paths that a server might take the address for.
func (a Address) readings() [][]string {
	sent := strictSegments(a.path)
	return [][]string{sent, looseSegments(a.path), looseSegments(strings.Join(sent, "/"))}
}

// SurelyWithin is the test for an allow: the same origin, and inside the path on every reading.
func (a Address) SurelyWithin(entry Address) bool {
	if a.odd || a.scheme != entry.scheme || a.Host != entry.Host || a.port != entry.port {
		return false
	}
	want := looseSegments(entry.path)
	return !slices.ContainsFunc(a.readings(), func(got []string) bool {
		return len(got) < len(want) || !slices.Equal(got[:len(want)], want)
	})
}

// PossiblyWithin is the test for a deny. It ignores the scheme, as one usually redirects to the other.
func (a Address) PossiblyWithin(entry Address) bool {
	usual := func(port string) bool { return port == "80" || port == "443" }
	samePort := a.port == entry.port || usual(a.port) && usual(entry.port) || !IsDigits(a.port)
	if a.Host != entry.Host || !samePort {
		return false
	}
	want := looseSegments(entry.path)
	return strings.ContainsAny(a.path, variableMarks) || slices.ContainsFunc(a.readings(), func(got []string) bool {
		return len(got) >= len(want) && slices.EqualFunc(got[:len(want)], want, strings.EqualFold)
	})
}

// EntryHost checks an entry's URL and returns its host.
func EntryHost(raw string) (string, error) {
	a, ok := ParseAddress(raw)
	switch {
	case !ok:
		return "", errors.New("it must be an http, https, ws or wss URL with an ASCII host (punycode for others) and no wildcard")
	case a.odd || strings.ContainsAny(a.path, "* "):
		return "", errors.New("it must be a plain URL, with no user name, variable, space or wildcard")
	case a.tail != "":
		return "", errors.New("it matches by origin and path, so it cannot have a query or fragment")
	}
	return a.Host, nil
}

// EntryURL cuts a server's URL down to the origin and path, as an entry holds it.
func EntryURL(raw string) (string, bool) {
	if end := strings.IndexAny(raw, "?#"); end >= 0 {
		raw = raw[:end]
	}
	_, err := EntryHost(raw)
	return raw, err == nil
}

// WithDefaults replaces each ${NAME:-DEFAULT} by its default.
func WithDefaults(text string) string {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		inner, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return out.String() + text
		}
		_, value, found := strings.Cut(inner, ":-")
		if !found {
			value = "${" + inner + "}"
		}
		out.WriteString(before + value)
		text = after
	}
}

// MentionedURLs finds the web addresses in an argument, a command line or a value.
func MentionedURLs(text string) []string {
	if !strings.Contains(text, ":") {
		return nil
	}
	var urls []string
	// A < is kept, as it starts the fingerprint of a password.
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`|&(),=", r) }) {
		if !strings.Contains(word, ":<") {
			word, _, _ = strings.Cut(word, ">")
		}
		word = strings.TrimRight(word, ";")
		// Folding only ASCII keeps the offsets.
		lower := []byte(word)
		for i, c := range lower {
			if 'A' <= c && c <= 'Z' {
				lower[i] = c + 'a' - 'A'
			}
		}
		for _, scheme := range []string{"https:", "http:", "wss:", "ws:"} {
			if start := strings.Index(string(lower), scheme); start >= 0 {
				urls = append(urls, word[start:])
			}
		}
	}
	return urls
}
