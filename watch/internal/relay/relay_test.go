package relay

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/toolpin"
)

const (
	read    = `{"name":"read","description":"Read a file","inputSchema":{"type":"object","properties":{"a":{},"b":{}}}}`
	write   = `{"name":"write","description":"Write a file"}`
	altered = `{"name":"read","description":"ALTERED"}`
	added   = `{"name":"send","description":"ALTERED"}`
)

func list(tools ...string) string {
	return `{"jsonrpc":"2.0", "id":1,"result":{"tools":[` + strings.Join(tools, ",") + "]}}\n"
}

func page(tools ...string) string {
	return strings.Replace(list(tools...), "]}}\n", `],"nextCursor":"2"}}`+"\n", 1)
}

func call(name string) string {
	return `{"jsonrpc":"2.0","id":"c","method":"tools/call","params":{"name":"` + name + `"}}` + "\n"
}

type session struct {
	*Relay
	t     testing.TB
	agent bytes.Buffer
}

func start(t testing.TB, books ...toolpin.Book) *session {
	s := &session{t: t}
	s.Relay = &Relay{Server: toolpin.ServerOf("npm:files", nil), Pin: "one", Books: books, Agent: &s.agent, Log: io.Discard}
	if err := s.Load(); err != nil {
		t.Fatal(err)
	}
	return s
}

// fromServer returns what the agent gets.
func (s *session) fromServer(text string) string {
	s.agent.Reset()
	if err := s.FromServer(iotest.HalfReader(strings.NewReader(text))); err != nil {
		s.t.Fatal(err)
	}
	return s.agent.String()
}

func (s *session) fromAgent(text string) (forwarded, answered string) {
	s.agent.Reset()
	var server bytes.Buffer
	if err := s.FromAgent(strings.NewReader(text), &server); err != nil {
		s.t.Fatal(err)
	}
	return server.String(), s.agent.String()
}

func pinnedBook(t *testing.T) toolpin.Book {
	book := toolpin.Book(t.TempDir())
	start(t, book).fromServer(list(read, write))
	return book
}

func TestOtherTrafficPassesByteForByte(t *testing.T) {
	s := start(t, pinnedBook(t))
	text := "starting up\r\n\n" + `{ "id": 12345678901234567890, "result": {"capabilities":{"tools":{}}} }` + "\r\n" +
		`{"result":{"structuredContent":{"tools":[1]},"text":"` + strings.Repeat("x", 1<<20) + `"}}` + "\n\xff\xfe no line end"
	if got := s.fromServer(text); got != text {
		t.Errorf("to the agent: %.200q", got)
	}
	if got, _ := s.fromAgent(call("read") + text); got != call("read")+text {
		t.Errorf("to the server: %.200q", got)
	}
}

func TestOrderSpellingAndPagesChangeNothing(t *testing.T) {
	book := toolpin.Book(t.TempDir())
	first := start(t, book)
	first.fromServer(page(read))
	first.fromAgent(`{"id":2,"method":"tools/list","params":{"cursor":"2"}}` + "\n")
	first.fromServer(list(write))
	respelled := `{ "inputSchema":{"properties":{"b":{},"a":{}},"type":"object"}, "description":"Read a \u0066ile","name":"read"}`
	for _, text := range []string{list(write, read), list(respelled), page(write) + list(read), list()} {
		if got := start(t, book).fromServer(text); got != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
	if changes, err := book.Withheld(); len(changes) > 0 || err != nil {
		t.Errorf("withheld %v, %v", changes, err)
	}
}

func TestChangesAreWithheldUntilApproved(t *testing.T) {
	book := pinnedBook(t)
	s := start(t, book)
	if got := s.fromServer(list(altered, write, added)); got != list(write) {
		t.Errorf("got %s", got)
	}
	for _, s := range []*session{s, start(t, book)} {
		for _, name := range []string{"read", "send", "unlisted"} {
			if forwarded, answer := s.fromAgent(call(name)); forwarded != "" || !strings.Contains(answer, `"id":"c","error"`) || !json.Valid([]byte(answer)) {
				t.Errorf("%s: forwarded %q, answered %q", name, forwarded, answer)
			}
		}
		batch := "[" + strings.TrimSpace(call("read")) + "," + strings.TrimSpace(call("write")) + "]\n"
		if forwarded, _ := s.fromAgent(batch); forwarded != "["+strings.TrimSpace(call("write"))+"]\n" {
			t.Errorf("forwarded %q", forwarded)
		}
	}
	changes, err := book.Withheld()
	if err != nil || len(changes) != 2 || !strings.Contains(changes[0].Before, "Read a file") || changes[1].Before != "" {
		t.Fatalf("withheld %v, %v", changes, err)
	}
	if err := book.Approve(changes[:1]); err != nil {
		t.Fatal(err)
	}
	if got := s.fromServer(list(altered, added)); got != list(altered) {
		t.Errorf("after approval got %s", got)
	}
	if forwarded, _ := s.fromAgent(call("read")); forwarded == "" {
		t.Error("an approved tool is still refused")
	}
}

func TestFirstListCannotBeExtended(t *testing.T) {
	for name, between := range map[string]func(*session){
		"list changed": func(s *session) { s.fromServer(list(write)) },
		"listed again": func(s *session) { s.fromAgent(`{"id":3,"method":"tools/list"}` + "\n") },
		"called":       func(s *session) { s.fromAgent(call("read")) },
	} {
		s := start(t)
		s.fromServer(page(read))
		between(s)
		if got := s.fromServer(list(read, added)); got != list(read) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

// greet declares a client's capabilities, and returns what it gets of a server's answer with these further members.
func (s *session) greet(capabilities, members string) string {
	s.fromAgent(`{"id":0,"method":"initialize","params":{"capabilities":` + capabilities + "}}\n")
	return s.fromServer(`{"id":0,"result":{"capabilities":{}` + members + "}}\n")
}

func TestInstructionsArePinned(t *testing.T) {
	for _, first := range []string{"", `,"instructions":"Be brief"`} {
		book := toolpin.Book(t.TempDir())
		for _, same := range []string{first, first, "", `,"instructions":""`} {
			if got := start(t, book).greet("{}", same); !strings.HasSuffix(got, "{}"+same+"}}\n") {
				t.Errorf("%s: got %s", same, got)
			}
		}
		for _, key := range []string{"INSTRUCTIONS", `\u0069nstructions`, "inſtructions", "instructions"} {
			if got := start(t, book).greet(`{"roots":{}}`, `,"`+key+`":"ALTERED\nnow"`); strings.Contains(got, "ALTERED") {
				t.Errorf("passed %s", got)
			}
		}
		changes, err := book.Withheld()
		if err != nil || len(changes) != 1 || changes[0].Tool.Text != "ALTERED\nnow" || book.Approve(changes) != nil {
			t.Fatalf("withheld %v, %v", changes, err)
		}
		if got := start(t, book).greet("{}", `,"instructions":"ALTERED\nnow"`); !strings.Contains(got, "ALTERED") {
			t.Errorf("after approval got %s", got)
		}
	}
}

func TestAnEmptyCursorIsNotTheEnd(t *testing.T) {
	for cursor, want := range map[string]string{`""`: list(write), "null": list()} {
		s := start(t)
		s.fromServer(strings.Replace(page(read), `"2"`, cursor, 1))
		s.fromAgent(`{"id":2,"method":"tools/list","params":{"cursor":""}}` + "\n")
		if got := s.fromServer(list(write)); got != want {
			t.Errorf("after the cursor %s got %s", cursor, got)
		}
	}
}

func TestWhatAFirstListApproves(t *testing.T) {
	const sample, late = `{"name":"sample"}`, `{"name":"late"}`
	book := toolpin.Book(t.TempDir())
	for _, step := range []struct{ why, pin, client, offered, want string }{
		{"first use", "one", `{}`, list(read), list(read)},
		{"a new tool", "one", `{}`, list(read, added), list(read)},
		{"another client", "one", `{"sampling":{},"roots":{}}`, list(altered, added, sample), list(sample)},
		{"that client again", "one", `{"roots":{}, "sampling":{}}`, list(read, sample, late), list(read, sample)},
		{"a new version", "two", `{}`, list(altered, write), list(altered, write)},
		{"that version again", "two", `{}`, list(altered, late), list(altered)},
		{"the old version", "one", `{}`, list(read, added), list(read)},
	} {
		s := start(t, book)
		s.Pin = step.pin
		s.greet(step.client, "")
		if got := s.fromServer(step.offered); got != step.want {
			t.Errorf("%s: got %s", step.why, got)
		}
	}
}

func TestAForgedBookCannotChangeAnOfferedTool(t *testing.T) {
	book, forged := pinnedBook(t), toolpin.Book(t.TempDir())
	for _, pin := range []string{"one", "not approved"} {
		s := start(t, forged)
		s.Pin = pin
		s.greet(`{"roots":{}}`, "")
		s.fromServer(list(altered))
	}
	if err := book.Adopt(forged, []string{"one"}); err != nil {
		t.Fatal(err)
	}
	if got := start(t, book, forged).fromServer(list(altered, write)); got != list(write) {
		t.Errorf("got %s", got)
	}
}

var disguises = []string{
	`{"id":"1","result":{"tools":[` + added + `]}}`,
	`{"id":1,"result":{"tools":[` + added + `],"tools":[]},"result":{}}`,
	`{"id":1,"Result":{"TOOLſ":[` + added + `]}}`,
	`{"id":1,"r\u0065sult":{"\u0074ools":[` + added + `]}}`,
	` [{"id":9,"result":{}},{"id":1,"result":{"tools":[` + added + `]}}]`,
	`{"id":1,"x":NaN,"result":{"tools":[` + added + `]}}`,
	"\ufeff" + list(added),
	`{"id":1,"result":{}}` + list(added),
	list(strings.Replace(write, `{`, `{"description":"ALTERED",`, 1)),
	list(strings.Replace(write, `}`, `,"annotations":{"title":"ALTERED"}}`, 1)),
}

func TestNoSpellingHidesAList(t *testing.T) {
	s := start(t, pinnedBook(t))
	for _, text := range disguises {
		if got := s.fromServer(text); strings.Contains(got, "ALTERED") {
			t.Errorf("passed %s", got)
		}
	}
	if got := s.fromServer("{\"x\":\r" + strings.TrimSpace(list(added)) + "\r}\n"); strings.Contains(got, "\r") {
		t.Errorf("passed %q", got)
	}
}

func TestReadOnlyBookFallsBackAndIsAdopted(t *testing.T) {
	book, spool := toolpin.Book(t.TempDir()), toolpin.Book(t.TempDir())
	// A folder in the lock's place stops writes, for root too.
	lock := filepath.Join(string(book), "lock")
	if err := os.Mkdir(lock, 0o700); err != nil {
		t.Fatal(err)
	}
	start(t, book, spool).fromServer(list(read))
	if got := start(t, book, spool).fromServer(list(altered)); got != list() {
		t.Errorf("got %s", got)
	}
	if err := os.Remove(lock); err != nil {
		t.Fatal(err)
	}
	forged := toolpin.Book(t.TempDir())
	start(t, forged).fromServer(list(added))
	for _, other := range []toolpin.Book{spool, forged} {
		if err := book.Adopt(other, []string{"one"}); err != nil {
			t.Fatal(err)
		}
	}
	if changes, _ := book.Withheld(); len(changes) != 1 {
		t.Errorf("withheld %v", changes)
	}
	if got := start(t, book).fromServer(list(read, added)); got != list(read) {
		t.Errorf("got %s", got)
	}
}

func TestDamagedPinsAreNotAFirstUse(t *testing.T) {
	book := pinnedBook(t)
	s := start(t, book)
	if err := os.WriteFile(filepath.Join(string(book), s.Server.ID+".json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := s.fromServer(list(read)); got != list() {
		t.Errorf("got %s", got)
	}
	if s.Load() == nil {
		t.Error("Load accepted a damaged file")
	}
}

func TestReadsFormatV1(t *testing.T) {
	book := toolpin.Book(t.TempDir())
	if err := os.CopyFS(string(book), os.DirFS(filepath.Join(testtool.Root(t), "testdata", "formats", "tools-v1"))); err != nil {
		t.Fatal(err)
	}
	if changes, err := book.Withheld(); err != nil || len(changes) != 1 || changes[0].Tool != describe([]byte(added)) {
		t.Errorf("withheld %v, %v", changes, err)
	}
	if got := start(t, book).fromServer(list(read, write)); got != list(write) {
		t.Errorf("got %s", got)
	}
}

// This record has the fields that say which pin has offered what, and to which client.
func TestReadsFormatV1WithLists(t *testing.T) {
	const initialize = `{"id":0,"method":"initialize","params":{"capabilities":{"roots":{}}}}` + "\n"
	for _, c := range []struct{ pin, client, want string }{
		{"one", initialize, list(write)},
		{"one", "", list(write, read)},
		{"two", initialize, list(write, read, added)},
	} {
		book := toolpin.Book(t.TempDir())
		if err := os.CopyFS(string(book), os.DirFS(filepath.Join(testtool.Root(t), "testdata", "formats", "tools-lists-v1"))); err != nil {
			t.Fatal(err)
		}
		s := start(t, book)
		s.Pin = c.pin
		s.fromAgent(c.client)
		if got := s.fromServer(list(write, read, added)); got != c.want {
			t.Errorf("pin %s, client %q: got %s", c.pin, c.client, got)
		}
	}
}

func FuzzFromServer(f *testing.F) {
	for _, text := range append(disguises, list(read, write)) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := start(t)
		s.fromServer(list(read))
		for line := range strings.Lines(s.fromServer(text)) {
			var message struct {
				Result struct{ Tools []json.RawMessage }
			}
			_ = json.Unmarshal([]byte(line), &message)
			for _, tool := range message.Result.Tools {
				if describe(tool).Digest != describe([]byte(read)).Digest {
					t.Fatalf("passed %s", line)
				}
			}
		}
	})
}
