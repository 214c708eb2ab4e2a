package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trustgate/trustgate/internal/dev/testregistry"
	"github.com/trustgate/trustgate/internal/dev/testtool"
)

// TestPins runs testdata/pins against the real package managers.
func TestPins(t *testing.T) { testscript.Run(t, withRegistries(t, "pins")) }

// withRegistries describes the scripts in a folder of testdata. Each has an empty home folder, the user's registry
// at $REGISTRY, and one that a repository might name at $OTHER.
func withRegistries(t *testing.T, folder string) testscript.Params {
	return testscript.Params{
		Dir: filepath.Join(testtool.Root(t), "testdata", folder),
		Setup: func(env *testscript.Env) error {
			for _, name := range []string{"OTHER", "REGISTRY"} {
				registry := testregistry.Start()
				env.Defer(registry.Close)
				env.Values[name] = registry
				env.Setenv(name, registry.URL)
				env.Setenv(name+"_HOST", strings.TrimPrefix(registry.URL, "http://"))
			}
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("HOME", home)
			env.Setenv("PATH", filepath.Join(env.WorkDir, "bin")+string(os.PathListSeparator)+binDir+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("PROJECT", testtool.Root(t))
			for _, role := range []string{"AUTHOR", "COMMITTER"} {
				env.Setenv("GIT_"+role+"_NAME", "test")
				env.Setenv("GIT_"+role+"_EMAIL", "test@example.com")
			}
			if cache, err := os.UserCacheDir(); err == nil {
				env.Setenv("GOCACHE", filepath.Join(cache, "go-build"))
			}
			// npm's settings go in the user's file, where a project's .npmrc outranks them as it would in life.
			npmrc := ""
			for _, entry := range env.Values["REGISTRY"].(*testregistry.Registry).Env() {
				if setting, ok := strings.CutPrefix(entry, "npm_config_"); ok {
					npmrc += strings.ReplaceAll(setting, "_", "-") + "\n"
				} else {
					env.Vars = append(env.Vars, entry)
				}
			}
			if err := os.MkdirAll(home, 0o700); err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(home, ".npmrc"), []byte(npmrc), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "approve": approveCurrent, "capture": capture, "need": need, "publish": publish, "osv": osv,
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
			},
			"stall": func(ts *testscript.TestScript, resume bool, _ []string) {
				ts.Value("REGISTRY").(*testregistry.Registry).Stall(!resume)
			},
			"offline": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Value("REGISTRY").(*testregistry.Registry).Close()
			},
		},
	}
}

// publish REGISTRY npm|wheel|module NAME VERSION TEXT [REQUIREMENT] releases the files in $WORK/packages/NAME,
// with @VERSION@ and @TEXT@ filled in. With "image" it moves a tag, and sets $IMAGE_DIGEST.
func publish(ts *testscript.TestScript, _ bool, args []string) {
	registry, kind, name, version := ts.Value(args[0]).(*testregistry.Registry), args[1], args[2], args[3]
	fill := strings.NewReplacer("@VERSION@", version, "@TEXT@", args[4])
	if kind == "image" {
		ts.Setenv("IMAGE_DIGEST", registry.Image(name, version, args[4]))
		return
	}
	dir := filepath.Join(ts.Getenv("WORK"), "packages", name)
	files := map[string]string{}
	ts.Check(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = fill.Replace(ts.ReadFile(filepath.Join(dir, path)))
		}
		return err
	}))
	switch kind {
	case "npm":
		registry.NPM(files)
	case "wheel":
		registry.Wheel(name, version, files[name+".py"], args[5:]...)
	case "module":
		registry.Module(name, version, files)
	}
}
