package resolve

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/lockfile"
)

// CheckRegistries fails if settings ask for any of a pin's packages from a registry that is not the user's own.
func (s *Supplier) CheckRegistries(ctx context.Context, pin lockfile.Pin, asked []lockfile.Registry) error {
	if len(asked) == 0 {
		return nil
	}
	if i := slices.IndexFunc(asked, func(r lockfile.Registry) bool { return r.URL == "" }); i >= 0 {
		return fmt.Errorf("%s may name another registry, and cannot be read", asked[i].Setting)
	}
	// A setting that passes on a variable which the user has not set asks for nothing.
	asked = slices.DeleteFunc(slices.Clone(asked), func(r lockfile.Registry) bool { return s.canonicalURL(r.URL) == "" })
	scratch, remove, err := s.scratch()
	if err != nil {
		return err
	}
	defer remove()
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if pin.PackageEcosystem() == lockfile.PyPI {
		return s.checkIndexes(ctx, scratch, asked)
	}
	return s.checkNPMRegistries(ctx, scratch, pin, asked)
}

func (s *Supplier) checkNPMRegistries(ctx context.Context, scratch string, pin lockfile.Pin, asked []lockfile.Registry) error {
	settings, err := s.npmConfig(ctx, scratch)
	if err != nil {
		return err
	}
	// A project that writes out npm's own default means the public packages, which a user's mirror serves too.
	public := func() string {
		s.publicOnce.Do(func() {
			out, _ := s.scrubbed().npm(ctx, scratch, "config", "get", "registry",
				"--userconfig="+filepath.Join(scratch, "no-user"), "--globalconfig="+filepath.Join(scratch, "no-global"))
			s.npmDefault = s.canonicalURL(string(out))
		})
		return s.npmDefault
	}
	// The pin's own name stands for its packages before they are known, and for a repository's.
	names := []string{pin.Name}
	for _, member := range pin.Packages {
		names = append(names, member.Name)
	}
	for _, name := range names {
		scope := scopeOf(name)
		ownScoped := settings.text(scope + ":registry")
		scoped := scope != "" && (ownScoped != "" ||
			slices.ContainsFunc(asked, func(r lockfile.Registry) bool { return r.Scope == scope }))
		for _, registry := range asked {
			if scoped && registry.Scope != scope || !scoped && registry.Scope != "" {
				continue
			}
			wanted := s.canonicalURL(registry.URL)
			if wanted == s.canonicalURL(settings.registry(name)) || ownScoped == "" && wanted == public() {
				continue
			}
			setting := strings.TrimPrefix(registry.Scope+":registry", ":")
			return otherRegistry(registry, "npm", "`"+safetext.Command("npm", "config", "set", setting, registry.URL)+"`")
		}
	}
	return nil
}

func (s *Supplier) checkIndexes(ctx context.Context, scratch string, asked []lockfile.Registry) error {
	indexes, links, err := s.pythonIndexes(ctx, scratch)
	if err != nil {
		return err
	}
	public := sync.OnceValue(func() []string {
		indexes, _, _ := s.scrubbed().pythonIndexes(ctx, scratch, "--no-config")
		return indexes
	})
	for _, registry := range asked {
		same := func(address string) bool { return s.canonicalURL(address) == s.canonicalURL(registry.URL) }
		if !slices.ContainsFunc(slices.Concat(indexes, links), same) && !slices.ContainsFunc(public(), same) {
			return otherRegistry(registry, "uv", fmt.Sprintf("`[[index]]` and `url = %q` in ~/.config/uv/uv.toml", registry.URL))
		}
	}
	return nil
}

func otherRegistry(registry lockfile.Registry, tool, how string) error {
	return fmt.Errorf("%s asks for the registry %s, which is not in your own %s settings, and the same name may mean another "+
		"package in yours; if you trust it, add it with %s, then run `trust review --update-pins`",
		registry.Setting, registry.URL, tool, how)
}

func scopeOf(name string) string {
	if scope, _, scoped := strings.Cut(name, "/"); scoped && strings.HasPrefix(scope, "@") {
		return scope
	}
	return ""
}

// canonicalURL gives the spellings of one address the same text. It expands the user's variables, so the
// result is only for comparing.
func (s *Supplier) canonicalURL(address string) string {
	address = os.Expand(strings.NewReplacer("${env:", "${", "{env:", "${").Replace(address), func(name string) string {
		name, fallback, _ := strings.Cut(name, ":-")
		return cmp.Or(safeenv.Get(s.env, strings.TrimSuffix(name, "?")), fallback)
	})
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return strings.TrimPrefix(address, "file://")
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Host), map[string]string{"https": ":443", "http": ":80"}[parsed.Scheme])
	return parsed.Scheme + "://" + host + parsed.Path
}
