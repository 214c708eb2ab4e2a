// Package nodepkg reads the commands that an installed npm package offers.
package nodepkg

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/statefile"
)

const maxManifest = 16 << 20

// Commands maps the names of a package's commands to their files, which lie inside the package.
func Commands(dir string) (map[string]string, error) {
	_, commands, err := read(dir)
	return commands, err
}

// DefaultCommand returns the file that npx runs for a package: its only one, or the one with its name.
func DefaultCommand(dir string) (string, error) {
	name, commands, err := read(dir)
	if err != nil {
		return "", err
	}
	if files := slices.Compact(slices.Sorted(maps.Values(commands))); len(files) == 1 {
		return files[0], nil
	}
	if file, ok := commands[path.Base(name)]; ok {
		return file, nil
	}
	return "", fmt.Errorf("%s has %d commands and none of its own name; name one, as in `npx -p %[1]s COMMAND`", name, len(commands))
}

func read(dir string) (name string, commands map[string]string, err error) {
	file := filepath.Join(dir, "package.json")
	data, err := statefile.Read(file, maxManifest)
	if err != nil {
		return "", nil, err
	}
	var manifest struct {
		Name             string
		Bin, Directories any
	}
	if err := json.Unmarshal(decode.TrimBOM(data), &manifest); err != nil {
		return "", nil, fmt.Errorf("%s: %w", file, err)
	}
	commands = map[string]string{}
	add := func(command string, target any) {
		// Cleaning from the root drops any "..", as npm does.
		command = path.Base(inside(command))
		if target, ok := target.(string); ok && command != "." && inside(target) != "" {
			commands[command] = filepath.FromSlash(inside(target))
		}
	}
	switch bin := manifest.Bin.(type) {
	case string:
		add(manifest.Name, bin)
	case map[string]any:
		for command, target := range bin {
			add(command, target)
		}
	case nil:
		directories, _ := manifest.Directories.(map[string]any)
		if folder, ok := directories["bin"].(string); ok {
			files, _ := os.ReadDir(filepath.Join(dir, inside(folder)))
			for _, file := range files {
				if !file.IsDir() && !strings.HasPrefix(file.Name(), ".") {
					add(file.Name(), folder+"/"+file.Name())
				}
			}
		}
	}
	return manifest.Name, commands, nil
}

func inside(name string) string { return path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:] }
