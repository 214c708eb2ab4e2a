//go:build !unix

package inputs

import "io/fs"

func ownerOf(fs.FileInfo) uint32 { return 0 }
