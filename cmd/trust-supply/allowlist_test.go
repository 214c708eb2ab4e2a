package main

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"

	"github.com/trustgate/trustgate/internal/dev/sigstoretest"
	"github.com/trustgate/trustgate/internal/dev/testregistry"
	"github.com/trustgate/trustgate/internal/dev/testtool"
)

const publishWorkflow = "https://github.com/acme/security/.github/workflows/publish.yml@refs/heads/main"

// Making a key is slow on purpose, so the scripts share two.
var keyFiles = sync.OnceValue(func() map[string]string {
	files := map[string]string{}
	for _, name := range []string{"acme", "other"} {
		private, public := sigstoretest.KeyPair()
		files[name+".key"], files[name+".pub"] = string(private), string(public)
	}
	return files
})

// buildCommands returns a folder with both commands, built as a user would build them.
func buildCommands(t testing.TB) string {
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", bin+string(filepath.Separator), "../...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return bin
}

func writeFiles(dir string, files map[string]string) (err error) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600))
	}
	return err
}

func TestAllowlistScripts(t *testing.T) {
	bin := buildCommands(t)
	testscript.Run(t, testscript.Params{
		Dir:   filepath.Join(testtool.Root(t), "testdata", "allowlist"),
		Setup: func(env *testscript.Env) error { return setUp(t, env, bin) },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "capture": capture, "release": release, "guide": guide, "replace": replace, "need": need, "step": step,
		},
	})
}

// setUp gives a script an empty home folder, two key pairs, and these on loopback:
//
//	$WEB       HTTPS for the folder www, with ETags. It logs to web.log, and fails while a file named down exists.
//	$REGISTRY  an OCI registry that needs the credentials in the home folder
//	a Sigstore, described by trusted_root.json and signing_config.json, and an npm registry
func setUp(t *testing.T, env *testscript.Env, bin string) error {
	web := httptest.NewUnstartedServer(webHandler(env.WorkDir))
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.StartTLS()
	images, packages, authority := httptest.NewServer(registryHandler()), testregistry.Start(), sigstoretest.Start(t)
	for _, server := range []*httptest.Server{web, images, packages.Server} {
		env.Defer(server.Close)
	}
	host := strings.TrimPrefix(images.URL, "http://")
	env.Values["packages"], env.Values["authority"] = packages, authority
	env.Vars = append(env.Vars, packages.Env()...)
	env.Vars = append(env.Vars, "WEB="+web.URL, "REGISTRY="+host, "BIN="+bin, "PROJECT="+testtool.Root(t),
		"HOME="+filepath.Join(env.WorkDir, "home"), "PATH="+bin+string(os.PathListSeparator)+env.Getenv("PATH"),
		"SSL_CERT_FILE="+filepath.Join(env.WorkDir, "web.pem"), "COSIGN_PASSWORD="+sigstoretest.Password,
		"IDENTITY="+publishWorkflow, "ISSUER="+sigstoretest.Issuer, "TOKEN="+sigstoretest.Token(publishWorkflow),
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	return errors.Join(writeFiles(env.WorkDir, keyFiles()), writeFiles(env.WorkDir, map[string]string{
		"web.pem":                              string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})),
		"www/actions-token":                    fmt.Sprintf(`{"value":%q}`, sigstoretest.Token(publishWorkflow)),
		"trusted_root.json":                    string(authority.TrustedRoot),
		"signing_config.json":                  string(authority.SigningConfig),
		"home/.config/trust/trusted_root.json": string(authority.TrustedRoot),
		"home/.docker/config.json":             fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("user:password"))),
	}))
}

func webHandler(dir string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		data, err := os.ReadFile(filepath.Join(dir, "www", r.URL.Path))
		status, etag := http.StatusOK, fmt.Sprintf(`"%x"`, sha256.Sum256(data))
		switch _, up := os.Stat(filepath.Join(dir, "down")); {
		case up == nil:
			status = http.StatusServiceUnavailable
		case r.URL.Path == "/downgrade":
			status = http.StatusFound
			w.Header().Set("Location", "http://"+r.Host+"/acme.toml")
		case r.URL.Path == "/endless":
			for block := make([]byte, 1<<16); r.Context().Err() == nil; {
				_, _ = w.Write(block)
			}
			return
		case err != nil:
			status = http.StatusNotFound
		case r.Header.Get("If-None-Match") == etag:
			status = http.StatusNotModified
		}
		if file, err := os.OpenFile(filepath.Join(dir, "web.log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
			fmt.Fprintln(file, status, r.URL.RequestURI())
			file.Close()
		}
		w.Header().Set("ETag", etag)
		if w.WriteHeader(status); status == http.StatusOK {
			_, _ = w.Write(data)
		}
	}
}

func registryHandler() http.HandlerFunc {
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	return func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "user" || password != "password" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, r)
	}
}

// exits CODE PROGRAM ARG... runs a program and requires that exact exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

// capture NAME REGEXP sets a variable to the first group's match in the last standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s in standard output", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// need PROGRAM... fails in CI when a program is missing. Follow it with `[!exec:PROGRAM] skip`.
func need(ts *testscript.TestScript, _ bool, programs []string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
			ts.Fatalf("%s is not on PATH; .ci/run must install it", program)
		}
	}
}

// replace FILE OLD NEW edits a file, which must hold OLD.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	before, after, found := strings.Cut(ts.ReadFile(args[0]), args[1])
	if !found {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(before+args[2]+after), 0o644))
}

// packageScript prints what it is, with its dependency and a variable. Given "stay", it then ignores requests to end.
const packageScript = `#!/usr/bin/env node
const own = require("./package.json"), needs = Object.keys(own.dependencies).map(name => require(name + "/package.json"));
console.log("ran", ...[own, ...needs].map(p => p.name + "@" + p.version), process.env.GREETING ?? "");
if (process.argv[2] === "stay") {
	process.on("SIGTERM", () => {});
	setTimeout(() => {}, 120000);
}
`

// release NAME VERSION [by=REPOSITORY] [forged] [needs=NAME] publishes an npm package.
func release(ts *testscript.TestScript, _ bool, args []string) {
	packages, authority := ts.Value("packages").(*testregistry.Registry), ts.Value("authority").(*sigstoretest.Authority)
	name, version, options := args[0], args[1], map[string]string{}
	for _, option := range args[2:] {
		key, value, _ := strings.Cut(option, "=")
		options[key] = value
	}
	dependencies := ""
	if options["needs"] != "" {
		dependencies = strconv.Quote(options["needs"]) + `:"*"`
	}
	packages.NPM(map[string]string{
		"package.json": fmt.Sprintf(`{"name":%q,"version":%q,"bin":"index.js","dependencies":{%s}}`, name, version, dependencies),
		"index.js":     packageScript,
	})
	if options["by"] == "" {
		return
	}
	packages.AttestNPM(name, version, func(predicate, subject, digest string) []byte {
		if _, forged := options["forged"]; forged {
			digest = "sha512:" + strings.Repeat("0", 128)
		}
		return authority.Attest("https://github.com/"+options["by"]+"/.github/workflows/release.yml@refs/tags/v"+version, predicate, subject, digest)
	})
}

// guide FILE writes the shell blocks of the guide for organisations as one script, aimed at this test's servers.
func guide(ts *testscript.TestScript, _ bool, args []string) {
	script := "set -ex\n"
	page := ts.ReadFile(filepath.Join(ts.Getenv("PROJECT"), "docs", "organisations.md"))
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(page, -1) {
		script += regexp.MustCompile(`(?m)^(.*?) +# exits (\d)$`).ReplaceAllString(block[1], `code=0; $1 || code=$$?; test $$code = $2`)
	}
	script = strings.NewReplacer("registry.example.com", ts.Getenv("REGISTRY"), "https://security.example.com", ts.Getenv("WEB"),
		"/var/www/html", ts.MkAbs("www")).Replace(script)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(script), 0o600))
}

// step NAME FILE [INPUT=VALUE]... writes a step of action.yml as a script, and sets its variables from the inputs and
// their defaults. A value of @FILE is that file's text.
func step(ts *testscript.TestScript, _ bool, args []string) {
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Name, Run string
				Env       map[string]string
			}
		}
	}
	ts.Check(yaml.Unmarshal([]byte(ts.ReadFile(filepath.Join(ts.Getenv("PROJECT"), "action.yml"))), &action))
	values := map[string]string{}
	for name, input := range action.Inputs {
		values["${{ inputs."+name+" }}"] = input.Default
	}
	for _, arg := range args[2:] {
		name, value, _ := strings.Cut(arg, "=")
		if file, found := strings.CutPrefix(value, "@"); found {
			value = ts.ReadFile(file)
		}
		values["${{ inputs."+name+" }}"] = value
	}
	for _, step := range action.Runs.Steps {
		if step.Name != args[0] {
			continue
		}
		for name, expression := range step.Env {
			value, known := values[expression]
			if !known {
				ts.Fatalf("%s is no input of the action", expression)
			}
			ts.Setenv(name, value)
		}
		ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(step.Run), 0o600))
	}
}
