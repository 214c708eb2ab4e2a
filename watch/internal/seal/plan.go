package seal

import "github.com/trustgate/trustgate/internal/userdir"

// Plan says what a seal holds. Its paths are absolute, and may lead through links.
type Plan struct {
	Dirs userdir.Dirs
	// Roots are the workspaces.
	Roots []string
	// Folders and Files are replaced by private, read-only copies.
	Folders, Files []string
	// Hidden paths are left out of a copied folder, and are empty elsewhere.
	Hidden []string
	// Replaced files, named by their real paths, have this content in place of their own.
	Replaced map[string][]byte
	// ReadOnly paths keep their content. Absent ones are passed over.
	ReadOnly []string
	// Writable folders stay so, though they lie in the gate's own.
	Writable []string
	// Reserved paths are read-only too, and an absent one is made for the length of the run, so that the
	// program cannot make it. A folder's name ends in a slash.
	Reserved []string
	// View is handed to the function that Init is given.
	View []byte
}

// Breach is a sealed path that was replaced from outside, which undoes its mount.
type Breach struct {
	Path string
	// Exposed is set when the program can now reach what no watcher judges: a hidden file, or the user's
	// own config through a link that has changed.
	Exposed bool
}
