// Package sandbox runs a program with no more than a policy allows.
//
// On Linux, Landlock limits files and a seccomp filter limits system calls. Neither needs root or a namespace. There
// is no best effort: [Confine] fails where a policy cannot be enforced in full. Three processes take part:
//
//   - The caller answers the calls that the filter cannot judge. It makes each connection itself, and hands it in.
//   - A keeper starts the program, and ends all its descendants when the program or the caller ends.
//   - The program's own process, which restricts itself before it runs the program.
//
// The last two start as copies of the calling program, which this package takes over before main begins. A back end
// for another system supplies Confine and Support.
//
// The filter allows a closed list of system calls, and hands `connect`, `chmod` and changes of times to the caller.
// Runtimes on PATH, and those of nvm, pyenv, mise, uv and Homebrew, need no grant. Through mise's shims, a confined
// item gets the user's global version of a tool, not the project's. A granted path must exist.
//
// A refusal is reported on the terminal, never on a stream that the agent reads, and `trust run` repeats it at the
// end. A refused file gets the same hint only if the program reports it.
package sandbox
