package resolve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/lockfile"
)

func (s *Supplier) resolvePython(ctx context.Context, scratch string, launch lockfile.Launch, pin *lockfile.Pin) error {
	return s.resolvePythonTree(ctx, scratch, []string{launch.String()}, launch.With, pin)
}

// requirement rewrites uv's "name@version" as a standard requirement.
func requirement(spec string) string {
	return strings.Replace(strings.TrimSuffix(spec, "@latest"), "@", "==", 1)
}

func writeRequirements(scratch, file string, specs []string) error {
	var text strings.Builder
	for _, spec := range specs {
		text.WriteString(requirement(spec) + "\n")
	}
	return os.WriteFile(filepath.Join(scratch, file), []byte(text.String()), 0o600)
}

// resolvePythonTree takes wheels only, because building a source release runs its code.
func (s *Supplier) resolvePythonTree(ctx context.Context, scratch string, wanted, with []string, pin *lockfile.Pin) error {
	if err := writeRequirements(scratch, "requirements.in", slices.Concat(wanted, with)); err != nil {
		return err
	}
	args := []string{"pip", "compile", "requirements.in", "--format", "pylock.toml", "--only-binary", ":all:", "--refresh", "--no-progress"}
	if pin.Python != "" {
		args = append(args, "--python-version", pin.Python)
	}
	out, err := s.run(ctx, scratch, nil, "uv", append(args, "--universal")...)
	if err != nil && strings.Contains(err.Error(), "No solution") {
		// A dependency for some other system may have no wheel.
		out, err = s.run(ctx, scratch, nil, "uv", args...)
	}
	if err != nil {
		return err
	}
	var lock struct {
		Packages []struct {
			Name, Version, Marker string
			Wheels                []struct {
				Uploaded time.Time `toml:"upload-time"`
				Hashes   struct{ SHA256 string }
			}
		}
	}
	if err := decode.TOML(out, &lock, decode.MaxListValues); err != nil {
		return fmt.Errorf("cannot read uv's answer: %w", err)
	}
	for _, found := range lock.Packages {
		member := lockfile.Package{Name: found.Name, Version: found.Version, Marker: found.Marker}
		for _, wheel := range found.Wheels {
			if wheel.Hashes.SHA256 != "" {
				member.Digests = append(member.Digests, "sha256:"+wheel.Hashes.SHA256)
			}
		}
		if len(member.Digests) == 0 {
			return fmt.Errorf("the index gives no wheel with a SHA-256 hash for %s %s", found.Name, found.Version)
		}
		slices.Sort(member.Digests)
		pin.Packages = append(pin.Packages, member)
		if pin.Ecosystem == lockfile.PyPI && found.Name == pin.Name {
			pin.Version, pin.Published = found.Version, found.Wheels[0].Uploaded
		}
	}
	return nil
}

// projectRequirements reads what a source tree needs to be built and run, without building it.
func (s *Supplier) projectRequirements(ctx context.Context, scratch, commit string, extras []string) ([]string, error) {
	data, err := s.readCommitted(ctx, scratch, commit, "pyproject.toml")
	if err != nil {
		return nil, fmt.Errorf("its dependencies cannot be known without running it: %w", err)
	}
	var manifest struct {
		Project struct {
			Name         string
			Dependencies []string
			Optional     map[string][]string `toml:"optional-dependencies"`
			Dynamic      []string
		}
		Build struct{ Requires []string } `toml:"build-system"`
	}
	if err := decode.TOML(data, &manifest, decode.MaxValues); err != nil {
		return nil, fmt.Errorf("cannot read its pyproject.toml: %w", err)
	}
	if manifest.Project.Name == "" || slices.Contains(manifest.Project.Dynamic, "dependencies") {
		return nil, errors.New("its dependencies cannot be known without running it: pyproject.toml does not list them")
	}
	if manifest.Build.Requires == nil {
		manifest.Build.Requires = []string{"setuptools"}
	}
	wanted := slices.Concat(manifest.Project.Dependencies, manifest.Build.Requires)
	for name, group := range manifest.Project.Optional {
		if slices.Contains(extras, strings.ReplaceAll(strings.ToLower(name), "_", "-")) {
			wanted = append(wanted, group...)
		}
	}
	for _, spec := range wanted {
		if spec = strings.TrimSpace(spec); spec == "" || strings.ContainsAny(spec, "@/\\\r\n$") || strings.ContainsAny(spec[:1], "-.") || strings.Contains(spec, " -") {
			return nil, fmt.Errorf("its dependency %q does not come from the index", spec)
		}
	}
	return wanted, nil
}
