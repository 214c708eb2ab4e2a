package safetext

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const fingerprintPrefix = "<secret:"

// Fingerprint stands in for a secret: equal secrets match, and the secret cannot be read back.
func Fingerprint(secret string) string {
	sum := sha256.Sum256([]byte("trustgate secret\x00" + secret))
	return fingerprintPrefix + hex.EncodeToString(sum[:6]) + ">"
}

// ReplaceFingerprints puts replacement in place of each fingerprint in text.
func ReplaceFingerprints(text, replacement string) string {
	if !strings.Contains(text, fingerprintPrefix) {
		return text
	}
	parts := strings.Split(text, fingerprintPrefix)
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], ">")
	}
	return strings.Join(parts, replacement)
}

// SecretName reports whether a variable, header, flag or key of this name holds a credential.
func SecretName(name string) bool {
	name = strings.ToLower(name)
	name = strings.TrimSuffix(strings.TrimSuffix(name, "_value"), "_id")
	if strings.HasPrefix(name, "git_config_key_") {
		return false
	}
	if hasAnySuffix(name, "_key", "-key", "_pat", "_pass", "_pwd", "_auth", "-auth", "_dsn", "_sig") {
		return true
	}
	// These say where a credential is, or count tokens.
	if hasAnySuffix(name, "helper", "command", "cmd", "export", "var", "vars", "env", "file", "path", "dir", "url",
		"uri", "endpoint", "store", "type", "name", "tokens", "limit", "secrets") {
		return false
	}
	for _, word := range [...]string{"secret", "token", "password", "passwd", "passphrase", "credential", "apikey",
		"accesskey", "privatekey", "_key_", "authorization", "cookie"} {
		if strings.Contains(name, word) {
			return true
		}
	}
	return false
}

// RedactNamed is Redact for a value whose name is known, so that a password of any shape is caught.
func RedactNamed(name, value string) string {
	if !SecretName(name) || !isLiteral(value) {
		return Redact(value)
	}
	if scheme, rest, ok := strings.Cut(value, " "); ok && isAuthScheme(scheme) {
		return scheme + " " + Fingerprint(rest)
	}
	return Fingerprint(value)
}

// RedactArgs redacts a command line, including a secret that follows a flag such as --token.
func RedactArgs(argv []string) []string {
	out := make([]string, len(argv))
	for i, arg := range argv {
		out[i] = Redact(arg)
		if i > 0 && isSecretFlag(argv[i-1]) && !strings.ContainsAny(arg, " ;|&") && !isFlagOrScript(arg) {
			out[i] = RedactNamed("token", arg)
		}
	}
	return out
}

// Redact replaces the literal secrets in text with fingerprints: tokens of well-known shapes, passwords
// in URLs, private keys, and single words given to a secret's name. It hides nothing that a shell or a
// glob would act on, so it cannot be used to conceal a command.
func Redact(text string) string {
	text = redactPrivateKeys(text)
	var out strings.Builder
	copied := 0
	previous, previousEnd := "", 0
	for start := 0; start < len(text); {
		if !isWordByte(text[start]) {
			start++
			continue
		}
		end := start
		for end < len(text) && isWordByte(text[end]) {
			end++
		}
		var from, to int
		if strings.HasPrefix(text[max(0, start-1):], "://") {
			// Of an address's authority only the credential is a secret. The reader needs its host, whatever it looks like.
			from, to, end = urlAuthority(text, start+2)
		} else {
			from, to = secretSpan(text, start, end, previous, text[previousEnd:start])
		}
		if to > from {
			out.WriteString(text[copied:from])
			out.WriteString(Fingerprint(text[from:to]))
			copied, end = to, max(to, end)
		}
		previous, previousEnd, start = text[start:end], end, end
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// secretSpan finds the secret, if any, that begins with the word text[start:end]. The word before it is
// previous, and gap lies between the two.
func secretSpan(text string, start, end int, previous, gap string) (from, to int) {
	if previous == "secret" && strings.HasSuffix(text[:start], fingerprintPrefix) {
		return 0, 0
	}
	word := text[start:end]
	if len(gap) <= 6 && (assigns(gap) && SecretName(previous) || strings.Trim(gap, ` "'`) == "" && (isAuthScheme(previous) || isSecretFlag(previous))) {
		stop := start
		for stop < len(text) && (isWordByte(text[stop]) || strings.IndexByte("!@#%^=:", text[stop]) >= 0) {
			stop++
		}
		value := text[start:stop]
		// A quoted value or one after a bare = is data. Otherwise this may be code or a sentence.
		certain := gap == "=" || strings.ContainsAny(gap[len(gap)-1:], `"'`) || isSecretFlag(previous) ||
			isAuthScheme(previous) && strings.Contains(text[max(0, start-32):start], "uthorization")
		isCall := stop < len(text) && text[stop] == '('
		if len(value) >= 6 && !isCall && !isAuthScheme(value) && !isFlagOrScript(value) && (certain || strings.ContainsAny(value, "0123456789")) {
			return start, stop
		}
	}
	if len(word) >= 16 {
		offset := 0
		for part := range strings.SplitSeq(word, "/") {
			if hasTokenShape(part) {
				return start + offset, end
			}
			offset += len(part) + 1
		}
	}
	return 0, 0
}

// urlAuthority finds the password, or a lone token, in the authority that begins at text[start], and the end of its host.
func urlAuthority(text string, start int) (from, to, end int) {
	authority := text[start:min(len(text), start+512)]
	if stop := strings.IndexAny(authority, "/?# \t\r\n\"\\"); stop >= 0 {
		authority = authority[:stop]
	}
	at := strings.LastIndexByte(authority, '@')
	for end = start + at + 1; end < len(text) && isWordByte(text[end]) && text[end] != '/'; {
		end++
	}
	// What a shell would act on is never hidden.
	if stop := strings.IndexAny(authority, "'`;|&()<>*"); stop >= 0 {
		at = strings.LastIndexByte(authority[:stop], '@')
	}
	if at < 0 {
		return 0, 0, end
	}
	colon := strings.IndexByte(authority[:at], ':')
	if credential := authority[colon+1 : at]; credential == "" || credential[0] == '$' || credential[0] == '{' || colon < 0 && at < 20 && !hasTokenShape(credential) {
		return 0, 0, end
	}
	return start + colon + 1, start + at, end
}

// redactPrivateKeys hides the base64 lines of a key. A line that could be a script's path ends the key.
func redactPrivateKeys(text string) string {
	const marker = "PRIVATE KEY-----"
	if !strings.Contains(text, marker) {
		return text
	}
	notBase64 := func(r rune) bool {
		return r > 0x7e || r != '=' && !isWordByte(byte(r)) || strings.ContainsRune("._~-", r)
	}
	lines := strings.Split(text, "\n")
	inKey := false
	for i, line := range lines {
		body := strings.TrimSpace(line)
		switch {
		case strings.Contains(line, marker):
			inKey = strings.Contains(line, "BEGIN")
		case !inKey || body == "" || strings.HasPrefix(body, "Proc-Type: ") || strings.HasPrefix(body, "DEK-Info: "):
		case strings.ContainsFunc(body, notBase64) || len(body) < 40 && strings.Contains(body, "/") && !strings.HasSuffix(body, "="):
			inKey = false
		default:
			lines[i] = Fingerprint(body)
		}
	}
	return strings.Join(lines, "\n")
}

func hasTokenShape(word string) bool {
	if len(word) < 16 || isFlagOrScript(word) {
		return false
	}
	for _, prefix := range [...]string{"sk-", "sk_live_", "sk_test_", "rk_live_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_",
		"github_pat_", "glpat-", "xoxb-", "xoxp-", "xoxa-", "xapp-", "AKIA", "ASIA", "AIza", "pypi-AgE", "eyJ", "sntrys_",
		"sntryu_", "lin_api_", "ctx7sk-", "tvly-", "dckr_pat_", "figd_"} {
		if strings.HasPrefix(word, prefix) {
			return strings.ContainsAny(word[len(prefix):], "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") || len(word) >= 32
		}
	}
	// These prefixes also begin ordinary names, which have more underscores.
	for _, prefix := range [...]string{"npm_", "hf_", "sbp_", "gsk_", "ntn_"} {
		if rest, ok := strings.CutPrefix(word, prefix); ok {
			return len(rest) >= 30 && !strings.Contains(rest, "_")
		}
	}
	return false
}

// isLiteral reports whether a value is its own content, and not a reference or a command.
func isLiteral(value string) bool {
	if value == "" || value[0] == '$' || value == "true" || value == "false" || value == "0" || value == "1" {
		return false
	}
	for _, marker := range [...]string{"${", "$(", " $", "`", " | ", " && ", "() {", "{env:", "{file:", fingerprintPrefix} {
		if strings.Contains(value, marker) {
			return false
		}
	}
	return true
}

func isWordByte(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' ||
		b == '_' || b == '-' || b == '.' || b == '/' || b == '+' || b == '~'
}

func assigns(gap string) bool {
	gap = strings.Trim(gap, " \"'\\")
	return gap == "=" || gap == ":" || gap == ":="
}

func isAuthScheme(word string) bool { return word == "Bearer" || word == "bearer" || word == "Basic" }

func isSecretFlag(word string) bool {
	return strings.HasPrefix(word, "--") && !strings.Contains(word, "=") && SecretName(word)
}

func isFlagOrScript(word string) bool {
	return word == "" || word[0] == '-' || strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../") ||
		hasAnySuffix(word, ".sh", ".js", ".mjs", ".cjs", ".ts", ".py", ".rb", ".json", ".md")
}

func hasAnySuffix(s string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(s, suffix) {
			return true
		}
	}
	return false
}
