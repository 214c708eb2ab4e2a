//go:build !linux

package isolation

func confined() bool { return false }
