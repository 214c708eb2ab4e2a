package lockfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/wordlist"
)

// brief writes each launch as its key, or what stands in for one, then its command and any flags.
func brief(launches []Launch) string {
	var parts []string
	for _, l := range launches {
		text := l.Key()
		switch {
		case l.OwnCopy:
			text = "own"
		case text == "":
			text = "unpinnable"
		case l.Program != "" || len(l.Args) > 0:
			text += fmt.Sprintf(" %s%v", l.Program, l.Args)
		}
		if l.Bypass != "" {
			text += " (bypass)"
		}
		if l.ViaExec {
			text += " (exec)"
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

func TestLaunches(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for line, want := range map[string]string{
		"npx -y @a/b@latest --port 1":                                 "npm:@a/b [--port 1]",
		"npx --yes -- b@^1.2":                                         "npm:b@^1.2",
		"npx -p a@1 --package=c@2 cmd x":                              "npm:a@1 with c@2 cmd[x]",
		"npx alias@npm:real@1":                                        "npm:real@1",
		"npx --no-install b":                                          "own",
		"npx ./tools/server":                                          "own",
		"npx --registry http://r.test b":                              "unpinnable",
		"npx -c 'b x'":                                                "unpinnable",
		"npx -y $PKG":                                                 "unpinnable",
		"npx -y b@${VERSION}":                                         "unpinnable",
		"npx https://a.test/b.tgz":                                    "unpinnable",
		"npx -- --evil":                                               "unpinnable",
		"npx --yes=c b; npx -q=c b; npx --yes= b":                     "unpinnable; unpinnable; unpinnable",
		"npx --reporter c b; bunx --loglevel c b":                     "unpinnable; unpinnable",
		"npx --no-audit b --package=c; npm x -y true c":               "unpinnable; unpinnable",
		"npm --omit dev exec c; npm -s run x":                         "unpinnable",
		"npx --yes=true --loglevel error b -x; npx --no-fund -y b -x": "npm:b [-x]; npm:b [-x]",
		"pnpm --reporter silent dlx b; npx --no-audit -- b -x":        "npm:b; npm:b [-x]",
		"npx b@*; uvx --with c[x] b; npx 'b@*' *.js":                  "unpinnable; unpinnable; npm:b@* [*.js]",
		`docker run -e ${A:-a c} b; docker run -v "$(pwd)":/a b`:      "oci:b (bypass); oci:b",
		"podman run --rootfs c b":                                     "unpinnable",
		"npx --version":                                               "",
		"npx github:o/r#v1":                                           "git:https://github.com/o/r#v1 as npm",
		"npx o/r":                                                     "git:https://github.com/o/r as npm",
		"npx git+ssh://git@h.test:o/r.git":                            "git:git@h.test:o/r.git as npm",
		"npx git+ssh://-oProxyCommand=x/r":                            "unpinnable",
		"npx git+ext::sh":                                             "unpinnable",
		"npx git+https://h.test/r#--upload-pack=x":                    "unpinnable",
		"npx git+https://u:secret@h.test/r":                           "unpinnable",
		"npm exec -y -- b --flag":                                     "npm:b [--flag]",
		"npm --silent x b -- --flag":                                  "npm:b [--flag]",
		"npm exec b --registry=http://r.test":                         "unpinnable",
		"npm create vite":                                             "unpinnable",
		"npm init -y; npm run x; pnpm exec b; bun run x; yarn b":      "",
		"pnpm --package=a dlx b; yarn dlx -q c; bunx d; bun x e":      "npm:a b[]; npm:c; npm:d; npm:e",
		"uvx Some_Tool@1.2 x":                                         "pypi:some-tool@1.2 Some_Tool[x]",
		"uvx --python 3.12 --with b,c --from 'a[x]>=1' cmd":           "pypi:a[x]>=1 with b with c python 3.12 cmd[]",
		"uv -q tool run a==1; pipx run --spec b==2 c":                 "pypi:a==1 a[]; pypi:b==2 c[]",
		"uvx --from git+ssh://git@h.test/r@v1 c":                      "git:ssh://git@h.test/r#v1 as pypi c[]",
		"uvx --from 'a @ git+https://h.test/r' c":                     "git:https://h.test/r as pypi c[]",
		"uvx --index-url http://r.test a; uvx --from . a":             "unpinnable; unpinnable",
		"uv run server.py; uv run --with a server.py":                 "unpinnable",
		"go run example.com/a/cmd@v1.0.0 x; go run ./cmd/x a@b":       "golang:example.com/a/cmd@v1.0.0 [x]",
		"go run -exec evil example.com/a@latest":                      "unpinnable",
		"docker run -it --rm -e A -eB --name=n -v a:b i/j:1 x":        "oci:i/j:1 [x]",
		"podman container run -ie A h.test:5000/i:1@" + digest:        "oci:h.test:5000/i@" + digest,
		"docker ps; docker exec -i c server":                          "",
		"deno run -A npm:b; nix run a#b":                              "unpinnable; unpinnable",
		"mise x npm:b -- b; mise -C d exec node@22 -- npx c":          "unpinnable; unpinnable; npm:c (bypass)",
		"mise exec -- node a.js; mise run x; pixi run x; gem list":    "",
		"pixi exec b; pixi -v x b; pkgx b; gem exec b; cs launch b":   "unpinnable; unpinnable; unpinnable; unpinnable; unpinnable",
		"nix-shell -p b; apptainer run docker://b; npm innit b":       "unpinnable; unpinnable; unpinnable",
		"node /l/npm/bin/npx-cli.js -y b; node npm-cli.js x c":        "npm:b (bypass); npm:c (bypass)",
		"node yarn-4.1.0.cjs dlx b; corepack pnpm@9 dlx c; pn dlx d":  "npm:b (bypass); npm:c (bypass); npm:d",
		"node go.js run a@b; node uvx.js b; pip3 install b":           "",
		"python3 -m pipx run b; python3 -muv tool run c":              "pypi:b b[] (bypass); pypi:c c[] (bypass)",
		"npx pnpm@9 dlx b; uvx pipx run c":                            "npm:pnpm@9 [dlx b]; npm:b (bypass); pypi:pipx pipx[run c]; pypi:c c[] (bypass)",
		"R=pnx; G=go; $R b":                                           "unpinnable",
		"cd x && A=1 exec npx b | tee $(uvx c)":                       "npm:b; pypi:c c[]",
		"if true; then env -u A B=1 timeout 5 n\\px 'b'; fi":          "npm:b",
		`bash -eo pipefail -c "eval 'npx b'"`:                         "npm:b",
		"sh <<EOF\nnpx b\nEOF":                                        "npm:b",
		"bash -lc 'npx b'; env PATH=/x npx c; /usr/bin/npx d":         "npm:b (bypass); npm:c (bypass); npm:d (bypass)",
		"export PATH=x:$PATH; npx b":                                  "npm:b (bypass)",
		"cmd /c npx -y b; pwsh -Command 'cd x; NPX.CMD c'":            "npm:b (bypass); npm:c (bypass)",
		"op run -- npx b; xargs -n1 bunx c; x --bin='npx d'":          "npm:b (bypass); npm:c (bypass); npm:d (bypass)",
		"npx gateway --stdio 'uvx b'":                                 "npm:gateway [--stdio uvx b]; pypi:b b[] (bypass)",
		"R=npx; $R b":                                                 "unpinnable",
		"npx b )":                                                     "npm:b (bypass)",
		"trust exec --agent kilo -- npx b":                            "npm:b (exec)",
		"command -v npx; echo npx b; git commit -m 'npx b'; x go":     "",
		strings.Repeat("eval ", 40) + "npx b":                         "unpinnable",
		strings.Repeat("(", 100000):                                   "unpinnable",
	} {
		if got := brief(Launches([]string{"sh", "-c", line})); got != want {
			t.Errorf("%.80s\n got %s\nwant %s", line, got, want)
		}
	}
	for program, want := range map[string]string{"npx -y b": "npm:b [c]", `C:\Program Files\nodejs\npx.cmd`: "npm:c (bypass)", "": ""} {
		if got := brief(Launches([]string{program, "c"})); got != want {
			t.Errorf("%s: got %s, want %s", program, got, want)
		}
	}
}

// A deny matches by name, so a download that cannot be pinned must still have one.
func TestDownloadsWithoutPinsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"mise x node@22 npm:@a/b@1 -- b": "npm @a/b@1", "mise exec pipx:Some_Tool": "pypi some-tool", "deno run npm:b@2": "npm b@2",
		"thv2 start npx://b": "npm b", "singularity exec docker://a/b:1 x": "oci a/b:1",
		"pip3.12 install -q b==1": "pypi b==1", "uv tool install b": "pypi b", "pn add b@1": "npm b@1", "finch pull a/b": "oci a/b",
		"go install a.test/b@v1.0.0": "golang a.test/b@v1.0.0", "go install ./b": "", "npm run install b": "",
	} {
		got := ""
		for _, l := range slices.Concat(Launches(strings.Fields(line)), Installs(strings.Fields(line))) {
			got += fmt.Sprint(l.Ecosystem, " ", l)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestPlugin(t *testing.T) {
	for spec, want := range map[string]string{
		"a": "npm:a", "@s/a@1.0.0": "npm:@s/a@1.0.0", "a@npm:b": "npm:b (bypass)", "a@../../x": "own (bypass)", "-a": "unpinnable (bypass)",
		"a@git+https://h.test/a.git": "git:https://h.test/a.git as npm (bypass)",
		"./a.js":                     "", "/a": "", "file:///a": "", `C:\a`: "",
	} {
		got := ""
		if launch, ok := Plugin(spec); ok {
			got = brief([]Launch{launch})
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
	if got := Repository("acme/plugins", "v2").Key(); got != "git:https://github.com/acme/plugins#v2" {
		t.Errorf("got %s", got)
	}
}

// TestCorpus compares with model-labelled commands from public repositories. The labels "local",
// "system" and "remote" all mean that nothing is downloaded.
func TestCorpus(t *testing.T) {
	data, err := os.ReadFile(testtool.Shared(t, "corpus/launch-commands.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	total, agreed := 0, 0
	for line := range bytes.Lines(data) {
		var label struct {
			Argv       []string
			Kind, Name string
			Spec       string `json:"version_spec"`
			Exact      bool
		}
		if err := json.Unmarshal(line, &label); err != nil {
			t.Fatal(err)
		}
		total++
		found := slices.DeleteFunc(Launches(label.Argv), func(l Launch) bool { return l.OwnCopy })
		download := !wordlist.In(label.Kind, "local system remote")
		switch {
		case download && len(found) == 0:
			t.Errorf("a download was taken for a local program: %q", label.Argv)
		case !download && len(found) == 0,
			download && string(found[0].Ecosystem) == label.Kind && found[0].Name == label.Name && found[0].Spec == label.Spec &&
				found[0].Exact() == label.Exact && found[0].Key() != "":
			agreed++
		default:
			t.Logf("labelled %s, found %s: %q", label.Kind, brief(found), label.Argv)
		}
	}
	if t.Logf("%d of %d agree", agreed, total); agreed*100 < total*98 {
		t.Error("fewer than 98% agree")
	}
}

func FuzzLaunches(f *testing.F) {
	for _, line := range []string{"npx -y @a/b@1", "uvx --from 'a[x] @ git+https://h.test/r@v' b", "docker run -ie A i:1", "npm exec -p a b -- c", "go run a.b/c@v1", "cmd /c npx a"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		plugin, _ := Plugin(line)
		for _, l := range slices.Concat(Launches([]string{"sh", "-c", line}), Launches(strings.Split(line, " ")), []Launch{plugin, Repository(line, "")}) {
			if l.Key() != "" && (!validName(l.Ecosystem, l.Name) || l.Name[0] == '-' || strings.HasPrefix(l.Spec, "-") && l.Ecosystem != OCI) {
				t.Fatalf("%q gives %+v", line, l)
			}
			_, _ = l.String(), l.Exact()
		}
	})
}
