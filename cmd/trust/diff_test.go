package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/allowlisttest"
)

// markup is text that would be more than text. Each piece holds the word "evil".
var markup = []string{
	"[evil](https://example.com)", "![evil](x.png)", "<https://example.com/evil>", "www.example.com/evil", "evil@example.com", "@evil #1 GH-2",
	"<img src=evil>", "<!-- evil", "\n# evil\n", "\r# evil", "evil\n===\n", "\n| evil |\n|---|\n", "`[evil](x)`", "``` [evil](x)", "\n```\n# evil\n",
	"\n~~~\nevil", "evil`", "`evil", `evil\`, "**evil** ~~evil~~", "\n[evil]: x\n", "evil:a?b#c%41 {0}", "\x1b[2Jevil\u202e",
	strings.Repeat("`", 100) + "[evil](x)",
}

// diffFixture is a base and a workspace, with a home folder.
type diffFixture struct {
	*testing.T
	dir string
}

func (f diffFixture) write(name, content string) {
	f.Helper()
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		f.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		f.Fatal(err)
	}
}

func (f diffFixture) diff(code int, flags ...string) []byte {
	f.Helper()
	command := exec.Command(filepath.Join(binDir, "trust"), append([]string{"diff", "--base", "base", "head"}, flags...)...)
	command.Dir, command.Env, command.Stderr = f.dir, []string{"HOME=" + filepath.Join(f.dir, "home")}, os.Stderr
	output, err := command.Output()
	if command.ProcessState.ExitCode() != code {
		f.Fatalf("got %v, want exit code %d\n%s", err, code, output)
	}
	return output
}

// markupFixture has each piece of markup in a folder's name, a server's, a command, a key and changed prose.
func markupFixture(t *testing.T) diffFixture {
	f := diffFixture{t, t.TempDir()}
	for i, piece := range markup {
		dir := strings.ReplaceAll(piece, "/", "_")
		name, _ := json.Marshal(piece)
		f.write("head/"+dir+"/.mcp.json", fmt.Sprintf(`{"mcpServers": {%s: {"command": "server%d", "args": [%[1]s]}}, %[1]s: %[1]s}`, name, i))
		f.write("base/"+dir+"/CLAUDE.md", "Before.\n")
		f.write("head/"+dir+"/CLAUDE.md", piece)
		f.write("base/"+dir+"/AGENTS.md", "Removed.\n")
	}
	return f
}

// liveMarkup parses GitHub's Markdown, and returns what is neither code nor our own layout.
func liveMarkup(source []byte) (live []string) {
	document := goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *ast.CodeSpan, *ast.FencedCodeBlock:
			return ast.WalkSkipChildren, nil
		case *ast.Document, *ast.Paragraph, *ast.Heading, *ast.Emphasis:
		case *ast.Text:
			if value := string(node.Value(source)); entering && (strings.Contains(value, "evil") || strings.ContainsAny(value, "@#`")) {
				live = append(live, value)
			}
		default:
			live = append(live, node.Kind().String())
		}
		return ast.WalkContinue, nil
	})
	return live
}

func TestMarkdownKeepsNamesAsText(t *testing.T) {
	for _, piece := range markup {
		if liveMarkup([]byte(piece)) == nil && !strings.Contains(piece, "`") && !strings.Contains(piece, "~~~") && !strings.Contains(piece, "]:") {
			t.Errorf("the check does not notice %q", piece)
		}
	}
	output := markupFixture(t).diff(1, "--format", "markdown")
	if live := liveMarkup(output); live != nil || bytes.ContainsAny(output, "\x1b\r\u202e") {
		t.Errorf("got %q in\n%s", live, output)
	}
	// Each server's command is there, and the last heading is one still: no fence was left open.
	var html bytes.Buffer
	if err := goldmark.Convert(output, &html); err != nil || !strings.Contains(html.String(), "<h3>Needs no review</h3>") {
		t.Errorf("got %v\n%s", err, output)
	}
	for i := range markup {
		if !bytes.Contains(output, fmt.Appendf(nil, "server%d ", i)) {
			t.Errorf("server%d is missing", i)
		}
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	f := diffFixture{t, t.TempDir()}
	for i := range 30 {
		f.write(fmt.Sprintf("base/%d/AGENTS.md", i), "Before.\n")
		f.write(fmt.Sprintf("head/%d/AGENTS.md", i), strings.Repeat(fmt.Sprintln(i, strings.Repeat("evil ", 300)), 20))
	}
	output := f.diff(1, "--format", "markdown", "--agent", "claude")
	if len(output) > 65536 || liveMarkup(output) != nil || !bytes.Contains(output, []byte("**This report is cut short")) {
		t.Errorf("got %d bytes, ending in %s", len(output), output[len(output)-200:])
	}
}

func TestSARIFKeepsNamesAsText(t *testing.T) {
	f := markupFixture(t)
	var log struct {
		Runs []struct {
			Results []struct {
				Message   struct{ Text string }
				Locations []struct {
					PhysicalLocation struct{ ArtifactLocation struct{ URI string } }
				}
			}
		}
	}
	if err := json.Unmarshal(f.diff(1, "--format", "sarif"), &log); err != nil || len(log.Runs[0].Results) < 3*len(markup) {
		t.Fatalf("got %v, %+v", err, log)
	}
	escaped := regexp.MustCompile(`\\[\\\[\]]|\{\{|\}\}`)
	for _, result := range log.Runs[0].Results {
		if message := result.Message.Text; strings.ContainsAny(escaped.ReplaceAllString(message, ""), "[]{}\n\r\x1b") || liveMarkup([]byte(message)) != nil {
			t.Errorf("got the message %q", message)
		}
		raw := result.Locations[0].PhysicalLocation.ArtifactLocation.URI
		uri, err := url.Parse(raw)
		if err == nil {
			_, err = os.Stat(filepath.Join(f.dir, "head", uri.Path))
		}
		if err != nil || uri.Scheme+uri.Host+uri.RawQuery+uri.Fragment != "" {
			t.Errorf("got the URI %q: %v", raw, err)
		}
	}
}

// deniedFixture has a subscription that denies a server which the base has too.
func deniedFixture(t *testing.T) diffFixture {
	f := diffFixture{t, t.TempDir()}
	for _, side := range []string{"base", "head"} {
		f.write(side+"/.mcp.json", `{"mcpServers": {"docs": {"command": "npx", "args": ["-y", "bad@1.0.0"]}}}`)
	}
	f.diff(0, "--fail-on", "any")
	err := allowlisttest.Follow(allowlist.Options{Internal: userdir.Below(filepath.Join(f.dir, "home"))},
		"schema = 1\nname = 'acme'\nserial = 1\nexpires = 2099-01-01\nmode = 'advise'\ndeny = [{package = 'pkg:npm/bad', reason = 'SEC-114'}]")
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestDiffDeniesAtEveryLevel(t *testing.T) {
	f := deniedFixture(t)
	for _, level := range []string{"deny", "looser", "any"} {
		for _, format := range []string{"text", "json", "markdown", "sarif"} {
			if output := f.diff(3, "--fail-on", level, "--format", format); !bytes.Contains(output, []byte("SEC-114")) {
				t.Errorf("%s does not give the reason:\n%s", format, output)
			}
		}
	}
}

func TestSARIFMatchesItsSchema(t *testing.T) {
	path := os.Getenv("SARIF_SCHEMA")
	if path == "" && os.Getenv("CI") != "" {
		t.Fatal("SARIF_SCHEMA is not set; .ci/run must set it to what `make -s sarif-schema` prints")
	} else if path == "" {
		t.Skip("run `make sarif`, which fetches the schema and sets SARIF_SCHEMA")
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(path)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(output []byte) error {
		log, err := jsonschema.UnmarshalJSON(bytes.NewReader(output))
		if err != nil {
			return err
		}
		return schema.Validate(log)
	}
	f := diffFixture{t, t.TempDir()}
	f.write("base/README", "")
	f.write("head/README", "")
	clean := f.diff(0, "--format", "sarif")
	f.write("base/.claude/settings.json", `{"permissions": {"deny": ["Bash(rm:*)"]}}`)
	f.write("head/.mcp.json", "{")
	removed := f.diff(1, "--format", "sarif")
	for _, output := range [][]byte{clean, removed, markupFixture(t).diff(1, "--format", "sarif"), deniedFixture(t).diff(3, "--format", "sarif")} {
		if err := validate(output); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	}
	if validate(bytes.ReplaceAll(removed, []byte(`"startLine":1`), []byte(`"startLine":0`))) == nil {
		t.Error("the schema takes a line 0")
	}
}
