package guard

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
)

// Place notes how the project would steer a launcher that is started in dir: to its own copy of the
// package, or to a registry of its own, whose packages a resolution with the user's settings says nothing about.
func (g Guard) Place(item *Item, dir string) {
	for i := range item.Launches {
		g.place(item, &item.Launches[i].Launch, dir)
	}
}

func (g Guard) place(item *Item, launch *lockfile.Launch, dir string) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		launch.Unpinnable = err.Error()
		return
	}
	tool, workspace := launch.Tool(), safeenv.Of(g.Dirs, g.Root)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if tool.PrefersProject && launch.Name != "" && launch.Spec == "" && usesOwnCopy(item, launch, dir) {
			launch.Unpinnable = ""
			return
		}
		for _, pattern := range tool.Settings {
			files, _ := fs.Glob(os.DirFS(dir), pattern)
			for _, file := range files {
				if path := filepath.Join(dir, file); workspace.Holds(path) && namesRegistry(path) {
					launch.Unpinnable = cmp.Or(launch.Unpinnable, path+" names a registry of the project's own")
				}
			}
		}
	}
}

// usesOwnCopy reports whether dir has the launch's command, and if so makes the launch name what is installed.
func usesOwnCopy(item *Item, launch *lockfile.Launch, dir string) bool {
	var manifest struct{ Name, Version string }
	read := func(dir string) bool {
		data, err := statefile.Read(filepath.Join(dir, "package.json"), lockfile.MaxFileSize)
		return err == nil && json.Unmarshal(decode.TrimBOM(data), &manifest) == nil && manifest.Name != ""
	}
	modules := filepath.Join(dir, "node_modules")
	found := false
	if program, err := filepath.EvalSymlinks(filepath.Join(modules, ".bin", cmp.Or(launch.Program, launch.Name))); err == nil {
		found, item.Command = true, append(slices.Clip(item.Command), program)
		for at := filepath.Dir(program); at != dir && at != filepath.Dir(at) && !read(at); {
			at = filepath.Dir(at)
		}
	}
	if manifest.Name == "" && !read(filepath.Join(modules, launch.Name)) && (!read(dir) || manifest.Name != launch.Name) {
		launch.OwnCopy = launch.OwnCopy || found
		return found
	}
	launch.OwnCopy, launch.Name, launch.Spec = true, manifest.Name, manifest.Version
	return true
}

func namesRegistry(path string) bool {
	data, err := statefile.Read(path, lockfile.MaxFileSize)
	text := strings.ToLower(string(data))
	return err != nil || slices.ContainsFunc([]string{"registry", "index-url", "uv.index", "[[index", "find-links"},
		func(key string) bool { return strings.Contains(text, key) })
}
