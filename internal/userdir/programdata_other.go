//go:build !windows

package userdir

func programData() string { return "" }
