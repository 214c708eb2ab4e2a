//go:build !unix

package install

import "io/fs"

func othersCanReplace(_, _ fs.FileInfo) bool { return true }
