package hostport

import "testing"

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		pattern, target string
		want            bool
	}{
		{"Docs.Example.com.", "docs.example.com:8443", true},
		{"docs.example.com:443", "docs.example.com:80", false},
		{"docs.example.com:443", "docs.example.com", false},
		{"*.example.com", "a.b.example.com:443", true},
		{"*.example.com", "example.com:443", false},
		{"*.example.com", "badexample.com:443", false},
		{"example.com", "a.example.com:443", false},
		{"127.0.0.1:5432", "[::ffff:127.0.0.1]:5432", true},
		{"::1", "[::1]:80", true},
		{"127.0.0.1", "127.0.0.2:80", false},
	} {
		pattern, err := Parse(c.pattern)
		target, bad := Parse(c.target)
		if err != nil || bad != nil || pattern.Covers(target) != c.want {
			t.Errorf("%v: %v, %v", c, err, bad)
		}
	}
}

var notHosts = []string{"", "*", "*.", "a.*.com", "https://a.com", "a.com/x", "a.com:", "a.com:0", "a.com:65536", "127.1",
	"0x7f000001", "a b", "u@a.com", "a..com", "-a", "fe80::1%eth0", "a.com\n", "\u212a.com"}

func TestParseRefuses(t *testing.T) {
	for _, text := range notHosts {
		if p, err := Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, p)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range append(notHosts, "*.example.com:443", "[::1]:80") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Parse(text); err == nil {
			if again, err := Parse(p.String()); err != nil || again != p || !p.Covers(p) {
				t.Errorf("%q: %v, then %v, %v", text, p, again, err)
			}
		}
	})
}
