package run

import (
	"context"
	"io"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/internal/sandbox"
	"github.com/trustgate/trustgate/watch/internal/server"
)

// Server is one approved MCP server, or other approved launch, to start behind the gate.
type Server struct {
	// Dir is the folder to start in, inside the workspace. Empty means the current one.
	Dir string
	// Command is the launch as the agent's config has it, such as npx -y PACKAGE.
	Command []string
	// Env is the environment that the server's variables are taken from. Nil means this process's own.
	Env []string
	// Options say how the workspace is judged.
	Options trust.Options
	// Stdin and Stdout carry the protocol. Stderr gets the server's log and the gate's. Nil means the null device.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Plan is for this module's own shims, which name their session's plan in it. Other programs leave it empty.
	Plan string
}

// Serve runs a server to its end, and returns its exit status. Ending ctx stops the server.
//
// The server's item must be approved; other items may be pending. A package must have a pin, and starts from its
// verified copy, which is installed first if need be. It gets only basic variables and those that its entry names,
// and its new or changed tools are withheld. A server that was approved confined runs in its sandbox, whose first
// processes are copies of this program that are taken over before main begins.
//
// If it was not started, the error is [trust.ErrChanged], [trust.ErrUnpinned],
// [trust.ErrDenied] or [trust.ErrVerification], among others.
func Serve(ctx context.Context, s Server) (status int, err error) {
	call := server.Call{Dir: s.Dir, Argv: s.Command, Env: s.Env, Stdin: s.Stdin, Stdout: s.Stdout, Stderr: s.Stderr}
	if s.Plan != "" {
		return server.FromShim(ctx, s.Plan, call)
	}
	return server.Start(ctx, s.Options, call)
}

// Sandbox names what this machine confines servers and hooks with, or says why it cannot.
func Sandbox() (string, error) { return sandbox.Support() }
