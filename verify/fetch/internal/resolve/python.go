package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/lockfile"
)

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

// pythonLock is the part of pylock.toml that a pin needs.
type pythonLock struct{ Packages []pythonRelease }

type pythonRelease struct {
	Name, Version, Marker string
	Wheels                []struct {
		Uploaded time.Time `toml:"upload-time"`
		Hashes   struct{ SHA256 string }
	}
}

// published is the date of the newest wheel, since one can be added to an old release. It is zero if any has none.
func (r pythonRelease) published() (latest time.Time) {
	for _, wheel := range r.Wheels {
		if wheel.Uploaded.IsZero() {
			return time.Time{}
		} else if wheel.Uploaded.After(latest) {
			latest = wheel.Uploaded
		}
	}
	return latest
}

// release returns the last of a package's releases in the tree, which for uv is the newest.
func (l pythonLock) release(name string) (found pythonRelease) {
	for _, release := range l.Packages {
		if release.Name == name {
			found = release
		}
	}
	return found
}

// withPython runs try with the Python that was asked for. Where none was, it starts with the default one and, as
// uvx does, moves to a later one when a package says that it needs that. The argument of try is the least version.
func withPython(asked string, try func(least string) error) error {
	const maxTries = 4
	least := ""
	for tries := 1; ; tries++ {
		err := try(least)
		needed := neededPython(err)
		if asked != "" || needed == "" || needed == least || tries == maxTries {
			return err
		}
		least = needed
	}
}

// neededPython returns the least Python that uv says a package needs, if that is why it failed.
func neededPython(err error) string {
	return firstGroup(`(?:does not satisfy|requires) Python ?(?:>=|==|~=|>) ?(\d+(?:\.\d+)+)`, saidBy(err))
}

// lockPython takes wheels only, because building a source release runs its code.
func (s *Supplier) lockPython(ctx context.Context, scratch, python, least string, flags ...string) (lock pythonLock, err error) {
	var out []byte
	err = withPython(python, func(needed string) (err error) {
		args := slices.Concat([]string{
			"pip", "compile", "requirements.in", "--format", "pylock.toml", "--only-binary", ":all:", "--refresh", "--no-progress",
		}, flags)
		if version := cmp.Or(python, needed, least); version != "" {
			args = append(args, "--python-version", version)
		}
		out, err = s.run(ctx, scratch, nil, "uv", append(args, "--universal")...)
		if strings.Contains(saidBy(err), "No solution") && neededPython(err) == "" {
			// A dependency for some other system may have no wheel.
			out, err = s.run(ctx, scratch, nil, "uv", args...)
		}
		return err
	})
	if err != nil {
		return lock, err
	}
	if err := toml.Unmarshal(out, &lock); err != nil {
		return lock, fmt.Errorf("cannot read uv's answer: %w", err)
	}
	return lock, nil
}

// coolPython resolves again without the files that are too new, if the newest tree has any. A package is exempt
// if uv then finds no release of it, and if it has no date, which uv takes for too new.
func (s *Supplier) coolPython(ctx context.Context, scratch, least string, newest pythonLock, pin *draft) (pythonLock, error) {
	var young, exempt []string
	for _, release := range newest.Packages {
		if s.tooNew(release.published()) {
			young = append(young, release.Name)
		}
	}
	undated := newest.undated()
	for tries := 0; len(young) > 0 && tries < maxExemptions; tries++ {
		flags := []string{"--exclude-newer", s.cutoff().Format(time.RFC3339)}
		for _, name := range slices.Concat(undated, exempt) {
			flags = append(flags, "--exclude-newer-package", name+"=false")
		}
		lock, err := s.lockPython(ctx, scratch, pin.Python, least, flags...)
		if err == nil {
			pin.warn(newDependencies, exempt)
			if latest := newest.release(pin.Name); latest.Version != lock.release(pin.Name).Version &&
				s.tooNew(latest.published()) {
				pin.passOver(latest.Version, latest.published())
			}
			return lock, nil
		}
		if ctx.Err() != nil || errors.Is(err, ErrOffline) {
			return lock, err
		}
		// An older release may bring a package that the newest tree lacks.
		name := strings.ReplaceAll(strings.ToLower(firstGroup(`(\w+)-\S+\.whl`+"`?"+` is missing an upload date`, saidBy(err))), "_", "-")
		if name != "" && !slices.Contains(undated, name) {
			undated = append(undated, name)
			continue
		}
		// uv's reasoning starts with the package that it found no release of.
		words := strings.FieldsFunc(saidBy(err), func(r rune) bool { return strings.ContainsRune(" `'<>=!~[{,", r) })
		first := slices.IndexFunc(words, func(word string) bool { return slices.Contains(young, word) })
		if first < 0 {
			break
		}
		exempt, young = append(exempt, words[first]), slices.DeleteFunc(young,
			func(name string) bool { return name == words[first] })
	}
	pin.warn(newDependencies, append(exempt, young...))
	return newest, nil
}

func (l pythonLock) undated() (names []string) {
	for _, release := range l.Packages {
		if release.published().IsZero() {
			names = append(names, release.Name)
		}
	}
	return names
}

// resolvePythonTree fills a pin with the wheels of wanted and with. Least is a project's own least Python, if any.
func (s *Supplier) resolvePythonTree(ctx context.Context, scratch string, wanted, with []string, least string, pin *draft) error {
	if err := writeRequirements(scratch, "requirements.in", slices.Concat(wanted, with)); err != nil {
		return err
	}
	lock, err := s.lockPython(ctx, scratch, pin.Python, least)
	if err == nil {
		lock, err = s.coolPython(ctx, scratch, least, lock, pin)
	}
	if err != nil {
		return err
	}
	if s.MinAge > 0 {
		pin.warn(undatedDependencies, lock.undated())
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
			pin.Version, pin.Published = found.Version, found.published()
		}
	}
	return nil
}

// projectRequirements reads what a source tree needs to be built and run, without building it. It also returns
// the least Python that the project names.
func (s *Supplier) projectRequirements(ctx context.Context, scratch, commit string, extras []string) (wanted []string,
	least string, err error) {
	data, err := s.readCommitted(ctx, scratch, commit, "pyproject.toml")
	if err != nil {
		return nil, "", fmt.Errorf("its dependencies cannot be known without running it: %w", err)
	}
	var manifest struct {
		Project struct {
			Name         string
			Dependencies []string
			Optional     map[string][]string `toml:"optional-dependencies"`
			Dynamic      []string
			Python       string `toml:"requires-python"`
		}
		Build struct{ Requires []string } `toml:"build-system"`
	}
	if err := decode.TOML(data, &manifest, decode.MaxValues); err != nil {
		return nil, "", fmt.Errorf("cannot read its pyproject.toml: %w", err)
	}
	if manifest.Project.Name == "" || slices.Contains(manifest.Project.Dynamic, "dependencies") {
		return nil, "", errors.New("its dependencies cannot be known without running it: pyproject.toml does not list them")
	}
	if manifest.Build.Requires == nil {
		manifest.Build.Requires = []string{"setuptools"}
	}
	wanted = slices.Concat(manifest.Project.Dependencies, manifest.Build.Requires)
	for name, group := range manifest.Project.Optional {
		if slices.Contains(extras, strings.ReplaceAll(strings.ToLower(name), "_", "-")) {
			wanted = append(wanted, group...)
		}
	}
	for _, spec := range wanted {
		if spec = strings.TrimSpace(spec); spec == "" || strings.ContainsAny(spec, "@/\\\r\n$") ||
			strings.ContainsAny(spec[:1], "-.") || strings.Contains(spec, " -") {
			return nil, "", fmt.Errorf("its dependency %q does not come from the index", spec)
		}
	}
	return wanted, firstGroup(`(?:>=|==|~=) *(\d+(?:\.\d+)+)`, manifest.Project.Python), nil
}
