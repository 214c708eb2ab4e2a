// Package cli holds what both commands share: exit codes, the error format and the version.
//
// Results go to standard output. Errors go to standard error, or with --json into the one object on
// standard output. All of it is escaped first.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
)

// The exit codes.
const (
	ExitAllow  = 0
	ExitReview = 1
	ExitError  = 2
	ExitDeny   = 3
)

// Exit ends the command with this code. The command has already said all there is to say.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// version is set by the linker in release builds.
var version string

// Version names this build. The two commands work together only when theirs match.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// output is standard output. It remembers a failed write, so that no command has to check each of its own.
type output struct {
	file   *os.File
	failed atomic.Pointer[error]
}

func (o *output) Write(p []byte) (int, error) {
	n, err := o.file.Write(p)
	if err != nil {
		o.failed.Store(&err)
	}
	return n, err
}

// Fd lets a command find out whether the output is a terminal.
func (o *output) Fd() uintptr { return o.file.Fd() }

// Run executes root with the process's arguments and returns the exit code.
func Run(root *cobra.Command) (code int) {
	defer func() {
		if value := recover(); value != nil {
			code = report(root, fault.New(fault.Internal, "internal error: %v; please report it with this trace:\n%s", value, debug.Stack()))
		}
	}()
	root.SilenceErrors, root.SilenceUsage, root.DisableSuggestions = true, true, true
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	out := &output{file: os.Stdout}
	root.SetOut(out)
	statefile.Waiting = func(path string) {
		fmt.Fprintln(root.ErrOrStderr(), "trust: waiting for another trust command, which holds", safetext.Line(path))
	}
	command, err := root.ExecuteC()
	// Whatever the command found, its reader has not heard it.
	if failed := out.failed.Load(); failed != nil {
		fmt.Fprintln(root.ErrOrStderr(), "trust: cannot write to standard output:", statefile.Cause(*failed))
		return ExitError
	}
	if err == nil {
		return ExitAllow
	}
	if exit, ok := errors.AsType[Exit](err); ok {
		return int(exit)
	}
	// Cobra checks for missing flags after PersistentPreRun.
	if !started || command.ValidateRequiredFlags() != nil || command.ValidateFlagGroups() != nil {
		err = usageError(command, err)
	}
	return report(root, err)
}

func report(root *cobra.Command, err error) int {
	message := safetext.Redact(err.Error())
	if wantsJSON(os.Args[1:]) {
		_ = PrintError(root.OutOrStdout(), err)
	} else {
		// Later lines are indented, so that a line break in a file name cannot pass for our own output.
		fmt.Fprintln(root.ErrOrStderr(), "trust: "+strings.ReplaceAll(safetext.Block(message), "\n", "\n  "))
	}
	return fault.ExitCode(err)
}

// PrintError writes the JSON object that stands for an error.
func PrintError(w io.Writer, err error) error {
	type detail struct {
		Code    fault.Code `json:"code"`
		Message string     `json:"message"`
	}
	return PrintJSON(w, struct {
		Schema   int    `json:"schema"`
		Decision string `json:"decision"`
		Error    detail `json:"error"`
	}{1, "deny", detail{fault.CodeOf(err), safetext.Redact(err.Error())}})
}

// wantsJSON reads the arguments itself, since a usage error stops the flag parser early.
func wantsJSON(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	for i, arg := range args {
		if arg == "--json" || arg == "--json=true" || arg == "--format=json" || arg == "json" && i > 0 && args[i-1] == "--format" {
			return true
		}
	}
	return false
}

// PrintJSON writes value as one line of JSON in plain ASCII, which is safe to show on a terminal.
func PrintJSON(w io.Writer, value any) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	out := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r < 0x7f {
			out = append(out, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err := w.Write(out)
	return err
}
