// Package process runs a program as a shell runs a job, and can pause it with all its descendants to
// put a question on its terminal. It uses no terminal of its own, so the program's output is never copied.
//
// On Windows it can only run a program to its end.
package process
