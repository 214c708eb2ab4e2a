//go:build oracle

package parse

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

var (
	modules = flag.String("modules", "", "the node_modules folder with the packages of testdata/peers")
	seed    = flag.Uint64("seed", 1, "the seed of the mutations")
	mutants = flag.Int("mutants", 4000, "how many mutated files each reader gets")
)

// peer is a library that an agent reads a format with.
type peer struct {
	name string
	// rejects are the quirks with which we already expect the library to refuse a file.
	rejects Quirk
	// skipsFile is set where an agent goes on without a file that the library refuses, so that we must refuse it too.
	skipsFile bool
}

const oddCharacters = "\r|\r\n|\n|\t| |  |\u00a0|\ufeff|\u2028|\u0085|\x00|\x0b|\x0c|\x7f|\x1b|é|😀|\"|'|\\|#| #|,|.|-|+|_|0|1|e|:|=|[|]|{|}"

const yamlPieces = "070000000|0o17|0x1F|0b11|1_000|1e3|.5|-.5|+1|1.|0.10|1:30|.inf|.NaN|2027-01-02|yes|True|NULL|~|null|<<: |<<: *a\n|&a |*a|" +
	"!!str |!!int |! |? |- |: |---|...|%YAML 1.1\n---\n|>|>-\n|>+|\n  |\n\n|\\n|\\x41|\\/|\\\n|@|`|%|?|*|&|!|# c\r"

var yamlSeeds = []string{
	"name: a\nnodes:\n  - id: one # first\n    timeoutMs: 60000\n    access: read_only\n  # then\n  - id: ask\n    kind: approval\nok: true\n",
	"a: &a {b: 1, c: [x, \"y z\", 'w']}\nd: *a\ne:\n  f: 1.5\n  \"g h\": null\n",
	"prompt: |\n  one\n   two\n\n  three\nnote: >\n  folded\n  text\nlong: plain\n  goes on\nquoted: \"a\n  b\"\n",
	"tools: [Read, Bash(git:*), a b]\npermission:\n  bash:\n    \"*\": ask\n    git *: allow\n  7: deny\nsteps: 5\n",
}

// The agents read these formats with these libraries. For each mutated file we give the library's value, or refuse.
func TestOracleReadsAsTheAgentsLibrariesDo(t *testing.T) {
	for _, format := range []struct {
		name   string
		read   parser
		seeds  []string
		pieces string
		wrap   func(string) string
		agree  func(ours *Document, theirs any) bool
		peers  []peer
	}{
		{name: "YAML", read: YAML, seeds: yamlSeeds, pieces: yamlPieces, agree: sameValue, peers: []peer{{name: "yaml"}}},
		{name: "front matter", read: header, seeds: yamlSeeds, pieces: yamlPieces, agree: sameHeader,
			wrap:  func(text string) string { return "---\n" + text + "\n---\nText\n" },
			peers: []peer{{name: "gray-matter"}, {name: "front matter by js-yaml"}, {name: "front matter by yaml"}}},
		{name: "JSONC", read: JSON, agree: sameValue,
			seeds: []string{
				"{\n  // ours\n  \"permission\": {\"bash\": {\"*\": \"ask\", \"7\": \"deny\"}}, /* c */\n  \"n\": [1, -2.5e3, true, null]\n}\n",
				`{"a": "x\\", "b": "//y\"", "c": {"d": "\u0041/*"}, "e": [], "f": 10}`},
			pieces: `//|/*|*/|/|*|\u0000|\ud83d|\ude00|\u|\x41|"a":1,|"__proto__":{"a":1},|1e999|-0|0x1|true|null|NaN`,
			peers: []peer{{"jsonc-parser", BOM | Empty | Blank, true}, {name: "strip-json-comments"},
				{"JSON.parse", BOM | Empty | Blank | TrailingComma | Comment, true}}},
		{name: "TOML", read: TOML, agree: sameValue,
			seeds: []string{
				"mode = \"ask\" # c\nn = 10\nf = 1.5\n[a.b]\nc = ['x', \"y\\n\"]\n[[rule]]\nd = {e = true, f.g = 1}\n[[rule]]\nd = 2\n",
				"p = \"\"\"\none \\\n  two\n\"\"\"\nq = '''\na\nb'''\n\"r s\".t = [\n  1, # c\n  2,\n]\nu = 1979-05-27T07:32:00Z\n"},
			pieces: `"""|'''|\x41|\e|\u0041|\U0001F600|0x1F|0o17|0b1|1_0|inf|nan|[[|]]|[a]|a.b=1|07:32|true|__proto__`,
			peers:  []peer{{"smol-toml", BOM, false}, {"@iarna/toml", BOM | NewerTOML, true}}},
		{name: "dotenv", read: Dotenv, agree: coversVariables, peers: []peer{{name: "dotenv"}},
			seeds:  []string{"export A=1 # one\n# B=2\nC = \"x y\"\nD: 4\nE=\nPATH=./bin\n", "K=\"a\nb=c\n\"\nL='d' # e\nM=`f`\nN=\"g\\nh\"\n"},
			pieces: "export |`|\\n|\\\"|\\'|A=|$A|: |\u2029"},
	} {
		t.Run(format.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(*seed, 0))
			pieces := append(strings.Split(oddCharacters+"|"+format.pieces, "|"), "|", "|-\n", "|2")
			var texts []string
			var documents []*Document
			for i := range *mutants {
				text := format.seeds[i%len(format.seeds)]
				if i >= len(format.seeds) {
					text = mutate(random, text, pieces)
				}
				if format.wrap != nil {
					text = format.wrap(text)
				}
				if document, err := format.read([]byte(text)); err == nil {
					texts, documents = append(texts, text), append(documents, document)
				} else if i < len(format.seeds) {
					t.Fatalf("%q is refused before any mutation: %v", text, err)
				}
			}
			for _, peer := range format.peers {
				compared, faults := 0, 0
				for i, answer := range ask(t, peer.name, texts) {
					_, expected := documents[i].First(peer.rejects)
					switch {
					case answer.Value != nil && format.agree(documents[i], answer.Value):
						compared++
					case answer.Value != nil || peer.skipsFile && !expected:
						if faults++; faults <= 6 {
							theirs, _ := json.Marshal(answer.Value)
							t.Errorf("%+q\n  we read %s\n  %s reads %s", texts[i], documents[i].Root, peer.name, theirs)
						}
					}
				}
				t.Logf("%s: of %d files we read %d; %d have the same value, and %d differ", peer.name, *mutants, len(texts), compared, faults)
				if compared < *mutants/50 {
					t.Errorf("too few files were compared with %s", peer.name)
				}
			}
		})
	}
}

// mutate makes a few edits, most of them where a word begins or ends.
func mutate(random *rand.Rand, text string, pieces []string) string {
	runes := []rune(text)
	for range 1 + random.IntN(3) {
		at := random.IntN(len(runes))
		endOfWord := func(at int) int {
			for at < len(runes) && !strings.ContainsRune(" \n,:]}", runes[at]) {
				at++
			}
			return at
		}
		piece := []rune(pieces[random.IntN(len(pieces))])
		switch random.IntN(5) {
		case 0:
			runes = slices.Delete(runes, at, at+1)
		case 1:
			runes = slices.Insert(runes, at, piece...)
		case 2:
			runes = slices.Insert(runes, endOfWord(at), piece...)
		case 3:
			runes = slices.Insert(runes, min(endOfWord(at)+1, len(runes)), piece...)
		default:
			at = min(endOfWord(at)+1, len(runes))
			runes = slices.Replace(runes, at, endOfWord(at), piece...)
		}
	}
	return string(runes)
}

func ask(t *testing.T, library string, texts []string) (answers []struct{ Value any }) {
	if *modules == "" {
		t.Skip("run `make oracle-parsers`, which installs the libraries")
	}
	input, _ := json.Marshal(texts)
	command := exec.Command(testtool.Need(t, "node"), "testdata/peers/read.cjs", library)
	command.Stdin, command.Stderr, command.Env = bytes.NewReader(input), os.Stderr, append(os.Environ(), "NODE_PATH="+*modules)
	output, err := command.Output()
	if err == nil {
		err = json.Unmarshal(output, &answers)
	}
	if err != nil || len(answers) != len(texts) {
		t.Fatalf("%s gave %d answers to %d files: %v", library, len(answers), len(texts), err)
	}
	return answers
}

func sameValue(ours *Document, theirs any) bool { return equal(ours.Root, theirs, false) }

// sameHeader lets a value that the libraries read in different ways be its spelling, which changes whenever theirs
// does. Front matter that was read key by key may have more keys than theirs, and may lack only those that are no
// agent's. Front matter that is no object has no keys.
func sameHeader(ours *Document, theirs any) bool {
	members, isObject := theirs.(map[string]any)
	if _, loose := ours.First(LooseYAML); !loose {
		return isObject && equal(ours.Root, theirs, true) || !isObject && ours.Root.IsEmpty()
	}
	for key, member := range members {
		held := ours.Root.Get(key)
		if isBareKey(key) && key != "null" && !equal(held, member, true) && (!held.Is(String) || held.Literal == "") {
			return false
		}
	}
	return true
}

func equal(ours *Value, theirs any, orSpelling bool) bool {
	if ours == nil {
		return false
	}
	isSpelling := ours.Is(String) && ours.Literal != ""
	switch content := theirs.(type) {
	case map[string]any:
		if content["(not JSON)"] != nil {
			return isSpelling || ours.Is(Number) && len(ours.Text) > 3 && strings.Contains(ours.Text, "e")
		}
		for _, field := range ours.Fields {
			if member, ok := content[field.Key]; !ok || !equal(field.Value, member, orSpelling) {
				return false
			}
		}
		return ours.Is(Object) && len(ours.Fields) == len(content)
	case []any:
		return ours.Is(List) && slices.EqualFunc(ours.List, content, func(a *Value, b any) bool { return equal(a, b, orSpelling) })
	case float64:
		number, err := strconv.ParseFloat(ours.Text, 64)
		return ours.Is(Number) && err == nil && number == content || orSpelling && isSpelling
	case string:
		if orSpelling && len(strings.Fields(content)) != 1 {
			// The libraries differ among themselves in the white space at a line's end, within text of several words.
			return ours.Is(String) && slices.Equal(strings.Fields(ours.Text), strings.Fields(content))
		}
		return ours.Is(String) && ours.Text == content
	case bool:
		return ours.Is(Bool) && ours.IsTrue() == content
	}
	return ours.Is(Null)
}

// coversVariables holds Dotenv to its promise. Loaders disagree with each other, so it gives every name that any of
// them sets, with a text that holds the value and so changes with it.
func coversVariables(ours *Document, theirs any) bool {
	plain := strings.NewReplacer(`\n`, "\n", `\r`, "\n", "\r", "\n", `"`, "", "'", "", "`", "")
	for name, value := range theirs.(map[string]any) {
		if held := ours.Root.Get(name); held == nil || !strings.Contains(plain.Replace(held.Text), strings.TrimSpace(plain.Replace(value.(string)))) {
			return false
		}
	}
	return true
}
