package verify

import (
	"fmt"
	"path/filepath"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/nodepkg"
)

// NodeCommand returns the file that npx would run from the store entry of an npm pin, at dir. The command
// may belong to the package or to one installed beside it. An empty name means the package's default one.
func NodeCommand(dir string, pin lockfile.Pin, name string) (string, error) {
	modules := filepath.Join(dir, "node_modules")
	home := filepath.Join(modules, pin.Name)
	if pin.Ecosystem == lockfile.Git {
		home = filepath.Join(dir, "src")
	}
	if name == "" {
		file, err := nodepkg.DefaultCommand(home)
		return filepath.Join(home, file), err
	}
	folders := []string{home}
	for _, member := range pin.Packages {
		if member.Path == "" {
			folders = append(folders, filepath.Join(modules, member.Name))
		}
	}
	for _, folder := range folders {
		if commands, _ := nodepkg.Commands(folder); commands[name] != "" {
			return filepath.Join(folder, commands[name]), nil
		}
	}
	return "", fmt.Errorf("%s %s has no command %q", pin.Name, pin.Version, name)
}
