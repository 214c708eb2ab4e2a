package parse_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

var gitConfigSamples = []string{
	"", "[core]\n\tfsmonitor = touch x\n", "\xef\xbb\xbf[Core] FSMonitor=a\r\n", "\xef\xbb[a]b", "[a]b=c\\\n d ; e\nf", "[a]b=c\\",
	"[a \"B\\\"\\x.y\"]c=\" # \"d # e", "[a.B]c", "[ \"x\"]y=1", "[a \"\"]b=", "[]a", "[a ]b", "[a \"b\" ]c", "[a\n\"b\"]c", "early = 1",
	"[a]b=\"c\nd\"", "[a]b=\\q", "[a]b # c", "[a]b\r=c", "[a]\rb=c\rd=e", "# c \\\n[a]b=c", "[a]b=c # \\\nd=e", "[a][b]c=\"\" d",
	"[a]1b=c", "[a]b_c=d", "[a]b=\\t\\n\\b\\\\", "[a]b= \t c \t d \t", "[a]b=\xff\v\f", "[a]\vb=c", "[a]b=c \\\n", "[a]b=c \"\"", "[a",
}

// The real git is the oracle, on the samples and on seeded mixtures of the pieces of its syntax.
func TestGitConfigAgreesWithGit(t *testing.T) {
	git := testtool.Need(t, "git")
	pieces := []string{"[core]", "[A.b]", "[a \"S.x\"]", "[", "]", "\n", "\n", "\nkey=", "\nKey = ", "\r\n", "\r", " ", "\t", "word", "a-1", "=", "\"", "\"\"",
		"\\", "\\\n", "\\\r\n", "\\\"", "\\n", "#", ";", ".", "é"}
	random, inputs := rand.New(rand.NewPCG(1, 2)), gitConfigSamples
	for range 600 {
		input := "[s]\nk = "
		for range 1 + random.IntN(9) {
			input += pieces[random.IntN(len(pieces))]
		}
		inputs = append(inputs, input)
	}
	// Versions of git differ in whether white space between words is kept or becomes spaces.
	spaces := strings.NewReplacer("\t", " ", "\r", " ")
	accepted, dir := 0, t.TempDir()
	for _, input := range inputs {
		command := exec.CommandContext(t.Context(), git, "config", "--file", "-", "--null", "--list")
		command.Dir, command.Stdin = dir, strings.NewReader(input)
		want, gitErr := command.Output()
		if _, refused := errors.AsType[*exec.ExitError](gitErr); gitErr != nil && !refused {
			t.Fatal(gitErr)
		}
		variables, err := parse.GitConfig([]byte(input))
		if (err == nil) != (gitErr == nil) {
			t.Errorf("%q: our error is %v, and git's is %v", input, err, gitErr)
			continue
		}
		var got strings.Builder
		for _, v := range variables {
			if got.WriteString(v.Name); !v.Bare {
				got.WriteString("\n" + v.Value)
			}
			got.WriteByte(0)
		}
		if err == nil {
			if accepted++; spaces.Replace(got.String()) != spaces.Replace(string(want)) {
				t.Errorf("%q: we read %q, and git reads %q", input, got.String(), want)
			}
		}
	}
	if accepted < len(inputs)/4 || accepted > len(inputs)*9/10 {
		t.Errorf("git accepts %d of %d inputs, which tests too little of one side", accepted, len(inputs))
	}
}

func TestGitConfigErrors(t *testing.T) {
	for input, want := range map[string]string{
		"[a]\n[core \"fsmonitor\x00\"]\nx=y":                   "line 2: holds a NUL byte",
		"[a]\nb=c\\\nd\ne=\"f\n":                               "line 4: has a line that git cannot read",
		"\n\n[a b]":                                            "line 3: has a section header that git cannot read",
		"[" + strings.Repeat("a", 9000) + "]b":                 "longer than the limit",
		"[a]\n" + strings.Repeat("b\n", parse.MaxValues+1):     "more than the limit",
		"#" + strings.Repeat(" ", 2*parse.MaxBytes) + "\n[a]b": "larger than the limit",
	} {
		if _, err := parse.GitConfig([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: error is %v, want %q", input, err, want)
		}
	}
}

// Whatever parses must read the same once it is written out again in the plainest way.
func FuzzGitConfig(f *testing.F) {
	for _, sample := range gitConfigSamples {
		f.Add([]byte(sample))
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, data []byte) {
		variables, err := parse.GitConfig(data)
		if err != nil {
			return
		}
		var text bytes.Buffer
		for i, v := range variables {
			if v.Line < 1 || v.Line > 1+bytes.Count(data, []byte("\n")) {
				t.Fatalf("%s is on line %d", v.Name, v.Line)
			}
			variables[i].Line = i + 1
			last := strings.LastIndexByte(v.Name, '.')
			if section, subsection, has := strings.Cut(v.Name[:max(last, 0)], "."); has {
				fmt.Fprintf(&text, `[%s "%s"]`, section, escape.Replace(subsection))
			} else if last >= 0 {
				fmt.Fprintf(&text, "[%s]", section)
			}
			if text.WriteString(v.Name[last+1:]); !v.Bare {
				fmt.Fprintf(&text, `="%s"`, escape.Replace(v.Value))
			}
			text.WriteByte('\n')
		}
		if again, err := parse.GitConfig(text.Bytes()); err != nil && !parse.AsError(err).Limit || err == nil && !reflect.DeepEqual(again, variables) {
			t.Fatalf("%q reads as %+v, and written again as %+v (%v)", data, variables, again, err)
		}
	})
}
