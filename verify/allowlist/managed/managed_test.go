package managed_test

import (
	"fmt"
	"log"
	"regexp"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/trustgate/trustgate/internal/dev/examplehome"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/allowlisttest"
	"github.com/trustgate/trustgate/verify/allowlist/managed"
)

const header = "schema = 2\nname = 'acme'\nserial = 1\nexpires = 2099-01-01\nmode = 'enforce'\ncovers = ['server']\n"

func ExampleExport() {
	defer examplehome.Use()()
	if err := allowlisttest.Follow(allowlist.Options{}, header+`allow = [{url = "https://mcp.example.com/v1"}]`); err != nil {
		log.Fatal(err)
	}

	file, err := managed.Export("copilot", managed.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s%d gaps\n", file.Text, len(file.Gaps))
	// Output:
	// {
	//   "allowedMcpServers": [
	//     {
	//       "serverUrl": "https://mcp.example.com/v1"
	//     },
	//     {
	//       "serverUrl": "https://mcp.example.com/v1/*"
	//     }
	//   ]
	// }
	// 0 gaps
}

// Codex takes patterns, so its rules are the ones that could pass more than the list does.
func TestCodexRulesPassNothingThatTheListDenies(t *testing.T) {
	defer examplehome.Use()()
	if err := allowlisttest.Follow(allowlist.Options{}, header+`allow = [
		{package = "pkg:npm/any"}, {package = "pkg:npm/hurt"}, {package = "pkg:npm/range", versions = ">=2.4.0 <3.0.0"},
		{package = "pkg:npm/theirs", groups = ["other"]}, {package = "pkg:npm/signed", publisher = {identity = "a", issuer = "b"}},
		{url = "https://open.example/v1"}, {url = "https://part.example/v1"}]
		deny = [{package = "pkg:npm/hurt@1.2.3"}, {url = "https://part.example/v1/admin"}]`); err != nil {
		t.Fatal(err)
	}
	file, err := managed.Export("codex", managed.Options{})
	type matcher struct{ Value, Expression string }
	var rules struct {
		Servers map[string]struct {
			Identity struct {
				URL     matcher
				Command struct{ Args []matcher }
			}
		} `toml:"mcp_servers"`
	}
	if err != nil || toml.Unmarshal(file.Text, &rules) != nil {
		t.Fatalf("%v\n%s", err, file.Text)
	}
	passes := func(word string) bool {
		for _, server := range rules.Servers {
			for _, m := range append(server.Identity.Command.Args, server.Identity.URL) {
				if m.Value == word || regexp.MustCompile(`\A(?:`+m.Expression+`)\z`).MatchString(word) {
					return true
				}
			}
		}
		return false
	}
	for want, words := range map[bool]string{
		true: "any any@1.2.3 range@2.4.0 https://open.example/v1/sse https://part.example/v1",
		false: "any@npm:evil any2 hurt hurt@latest hurt@1.2.3 range range@3.0.0 theirs signed " +
			"https://open.example/v10 https://open.example/v1/../admin https://openXexample/v1 https://part.example/v1/admin",
	} {
		for word := range strings.FieldsSeq(words) {
			if passes(word) != want {
				t.Errorf("%s passes: %v\n%s", word, !want, file.Text)
			}
		}
	}
}
