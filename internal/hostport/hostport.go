// Package hostport reads and matches patterns of the form HOST[:PORT].
package hostport

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// Pattern is a name, the subdomains of a name, or an address, with one port or all.
type Pattern struct {
	// Name is in lower case, and may begin with "*.". It is empty if Addr is set.
	Name string
	Addr netip.Addr
	// Port is 0 for all ports.
	Port uint16
}

// Parse reads a pattern such as docs.example.com, *.example.com:443, 127.0.0.1:5432 or [::1]:5432.
func Parse(text string) (Pattern, error) {
	bad := fmt.Errorf("%q is not a host; write it as docs.example.com, *.example.com:443 or 127.0.0.1:5432", text)
	var p Pattern
	host := text
	if i := strings.LastIndexByte(text, ':'); i >= 0 && (strings.Count(text, ":") == 1 || strings.HasSuffix(text[:i], "]")) {
		port, err := strconv.ParseUint(text[i+1:], 10, 16)
		if err != nil || port == 0 {
			return Pattern{}, bad
		}
		host, p.Port = text[:i], uint16(port)
	}
	if addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")); err == nil && addr.Zone() == "" {
		p.Addr = addr.Unmap()
		return p, nil
	}
	if !isName(strings.TrimSuffix(strings.TrimPrefix(host, "*."), ".")) {
		return Pattern{}, bad
	}
	p.Name = strings.ToLower(strings.TrimSuffix(host, "."))
	return p, nil
}

func isName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 || label[0] == '-' || strings.Trim(label, letters+"0123456789-_") != "" {
			return false
		}
	}
	// Resolvers take 127.1 and 0x7f000001 for addresses.
	return len(name) <= 253 && strings.Contains(letters, labels[len(labels)-1][:1])
}

// Host is the pattern without its port.
func (p Pattern) Host() string {
	if p.Addr.IsValid() {
		return p.Addr.String()
	}
	return p.Name
}

// String is the form that Parse reads.
func (p Pattern) String() string {
	switch {
	case p.Port == 0:
		return p.Host()
	case p.Addr.IsValid():
		return netip.AddrPortFrom(p.Addr, p.Port).String()
	}
	return fmt.Sprintf("%s:%d", p.Name, p.Port)
}

// Covers reports whether all that other stands for is within p. *.example.com does not cover example.com.
func (p Pattern) Covers(other Pattern) bool {
	if p.Port != 0 && p.Port != other.Port {
		return false
	}
	if domain, ok := strings.CutPrefix(p.Name, "*"); ok {
		return strings.HasSuffix(other.Name, domain)
	}
	return p.Name == other.Name && p.Addr == other.Addr
}

// IsLocalName reports whether the name is one that always means this machine.
func (p Pattern) IsLocalName() bool {
	return p.Name == "localhost" || strings.HasSuffix(p.Name, ".localhost")
}
