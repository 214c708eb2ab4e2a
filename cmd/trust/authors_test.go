package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust"
)

// authorsRepo is a repository with a home folder of its own, for the claims of docs/agent-authors.md.
type authorsRepo struct {
	t         *testing.T
	dir, home string
}

func newAuthorsRepo(t *testing.T) authorsRepo {
	r := authorsRepo{t, t.TempDir(), t.TempDir()}
	r.write(".git/HEAD", "ref: refs/heads/main\n")
	return r
}

func (r authorsRepo) write(name, text string) {
	path := filepath.Join(r.dir, name)
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		r.t.Fatal(err)
	}
}

// run returns the standard output, whatever the exit code.
func (r authorsRepo) run(program string, args ...string) string {
	command := exec.Command(program, args...)
	command.Dir, command.Env, command.Stderr = r.dir, []string{"HOME=" + r.home, "PATH=" + os.Getenv("PATH")}, r.t.Output()
	output, _ := command.Output()
	return string(output)
}

func (r authorsRepo) trust(args ...string) string {
	return r.run(filepath.Join(binDir, "trust"), args...)
}

func (r authorsRepo) approve() string {
	var report trust.Report
	if err := json.Unmarshal([]byte(r.trust("check", "--json")), &report); err != nil {
		r.t.Fatal(err)
	}
	return r.trust("approve", "--json", "--allow-unpinned", "--digest", report.Digest)
}

func docsFile(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join(testtool.Root(t), "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReportsMatchTheSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(testtool.Root(t), "docs", "report.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	validate := func(output string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(output))
		if err != nil {
			return err
		}
		return schema.Validate(value)
	}
	r := newAuthorsRepo(t)
	outputs := []string{r.trust("check", "--json"), r.trust("check", "--json", "missing"), r.trust("check", "--json", "--no-such-flag")}
	r.write(".mcp.json", `{"mcpServers":{"docs":{"command":"npx","args":["-y","docs-mcp"]}}}`)
	r.write(".claude/settings.json", `{"theme":"dark","novel":1,"permissions":{"allow":["Bash(curl *)"],"deny":["WebFetch"]}}`)
	r.write("opencode.json", `{"permission":{"doom_loop":"allow"}}`)
	r.write("AGENTS.md", "Be brief.\n")
	outputs = append(outputs, r.trust("check", "--json"), r.approve(), r.trust("check", "--json"))
	r.write(".claude/settings.json", `{"permissions":{"allow":["Bash"]}}`)
	r.write("AGENTS.md", "Be long.\n")
	outputs = append(outputs, r.trust("check", "--json"))
	for _, output := range outputs {
		if err := validate(output); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	}
	for _, seen := range []string{`"allow"`, `"error"`, `"witness"`, `"pin"`, `"command"`, `"approved"`, `"changed"`, `"removed"`, `"free"`} {
		if !strings.Contains(strings.Join(outputs, ""), seen) {
			t.Errorf("no output has %s", seen)
		}
	}
	if validate(strings.Replace(outputs[1], `"deny"`, `"allow"`, 1)) == nil {
		t.Error("the schema accepts an error that allows")
	}
}

func TestTheSchemaHasEveryField(t *testing.T) {
	var schema struct {
		Defs map[string]struct{ Properties map[string]any } `json:"$defs"`
	}
	if err := json.Unmarshal(docsFile(t, "report.schema.json"), &schema); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]any{"report": trust.Report{}, "file": trust.File{}, "item": trust.Item{}, "witness": trust.Witness{}} {
		for field := range reflect.TypeOf(value).Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.IsExported() && key != "-" && schema.Defs[name].Properties[key] == nil {
				t.Errorf("docs/report.schema.json has no %s.%s", name, key)
			}
		}
	}
}

// testdata/pins/typescript-agent.txtar runs the TypeScript agent.
func TestTheAuthorsPageShowsTheExamplesAsTheyAre(t *testing.T) {
	for _, source := range []string{"go/main.go", "typescript/tiny.toml"} {
		if !bytes.Contains(docsFile(t, "agent-authors.md"), docsFile(t, "examples/"+source)) {
			t.Errorf("docs/agent-authors.md does not show %s as it is", source)
		}
	}
	if lines := bytes.Count(docsFile(t, "examples/typescript/gate.mts"), []byte("\n")); lines > 50 {
		t.Errorf("the integration takes %d lines, and the page promises at most 50", lines)
	}
}

func TestGoCaller(t *testing.T) {
	program := filepath.Join(t.TempDir(), "caller")
	if output, err := exec.Command("go", "build", "-o", program, "../../docs/examples/go").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	r := newAuthorsRepo(t)
	expect := func(want string) {
		t.Helper()
		if got := r.run(program); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	const config = `{"mcp":{"m":{"type":"local","command":["true"]}}}`
	r.write("opencode.json", config)
	expect("starting without")
	r.approve()
	expect("loading " + config)
	r.write("opencode.json", strings.Replace(config, "true", "false", 1))
	expect("starting without")
}
