//go:build !unix

package liststore

import "io/fs"

// Windows has access lists in place of modes. Setting them is left to the administrator.
func writableOnlyByOwnerOf(_, _ fs.FileInfo) bool { return true }

// canWrite cannot tell without trying, which a sync does.
func canWrite(string) bool { return false }
