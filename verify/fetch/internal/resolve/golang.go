package resolve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
)

const scratchModule = "module trust.invalid/pin\n\ngo 1.21\n"

// goPackage is the part of `go list -json` that says where a package comes from.
type goPackage struct {
	Name   string
	Module *struct {
		Path, Version, Dir string
		Time               time.Time
	}
}

// listGo returns the package at path and, before it, all that it imports.
func (s *Supplier) listGo(ctx context.Context, scratch, path string) ([]goPackage, error) {
	out, err := s.goTool(ctx, scratch, "list", "-mod=mod", "-deps", "-json=Name,Module", "--", path)
	if err != nil {
		return nil, err
	}
	var packages []goPackage
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var next goPackage
		if err := decoder.Decode(&next); err != nil {
			return nil, fmt.Errorf("cannot read go's answer: %w", err)
		}
		packages = append(packages, next)
	}
	if last := len(packages) - 1; last < 0 || packages[last].Name != "main" || packages[last].Module == nil {
		return nil, fmt.Errorf("%s is not a command", path)
	}
	return packages, nil
}

func (s *Supplier) goTool(ctx context.Context, scratch string, args ...string) ([]byte, error) {
	return s.run(ctx, scratch, append(noPrompts(),
		"GIT_DEFAULT_HASH=sha1", "GOWORK=off", "GO111MODULE=on", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH), "go", args...)
}

func (s *Supplier) resolveGo(ctx context.Context, scratch string, launch lockfile.Launch, pin *draft) error {
	if err := module.CheckImportPath(launch.Name); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(scratch, "go.mod"), []byte(scratchModule), 0o600); err != nil {
		return err
	}
	if _, err := s.goTool(ctx, scratch, "get", "--", launch.Name+"@"+launch.Spec); err != nil {
		return err
	}
	packages, err := s.listGo(ctx, scratch, launch.Name)
	if err != nil {
		return err
	}
	main := packages[len(packages)-1].Module
	if older := s.olderGoRelease(ctx, scratch, launch, main.Path, main.Time); older != "" {
		pin.passOver(main.Version, main.Time)
		launch.Spec = older
		return errors.Join(os.RemoveAll(filepath.Join(scratch, "go.sum")), s.resolveGo(ctx, scratch, launch, pin))
	}
	pin.Version, pin.Published = main.Version, main.Time
	goMod, err := readWithin(scratch, "go.mod")
	if err != nil {
		return err
	}
	selected, err := modfile.ParseLax("go.mod", goMod, nil)
	if err != nil {
		return err
	}
	goSum, err := readWithin(scratch, "go.sum")
	if err != nil {
		return err
	}
	sums := map[module.Version]string{}
	for line := range strings.Lines(string(goSum)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			sums[module.Version{Path: fields[0], Version: fields[1]}] = fields[2]
		}
	}
	for key, sum := range sums {
		version, isGoMod := strings.CutSuffix(key.Version, "/go.mod")
		if !isGoMod {
			continue
		}
		member, id := lockfile.Package{Name: key.Path, Version: version, GoMod: sum}, module.Version{Path: key.Path,
			Version: version}
		if sums[id] != "" && slices.ContainsFunc(selected.Require, func(r *modfile.Require) bool { return r.Mod == id }) {
			member.Digests = []string{sums[id]}
		}
		pin.Packages = append(pin.Packages, member)
	}
	slices.SortFunc(pin.Packages, func(a, b lockfile.Package) int {
		if a.Name != b.Name {
			return strings.Compare(a.Name, b.Name)
		}
		return semver.Compare(a.Version, b.Version)
	})
	return nil
}

// olderGoRelease returns the newest release that is old enough, if the one that a floating request found is not.
// A module names the least version of each dependency, so those are no newer than it.
func (s *Supplier) olderGoRelease(ctx context.Context, scratch string, launch lockfile.Launch, path string,
	found time.Time) string {
	if launch.Exact() || !s.tooNew(found) {
		return ""
	}
	list := func(args ...string) (answer struct {
		Versions []string
		Time     time.Time
	}) {
		out, _ := s.goTool(ctx, scratch, append([]string{"list", "-m", "-json"}, args...)...)
		_ = json.Unmarshal(out, &answer)
		return answer
	}
	const maxAsked = 20
	versions := slices.DeleteFunc(list("-versions", "--", path).Versions, func(version string) bool {
		return semver.Prerelease(version) != "" || launch.Spec != "latest" && !strings.HasPrefix(version, launch.Spec+".")
	})
	for _, version := range slices.Backward(versions[max(0, len(versions)-maxAsked):]) {
		if published := list("--", path+"@"+version).Time; !published.IsZero() && !s.tooNew(published) {
			return version
		}
	}
	return ""
}

// installGo builds the command into the entry's bin folder.
func (s *Supplier) installGo(ctx context.Context, scratch, dir string, pin lockfile.Pin) error {
	goMod, goSum := scratchModule, ""
	pinned := map[module.Version]string{}
	for _, member := range pin.Packages {
		if err := module.Check(member.Name, member.Version); err != nil {
			return err
		}
		if len(member.Digests) > 0 {
			pinned[module.Version{Path: member.Name, Version: member.Version}] = member.Digests[0]
			goMod += fmt.Sprintf("require %s %s\n", member.Name, member.Version)
			goSum += fmt.Sprintf("%s %s %s\n", member.Name, member.Version, member.Digests[0])
		}
		if member.GoMod != "" {
			goSum += fmt.Sprintf("%s %s/go.mod %s\n", member.Name, member.Version, member.GoMod)
		}
	}
	if err := errors.Join(os.WriteFile(filepath.Join(scratch, "go.mod"), []byte(goMod), 0o600),
		os.WriteFile(filepath.Join(scratch, "go.sum"), []byte(goSum), 0o600)); err != nil {
		return err
	}
	packages, err := s.listGo(ctx, scratch, pin.Name)
	if err != nil {
		return err
	}
	if version := packages[len(packages)-1].Module.Version; version != pin.Version {
		return fault.New(fault.Verification, "go would build version %s", version)
	}
	// go checks a module when it downloads it, and not when it builds from its cache.
	checked := map[string]bool{}
	for _, imported := range packages {
		source := imported.Module
		if source == nil || checked[source.Path] {
			continue
		}
		checked[source.Path] = true
		id := module.Version{Path: source.Path, Version: source.Version}
		if sum, err := dirhash.HashDir(source.Dir, id.String(), dirhash.Hash1); err != nil || sum != pinned[id] {
			return fault.New(fault.Verification, "%s in the module cache is not what was pinned", id)
		}
	}
	_, err = s.goTool(ctx, scratch, "build", "-mod=readonly", "-trimpath", "-buildvcs=false", "-o",
		filepath.Join(dir, "bin")+string(filepath.Separator), "--", pin.Name)
	return err
}
