//go:build upgrade && unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/internal/dev/testtool"
)

// releases are the commits whose stored state must keep working, oldest first.
var releases = []string{"862f299", "ffee014"}

// TestUpgrade runs testdata/upgrade for each release. Its commands are in $RELEASED and today's in $BUILT, and a script
// copies them to $WORK/bin, which is first on PATH. A script also gets a key pair, list.key and list.pub, and the
// condition [since:COMMIT].
func TestUpgrade(t *testing.T) {
	for i, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			released := buildRelease(t, commit)
			params := withRegistries(t, "upgrade")
			setUp := params.Setup
			params.Setup = func(env *testscript.Env) error {
				env.Vars = append(env.Vars, "RELEASED="+released, "BUILT="+binDir, "COSIGN_PASSWORD="+sigstoretest.Password)
				private, public := sigstoretest.KeyPair()
				return errors.Join(setUp(env),
					os.WriteFile(filepath.Join(env.WorkDir, "list.key"), private, 0o600),
					os.WriteFile(filepath.Join(env.WorkDir, "list.pub"), public, 0o600))
			}
			params.Condition = func(condition string) (bool, error) {
				since := slices.Index(releases, strings.TrimPrefix(condition, "since:"))
				if since < 0 {
					return false, fmt.Errorf("%s names no release", condition)
				}
				return since <= i, nil
			}
			testscript.Run(t, params)
		})
	}
}

// buildRelease returns a folder that holds a release's commands. It is kept in bin for the next run.
func buildRelease(t *testing.T, commit string) string {
	git, root := testtool.Need(t, "git"), testtool.Root(t)
	bin := filepath.Join(root, "bin", "released", commit)
	if _, err := os.Stat(bin); err == nil {
		return bin
	}
	if exec.Command(git, "-C", root, "cat-file", "-e", commit+"^{commit}").Run() != nil {
		t.Skipf("commit %s is not in this checkout; clone with the whole history to run this test", commit)
	}
	source := t.TempDir()
	for _, argv := range [][]string{
		{git, "-C", root, "archive", "-o", filepath.Join(source, "release.tar"), commit},
		{"tar", "-xf", "release.tar"},
		{"go", "build", "-o", bin + ".new/", "./cmd/..."},
		{"mv", bin + ".new", bin},
	} {
		command := exec.Command(argv[0], argv[1:]...)
		command.Dir = source
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, out)
		}
	}
	return bin
}
