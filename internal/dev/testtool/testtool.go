// Package testtool finds the programs and data that tests need.
package testtool

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Need returns the path of a program. Without it the test is skipped, or fails in CI.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err == nil {
		return path
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not on PATH; .ci/run must install it", program)
	}
	t.Skipf("install %s to run this test", program)
	return ""
}

// firstFolder is where the test began. An example may change the current folder.
var firstFolder, firstFolderErr = os.Getwd()

// Root returns the module's root folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := firstFolder, firstFolderErr
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	t.Fatalf("no go.mod above the test's folder (%v)", err)
	return ""
}

// Shared returns a path in the third-party data kept beside the checkout. Without it the test is skipped.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("../shared/%s is absent; it is third-party data and not part of this repository", name)
	}
	return path
}

// EmptyHome makes dir the user's home folder until the test ends.
func EmptyHome(t testing.TB, dir string) {
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"} {
		t.Setenv(name, "")
	}
}
