//go:build linux || darwin

package process

import "testing"

func TestOnlyTypedKeysAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		input, want string
		ended       bool
	}{
		"a line":          {input: "v 12\r", want: "v 12\n"},
		"backspace":       {input: "a\x7f\x7fq\r", want: "q\n"},
		"mouse":           {input: "\x1b[<35;10;10Mq\x1b[<0;1;1m\r", want: "q\n"},
		"old mouse":       {input: "\x1b[M aaq\r", want: "q\n"},
		"colour reply":    {input: "\x1b]11;rgb:aaaa/aaaa/aaaa\x1b\\\x1b]10;a\aq\r", want: "q\n"},
		"device reply":    {input: "\x1b[?62;4c\x1bP>|a\r\x1b\\q\r", want: "q\n"},
		"paste":           {input: "\x1b[200~a\r\x1b[201~q\r", want: "q\n"},
		"arrows and alt":  {input: "\x1bOA\x1b[A\x1ba\x1b\x1b[Bq\r", want: "q\n"},
		"no line end":     {input: "a"},
		"Ctrl-C":          {input: "a\x03\r", ended: true},
		"Ctrl-C in reply": {input: "\x1b]11;\x03", ended: true},
		"extended Ctrl-C": {input: "\x1b[99;5ua\r", ended: true},
		"Ctrl-D":          {input: "\x04", ended: true},
	} {
		// A terminal may split its input anywhere.
		for split := range len(c.input) {
			keys := keyReader{listening: true}
			keys.feed([]byte(c.input[:split]))
			keys.feed([]byte(c.input[split:]))
			if string(keys.done) != c.want || keys.ended != c.ended {
				t.Errorf("%s, split at %d: %q, ended %v", name, split, keys.done, keys.ended)
			}
		}
	}
}

func TestKeysMeantForTheProgramAreDropped(t *testing.T) {
	var keys keyReader
	if echo, typed := keys.feed([]byte("a\r")); echo != "" || !typed || len(keys.done) > 0 {
		t.Errorf("echo %q, typed %v, lines %q", echo, typed, keys.done)
	}
	if _, typed := keys.feed([]byte("\x1b[<35;10;10M")); typed {
		t.Error("moving the mouse counts as typing")
	}
}

func FuzzKeyReader(f *testing.F) {
	f.Add([]byte("\x1b[200~a\x1b[201~\x1b]0;\x1b\\q\r"))
	f.Fuzz(func(t *testing.T, input []byte) {
		keys := keyReader{listening: true}
		keys.feed(input)
		for _, b := range keys.done {
			if b != '\n' && (b < ' ' || b > '~') {
				t.Fatalf("a line holds the byte %#x", b)
			}
		}
	})
}
