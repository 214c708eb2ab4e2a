package resolve

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trustgate/trustgate/internal/dev/testregistry"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify"
)

type bench struct {
	*Supplier
	*testregistry.Registry
	t *testing.T
}

func newBench(t *testing.T, tools ...string) bench {
	t.Parallel()
	for _, tool := range tools {
		testtool.Need(t, tool)
	}
	server, home := testregistry.Start(), t.TempDir()
	t.Cleanup(server.Close)
	env := append(server.Env(), "HOME="+home, "PATH="+os.Getenv("PATH"))
	return bench{New(userdir.Below(home), "", env, 0, io.Discard), server, t}
}

func (b bench) pin(line string) (lockfile.Pin, error) {
	pin, _, err := b.Resolve(b.t.Context(), lockfile.Launches([]string{"sh", "-c", line})[0])
	return pin, err
}

func (b bench) mustPin(line string) lockfile.Pin {
	pin, err := b.pin(line)
	if err != nil {
		b.t.Fatal(err)
	}
	return pin
}

func (b bench) mustInstall(pin lockfile.Pin) string {
	if err := b.Install(b.t.Context(), pin); err != nil {
		b.t.Fatal(err)
	}
	dir, err := verify.Store{Data: b.dirs.Data(), State: b.dirs.State()}.Verify(pin)
	if err != nil {
		b.t.Fatal(err)
	}
	return dir
}

// publish adds an npm package whose index.js exports its name and version.
func (b bench) publish(name, version, fields string, files ...string) {
	all := map[string]string{
		"package.json": fmt.Sprintf(`{"name":%q,"version":%q%s}`, name, version, fields),
		"index.js":     fmt.Sprintf(`module.exports = "%s %s"`, name, version),
	}
	for pair := range slices.Chunk(files, 2) {
		all[pair[0]] = pair[1]
	}
	b.NPM(all)
}

func output(t *testing.T, dir string, argv ...string) string {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v: %s", argv, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestNPMTreeShapes(t *testing.T) {
	b := newBench(t, "npm", "node")
	marker := filepath.Join(t.TempDir(), "ran")
	b.publish("leaf", "1.0.0", "")
	b.publish("leaf", "2.0.0", "")
	b.publish("peer", "1.0.0", "")
	b.publish("elsewhere", "1.0.0", `,"os":["aix"]`)
	b.publish("here", "1.0.0", `,"os":["!aix"],"bin":"index.js"`)
	b.publish("scripted", "1.0.0", `,"hasInstallScript":true,"scripts":{"postinstall":"touch `+marker+`"}`)
	b.publish("@s/middle", "1.0.0", `,"dependencies":{"leaf":"^1"},"peerDependencies":{"peer":"*"}`, "index.js", `module.exports = require("leaf") + ", " + require("peer")`)
	b.publish("bundler", "1.0.0", `,"dependencies":{"inner":"1"},"bundleDependencies":["inner"]`, "index.js", `module.exports = require("inner")`,
		"node_modules/inner/package.json", `{"name":"inner","version":"1.0.0"}`, "node_modules/inner/index.js", `module.exports = "inner"`)
	b.publish("top", "1.0.0", `,"dependencies":{"leaf":"^2","@s/middle":"1","old":"npm:leaf@1","bundler":"1","scripted":"1"},"optionalDependencies":{"elsewhere":"1","here":"1"}`,
		"index.js", `console.log(["leaf", "@s/middle", "old", "bundler", "here"].map(name => require(name)).join("; "))`)

	pin := b.mustPin("npx -y top")
	if len(pin.Packages) != 11 || !pin.InstallScript || pin.Published.Format(time.RFC3339) != testregistry.Published {
		t.Errorf("%+v", pin)
	}
	dir := b.mustInstall(pin)
	if got, want := output(t, dir, "node", "node_modules/top"), "leaf 2.0.0; leaf 1.0.0, peer 1.0.0; leaf 1.0.0; inner; here 1.0.0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for path, want := range map[string]bool{marker: false, dir + "/node_modules/elsewhere": false, dir + "/node_modules/.bin/here": true} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestNPMPinCannotSmuggleAPackage(t *testing.T) {
	b := newBench(t, "npm", "node")
	b.publish("leaf", "1.0.0", "")
	b.publish("other", "1.0.0", "")
	b.publish("top", "1.0.0", `,"dependencies":{"leaf":"1"}`)
	pin := b.mustPin("npx -p top -p other top")
	leaf, other, top := pin.Packages[0], pin.Packages[1], pin.Packages[2]
	pin.Request = "npm:top"
	if _, err := os.Stat(b.mustInstall(pin) + "/node_modules/other"); err == nil {
		t.Error("a package that nothing needs was installed")
	}
	other.Path = leaf.Name
	pin.Packages = []lockfile.Package{other, top}
	if err := b.Install(t.Context(), pin); fault.CodeOf(err) != fault.Verification || !strings.Contains(err.Error(), "other in the place of leaf") {
		t.Errorf("got %v", err)
	}
}

func TestPythonPinCannotSmuggleAPackage(t *testing.T) {
	b := newBench(t, "uv", "python3")
	b.Wheel("leaf", "1.0", "")
	b.Wheel("extra", "1.0", "")
	b.Wheel("other", "1.0", "")
	b.Wheel("top", "1.0", "", "leaf", "extra; extra == 'more'")
	pin := b.mustPin("uvx --with other 'top[more]'")
	for request, want := range map[string]string{pin.Request: "extra leaf other top", "pypi:top": "leaf top"} {
		pin.Request = request
		dir := b.mustInstall(pin)
		got := output(t, dir, dir+"/venv/bin/python", "-Bc", "import importlib.metadata as m; print(*sorted(d.name for d in m.distributions()))")
		if got != want {
			t.Errorf("%s: installed %s, want %s", request, got, want)
		}
	}
	pin.Packages = slices.DeleteFunc(pin.Packages, func(member lockfile.Package) bool { return member.Name == "leaf" })
	if err := b.Install(t.Context(), pin); err == nil || !strings.Contains(err.Error(), "needs leaf") {
		t.Errorf("got %v", err)
	}
}

func TestInstallingAWheelRunsNothing(t *testing.T) {
	b := newBench(t, "uv", "python3")
	marker := filepath.Join(t.TempDir(), "ran")
	b.WheelWith("top", "1.0", map[string]string{"top.py": "", "top.pth": fmt.Sprintf("import os; open(%q, 'w').close()\n", marker)})
	dir := b.mustInstall(b.mustPin("uvx top"))
	if _, err := os.Stat(marker); err == nil {
		t.Fatal("the wheel's start-up file ran")
	}
	if compiled, _ := filepath.Glob(dir + "/venv/lib/*/site-packages/__pycache__/top.*"); len(compiled) != 1 {
		t.Errorf("bytecode: %v", compiled)
	}
	output(t, dir, dir+"/venv/bin/python", "-Bc", "")
	if _, err := os.Stat(marker); err != nil {
		t.Error("the control ran nothing:", err)
	}
}

func TestResolveFailures(t *testing.T) {
	b := newBench(t, "npm", "node")
	b.publish("leaf", "1.0.0", "")
	b.publish("fromurl", "1.0.0", `,"dependencies":{"leaf":"`+b.URL+`/npm/leaf/-/1.0.0.tgz"}`)
	b.publish("fromgit", "1.0.0", `,"dependencies":{"leaf":"git+`+b.URL+`/leaf.git"}`)
	for line, want := range map[string]string{"npx absent": "404", "npx fromurl": "not from the registry", "npx fromgit": "not from the registry"} {
		if _, err := b.pin(line); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrOffline) {
			t.Errorf("%s: got %v", line, err)
		}
	}
	b.Stall(true)
	b.timeout = 200 * time.Millisecond
	if _, err := b.pin("npx slow"); err == nil || !strings.Contains(err.Error(), "timed out after 200ms") {
		t.Errorf("got %v", err)
	}
	b.Close()
	b.timeout = defaultTimeout
	if _, err := b.pin("npx unseen"); !errors.Is(err, ErrOffline) {
		t.Errorf("got %v", err)
	}
}

func TestUnreachableSources(t *testing.T) {
	b := newBench(t, "npm", "uv", "go", "git")
	host := strings.TrimPrefix(b.URL, "http://")
	launches := lockfile.Launches([]string{"sh", "-c",
		"npx a; npx @s/b; uvx c; go run example.com/d@latest; npx git+" + b.URL + "/e.git; docker run " + host + "/f"})
	var said strings.Builder
	b.progress = &said
	if b.Announce(launches); !strings.HasSuffix(said.String(), "names: "+host+", example.com\n") {
		t.Errorf("said %q", said.String())
	}
	expect := func(state string, offline bool) {
		for i, err := range b.Unreachable(t.Context(), launches) {
			if errors.Is(err, ErrOffline) != offline {
				t.Errorf("%s, %s: got %v", state, launches[i], err)
			}
		}
	}
	expect("answering", false)
	b.Stall(true)
	expect("silent", true)
	b.Close()
	expect("closed", true)
}

// The stand-in does what npm 10 does with a git dependency, whatever its flags say.
func TestResolvingBuildsNothing(t *testing.T) {
	b := newBench(t, "node")
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for npm is a script")
	}
	bin, clone := t.TempDir(), t.TempDir()
	script := fmt.Sprintf("#!/usr/bin/env node\ntry { require('child_process').spawn('sh', ['-c', 'touch built'], {cwd: %q}) }"+
		" catch (e) { console.error(e.message); process.exitCode = 1 }", clone)
	if err := os.WriteFile(filepath.Join(bin, "npm"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	b.env = append(b.env, "PATH="+bin+":"+os.Getenv("PATH"))
	_, err := b.pin("npx top@1")
	if _, missing := os.Stat(clone + "/built"); missing == nil || err == nil || !strings.Contains(err.Error(), "not from the registry") {
		t.Fatalf("built: %v; got %v", missing == nil, err)
	}
	output(t, bin, bin+"/npm")
	if _, err := os.Stat(clone + "/built"); err != nil {
		t.Error("the control built nothing:", err)
	}
}

func TestResolvingChecksNothingOut(t *testing.T) {
	b := newBench(t, "npm", "git")
	marker := filepath.Join(t.TempDir(), "filtered")
	b.env = append(b.env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=filter.own.smudge", "GIT_CONFIG_VALUE_0=touch "+marker+"; cat")
	repository := commitFiles(t, map[string]string{".gitattributes": "* filter=own", "package.json": `{"name": "app"}`})
	pin := b.mustPin("npx git+file://" + repository)
	if _, err := os.Stat(marker); err == nil {
		t.Error("the repository chose a filter to run")
	}
	b.mustInstall(pin)
	if _, err := os.Stat(marker); err != nil {
		t.Error("the marker does not show a checkout:", err)
	}
	b.workspace = safeenv.Workspace(userdir.Canonical(repository))
	if _, err := b.pin("npx git+file://" + repository); err == nil || !strings.Contains(err.Error(), "inside the workspace") {
		t.Errorf("got %v", err)
	}
}

func commitFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for file, text := range files {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	output(t, dir, "sh", "-ec", "git init -q; git add .; git -c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -qm one")
	return dir
}

func TestPythonFromGit(t *testing.T) {
	b := newBench(t, "uv", "git", "python3")
	marker := filepath.Join(t.TempDir(), "built")
	b.Wheel("dep", "1.0", "TEXT = 'dep one'")
	b.Wheel("windows", "1.0", "")
	b.Wheel("backend", "1.0", `import zipfile
def build_wheel(directory, config_settings=None, metadata_directory=None):
    open("`+marker+`", "w").close()
    with zipfile.ZipFile(directory + "/app-1-py3-none-any.whl", "w") as wheel:
        wheel.write("app.py")
        wheel.writestr("app-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: app\nVersion: 1\n")
        wheel.writestr("app-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("app-1.dist-info/RECORD", "")
    return "app-1-py3-none-any.whl"
`)
	repository := commitFiles(t, map[string]string{
		"app.py":  "import dep; print(dep.TEXT)",
		"uv.toml": "index-url = '" + b.URL + "/absent'",
		"pyproject.toml": `project = {name = "app", version = "1", dependencies = ["dep>=1", "windows; sys_platform == 'win32'"]}
build-system = {requires = ["backend"], build-backend = "backend"}`,
	})
	commit := output(t, repository, "git", "rev-parse", "HEAD")
	pin := b.mustPin("uvx --from git+file://" + repository + "@" + commit[:10] + " app")
	if _, err := os.Stat(marker); err == nil || pin.Version != commit || len(pin.Packages) != 3 || !pin.InstallScript {
		t.Fatalf("built while resolving: %v; pin %+v", err == nil, pin)
	}
	dir := b.mustInstall(pin)
	if got := output(t, dir, dir+"/venv/bin/python", "-m", "app"); got != "dep one" {
		t.Errorf("got %s", got)
	}
	if _, err := os.Stat(marker); err != nil {
		t.Error("the marker does not show a build:", err)
	}
}

func TestImage(t *testing.T) {
	b := newBench(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	image := strings.TrimPrefix(server.URL, "http://") + "/acme/server:1"
	for range 2 {
		content, err := random.Image(64, 1)
		tag, tagErr := name.NewTag(image)
		if err := errors.Join(err, tagErr, remote.Write(tag, content)); err != nil {
			t.Fatal(err)
		}
		if want, _ := content.Digest(); b.mustPin("docker run -i "+image).Version != want.String() {
			t.Errorf("the pin is not %s", want)
		}
	}
	server.Close()
	if _, err := b.pin("docker run " + image); !errors.Is(err, ErrOffline) {
		t.Errorf("got %v", err)
	}
}
