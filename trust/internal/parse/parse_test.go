package parse

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func utf16File(text string) string {
	data := []byte("\xff\xfe")
	for _, unit := range utf16.Encode([]rune(text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func header(data []byte) (*Document, error) { return SplitMarkdown(data).Header() }

type parser func([]byte) (*Document, error)

func TestDocumentsReadAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct {
		parse       parser
		input, want string
		quirks      Quirk
	}{
		{JSON, `{"b": 1, "a": [true, null, "x\n"]}`, `{"b":1,"a":[true,null,"x\n"]}`, 0},
		{JSON, "\ufeff// ours\r\n{\r\n\t\"a\": \"//\", /* c */\r\n}// end", `{"a":"//"}`, BOM | Comment | TrailingComma},
		{JSON, `{"a": 1, "b": 2, "\u0061": 3, "A": 4}`, `{"a":3,"b":2,"A":4}`, DuplicateKey},
		{JSON, `{"ключ": "\ud83d\ude00"}`, `{"ключ":"😀"}`, 0},
		{JSON, utf16File(`{"a": 1}`), `{"a":1}`, UTF16},
		{JSON, "", `{}`, Empty},
		{JSON, "// nothing\n", `{}`, Comment | Blank},
		{TOML, "\ufeffz = 1\r\n[a]\r\nb = {c = 1,\r\n}\r\n[[d]]\r\ne = \"\\x6f\"\r\n", `{"z":1,"a":{"b":{"c":1}},"d":[{"e":"o"}]}`, BOM | NewerTOML},
		{TOML, "", `{}`, Empty},
		{YAML, "a: &x {b: 1}\r\nc:\r\n  <<: *x\r\n  d: yes\r\n", `{"a":{"b":1},"c":{"<<":{"b":1},"d":"yes"}}`, Alias},
		{YAML, "a: [070000000, 0o17, 1_000, 0b1, 1e3, Wow !]\n", `{"a":[70000000,15,"1_000","0b1",1000,"Wow !"]}`, 0},
		{header, "---\na: [070, 1_0, 1:30, 70]\nb: |\n  deny\n---\n", `{"a":["070","1_0","1:30",70],"b":"deny\n"}`, 0},
		{TOML, "a = \"\\\\e\"\nb = {c = [1,\n2]}\n", `{"a":"\\e","b":{"c":[1,2]}}`, 0},
		{TOML, "a = [1, 'b']\n", `{"a":[1,"b"]}`, NewerTOML},
		{Dotenv, "A='a' b\nB=\"c #d\\\\\"\n", `{"A":"'a' b","B":"\"c #d\\\\\""}`, 0},
		{YAML, "a: 1\na: 0x10\n", `{"a":16}`, DuplicateKey},
		{YAML, "# nothing\n", `{}`, Blank},
		{Dotenv, "\ufeffexport A=1 # one\r\n# B=2\r\nC = \"x y\"\r\nD: 4\r\nE=\r\n", `{"A":"1","C":"x y","D":"4","E":""}`, BOM},
		{Dotenv, "KEY=\"-----\nabc==\nPATH=./bin\n\"\n", `{"KEY":"-----\nabc==\nPATH=./bin\n","PATH":"./bin"}`, 0},
		{Dotenv, "A=1\rNODE_OPTIONS\n=x\nA=2\n", `{"A":"1\n2","NODE_OPTIONS":"x"}`, DuplicateKey},
		{header, "\ufeff---\r\nname: a\r\n---\r\nText", `{"name":"a"}`, 0},
		{header, "---\ndescription: a: b [x\nallowed-tools: Bash\n---\n", `{"description":"a: b [x","allowed-tools":"Bash"}`, LooseYAML},
		{header, "---\ndescription: \"a\nallowed-tools: Bash\nb: c\"\n---\n", `{"description":"\"a","allowed-tools":"Bash","b":"c\""}`, LooseYAML},
		{header, "---\npermission:\n  bash: allow\n", `{"permission":{"bash":"allow"}}`, 0},
		{header, "No front matter\n---\na: b\n---\n", `{}`, 0},
	} {
		document, err := c.parse([]byte(c.input))
		if err != nil {
			t.Errorf("%q: %v", c.input, err)
			continue
		}
		var quirks Quirk
		for _, found := range document.Quirks {
			quirks |= found.Quirk
		}
		if got := document.Root.String(); got != c.want || quirks != c.quirks {
			t.Errorf("%q reads as %s with quirks %b, want %s with %b", c.input, got, quirks, c.want, c.quirks)
		}
	}
}

func TestErrorsNameTheLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for _, c := range []struct {
		parse       parser
		input, want string
		limit       bool
	}{
		{JSON, "{\n'a': 1}", "line 2: invalid JSON", false},
		{JSON, "{\"token\": hunter2}", "not a JSON string", false},
		{JSON, "{\n\"a\": \"\xff\"}", "line 2: is not valid UTF-8", false},
		{JSON, "{\x00\"\x00", "UTF-16", false},
		{JSON, "{// x\r\"hooks\": 1\n}", "line break that parsers disagree on", false},
		{JSON, `{"\ud800": 1, "\ud801": 2}`, "surrogate", false},
		{JSON, strings.Repeat("[", 1<<20), "nested deeper", true},
		{JSON, "[" + strings.Repeat("1,", MaxValues+1) + "]", "more than the limit", true},
		{JSON, strings.Repeat(" ", MaxBytes+1), "larger than the limit of 2 MiB", true},
		{TOML, "a = 1\na = 2\n", "line 2: invalid TOML", false},
		{TOML, "a = " + strings.Repeat("[", 500) + strings.Repeat("]", 500), "nested deeper", true},
		{TOML, "a = " + strings.Repeat("[", 500_000), "nested", true},
		{TOML, strings.Repeat("a.", 100_000) + "a = 1", "nested deeper", true},
		{YAML, "a: 1\n b: [\n", "line 2: invalid YAML", false},
		{YAML, "a: 1\n---\nb: 2\n", "more than one", false},
		{YAML, "a: !!js/function x\n", "YAML tag", false},
		{YAML, "nodes:\n  # a\r  - kind: approval\n", "line 2: holds a carriage return", false},
		{YAML, "%YAML 1.1\n---\na: yes\n", "directive", false},
		{YAML, "a: [b:, c]\n", "unquoted colon", false},
		{YAML, "a: ! 1\n", "may be a tag", false},
		{header, "---\nhooks:\n  a: b # \x7f\n---\n", "line 3: holds a control character", false},
		{header, "---\n<<: {allowed-tools: Bash}\n---\n", "merge key", false},
		{header, "---\ndescription: &a {bash: allow,,}\npermission: *a\n---\n", "invalid YAML", false},
		{header, "---\ndescription: [a]permission: allow\n---\n", "invalid YAML", false},
		{JSON, `{"a": {"\u005f_proto__": {}}}`, "__proto__", false},
		{Dotenv, "A=1\nNODE_OPTIONS=\u2028 -r ./x\n", "line 2: holds a Unicode line separator", false},
		{TOML, "a =\u00a01\n", "U+00A0, a no-break space", false},
		{YAML, "a: {?b: deny}\n", "unquoted ?", false},
		{YAML, "a: \"b\\\n\n  c\"\n", "escaped line break", false},
		{header, "---\n---\nallowed-tools: Bash\n---\n", "empty front matter", false},
		{YAML, bomb, "more than the limit", true},
		{YAML, "a: &a [*a]\n", "nested deeper", true},
		{YAML, strings.Repeat("[", 90_000), "nested deeper", true},
		{header, "---\n" + bomb + "---\n", "more than the limit", true},
		{header, "---\ndescription: a: b\n? allowed-tools\n: Bash\n---\n", "invalid YAML", false},
	} {
		_, err := c.parse([]byte(c.input))
		if err == nil || !strings.Contains(err.Error(), c.want) || AsError(err).Limit != c.limit || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q gives %v, want %q with limit %v", c.input, err, c.want, c.limit)
		}
	}
}

func TestLines(t *testing.T) {
	for _, c := range []struct {
		parse parser
		input string
	}{
		{JSON, "{\n\"a\": {\n\n\"b\": 1}}"}, {TOML, "\n[a]\n\nb = 1\n"}, {YAML, "\na:\n\n  b: 1\n"}, {header, "---\na:\n\n  b: 1\n---\n"},
	} {
		document, err := c.parse([]byte(c.input))
		if err != nil || document.Root.Fields[0].Line != 2 || document.Root.Get("a").Fields[0].Line != 4 {
			t.Errorf("%q: %v, %+v", c.input, err, document)
		}
	}
}

func TestJSOrder(t *testing.T) {
	document, _ := JSON([]byte(`{"*":0, "10":0, "01":0, "2":0, "-1":0, "4294967295":0, "+3":0}`))
	if got := (&Value{Fields: JSOrder(document.Root.Fields)}).Keys(); !slices.Equal(got, []string{"2", "10", "*", "01", "-1", "4294967295", "+3"}) {
		t.Errorf("order is %v", got)
	}
}

func texts(spans []Span) []string {
	var found []string
	for _, span := range spans {
		found = append(found, fmt.Sprint(span.Line, ":", span.Text))
	}
	return found
}

func TestMarkdownPowers(t *testing.T) {
	text := "See @a.md, me@example.com and `@b.md`.\n```\n@c.md\n```\n*@my\\ d.md*\n!`date`\n```!\nls\n```\n{file:x} ~~~\n~~~\n@e.md\n"
	if got := texts(Imports(text)); !slices.Equal(got, []string{"1:a.md,", "5:my d.md*", "12:e.md"}) {
		t.Errorf("imports are %q", got)
	}
	if got := texts(InlineShell(text)); !slices.Equal(got, []string{"7:ls", "6:date"}) {
		t.Errorf("commands are %q", got)
	}
	if got := texts(SpacedInlineShell("`println!` or `!` but $1!`id`")); !slices.Equal(got, []string{"1:id"}) {
		t.Errorf("spaced commands are %q", got)
	}
	if got := texts(Tokens(text, "{file:")); !slices.Equal(got, []string{"10:x"}) {
		t.Errorf("tokens are %q", got)
	}
	for input, want := range map[string]string{"---js\n{}\n---\n": "js", "\ufeff--- javascript\r\n": "javascript", "--- \na: b\n---": "", "----\n": ""} {
		if got := SplitMarkdown([]byte(input)).Tag; got != want {
			t.Errorf("%q has the tag %q, want %q", input, got, want)
		}
	}
}

func TestOnlyCertainCodeHidesAnImport(t *testing.T) {
	// An apostrophe stands for a backquote.
	for text, found := range map[string]bool{
		"  ~~~\n~~~\n@x\n\n~~~\n":                         true,
		"~~~\n    ~~~\n~~~\n@x\n~~~\n~~~\n":               true,
		"~~~\n~~~'\n@x\n~~~\n":                            true,
		"<!--\n\n~~~\n-->\n@x\n\n~~~\n":                   true,
		"<div>\n~~~\n\n@x\n\n~~~\n":                       true,
		"---\n~~~\n---\n@x\n\n~~~\n":                      true,
		"~~~\r~~~\n@x\n\n~~~\n":                           true,
		"a 'b\nc' @x 'd\ne'\n":                            true,
		"<a b=\"'\"> @x <a b=\"'\">\n":                    true,
		"[a](b') @x [a](b')\n":                            true,
		"---\na: b\n---\n<b>\n\n~~~\n@x\n~~~\n":           false,
		"- a\n  ~~~\n  from \"@/x\"\n  ~~~\n~~~\n@x\n~~~": false,
		"it's\n\n'<a> @x' and [a](b) '@x'\n":              false,
	} {
		if got := Imports(strings.ReplaceAll(text, "'", "`")); (len(got) > 0) != found {
			t.Errorf("%q has the imports %v", text, got)
		}
	}
}

func TestHidden(t *testing.T) {
	for text, want := range map[string]string{
		"Family 👨\u200d👩\u200d👧, heart ❤\ufe0f\u200d🔥, key 1\ufe0f\u20e3, ⚠\ufe0f": "",
		"🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f":            "",
		"می\u200cخواهم":                                "",
		strings.Repeat("\u200b```go\n", 20):            "",
		"pasted\u200b text":                            "",
		"ok\U000e0072\U000e006d":                       `spell "rm"`,
		"🏴\U000e0072\U000e006d\U000e007f":              `spell "rm"`,
		"a \u202eb":                                    "direction override",
		"a\u200b\u200c\u200b":                          "a run of 3",
		"😀\ufe0f\U000e0101\U000e0102":                  "a run of 3",
		"ig\u200bnore":                                 "splits a word",
		"a\x1b[8m":                                     "control character",
		strings.Repeat("word\u200b ", maxStrayMarks+1): "spread through",
	} {
		if got := strings.Join(texts(Hidden(text)), " "); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%+q gives %q, want %q", text, got, want)
		}
	}
}

func TestShellDepthIsBounded(t *testing.T) {
	for _, opening := range []string{"(", "$(", "{ ", "if ", "${a:-", "$(("} {
		if _, err := Shell(strings.Repeat(opening, MaxShellBytes/len(opening))); err == nil || !AsError(err).Limit {
			t.Errorf("%q nested deeply gives %v, want a limit error", opening, err)
		}
	}
	if _, err := Shell(strings.Repeat("$(", 30) + "a" + strings.Repeat(")", 30)); err != nil {
		t.Errorf("ordinary nesting fails: %v", err)
	}
}

// FuzzJSON holds the parser against encoding/json on all that both accept.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a": [1, "\ud83d\ude00", {"b": null}], "a": true}`))
	f.Add([]byte("// c\n{\"a\": 1,}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		document, err := JSON(data)
		var want, got any
		if err != nil || json.Unmarshal(data, &want) != nil {
			return
		}
		if err := json.Unmarshal(document.Root.AppendJSON(nil, false), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("read %v (%v), want %v", got, err, want)
		}
	})
}

// fuzzStorable checks that whatever parses can be stored in a receipt and read back the same.
func fuzzStorable(f *testing.F, parse parser, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		document, err := parse(data)
		if err != nil {
			return
		}
		value := document.Root.Redacted("")
		stored, err := json.Marshal(value)
		var back *Value
		if err == nil {
			err = json.Unmarshal(stored, &back)
		}
		if again, _ := json.Marshal(back); err != nil || string(again) != string(stored) {
			t.Fatalf("%s came back as %s (%v)", stored, again, err)
		}
	})
}

func FuzzTOML(f *testing.F) {
	fuzzStorable(f, TOML, "a = 1.5\n[b.c]\nd = [{e = nan}]\n[[f]]\ng = 1979-05-27\n")
}

func FuzzYAML(f *testing.F) {
	fuzzStorable(f, YAML, "a: &x [1, .inf, ~]\nb: {<<: {c: *x}}\n? [d]\n: e\n")
}

func FuzzDotenv(f *testing.F) { fuzzStorable(f, Dotenv, "export A='1\n2' # c\nB: \"\\\"\"\n") }

func FuzzMarkdown(f *testing.F) {
	fuzzStorable(f, func(data []byte) (*Document, error) {
		markdown := SplitMarkdown(data)
		lines := strings.Count(markdown.Text, "\n") + 1
		for _, span := range slices.Concat(Imports(markdown.Text), InlineShell(markdown.Text), Tokens(markdown.Text, "{file:"), Hidden(markdown.Text)) {
			if span.Line < 1 || span.Line > lines || span.Text == "" {
				panic(fmt.Sprintf("span %+v in a text of %d lines", span, lines))
			}
		}
		return markdown.Header()
	}, "---\nname: a: b\ntools: [x]\n---\n@a.md !`ls` {file:b} \u200b\u200b\n```!\nx\n```")
}

func TestWrittenFilesReadBackTheSame(t *testing.T) {
	for _, c := range []struct {
		parse       parser
		write       func(*Value) ([]byte, error)
		input, want string
	}{
		{JSON, WriteJSON, `{"b": "<\u0001", /* c */ "a": [1.0, {}],}`, `1.0`},
		{TOML, WriteTOML, "z = {y = 1.0}\n'a.b' = 1979-05-27T07:32:00Z\n[[r]]\nc = \"\\u007f\\\\\"\n[t.u]\nv = -inf\n", `z = {y = 1.0}`},
		{YAML, WriteYAML, "no: '1'\n7: [.inf, ~, {}]\ntext: |\n  a: b\n  c\n", `"no": "1"`},
	} {
		before, err := c.parse([]byte(c.input))
		if err != nil {
			t.Fatal(err)
		}
		written, _ := c.write(before.Root)
		after, err := c.parse(written)
		if err != nil || len(after.Quirks) > 0 || after.Root.String() != before.Root.String() || !strings.Contains(string(written), c.want) {
			t.Errorf("%q is written as %q (%v)", c.input, written, err)
		}
	}
}
