package install

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/userdir"
)

func TestRootRunsNoProgramThatAnotherUserCouldReplace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	const other = 4242
	for how, change := range map[string]func(dir string) error{
		"fine: both are root's":          func(string) error { return nil },
		"fine: the companion is missing": func(dir string) error { return os.Remove(dir + "/trust-supply") },
		"fine: root's link": func(dir string) error {
			return errors.Join(os.Rename(dir+"/trust", dir+"/real"), os.Symlink("real", dir+"/trust"))
		},
		"a group can write the folder": func(dir string) error { return errors.Join(os.Chown(dir, -1, other), os.Chmod(dir, 0o775)) },
		"the companion is yet to come": func(dir string) error {
			return errors.Join(os.Remove(dir+"/trust-supply"), os.Chmod(dir, 0o777|os.ModeSticky))
		},
		"the link is another user's": func(dir string) error {
			return errors.Join(os.Rename(dir+"/trust", dir+"/real"), os.Symlink("real", dir+"/trust"),
				os.Lchown(dir+"/trust", other, -1), os.Chmod(dir, 0o777|os.ModeSticky))
		},
	} {
		dir := t.TempDir()
		s := Setup{Dirs: userdir.Dirs{SystemRoot: t.TempDir()}, Program: filepath.Join(dir, "trust")}
		if err := errors.Join(os.WriteFile(s.Program, nil, 0o755), os.WriteFile(s.Program+"-supply", nil, 0o755), change(dir)); err != nil {
			t.Fatal(err)
		}
		if err := s.checkProgram(); (err == nil) != strings.HasPrefix(how, "fine") {
			t.Errorf("%q: got %v", how, err)
		}
	}
}
