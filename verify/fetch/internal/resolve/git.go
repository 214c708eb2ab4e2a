package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	neturl "net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
)

// git runs git on a bare repository in scratch, with no hooks, no prompts and no helper transports.
func (s *Supplier) git(ctx context.Context, scratch string, args ...string) (string, error) {
	settings := []string{
		"--git-dir", filepath.Join(scratch, "git"), "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false",
		"-c", "core.autocrlf=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "log.showSignature=false",
	}
	env := append(noPrompts(), "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_LFS_SKIP_SMUDGE=1", "LC_ALL=C")
	out, err := s.run(ctx, scratch, env, "git", slices.Concat(settings, args)...)
	return strings.TrimSpace(string(out)), err
}

// noPrompts keeps a host that a repository names from having git, or an editor on its behalf, ask for a password.
func noPrompts() []string {
	return []string{"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never"}
}

// errNoSuchRef means that the repository was fetched, and lacks what was asked for.
var errNoSuchRef = errors.New("the repository has no branch, tag or commit")

// fetch brings one ref of a repository into scratch, and returns its commit.
func (s *Supplier) fetch(ctx context.Context, scratch, url, ref string) (string, error) {
	// git would start a second git there, under that repository's own settings.
	if address, err := neturl.Parse(url); err == nil && address.Scheme == "file" && s.workspace.Holds(address.Path) {
		return "", errors.New("its git repository lies inside the workspace")
	}
	// A repository can only be fetched into one of the same hash, whatever the user's default is.
	commit, err := s.fetchAs(ctx, scratch, url, ref, "sha1")
	if said := strings.ToLower(saidBy(err)); strings.Contains(said, "sha256") || strings.Contains(said, "object format") {
		return s.fetchAs(ctx, scratch, url, ref, "sha256")
	}
	return commit, err
}

func (s *Supplier) fetchAs(ctx context.Context, scratch, url, ref, hash string) (string, error) {
	if err := os.RemoveAll(filepath.Join(scratch, "git")); err != nil {
		return "", err
	}
	if _, err := s.git(ctx, scratch, "init", "--quiet", "--bare", "--template=", "--object-format="+hash); err != nil {
		return "", err
	}
	fetch := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	revision := "FETCH_HEAD"
	_, err := s.git(ctx, scratch, append(fetch, "--depth=1", "--", url, ref)...)
	if err != nil && !errors.Is(err, ErrOffline) {
		// Some servers give no shallow history or single commits, and none resolves a short commit.
		refs := []string{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}
		if revision = ref; ref == "HEAD" {
			revision, refs = "FETCH_HEAD", []string{ref}
		}
		_, err = s.git(ctx, scratch, slices.Concat(fetch, []string{"--", url}, refs)...)
	}
	if err != nil {
		return "", err
	}
	commit, err := s.git(ctx, scratch, "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%w %s", errNoSuchRef, ref)
	}
	return commit, nil
}

func (s *Supplier) checkOut(ctx context.Context, scratch, dir, commit string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	_, err := s.git(ctx, scratch, "--work-tree", dir, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
	return err
}

// checkOutPin writes the files of a pin's commit to dir, wherever its branch or tag has moved since.
func (s *Supplier) checkOutPin(ctx context.Context, scratch, dir string, pin lockfile.Pin) error {
	commit, err := s.fetch(ctx, scratch, pin.Name, pin.Version)
	if errors.Is(err, errNoSuchRef) || err == nil && commit != pin.Version {
		return fault.New(fault.Verification, "the repository no longer has that commit")
	}
	if err != nil {
		return err
	}
	return s.checkOut(ctx, scratch, dir, commit)
}

// readCommitted returns one file of a fetched commit. A checkout would let a commit that nobody has
// approved fill the disk, and pick among the user's git filters.
func (s *Supplier) readCommitted(ctx context.Context, scratch, commit, name string) ([]byte, error) {
	text, err := s.git(ctx, scratch, "cat-file", "-s", commit+":"+name)
	if err != nil {
		return nil, fmt.Errorf("it has no %s", name)
	}
	if size, err := strconv.Atoi(text); err != nil || size > maxManifest {
		return nil, fmt.Errorf("its %s is larger than the limit of %d MiB", name, maxManifest>>20)
	}
	text, err = s.git(ctx, scratch, "cat-file", "blob", commit+":"+name)
	return []byte(decode.TrimBOM(text)), err
}

func (s *Supplier) resolveGit(ctx context.Context, scratch string, launch lockfile.Launch, pin *draft) (err error) {
	if pin.Version, err = s.fetch(ctx, scratch, launch.Name, cmp.Or(launch.Spec, "HEAD")); err != nil {
		return err
	}
	if date, err := s.git(ctx, scratch, "show", "--no-patch", "--format=%cI", pin.Version); err == nil {
		pin.Published, _ = time.Parse(time.RFC3339, date)
	}
	if launch.Installer == "" {
		return nil
	}
	if launch.Installer == lockfile.PyPI {
		wanted, least, err := s.projectRequirements(ctx, scratch, pin.Version, launch.Extras)
		if err != nil {
			return err
		}
		pin.InstallScript = true
		return s.resolvePythonTree(ctx, scratch, wanted, launch.With, least, pin)
	}
	data, err := s.readCommitted(ctx, scratch, pin.Version, "package.json")
	if err != nil {
		return fmt.Errorf("it is not an npm package: %w", err)
	}
	var manifest struct {
		npmDependencies
		Scripts struct{ Prepare, Preinstall, Install, Postinstall string }
	}
	if err := json.Unmarshal(data, &manifest); err != nil {
		return fmt.Errorf("cannot read its package.json: %w", err)
	}
	pin.InstallScript = manifest.Scripts.Prepare+manifest.Scripts.Preinstall+manifest.Scripts.Install+manifest.Scripts.Postinstall != ""
	return s.resolveNPMTree(ctx, scratch, manifest.npmDependencies, launch.With, pin)
}
