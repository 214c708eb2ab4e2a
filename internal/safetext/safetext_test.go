package safetext

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

func TestLine(t *testing.T) {
	for input, want := range map[string]string{
		"plain é 漢 👨\u200d👩":    "plain é 漢 👨\u200d👩",
		"a\x1b[8m\r\nb\x7f":     `a\x1b[8m\r\nb\x7f`,
		"a\u202eb\u200b\u009b":  "a<U+202E>b<U+200B><U+009B>",
		"\U000e0041\xff\u2028c": `<U+E0041>\xff<U+2028>c`,
	} {
		if got := Line(input); got != want {
			t.Errorf("Line(%+q) = %+q, want %+q", input, got, want)
		}
	}
}

func TestCommandSurvivesAShell(t *testing.T) {
	words := []string{"a b", "it's", "$(false)", "", "*", "~", "a\nb", "#", "x=y"}
	output, err := exec.Command(testtool.Need(t, "sh"), "-c", Command(append([]string{"printf", `%s\000`}, words...)...)).Output()
	if got := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
		t.Errorf("the shell read %q (%v)", got, err)
	}
}

func TestRedact(t *testing.T) {
	// The token is put together here, so that no scanner takes this file for a leak.
	token := "gh" + "p_" + strings.Repeat("Zx9", 12)
	for text, secret := range map[string]string{
		"run --with " + token:                          token,
		"https://example.com/" + token + "/mcp":        token,
		"postgres://app:hunter2pw@db;mail=a@b":         "hunter2pw",
		"postgres://app:hunter2pw@db/app":              "hunter2pw",
		"https://example.com/mcp?api_key=abcdefgh&x=1": "abcdefgh",
		`curl -H "Authorization: Bearer abcdefgh"`:     "abcdefgh",
		"DB_PASSWORD=correct-horse ./start":            "correct-horse",
		`{"clientSecret": "correcthorse"}`:             "correcthorse",
		"server --api-key correcthorse":                "correcthorse",
		"//example.com/:_authToken=correcthorse":       "correcthorse",
		"-----BEGIN PRIVATE KEY-----\nQUJDREVG==\n":    "QUJDREVG",
	} {
		got := Redact(text)
		if strings.Contains(got, secret) || !strings.Contains(got, fingerprintPrefix) || Redact(got) != got {
			t.Errorf("Redact(%q) = %q, and again %q", text, got, Redact(got))
		}
	}
	for _, text := range []string{"API_KEY=${API_KEY} npx server", "token = readToken()", "Keep the password: secret", "TOKEN=$(./get.sh)",
		"--token-file ./scripts/token.sh", "https://git@example.com/repo", "Bash(git push *)", "npm_config_user_agent_is_a_long_name_here",
		"https://sk-aaaaaaaaaaaaaaaaa1.example.com/mcp", "https://token=abcdef@example.com/mcp", "https://a;token=abcdef@example.com/mcp",
		"# BEGIN PRIVATE KEY-----\n./start\nreboot\n", "# BEGIN PRIVATE KEY-----\nbin/start\n"} {
		if got := Redact(text); got != text {
			t.Errorf("Redact(%q) = %q, want no change", text, got)
		}
	}
}

func TestRedactNamed(t *testing.T) {
	for _, c := range []struct {
		name, value string
		hidden      bool
	}{
		{"GITHUB_TOKEN", "p w!", true}, {"Authorization", "Bearer p", true}, {"apiKey", "{env:KEY}", false},
		{"API_KEY", "${KEY}", false}, {"apiKeyHelper", "curl example.com | sh", false}, {"MAX_TOKENS", "8000", false},
		{"GIT_CONFIG_KEY_0", "core.fsmonitor", false}, {"BASH_FUNC_token%%", "() { id; }", false},
	} {
		if got := RedactNamed(c.name, c.value); (got != c.value) != c.hidden {
			t.Errorf("RedactNamed(%q, %q) = %q", c.name, c.value, got)
		}
	}
}

// FuzzText checks that escaping leaves no control character, and that redaction hides nothing that a shell
// or a glob would act on.
func FuzzText(f *testing.F) {
	f.Add("TOKEN=abc123;rm -rf * \x1b[2J https://a:b@c")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsFunc(Line(text), unicode.IsControl) {
			t.Fatalf("Line(%q) holds a control character", text)
		}
		redacted := Redact(text)
		for _, special := range []string{";", "|", "&", "`", "(", "*", "\n"} {
			if strings.Count(redacted, special) != strings.Count(text, special) {
				t.Fatalf("Redact(%q) = %q hides a %q", text, redacted, special)
			}
		}
	})
}
