// Package verify keeps pinned packages in a content-addressed store, and checks what is installed there
// against its pin. It runs no program and uses no network.
//
// Start with [Store]. Signatures are the job of package signed, below this one, which is much heavier to link.
package verify
