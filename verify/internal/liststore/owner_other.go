//go:build !unix

package liststore

import "github.com/trustgate/trustgate/internal/inputs"

// Windows has access lists in place of modes. Setting them is left to the administrator.
func writableOnlyByOwnerOf(_, _ inputs.Status) bool { return true }

// canWrite cannot tell without trying, which a sync does.
func canWrite(string) bool { return false }
