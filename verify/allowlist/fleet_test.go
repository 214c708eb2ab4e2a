package allowlist_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/internal/liststore"
)

// enrolled returns the lists of a machine in these groups, which last synced now.
func enrolled(t *testing.T, mode, entries string, groups ...string) allowlist.Lists {
	dirs := newDirs(t)
	check(t, liststore.UserScope(dirs).Write(liststore.Subscription{Name: "acme", Source: "/list", Serial: 7, Synced: now, Groups: groups},
		compile(mode, entries)))
	return must(allowlist.Load(allowlist.Options{Internal: dirs}))
}

func TestGroupsExpiryAndExceptions(t *testing.T) {
	later := now.AddDate(0, 1, 0)
	for _, thing := range []struct {
		entry   string
		subject allowlist.Subject
	}{
		{"package = 'pkg:npm/x'", server("npx x@1.0.0")},
		{"package = 'pkg:npm/x'", pinned(server("npx y"), "y@1.0.0", "x@1.0.0")},
		{"url = 'https://x.example'", server("URL https://x.example/mcp")},
		{"url = 'https://x.example'", server("URL https://${HOST}/mcp")},
		{"digest = '" + digest + "'", server("node x.js")},
		{"setting = 'codex:a'", setting("codex", "a", "1")},
	} {
		for _, c := range []struct {
			terms, group string
			now, later   bool
		}{
			{"groups = ['a', 'b']", "b", true, true},
			{"groups = ['a']", "b", false, false},
			{"expires = 2030-01-15", "", true, false},
			{"except = {groups = ['a'], until = 2030-01-15}", "a", false, true},
			{"except = {groups = ['a'], until = 2030-01-15}", "b", true, true},
			{"except = {groups = ['a']}", "a", false, false},
			{"except = {until = 2030-01-15}", "", false, true},
		} {
			ls := enrolled(t, "advise", "[[deny]]\n"+thing.entry+"\n"+c.terms, strings.Fields(c.group)...)
			for when, want := range map[time.Time]bool{now: c.now, later: c.later} {
				got := ls.Judge(thing.subject, when)[0]
				excepted := !want && strings.HasPrefix(c.terms, "except")
				if (got.Outcome == allowlist.Denied) != want || (got.Exception != "") != excepted {
					t.Errorf("%s, %s, in %q, at %s: %s", thing.entry, c.terms, c.group, when, got)
				}
			}
		}
	}
	const twice = "deny = [{package = 'pkg:npm/x', except = {groups = ['a']}}, {package = 'pkg:npm/x@1.0.0'}]"
	expect(t, enrolled(t, "advise", twice, "a"), allowlist.Denied, server("npx x@1.0.0"))

	const allow = "allow = [{package = 'pkg:npm/x', groups = ['a'], expires = 2030-01-15}]"
	expect(t, enrolled(t, "enforce", allow, "a"), allowlist.Listed, server("npx x"))
	for want, got := range map[string]allowlist.Verdict{
		"only for machines in the group a": enrolled(t, "enforce", allow).Judge(server("npx x"), now),
		"expired at 2030-01-15":            enrolled(t, "enforce", allow, "a").Judge(server("npx x"), later),
	} {
		if got[0].Outcome != allowlist.Denied || !strings.Contains(got[0].Detail, want) {
			t.Errorf("got %s, want %q", got[0], want)
		}
	}
}

func TestMaxAge(t *testing.T) {
	const entries = "max_age = '72h'\nallow = [{package = 'pkg:npm/x', preapprove = true}]"
	hook := server("npx x@1.0.0")
	hook.Role = "hook"
	for hours, want := range map[time.Duration]allowlist.Outcome{-1: allowlist.Denied, 71: allowlist.Preapproved, 72: allowlist.Denied} {
		ls, when := enrolled(t, "advise", entries), now.Add(hours*time.Hour)
		if got := ls.Judge(server("npx x@1.0.0"), when)[0]; got.Outcome != want || (len(ls.Notices(when)) > 0) != (want == allowlist.Denied) {
			t.Errorf("after %d hours: %s, %q", hours, got, ls.Notices(when))
		}
		if ls.Judge(hook, when).Has(allowlist.Denied) || enrolled(t, "audit", entries).Judge(server("npx x@1.0.0"), when).Has(allowlist.Denied) {
			t.Errorf("after %d hours, what the list does not bind is denied", hours)
		}
	}
}

func TestAUserCannotLoosenASystemList(t *testing.T) {
	const entries = "max_age = '1h'\ndeny = [{package = 'pkg:npm/x', except = {groups = ['a']}}]"
	dirs := newDirs(t)
	subscribe(t, liststore.SystemScope(dirs), entries)
	forged := liststore.Subscription{Name: "acme", Source: "/list.toml", Serial: 7, Synced: now.Add(2 * time.Hour), Groups: []string{"a"}}
	check(t, liststore.AheadScope(dirs).Write(forged, compile("advise", entries+"\n")))
	ls := must(allowlist.Load(allowlist.Options{Internal: dirs}))
	expect(t, ls, allowlist.Denied, server("npx x"))
	if got := ls.Judge(server("npx y"), forged.Synced)[0]; got.Outcome != allowlist.Denied {
		t.Errorf("the user's own sync counted against max_age: %s", got)
	}
}

func TestRequireAndGrants(t *testing.T) {
	confined := func(s allowlist.Subject, grants allowlist.Grants) allowlist.Subject {
		s.Confined = &grants
		return s
	}
	const allow = "\nallow = [{package = 'pkg:npm/x', preapprove = true, grants = {hosts = ['a.example'], write = ['/data']}}]"
	loose, fixed := server("npx x@1.0.0"), pinned(server("npx x@1.0.0"), "x@1.0.0")
	ls := enrolled(t, "advise", "require = ['pinned']"+allow)
	expect(t, ls, allowlist.Unmet, loose, server("docker run acme/x:1"), confined(fixed, allowlist.Grants{Hosts: []string{"any"}}),
		confined(fixed, allowlist.Grants{Env: []string{"TOKEN"}}))
	expect(t, ls, allowlist.Listed, fixed)
	expect(t, ls, allowlist.Preapproved, confined(fixed, allowlist.Grants{Hosts: []string{"a.example"}, Read: []string{"/data"}}))
	expect(t, ls, allowlist.Unlisted, server("node x.js"), server("docker run acme/x@"+digest))
	ls = enrolled(t, "advise", "require = ['confined']")
	expect(t, ls, allowlist.Unmet, fixed, server("node x.js"))
	expect(t, ls, allowlist.Unlisted, confined(loose, allowlist.Grants{}), server("URL https://a.example"), setting("codex", "a", "1"))
	expect(t, enrolled(t, "audit", "require = ['confined']"+allow), allowlist.Audited, fixed)
}

func TestMatcher(t *testing.T) {
	for pattern, c := range map[string][2]string{
		"pkg:npm/@acme/x":       {"pkg:npm/%40acme/x@1.0.0 pkg:npm/%40acme/x", "pkg:npm/%40acme/xy pkg:pypi/x nonsense"},
		"pkg:npm/@acme/x@1.0.0": {"pkg:npm/%40acme/x@1.0.0 pkg:npm/%40acme/x", "pkg:npm/%40acme/x@1.0.1"},
		"pkg:npm/@acme/*":       {"pkg:npm/%40acme/x@1.0.0", "pkg:npm/acme"},
		"pkg:pypi/A_b@1.0":      {"pkg:pypi/a-b@1.0.0", "pkg:pypi/a-b@1.1"},
	} {
		for i, urls := range c {
			for url := range strings.FieldsSeq(urls) {
				if got := must(allowlist.Matcher(pattern))(url); got != (i == 0) {
					t.Errorf("%s against %s: %v", pattern, url, got)
				}
			}
		}
	}
}

func TestFormatVersion2(t *testing.T) {
	folder := filepath.Join(testtool.Root(t), "testdata", "formats", "allowlist-v2")
	dirs := userdir.Dirs{ConfigHome: filepath.Join(folder, "config"), StateHome: filepath.Join(folder, "state"), SystemRoot: t.TempDir()}
	ls := must(allowlist.Load(allowlist.Options{Internal: dirs}))
	docs, old := pinned(server("npx @acme/docs-mcp"), "@acme/docs-mcp@1.0.0"), server("npx old-mcp")
	expect(t, ls, allowlist.Unmet, docs)
	docs.Confined, old.Role = &allowlist.Grants{Hosts: []string{"docs.example.com"}}, ""
	expect(t, ls, allowlist.Listed, docs)
	expect(t, ls, allowlist.Unlisted, old)
	if later := time.Date(2099, 2, 1, 0, 0, 0, 0, time.UTC); !ls.Judge(old, later).Has(allowlist.Denied) || !ls.Judge(docs, later).Has(allowlist.Denied) {
		t.Error("the exception or the entry has outlived its date")
	}
}
