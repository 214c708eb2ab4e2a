package resolve

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
)

// expect resolves a line, and compares the versions in its tree and the notes with what is wanted.
func (b bench) expect(line, tree string, notes ...string) lockfile.Pin {
	b.t.Helper()
	pin, got, err := b.Resolve(b.t.Context(), lockfile.Launches([]string{"sh", "-c", line})[0])
	if err != nil {
		b.t.Fatalf("%s: %v", line, err)
	}
	var members []string
	for _, member := range pin.Packages {
		members = append(members, member.Name+"@"+member.Version)
	}
	if strings.Join(members, " ") != tree || !slices.EqualFunc(got, notes, strings.Contains) {
		b.t.Errorf("%s: got %v, %q; want %s, %q", line, members, got, tree, notes)
	}
	return pin
}

const threeDays = 72 * time.Hour

func TestNPMCoolDown(t *testing.T) {
	b := newBench(t, "npm", "node")
	b.publish("leaf", "1.0.0", "")
	b.publish("top", "9.0.0", "") // it was never meant to be the latest
	b.publish("top", "1.0.0", `,"dependencies":{"leaf":"^1"}`)
	b.Date(time.Now().Add(-time.Hour))
	b.publish("leaf", "1.1.0", "")
	b.publish("binary", "1.0.0", "")
	b.publish("top", "1.1.0", `,"dependencies":{"leaf":"^1"},"optionalDependencies":{"binary":"^1"}`)
	b.publish("@s/fresh", "1.0.0", `,"dependencies":{"leaf":"^1"}`)
	b.Date(time.Time{})
	b.publish("undated", "1.0.0", "")

	b.MinAge = threeDays
	b.expect("npx -y top", "leaf@1.0.0 top@1.0.0", "passes over 1.1.0")
	b.expect("npx -y top@^1", "leaf@1.0.0 top@1.0.0", "passes over 1.1.0")
	b.mustInstall(b.expect("npx -y top@1.1.0", "binary@1.0.0 leaf@1.0.0 top@1.1.0", "no older release fits: binary"))
	b.expect("npx -y @s/fresh@latest", "@s/fresh@1.0.0 leaf@1.0.0")
	if pin := b.expect("npx -y undated", "undated@1.0.0"); !pin.Published.IsZero() {
		t.Error("a date was made up:", pin.Published)
	}
}

func TestPythonCoolDown(t *testing.T) {
	b := newBench(t, "uv", "python3")
	b.Wheel("leaf", "1.0", "")
	b.Wheel("top", "1.0", "", "leaf", "undated")
	b.Date(time.Time{})
	b.Wheel("undated", "1.0", "")
	b.Date(time.Now().Add(-time.Hour))
	b.Wheel("leaf", "1.1", "")
	b.Wheel("fresh", "1.0", "")
	b.Wheel("top", "1.1", "", "leaf", "fresh")

	b.expect("uvx top", "fresh@1.0 leaf@1.1 top@1.1")
	b.MinAge = threeDays
	b.expect("uvx top", "leaf@1.0 top@1.0 undated@1.0", "passes over 1.1", "date is unknown: undated")
	b.mustInstall(b.expect("uvx top==1.1", "fresh@1.0 leaf@1.0 top@1.1", "no older release fits: fresh"))
	b.expect("uvx fresh", "fresh@1.0")
}

func TestGoCoolDown(t *testing.T) {
	b := newBench(t, "go")
	files := map[string]string{"go.mod": "module example.com/a\n", "main.go": "package main\nfunc main() {}\n"}
	b.Module("example.com/a", "v1.0.0", files)
	b.Date(time.Now().Add(-time.Hour))
	b.Module("example.com/a", "v1.1.0", files)
	b.MinAge = threeDays
	b.expect("go run example.com/a@latest", "example.com/a@v1.0.0", "passes over v1.1.0")
	b.expect("go run example.com/a@v1.1", "example.com/a@v1.1.0")
}

func TestPythonThatAPackageRequires(t *testing.T) {
	b := newBench(t, "uv", "python3", "python3.13")
	if output(t, ".", "python3", "-c", "import sys; print(sys.version_info < (3, 13))") != "True" {
		t.Skip("the default python3 must be older than 3.13")
	}
	// The later Python comes last, so that it is not the default.
	first := t.TempDir()
	if err := os.Symlink(testtool.Need(t, "python3"), filepath.Join(first, "python3")); err != nil {
		t.Fatal(err)
	}
	b.env = append(b.env, "PATH="+first+":"+os.Getenv("PATH"))
	b.Wheel("leaf", "1.0", "", "python>=3.13")
	b.Wheel("top", "1.0", "", "python>=3.12", "leaf")
	dir := b.mustInstall(b.expect("uvx top", "leaf@1.0 top@1.0"))
	if got := output(t, dir, dir+"/venv/bin/python", "-Bc", "import sys; print(sys.version_info >= (3, 13))"); got != "True" {
		t.Error("it has an older Python")
	}
	b.Wheel("future", "1.0", "", "python>=3.99")
	if err := b.Install(t.Context(), b.mustPin("uvx future")); err == nil || !strings.Contains(err.Error(), "3.99") {
		t.Errorf("got %v", err)
	}
}

func TestGitObjectFormats(t *testing.T) {
	b := newBench(t, "npm", "git")
	// The second is the user's default, which a git that lacks init.defaultObjectFormat takes from a variable.
	for _, formats := range [][2]string{{"sha256", "sha1"}, {"sha1", "sha256"}} {
		repository := t.TempDir()
		output(t, repository, "sh", "-ec", "git init -q --object-format="+formats[0]+`; echo '{"name": "app"}' > package.json
			git add .; git -c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -qm one`)
		b.env = append(b.env, "GIT_DEFAULT_HASH="+formats[1],
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=init.defaultObjectFormat", "GIT_CONFIG_VALUE_0="+formats[1])
		pin := b.mustPin("npx git+file://" + repository)
		if want := output(t, repository, "git", "rev-parse", "HEAD"); pin.Version != want {
			t.Errorf("%s: pinned %s, want %s", formats[0], pin.Version, want)
		}
		if _, err := os.Stat(b.mustInstall(pin) + "/src/package.json"); err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyTheUsersRegistriesArePinnedFrom(t *testing.T) {
	b := newBench(t, "npm", "node", "uv")
	b.publish("@acme/leaf", "1.0.0", "")
	b.publish("top", "1.0.0", `,"dependencies":{"@acme/leaf":"1"}`)
	b.publish("broken", "1.0.0", `,"dependencies":{"@acme/private":"1"}`)
	b.Wheel("top", "1.0", "")
	b.env = append(b.env, "MINE="+b.URL)
	other := b.URL + "/other"
	public, err := b.scrubbed().npm(t.Context(), t.TempDir(), "config", "get", "registry", "--userconfig=absent", "--globalconfig=missing")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ line, scope, url, want string }{
		{"npx top", "", other, "npm config set registry " + other},
		{"npx top", "@acme", other, "npm config set @acme:registry " + other},
		{"npx broken", "@acme", other, "npm config set @acme:registry " + other},
		{"npx top", "", "", "cannot be read"},
		{"uvx top", "", other, "[[index]]"},
		{"npx top", "@unused", other, ""},
		{"npx top", "", strings.TrimSpace(string(public)), ""},
		{"uvx top", "", "${MINE}/simple/", ""},
		{"uvx top", "", "${UNSET}", ""},
	} {
		launch := lockfile.Launches(strings.Fields(c.line))[0]
		launch.Registries = []lockfile.Registry{{Scope: c.scope, URL: c.url, Setting: "a file"}}
		// What passes need not be resolved.
		err := b.CheckRegistries(t.Context(), lockfile.Pin{Ecosystem: launch.Ecosystem, Name: launch.Name}, launch.Registries)
		if err == nil && c.want != "" {
			_, _, err = b.Resolve(t.Context(), launch)
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// The machine's own npmrc and global commands lie below npm's prefix.
func TestNPMPrefix(t *testing.T) {
	b := newBench(t, "npm", "node")
	prefix := t.TempDir()
	output(t, prefix, "sh", "-ec", "mkdir -p bin etc lib/node_modules/same; touch lib/node_modules/same/cli\n"+
		"for name in ng same; do ln -s ../lib/node_modules/same/cli bin/$name; done; echo registry="+b.URL+"/npm/ > etc/npmrc")
	b.env = slices.DeleteFunc(b.env, func(entry string) bool { return strings.HasPrefix(entry, "npm_config_registry=") })
	b.env = append(b.env, "npm_config_prefix="+prefix)
	// Nothing is resolved unless the registry is the fixture.
	if settings, err := b.npmConfig(t.Context(), t.TempDir()); settings.registry("ng") != b.URL+"/npm" {
		t.Fatalf("the machine's npmrc was not read (%v)", err)
	}
	if _, err := b.pin("npx -y ng"); err == nil || !strings.Contains(err.Error(), "npx would run "+prefix) {
		t.Errorf("got %v", err)
	}
	for _, line := range []string{"npx ng@latest", "npx same"} {
		if err := b.refuseInstalledCommand(t.Context(), t.TempDir(), lockfile.Launches(strings.Fields(line))[0]); err != nil {
			t.Error(err)
		}
	}
}

func TestAnAnswerThatCannotBeReadFailsTheCheck(t *testing.T) {
	b := newBench(t, "sh")
	bin := t.TempDir()
	b.env = append(b.env, "PATH="+bin+":"+os.Getenv("PATH"))
	const release = `{"name":"a","version":"1.0.0","dist":{},"_npmUser":"ann <a@example.com>"}`
	for answer, readable := range map[string]bool{
		release: true, "[" + release + "]": true, "[[" + release + "]]": false, `{"a":` + release + "}": false, "": false, "[]": false,
	} {
		if err := os.WriteFile(filepath.Join(bin, "npm"), []byte("#!/bin/sh\necho '"+answer+"'"), 0o755); err != nil {
			t.Fatal(err)
		}
		pin := lockfile.Pin{Ecosystem: lockfile.NPM, Name: "a", Version: "1.0.0"}
		err := b.Provenance(t.Context(), &pin)
		if readable && (err != nil || pin.Uploader != "ann") || !readable && fault.CodeOf(err) != fault.Verification {
			t.Errorf("%s: got %v, %+v", answer, err, pin)
		}
	}
}
