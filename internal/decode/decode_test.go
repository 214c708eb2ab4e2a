package decode

import (
	"fmt"
	"strings"
	"testing"
)

type catalog struct {
	Schema int
	Pin    []struct {
		Name     string `toml:"name"`
		Private  string `toml:"-"`
		Packages []struct{ Name, Version string }
		Labels   map[string]struct{ Text string }
	}
}

func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestTOMLErrorsNameTheLineAndCause(t *testing.T) {
	wide := "x = [" + strings.Repeat("{a=1},", 100_000) + "]\n"
	for input, want := range map[string]string{
		"schema = 1\nother = 2\n":                                  `line 2: unknown key "other"`,
		"[[pin]]\nprivate = 'x'\n":                                 `line 2: unknown key "pin.private"`,
		"[[pin]]\npackages = [\n{name = 'a', x = 1}]\n":            `line 3: unknown key "pin.packages.x"`,
		"[[pin]]\n[pin.labels.any]\ntext = ''\nsize = 1\n":         `line 4: unknown key "pin.labels.any.size"`,
		"\nschema = 'one'\n":                                       "line 2: schema has a value of the wrong type",
		"schema =\u00a01\n":                                        "line 1: unexpected character U+00A0, a no-break space",
		"schema\u00a0= 1\n":                                        "line 1: expected '=' after key, and found U+00A0, a no-break space",
		"schema = 1\u00a0\n":                                       "U+00A0, a no-break space",
		"[[pin\u200b]]\n":                                          "U+200B",
		"schema = “1”\n":                                           "line 1: unexpected character U+201C '“'",
		"schema = 1\n<<<<<<< HEAD\n":                               "line 2: holds an unresolved merge conflict",
		"\xff\xfes\x00":                                            "UTF-16",
		"\n# caf\xe9\n":                                            "line 2: is not valid UTF-8",
		numbered(100_000, "k%d=1\n"):                               "line 15001: holds more keys than the limit",
		numbered(14_000, strings.Repeat("k", 1000)+"%05d=1\n"):     "holds more keys than the limit",
		numbered(100_000, "[t%d]\n"):                               "holds more keys than the limit",
		"x = {" + numbered(100_000, "k%d=1,") + "}":                "holds more keys than the limit",
		wide + strings.Repeat("[[pin]]\n", 10_000):                 "holds more keys than the limit",
		"x = [" + strings.Repeat("1,", 7<<20) + "]":                "more than the limit of 1000000 values",
		strings.Repeat("[[pin]]\n", 1<<20):                         "more than the limit of 250000 tables",
		"x = " + strings.Repeat("[", 1<<20):                        "nested deeper",
		"x = " + strings.Repeat("{", 1<<20):                        "nested deeper",
		"x = " + strings.Repeat("{a.b=", 60):                       "nested deeper",
		"[" + strings.Repeat("a.", 200) + "a]":                     "nested deeper",
		strings.Repeat("[[pin]]\nodd = 1\n", 50_000):               `line 2: unknown key "pin.odd"`,
		`x = """ \""" """""` + "\ny = " + strings.Repeat("[", 200): "line 2: nested deeper",
	} {
		err := StrictTOML([]byte(input), &catalog{}, MaxListValues)
		if err == nil || !strings.Contains(err.Error(), want) || err.Limit != strings.Contains(err.Cause, "the limit") {
			t.Errorf("%.50q gives %v, want %q", input, err, want)
		}
	}
}

func TestLongListsAreWithinTheLimits(t *testing.T) {
	for _, input := range []string{
		BOM + "schema = 1\r\n",
		numbered(100_000, "[[pin]]\nname = '%d'\n[pin.labels.a]\n")[:1<<20] + "\n",
		strings.Repeat("[[pin]]\npackages = [\n"+numbered(20_000, "{name = 'p%d', version = '1.0'},\n")+"]\n", 3),
		"# " + strings.Repeat("[", 200) + "\n[[pin]]\nname = '" + strings.Repeat("{.", 200) + "'",
	} {
		if err := MeasureTOML([]byte(input), MaxListValues); err != nil {
			t.Errorf("%.50q: %v", input, err)
		}
	}
	var got catalog
	if err := StrictTOML([]byte(BOM+"Schema = 1\r\n[[pin]]\r\nname = 'a'\r\n"), &got, MaxValues); err != nil || got.Schema != 1 || got.Pin[0].Name != "a" {
		t.Errorf("read %+v, %v", got, err)
	}
}

func depthOf(value any) (depth int) {
	switch content := value.(type) {
	case map[string]any:
		for _, member := range content {
			depth = max(depth, 1+depthOf(member))
		}
	case []any:
		for _, element := range content {
			depth = max(depth, 1+depthOf(element))
		}
	}
	return depth
}

// FuzzTOML checks that no quoting hides nesting from the measure. An array of tables is one level for it.
func FuzzTOML(f *testing.F) {
	f.Add("a = '''x'''' # \"\n[[b.c]]\nd = {e = [\"\\\"\"]}\n")
	f.Fuzz(func(t *testing.T, prefix string) {
		var root map[string]any
		text := prefix + "\nz = " + strings.Repeat("[", 3*MaxDepth) + strings.Repeat("]", 3*MaxDepth)
		if err := StrictTOML([]byte(text), &root, MaxValues); err == nil {
			t.Fatalf("%q was read, %d levels deep", prefix, depthOf(root))
		}
	})
}
