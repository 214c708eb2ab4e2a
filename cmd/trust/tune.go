package main

import "runtime/debug"

// tuneForOneDecision suits the runtime to a process that lives for a few milliseconds, of which page faults
// and stack growth would otherwise take a fifth. It changes no result.
func tuneForOneDecision() {
	// A typical decision then ends before the first collection, and a huge one still collects in time.
	const gcPercent, softLimit = 400, 176 << 20
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(softLimit)
	useHugePage()
	growStack(0)
}

// growStack makes the stack as large as a decision needs while there is nothing on it. Otherwise it is
// copied three times on the way down. The frame is reserved and never touched.
//
//go:noinline
func growStack(n int) byte {
	if n >= 0 {
		return 0
	}
	var frame [24 << 10]byte
	frame[-n] = 1
	return frame[-n/2]
}
