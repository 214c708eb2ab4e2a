package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/nodepkg"
)

// installNPM lays out an entry as npm would: package.json, package-lock.json and node_modules. A package
// from git lies beside them in src, from where Node finds the same node_modules.
func (s *Supplier) installNPM(ctx context.Context, scratch, dir string, pin lockfile.Pin) error {
	if pin.Ecosystem == lockfile.Git {
		if err := s.checkOutPin(ctx, scratch, filepath.Join(dir, "src"), pin); err != nil {
			return err
		}
	}
	members, err := s.forThisMachine(ctx, scratch, pin.Packages)
	if err != nil {
		return err
	}
	lock := lockFor(members)
	if err := errors.Join(writeJSON(filepath.Join(dir, "package.json"), lock.Packages[""]),
		writeJSON(filepath.Join(dir, "package-lock.json"), lock)); err != nil {
		return err
	}
	if _, err := s.npm(ctx, dir, "ci", "--prefer-online"); err != nil {
		return err
	}
	// npm's note to itself holds the registry's address.
	if err := os.RemoveAll(filepath.Join(dir, "node_modules", ".package-lock.json")); err != nil {
		return err
	}
	if err := keepDependedOn(dir, pin, members); err != nil {
		return err
	}
	return linkCommands(dir, members)
}

// forThisMachine returns the packages to fetch, by their folder below node_modules. Choosing here lets
// all of them be required: npm would silently skip an optional one whose digest is wrong.
func (s *Supplier) forThisMachine(ctx context.Context, scratch string,
	packages []lockfile.Package) (map[string]lockfile.Package, error) {
	var platform []string
	members := map[string]lockfile.Package{}
	for _, member := range packages {
		if len(member.OS)+len(member.CPU)+len(member.Libc) > 0 {
			if platform == nil {
				// Node may be built for another processor than this program is.
				out, err := s.run(ctx, scratch, nil, "node", "-p", `process.report.excludeNetwork = true; [process.platform, process.arch,
					process.platform != "linux" ? "none" : process.report.getReport().header.glibcVersionRuntime ? "glibc" : "musl"].join(" ")`)
				if platform = strings.Fields(string(out)); len(platform) != 3 {
					return nil, errors.Join(errors.New("node did not name its platform"), err)
				}
			}
			if !admits(member.OS, platform[0]) || !admits(member.CPU, platform[1]) || !admits(member.Libc, platform[2]) {
				continue
			}
		}
		if !member.Bundled {
			members[cmp.Or(member.Path, member.Name)] = member
		}
	}
	for _, path := range slices.Sorted(maps.Keys(members)) {
		if parent, _ := splitLocation(path); parent != "" && members[parent].Name == "" {
			delete(members, path)
		}
	}
	return members, nil
}

// admits applies one of npm's platform lists, in which "!" excludes a value.
func admits(list []string, value string) bool {
	onlyExcludes := !slices.ContainsFunc(list, func(entry string) bool { return !strings.HasPrefix(entry, "!") })
	return !slices.Contains(list, "!"+value) && (onlyExcludes || slices.Contains(list, value) || slices.Contains(list, "any"))
}

// lockFor writes a lock in which each package depends on exactly those placed directly below it. That
// makes npm reproduce the layout with nothing left to resolve.
func lockFor(members map[string]lockfile.Package) npmLock {
	lock := npmLock{LockfileVersion: 3, Packages: map[string]npmEntry{"": {npmDependencies: npmDependencies{Required: dependencyMap{}}}}}
	for _, path := range slices.Sorted(maps.Keys(members)) {
		member := members[path]
		parent, name := splitLocation(path)
		entry := npmEntry{npmDependencies: npmDependencies{Required: dependencyMap{}}, Version: member.Version,
			Integrity: strings.Join(member.Digests, " ")}
		spec := member.Version
		if name != member.Name {
			entry.Name, spec = member.Name, "npm:"+member.Name+"@"+member.Version
		}
		if parent != "" {
			parent = "node_modules/" + parent
		}
		lock.Packages[parent].Required[name] = spec
		lock.Packages["node_modules/"+path] = entry
	}
	return lock
}

func readDependencies(dir, folder string) (npmDependencies, error) {
	var dependencies npmDependencies
	data, err := readWithin(dir, folder+"/package.json")
	if err == nil {
		err = json.Unmarshal(decode.TrimBOM(data), &dependencies)
	}
	if err != nil {
		return dependencies, fmt.Errorf("cannot read %s/package.json: %w", folder, err)
	}
	return dependencies, nil
}

// keepDependedOn holds the tree to what the packages themselves declare, since trust.lock is the
// repository's word. One package in the place of another is refused, and one that nothing needs is dropped.
func keepDependedOn(dir string, pin lockfile.Pin, members map[string]lockfile.Package) error {
	reached := map[string]bool{}
	var visit func(from string, dependencies map[string]string) error
	visit = func(from string, dependencies map[string]string) error {
		for name, spec := range dependencies {
			path, ok := locate(members, from, name)
			if !ok {
				continue
			}
			if got := members[path].Name; got != cmp.Or(registryName(name, spec), name) && !aliasedAbove(dir, from, name, got) {
				return fault.New(fault.Verification, "the pin puts %s in the place of %s", got, name)
			}
			if reached[path] {
				continue
			}
			reached[path] = true
			declared, err := readDependencies(dir, "node_modules/"+path)
			if err == nil {
				err = visit(path, declared.all())
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	roots, err := requestedPackages(dir, pin)
	if err == nil {
		err = visit("", roots)
	}
	if err != nil {
		return err
	}
	if pin.Ecosystem == lockfile.NPM && !reached[pin.Name] {
		return errors.New("it does not support this operating system or processor")
	}
	for path := range members {
		if !reached[path] {
			delete(members, path)
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, "node_modules", path)))
		}
	}
	return err
}

func requestedPackages(dir string, pin lockfile.Pin) (map[string]string, error) {
	roots := map[string]string{pin.Name: pin.Version}
	if pin.Ecosystem == lockfile.Git {
		declared, err := readDependencies(dir, "src")
		if err != nil {
			return nil, err
		}
		roots = declared.all()
	}
	for _, spec := range strings.Split(pin.Request, " with ")[1:] {
		other, _ := lockfile.Plugin(spec)
		roots[other.Name] = other.Spec
	}
	return roots, nil
}

// locate finds a dependency as Node does, from the nearest node_modules outwards.
func locate(members map[string]lockfile.Package, from, name string) (string, bool) {
	for ; from != ""; from, _ = splitLocation(from) {
		if path := from + "/node_modules/" + name; members[path].Name != "" {
			return path, true
		}
	}
	return name, members[name].Name != ""
}

// aliasedAbove reports whether an enclosing package itself asks for target under this name. npm then
// lets the alias serve the packages below it too.
func aliasedAbove(dir, from, name, target string) bool {
	for from, _ = splitLocation(from); from != ""; from, _ = splitLocation(from) {
		if declared, err := readDependencies(dir, "node_modules/"+from); err == nil &&
			registryName(name, declared.all()[name]) == target {
			return true
		}
	}
	return false
}

// linkCommands fills node_modules/.bin, which npm does only for commands that its lock lists.
func linkCommands(dir string, members map[string]lockfile.Package) error {
	root, err := os.OpenRoot(filepath.Join(dir, "node_modules"))
	if err != nil {
		if len(members) == 0 {
			return nil
		}
		return err
	}
	defer func() { _ = root.Close() }()
	if err := root.MkdirAll(".bin", 0o755); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(members)) {
		commands, err := nodepkg.Commands(filepath.Join(dir, "node_modules", path))
		if err != nil {
			return err
		}
		for name, file := range commands {
			// As in npm, a command whose file is missing is skipped, and the first package keeps a contested name.
			if parent, _ := splitLocation(path); root.Chmod(filepath.Join(path, file), 0o755) == nil && parent == "" {
				_ = root.Symlink(filepath.Join("..", path, file), filepath.Join(".bin", name))
			}
		}
	}
	return nil
}
