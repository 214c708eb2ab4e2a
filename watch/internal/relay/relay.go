package relay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/toolpin"
)

// maxMessage bounds one line. A screenshot in a tool's result takes a few MiB.
const maxMessage = 256 << 20

// Relay is one session with a server.
type Relay struct {
	Server toolpin.Server
	// Pin is the ID of the pin that runs.
	Pin string
	// Books hold the definitions, and the first that can be written is. The agent may be able to write all but the first.
	Books []toolpin.Book
	// Agent receives the server's messages, and Log a line for each thing that was withheld.
	Agent, Log io.Writer

	output sync.Mutex // one message at a time to Agent

	state sync.Mutex
	known toolpin.Known
	// client is a digest of the capabilities that the agent declared.
	client string
	// learning is true from the first page of the server's first list to the last.
	learning bool
	withheld map[string]bool
}

// Load reads what is known about the server. Call it before the server starts.
func (r *Relay) Load() error {
	r.withheld = map[string]bool{}
	for _, book := range r.Books {
		changes, err := book.Withheld()
		if err != nil {
			return err
		}
		for _, change := range changes {
			if change.Server.ID == r.Server.ID {
				r.withheld[change.Tool.Name] = true
			}
		}
	}
	return r.reload()
}

func (r *Relay) reload() error {
	for i, book := range r.Books {
		known, err := book.Known(r.Server)
		if err != nil {
			return err
		}
		if i == 0 {
			r.known.Merge(known)
		} else {
			r.known.Adopt(known, []string{r.Pin})
		}
	}
	return nil
}

// FromAgent passes the agent's messages to the server until they end.
func (r *Relay) FromAgent(agent io.Reader, server io.Writer) error {
	return eachLine(agent, func(line []byte) error {
		if mentions(line, "tool", "initialize", "server") {
			var refusals [][]byte
			line, _ = rewriteBatch(line, func(message []byte) []byte {
				refusal, refused := r.screen(message)
				if !refused {
					return message
				}
				refusals = append(refusals, refusal)
				return nil
			})
			if err := r.send(bytes.Join(refusals, nil)); err != nil {
				return err
			}
		}
		_, err := server.Write(line)
		return err
	})
}

// FromServer passes the server's messages to the agent until they end.
func (r *Relay) FromServer(server io.Reader) error {
	return eachLine(server, func(line []byte) error {
		if !mentions(line, "tool", "instruct", "capabilities") {
			return r.send(line)
		}
		// A lenient client could find a tool list in what we cannot read, or between carriage returns.
		if body := bytes.TrimRight(line, "\r\n"); bytes.ContainsRune(body, '\r') {
			line = append(bytes.ReplaceAll(body, []byte("\r"), []byte(" ")), '\n')
		}
		line, valid := rewriteBatch(line, r.filterMessage)
		if !valid {
			r.logf("dropped a line that speaks of tools or instructions and is not JSON")
			return nil
		}
		return r.send(line)
	})
}

func (r *Relay) send(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	r.output.Lock()
	defer r.output.Unlock()
	_, err := r.Agent.Write(data)
	return err
}

func (r *Relay) logf(format string, args ...any) {
	fmt.Fprintln(r.Log, "trust: "+safetext.Line(r.Server.Name+": "+fmt.Sprintf(format, args...)))
}

func eachLine(input io.Reader, handle func(line []byte) error) error {
	lines := bufio.NewScanner(input)
	lines.Buffer(make([]byte, 64<<10), maxMessage)
	searched := 0
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data[searched:], '\n') + 1
		switch {
		case end > 0:
			end += searched
		case atEOF && len(data) > 0:
			end = len(data)
		default:
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return end, data[:end], nil
	})
	for lines.Scan() {
		if err := handle(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a message is larger than the limit of %d MiB", maxMessage>>20)
	}
	return lines.Err()
}

// screen refuses a call to a tool that is not approved. A notification is refused without an answer.
func (r *Relay) screen(message []byte) (refusal []byte, refused bool) {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Name   string
			Cursor *string
			// A client declares its capabilities in its first request or, in later protocols, in each.
			Capabilities json.RawMessage
			Meta         struct {
				Capabilities json.RawMessage `json:"io.modelcontextprotocol/clientCapabilities"`
			} `json:"_meta"`
		}
	}
	// A field of another type is left empty, and the rest is still read.
	_ = json.Unmarshal(message, &request)
	r.state.Lock()
	defer r.state.Unlock()
	if declared := request.Params.Meta.Capabilities; declared != nil {
		r.client = describe(declared).Digest
	} else if declared := request.Params.Capabilities; declared != nil && request.Method == "initialize" {
		r.client = describe(declared).Digest
	}
	if request.Method != "tools/call" && request.Method != "tools/list" {
		return nil, false
	}
	// A server cannot keep its first list open by always promising another page.
	r.learning = r.learning && request.Method == "tools/list" && request.Params.Cursor != nil
	name := request.Params.Name
	hasListed := slices.ContainsFunc(r.known.Lists, func(list toolpin.List) bool { return !list.Instructions })
	isApproved := slices.ContainsFunc(r.known.Approved, func(tool toolpin.Tool) bool { return !tool.Instructions && tool.Name == name })
	if request.Method == "tools/list" || (isApproved || !hasListed) && !r.withheld[name] {
		return nil, false
	}
	r.logf("refused a call to the tool %q", name)
	if request.ID == nil {
		return nil, true
	}
	text, _ := json.Marshal(fmt.Sprintf("trust withheld the tool %q: its definition is new or has changed. The user can approve it with `trust review`.", name))
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":%s}}`+"\n", request.ID, text), true
}

// filterMessage screens every result that has tools or instructions, whatever its id: clients differ in how they
// match ids, in which of two equal keys they take, and in whether letter case counts.
func (r *Relay) filterMessage(message []byte) []byte {
	return rewriteMembers(message, "result", func(result []byte) []byte {
		var page struct {
			// Any cursor, even an empty one, promises another page.
			NextCursor                 *string
			Capabilities, Instructions json.RawMessage
		}
		_ = json.Unmarshal(result, &page)
		if page.Capabilities != nil && page.Instructions == nil {
			// Having none is recorded too, so that instructions which come later are a change.
			r.filterInstructions([]byte(noInstructions))
		}
		result = rewriteMembers(result, "instructions", r.filterInstructions)
		return rewriteMembers(result, "tools", func(list []byte) []byte { return r.filterTools(list, page.NextCursor != nil) })
	})
}

const noInstructions = `""`

func (r *Relay) filterInstructions(value []byte) []byte {
	if r.admit(toolpin.List{Instructions: true}, []toolpin.Tool{describeInstructions(value)}, false)[0] {
		return value
	}
	return []byte(noInstructions)
}

func (r *Relay) filterTools(list []byte, more bool) []byte {
	var definitions []json.RawMessage
	if json.Unmarshal(list, &definitions) != nil {
		return list
	}
	tools := make([]toolpin.Tool, len(definitions))
	for i, definition := range definitions {
		tools[i] = describe(definition)
	}
	var kept [][]byte
	for i, passes := range r.admit(toolpin.List{}, tools, more) {
		if passes {
			kept = append(kept, definitions[i])
		}
	}
	if len(kept) == len(definitions) {
		return list
	}
	return joinArray(kept)
}

// admit says which definitions on one page of a list may pass, and records the others for review.
func (r *Relay) admit(list toolpin.List, tools []toolpin.Tool, more bool) []bool {
	r.state.Lock()
	defer r.state.Unlock()
	passes := make([]bool, len(tools))
	// Reading again lets an approval take effect at the next list.
	if err := r.reload(); err != nil {
		r.logf("withheld every tool: %v", err)
		r.known, r.learning = toolpin.Known{Lists: []toolpin.List{{}}}, false
		return passes
	}
	list.Pin, list.Client = r.Pin, r.client
	continued := r.learning && !list.Instructions
	if !list.Instructions {
		r.learning = more && (continued || !r.known.Seen(list))
	}
	if r.known.Offer(list, tools, continued) {
		r.record(func(book toolpin.Book) error { return book.Add(r.Server, r.known) })
	}
	digests, latest := map[string]bool{}, map[string]string{}
	for _, tool := range r.known.Approved {
		if tool.Instructions == list.Instructions {
			digests[tool.Digest], latest[tool.Name] = true, tool.Text
		}
	}
	var changes []toolpin.Change
	for i, tool := range tools {
		// Dropping its instructions is like dropping a tool.
		if passes[i] = digests[tool.Digest] || list.Instructions && tool.Text == ""; passes[i] {
			delete(r.withheld, tool.Name)
		} else {
			changes = append(changes, toolpin.Change{Server: r.Server, Tool: tool, Before: latest[tool.Name]})
		}
	}
	for _, change := range changes {
		if list.Instructions {
			r.logf("withheld its changed instructions; see `trust review`")
			continue
		}
		r.withheld[change.Tool.Name] = true
		r.logf("withheld the new or changed tool %q; see `trust review`", change.Tool.Name)
	}
	if len(changes) > 0 {
		r.record(func(book toolpin.Book) error { return book.Withhold(changes) })
	}
	return passes
}

// record writes to the first book that allows it. Without one, the pins still hold for this session.
func (r *Relay) record(write func(toolpin.Book) error) {
	var err error
	for _, book := range r.Books {
		if err = write(book); err == nil {
			return
		}
	}
	if err != nil {
		r.logf("cannot record its tool definitions: %v", err)
	}
}
