package listfile

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// The keys that schema 2 added, for lists that a fleet follows.

const (
	maxNextKeys = 16
	// maxValues bounds an entry's groups, and each kind of its grants.
	maxValues = 256
)

type exception struct {
	Groups *[]string `toml:"groups"`
	Until  any       `toml:"until"`
}

// moment reads a date, which starts at 00:00 UTC, or a time with its zone.
func moment(key string, value any) (when time.Time, err error) {
	switch value := value.(type) {
	case time.Time:
		when = value.UTC()
	case toml.LocalDate:
		when = value.AsTime(time.UTC)
	}
	if when.IsZero() || when.Year() < 0 || when.Year() > 9999 {
		err = fmt.Errorf("%s must be a date, or a time with its zone such as 2027-03-01T00:00:00Z, without quotes", key)
	}
	return when, err
}

// fleetKeys completes the list. With an error it returns the key at fault.
func (d document) fleetKeys(list *List) (string, error) {
	if d.MaxAge != nil {
		age, err := time.ParseDuration(*d.MaxAge)
		if err != nil || age < time.Second {
			return "max_age", errors.New(`max_age must be a duration of a second or more, such as "72h" or "90m"; the longest unit is h`)
		}
		list.MaxAgeSeconds = int64(age / time.Second)
	}
	for _, quality := range d.Require {
		if quality != liststore.Pinned && quality != liststore.Confined {
			return "require", errors.New(`require may hold only "pinned" and "confined"`)
		}
	}
	list.Require = slices.Compact(slices.Sorted(slices.Values(d.Require)))
	if len(d.NextKeys) > maxNextKeys {
		return "next_keys", fmt.Errorf("next_keys has more than the limit of %d keys", maxNextKeys)
	}
	for i, text := range d.NextKeys {
		key, ok := publicKey(text)
		if !ok {
			return "next_keys", fmt.Errorf("next_keys: entry %d must be one public key in PEM, such as the text of cosign.pub", i+1)
		}
		list.NextKeys = append(list.NextKeys, key)
	}
	return "", nil
}

// publicKey returns a key in the usual layout, however its lines were indented or joined in the list.
func publicKey(text string) (string, bool) {
	body, begins := strings.CutPrefix(strings.TrimSpace(text), "-----BEGIN PUBLIC KEY-----")
	body, ends := strings.CutSuffix(body, "-----END PUBLIC KEY-----")
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
	if err == nil {
		_, err = x509.ParsePKIXPublicKey(der)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), begins && ends && err == nil
}

// fleetKeys completes the entry. With an error it returns the key at fault.
func (e entry) fleetKeys(out *liststore.Entry) (key string, err error) {
	if out.Groups, err = groupNames(e.Groups); err != nil {
		return "groups", err
	}
	if e.Expires != nil {
		if out.Expires, err = moment("expires", e.Expires); err != nil {
			return "expires", err
		}
	}
	switch {
	case e.Except != nil && !out.Deny:
		return "except", errors.New("except goes only with a deny; limit an allow with groups and expires")
	case e.Except != nil:
		if out.Except, err = e.Except.compile(); err != nil {
			return "except", fmt.Errorf("except: %w", err)
		}
	}
	switch {
	case e.Grants != nil && (out.Deny || e.Package == nil && e.Digest == nil):
		return "grants", errors.New("grants goes only with an allow of a package or a digest")
	case e.Grants != nil:
		out.Grants = e.Grants
		return "grants", checkGrants(*e.Grants)
	}
	return "", nil
}

func (e exception) compile() (out *liststore.Exception, err error) {
	if e.Groups == nil && e.Until == nil {
		return nil, errors.New("it needs groups, until or both")
	}
	out = &liststore.Exception{}
	if out.Groups, err = groupNames(e.Groups); err == nil && e.Until != nil {
		out.Until, err = moment("until", e.Until)
	}
	return out, err
}

func groupNames(groups *[]string) ([]string, error) {
	switch {
	case groups == nil:
		return nil, nil
	case len(*groups) == 0:
		// It could mean nobody or everybody.
		return nil, errors.New("groups is empty; name one, or leave it out to mean every machine")
	case len(*groups) > maxValues:
		return nil, fmt.Errorf("groups has more than the limit of %d names", maxValues)
	}
	for _, name := range *groups {
		if !liststore.ValidName(name) {
			return nil, fmt.Errorf("the group %q must be 1 to 64 letters, digits, dots, hyphens or underscores", name)
		}
	}
	return *groups, nil
}

func checkGrants(g liststore.Grants) error {
	isPath := func(path string) bool { return !strings.ContainsFunc(path, unicode.IsControl) }
	for _, kind := range []struct {
		key, want string
		values    []string
		valid     func(string) bool
	}{
		{"read", "a path", g.Read, isPath},
		{"write", "a path", g.Write, isPath},
		{"hosts", `HOST, HOST:PORT or "any"`, g.Hosts, func(host string) bool { return match.ConsistsOf(host, "-._:[]") }},
		{"env", "a variable's name", g.Env, func(name string) bool { return match.ConsistsOf(name, "_") }},
	} {
		if len(kind.values) > maxValues {
			return fmt.Errorf("grants.%s has more than the limit of %d values", kind.key, maxValues)
		}
		for _, value := range kind.values {
			if value == "" || !kind.valid(value) {
				return fmt.Errorf("grants.%s: %q is not %s", kind.key, value, kind.want)
			}
		}
	}
	return nil
}
