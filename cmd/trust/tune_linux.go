package main

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// filler keeps blocks on the heap that are allocated only for their addresses. They are never touched.
var filler [2][]byte

// useHugePage moves the heap's end to a huge page's boundary and asks for such a page there, so that one fault
// does the work of 400. It is only advice: where the kernel declines, nothing changes.
func useHugePage() {
	// A block of more than 32 KiB gets pages of its own, at the end of what is in use.
	const hugePage, ownPages = 2 << 20, 40 << 10
	filler[0] = make([]byte, ownPages)
	end := uintptr(unsafe.Pointer(&filler[0][0])) + ownPages
	boundary := (end + hugePage - 1) &^ (hugePage - 1)
	if gap := boundary - end; gap >= ownPages {
		filler[1] = make([]byte, gap)
	}
	_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, boundary, hugePage, unix.MADV_HUGEPAGE)
}
