package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/lease"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/watch"
)

// maxReason bounds what a repository's file names can put in front of the model.
const maxReason = 1500

// gate returns no error to let a call pass. Else it returns a refusal, or what kept it from deciding.
type gate func(ctx context.Context, dirs userdir.Dirs, c call) (notice string, err error)

// refusal is a decision other than allow, in words for the user and the model.
type refusal string

func (r refusal) Error() string { return string(r) }

// Run answers one call, given the arguments after `trust hook`, and returns the exit code.
// It may replace the environment and leave a goroutine behind, so the process must end after it.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return answerCall(ctx, decide, args, stdin, stdout, stderr)
}

func answerCall(ctx context.Context, decide gate, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	f := flags{timeout: defaultTimeout}
	set := f.set()
	usageErr := set.Parse(args)
	// Bad flags must still be answered in the right protocol, and for the right event.
	agent := set.Arg(0)
	if i := slices.IndexFunc(args, func(arg string) bool { return protocolOf(arg).agent != "" }); usageErr != nil && i >= 0 {
		agent = args[i]
	}
	if usageErr == nil && (set.NArg() != 1 || protocolOf(agent).agent == "") {
		usageErr = fmt.Errorf("name one agent of %s", strings.Join(Agents(), ", "))
	}
	if f.timeout <= 0 {
		f.timeout, usageErr = defaultTimeout, errors.New("--timeout must be above zero")
	}

	var current atomic.Pointer[call]
	current.Store(&call{Call: watch.Call{Hook: agent}})
	var notice string // It is read only once answerCall has returned nil.
	answerCall := func() (err error) {
		var c call
		if protocolOf(agent).agent != "" {
			c, err = readCall(agent, stdin, os.Getenv)
			c.RunToken = os.Getenv(lease.Variable)
			current.Store(&c)
		}
		var dirs userdir.Dirs
		if usageErr == nil && (f.dirs != userdir.Dirs{} || len(f.env) > 0) {
			dirs, usageErr = f.pin()
		} else if err == nil {
			dirs, err = userdir.Current()
		}
		switch {
		case c.moment == ending:
			return nil
		case usageErr != nil:
			return fmt.Errorf("%w; see `trust hook --help`, or run `trust install` again", usageErr)
		case err != nil:
			return err
		}
		notice, err = decide(ctx, dirs, c)
		return err
	}
	err := within(f.timeout, answerCall)

	c := current.Load()
	speaks := protocolOf(c.Hook)
	var reply *answer
	code := 0
	if err != nil {
		reason := reasonFor(err)
		fmt.Fprintln(stderr, reason)
		reply, code = speaks.block(c.moment, reason)
	} else if speaks.pass != nil {
		reply = speaks.pass(c.moment)
	} else if notice != "" && speaks.showsMessages {
		reply = &answer{SystemMessage: "trust: " + safetext.Line(notice)}
	}
	if reply != nil && cli.PrintJSON(stdout, reply) != nil {
		fmt.Fprintln(stderr, "trust: cannot answer the agent")
		return exitBlock
	}
	return code
}

// within turns a panic into an error, and gives up on work that would outlast the agent's patience.
func within(limit time.Duration, work func() error) error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if value := recover(); value != nil {
				done <- fmt.Errorf("internal error: %v; please report it", value)
			}
		}()
		done <- work()
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return fmt.Errorf("no decision within %s; try again, or time `trust check` in this folder", limit)
	}
}

func reasonFor(err error) string {
	text := err.Error()
	if _, ok := errors.AsType[refusal](err); !ok {
		text = "blocked because the gate could not decide: " + text
	}
	text = safetext.Line(safetext.Redact(text))
	if len(text) > maxReason {
		text = strings.ToValidUTF8(text[:maxReason], "") + "..."
	}
	return "trust: " + text
}
