package listfile

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// entry uses pointers, since an empty string that was written must not pass for one that was left out.
type entry struct {
	Package   *string `toml:"package"`
	URL       *string `toml:"url"`
	Digest    *string `toml:"digest"`
	Setting   *string `toml:"setting"`
	Versions  *string `toml:"versions"`
	Publisher *struct {
		Identity string `toml:"identity"`
		Issuer   string `toml:"issuer"`
	} `toml:"publisher"`
	Value      any               `toml:"value"`
	Preapprove bool              `toml:"preapprove"`
	Args       []string          `toml:"args"`
	Env        []string          `toml:"env"`
	Reason     string            `toml:"reason"`
	Groups     *[]string         `toml:"groups"`
	Expires    any               `toml:"expires"`
	Except     *exception        `toml:"except"`
	Grants     *liststore.Grants `toml:"grants"`
}

type rangeKey struct {
	text string
	deny bool
}

// compiler remembers ranges, which long lists repeat.
type compiler struct{ ranges map[rangeKey]*match.Range }

// compile completes out, once for each key that it is filed under. With an error it returns the key at fault.
func (c compiler) compile(e entry, out liststore.Entry) (entries []liststore.Entry, key string, err error) {
	subjects := slices.DeleteFunc([]*string{e.Package, e.URL, e.Digest, e.Setting}, func(s *string) bool { return s == nil })
	switch {
	case len(subjects) != 1:
		return nil, "", errors.New("it must have exactly one of package, url, digest and setting")
	case e.Package == nil && e.Versions != nil:
		return nil, "versions", errors.New("versions goes only with package")
	case e.Package == nil && e.Publisher != nil:
		return nil, "publisher", errors.New("publisher goes only with package")
	case e.Package == nil && len(e.Args) > 0:
		return nil, "args", errors.New("args goes only with package")
	case e.Package == nil && e.URL == nil && len(e.Env) > 0:
		return nil, "env", errors.New("env goes only with package or url")
	case e.Setting == nil && e.Value != nil:
		return nil, "value", errors.New("value goes only with setting")
	case out.Deny && (e.Preapprove || e.Args != nil || e.Env != nil):
		return nil, "", errors.New("a deny cannot have preapprove, args or env")
	}
	if key, err := e.fleetKeys(&out); err != nil {
		return nil, key, err
	}
	out.Reason = oneLine(e.Reason)
	if e.Preapprove {
		out.Preapprove, out.Args, out.Env = true, e.Args, slices.Compact(slices.Sorted(slices.Values(e.Env)))
	}
	switch {
	case e.Package != nil:
		return c.compilePackage(e, out)
	case e.URL != nil:
		key, out.Name = "url", *e.URL
		var host string
		host, err = match.EntryHost(*e.URL)
		out.Key = liststore.URLKey(host)
	case e.Digest != nil:
		key, out.Key = "digest", liststore.DigestKey(*e.Digest)
		err = checkDigest(*e.Digest, out.Deny)
	default:
		key = "setting"
		err = compileSetting(e, &out)
	}
	if err != nil {
		return nil, key, fmt.Errorf("%s %q: %w", key, *subjects[0], err)
	}
	return []liststore.Entry{out}, "", nil
}

func isSHA256(digest string) bool {
	text, found := strings.CutPrefix(strings.ToLower(digest), "sha256:")
	sum, err := hex.DecodeString(text)
	return found && err == nil && len(sum) == 32
}

func checkDigest(digest string, deny bool) error {
	if isSHA256(digest) {
		return nil
	}
	if !deny {
		return errors.New("it must be an item's digest: sha256: and 64 hexadecimal digits, as `trust check --json` prints it")
	}
	for prefix, size := range map[string]int{"sha512-": 64, "h1:": 32} {
		text, found := strings.CutPrefix(digest, prefix)
		if sum, err := base64.StdEncoding.DecodeString(text); found && err == nil && base64.StdEncoding.EncodeToString(sum) == text && len(sum) == size {
			return nil
		}
	}
	return errors.New("it must be sha256: and 64 hexadecimal digits, an npm sha512- integrity value, or a Go h1: hash")
}

func compileSetting(e entry, out *liststore.Entry) error {
	agent, key, _ := strings.Cut(*e.Setting, ":")
	// A subscriber takes any agent's name, since the list may know agents that this version does not.
	if !liststore.ValidName(agent) || key == "" || key != strings.Trim(key, " .") || strings.ContainsFunc(key, unicode.IsControl) {
		return errors.New("it must be AGENT:KEY, with dots between the parts of KEY")
	}
	if len(key) > match.MaxName {
		return fmt.Errorf("its key is longer than the limit of %d bytes", match.MaxName)
	}
	out.Key, out.Name = liststore.SettingKey(agent, key), *e.Setting
	switch value := e.Value.(type) {
	case string, bool, int64, float64:
		out.Value = new(fmt.Sprint(value))
	case nil:
		if !out.Deny {
			return errors.New("an allow needs the value too")
		}
	default:
		return errors.New("its value must be one string, number or boolean; write an entry for each")
	}
	return nil
}

func (c compiler) compilePackage(e entry, out liststore.Entry) ([]liststore.Entry, string, error) {
	p, err := match.ParsePackageURL(*e.Package)
	if err == nil && p.Type == match.Docker && len(p.Digests) > 0 && !isSHA256(p.Digests[0]) {
		err = errors.New("an image's digest is sha256: and 64 hexadecimal digits")
	}
	if err != nil {
		return nil, "package", fmt.Errorf("package %q: %w", *e.Package, err)
	}
	out.Version, out.Content = p.Version, strings.Join(p.Digests, "")
	if e.Versions != nil {
		if out.Version+out.Content != "" {
			return nil, "versions", errors.New("it has a version in package and also versions; keep one")
		}
		out.Versions = oneLine(*e.Versions)
		if out.Range, err = c.compileRange(out.Versions, out.Deny); err != nil {
			return nil, "versions", fmt.Errorf("versions %q: %w", out.Versions, err)
		}
	}
	if e.Publisher != nil {
		out.Identity, out.Issuer = e.Publisher.Identity, e.Publisher.Issuer
		if out.Identity == "" || (out.Issuer == "") != strings.HasPrefix(out.Identity, liststore.KeyIdentity) {
			return nil, "publisher", errors.New("publisher needs an identity and an issuer, or only an identity of the form " + liststore.KeyIdentity + "HEX")
		}
	}
	normal := p.NormalName()
	spellings := []string{normal}
	if p.Type == match.Docker {
		spellings = imageSpellings(normal)
	}
	var entries []liststore.Entry
	for _, spelling := range spellings {
		if out.Key, out.Name = liststore.PackageKey(p.Type, spelling), normal; out.Key == p.Type+"/"+normal {
			out.Name = ""
		}
		entries = append(entries, out)
	}
	return entries, "", nil
}

func (c compiler) compileRange(text string, deny bool) (*match.Range, error) {
	// To the range parser, * leaves out 0.0.0-anything. A deny of everything must not.
	if deny && text == "*" {
		return nil, nil
	}
	key := rangeKey{text, deny}
	if c.ranges[key] == nil {
		compiled, err := compileRange(text, deny)
		if err != nil {
			return nil, err
		}
		c.ranges[key] = compiled
	}
	return c.ranges[key], nil
}

// imageSpellings lists every name that reaches an image. Only the default registry has more than one.
func imageSpellings(image string) []string {
	domain := strings.TrimPrefix(name.DefaultRegistry, "index.")
	hosts := []string{"", name.DefaultRegistry + "/", domain + "/", "registry-1." + domain + "/"}
	if host, rest, found := strings.Cut(image, "/"); found && (strings.ContainsAny(host, ".:") || host == "localhost") {
		if !slices.Contains(hosts, host+"/") {
			return []string{image}
		}
		image = rest
	}
	paths := []string{image}
	if short := strings.TrimPrefix(image, "library/"); !strings.Contains(short, "/") && short != "*" {
		paths = []string{short, "library/" + short}
	}
	var spellings []string
	for _, host := range hosts {
		for _, path := range paths {
			spellings = append(spellings, host+path)
		}
	}
	return spellings
}
