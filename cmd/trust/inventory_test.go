package main

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/trustgate/trustgate/lockfile"
)

// cycloneDXSchema compiles the published schema, which CycloneDX's Go module carries.
func cycloneDXSchema(t *testing.T) *jsonschema.Schema {
	download := exec.Command("go", "mod", "download", "-json", "github.com/CycloneDX/cyclonedx-go@v0.12.0")
	download.Dir = t.TempDir()
	output, err := download.Output()
	var module struct{ Dir string }
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("the schema needs the module github.com/CycloneDX/cyclonedx-go, which cannot be downloaded:", err)
	} else if err != nil || json.Unmarshal(output, &module) != nil {
		t.Fatalf("%v: %s", err, output)
	}
	const base = "http://cyclonedx.org/schema/"
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for name, file := range map[string]string{
		"bom-1.6.schema.json": "bom-1.6.schema.json", "spdx.schema.json": "spdx.schema.json", "jsf-0.82.schema.json": "jsf-0.82.schemax.json",
	} {
		data, err := os.ReadFile(filepath.Join(module.Dir, "schema", file))
		if err != nil {
			t.Fatal(err)
		}
		if err := compiler.AddResource(base+name, decoded(t, string(data))); err != nil {
			t.Fatal(err)
		}
	}
	return compiler.MustCompile(base + "bom-1.6.schema.json")
}

func decoded(t *testing.T, text string) any {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

func TestInventoryIsValidCycloneDX(t *testing.T) {
	schema, r := cycloneDXSchema(t), newAuthorsRepo(t)
	if err := schema.Validate(decoded(t, r.trust("inventory", "--format", "cyclonedx"))); err != nil {
		t.Error("with nothing to list:", err)
	}

	sum := sha512.Sum512(nil)
	digests := []string{"sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	lock, err := lockfile.Format([]lockfile.Pin{{
		Request: "npm:@acme/docs", Ecosystem: lockfile.NPM, Name: "@acme/docs", Version: "1.0.0",
		Packages: []lockfile.Package{{Name: "@acme/docs", Version: "1.0.0", Digests: digests}, {Name: "leaf", Version: "2.0.0", Digests: digests}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	const docs = `{"command": "npx", "args": ["-y", "@acme/docs"]}`
	r.write(lockfile.FileName, string(lock))
	r.write(".mcp.json", `{"mcpServers": {"a": `+docs+`, "b": `+docs+`, "far": {"url": "https://example.com/mcp"}}}`)
	r.approve()
	home := authorsRepo{t: t, dir: r.home}
	home.write(".codex/plugins/cache/m/p/1.2.3/s.sh", "true")
	home.write(".agents/skills/notes/SKILL.md", "Take notes.")
	home.write(".claude.json", `{"mcpServers": {"a\u001b[2J": `+docs+`}}`)

	output := r.trust("inventory", "--format", "cyclonedx")
	if err := schema.Validate(decoded(t, output)); err != nil {
		t.Error(err)
	}
	if schema.Validate(decoded(t, strings.ReplaceAll(output, `"library"`, `"other"`))) == nil {
		t.Error("the schema takes a component of no known type")
	}
	var bom struct {
		Components []struct {
			Ref           string `json:"bom-ref"`
			Name, Version string
		}
		Dependencies []struct {
			Ref       string
			DependsOn []string
		}
	}
	if err := json.Unmarshal([]byte(output), &bom); err != nil {
		t.Fatal(err)
	}
	names, edges := map[string]string{}, []string{}
	for _, c := range bom.Components {
		if names[c.Ref] != "" {
			t.Errorf("%s is there twice", c.Ref)
		}
		names[c.Ref] = strings.TrimSpace(c.Name + " " + c.Version)
	}
	for _, d := range bom.Dependencies {
		for _, ref := range d.DependsOn {
			edges = append(edges, names[d.Ref]+" > "+names[ref])
		}
	}
	want := []string{
		"a\x1b[2J > @acme/docs", "a 1.0.0 > @acme/docs 1.0.0", "a 1.0.0 > leaf 2.0.0", "b 1.0.0 > @acme/docs 1.0.0", "b 1.0.0 > leaf 2.0.0",
	}
	if !slices.Equal(edges, want) || len(names) != 9 {
		t.Errorf("components %q\ndependencies %q", names, edges)
	}
	if table := r.trust("inventory"); strings.Contains(table, "\x1b") || !strings.Contains(table, "plugin p@m") {
		t.Errorf("the table is\n%q", table)
	}
	home.write(".config/opencode/plugin/own.js", "export {}")
	if table := r.trust("inventory"); !strings.Contains(table, ` plugin "own.js"`) || strings.Contains(table, "plugin plugin") {
		t.Errorf("the table is\n%q", table)
	}
}
