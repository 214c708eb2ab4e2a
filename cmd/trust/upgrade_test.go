//go:build upgrade && unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/internal/dev/testtool"
)

// releasedCommit is the release whose stored state must keep working.
const releasedCommit = "862f299"

// TestUpgrade runs testdata/upgrade. The released commands are in $RELEASED and today's in $BUILT, and a script copies
// them to $WORK/bin, which is first on PATH. It also gets a key pair, list.key and list.pub.
func TestUpgrade(t *testing.T) {
	released := buildRelease(t)
	params := withRegistries(t, "upgrade")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "RELEASED="+released, "BUILT="+binDir, "COSIGN_PASSWORD="+sigstoretest.Password)
		private, public := sigstoretest.KeyPair()
		return errors.Join(setUp(env),
			os.WriteFile(filepath.Join(env.WorkDir, "list.key"), private, 0o600),
			os.WriteFile(filepath.Join(env.WorkDir, "list.pub"), public, 0o600))
	}
	testscript.Run(t, params)
}

// buildRelease returns a folder that holds the released commands.
func buildRelease(t *testing.T) string {
	git, root := testtool.Need(t, "git"), testtool.Root(t)
	if exec.Command(git, "-C", root, "cat-file", "-e", releasedCommit+"^{commit}").Run() != nil {
		t.Skipf("commit %s is not in this checkout; clone with the whole history to run this test", releasedCommit)
	}
	source, bin := t.TempDir(), t.TempDir()
	for _, argv := range [][]string{
		{git, "-C", root, "archive", "-o", filepath.Join(source, "release.tar"), releasedCommit},
		{"tar", "-xf", "release.tar"},
		{"go", "build", "-o", bin + "/", "./cmd/..."},
	} {
		command := exec.Command(argv[0], argv[1:]...)
		command.Dir = source
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, out)
		}
	}
	return bin
}
