//go:build !linux

package repeat

// Build is "", so nothing is repeated: here a program's file can be replaced unnoticed while it runs.
func Build() string { return "" }
