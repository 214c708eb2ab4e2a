package publish

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/internal/feed"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/sigbundle"
)

// lastSigned is the JSON that this machine keeps about the newest version of a list that it signed.
type lastSigned struct {
	Format int    `json:"format"`
	Serial int64  `json:"serial"`
	SHA256 string `json:"sha256"`
}

// history tells whether a list is about to be signed under a serial that is used up. It only leads to a warning,
// so a record that cannot be read or written is no error.
type history struct {
	allowlist.Header
	listPath, recordPath string
	last                 lastSigned
}

func historyOf(dirs userdir.Dirs, path string, header allowlist.Header) history {
	h := history{Header: header, listPath: path}
	if dirs, err := dirs.OrCurrent(); err == nil {
		h.recordPath = filepath.Join(dirs.State(), "signed", strings.ToLower(header.Name)+".json")
		if data, err := statefile.Read(h.recordPath, feed.MaxBundle); err != nil || json.Unmarshal(data, &h.last) != nil {
			h.last = lastSigned{}
		}
	}
	return h
}

func (h history) known() bool { return h.last.Format == 1 }

func (h history) warning(list []byte, bumped bool) string {
	switch {
	case h.known() && h.Serial < h.last.Serial:
		return fmt.Sprintf("serial %d is older than %d, which you signed before; subscribers who have that will refuse this one",
			h.Serial, h.last.Serial)
	case h.known() && h.Serial == h.last.Serial && liststore.SHA256(list) != h.last.SHA256:
		return fmt.Sprintf("the list has changed under serial %d; subscribers who have that serial will refuse it, so sign it with --bump", h.Serial)
	case h.known() || bumped:
		return ""
	}
	// On a fresh machine only the old signature shows the change, and it does not say which serial it had.
	if bundle, err := statefile.Read(h.listPath+feed.BundleSuffix, feed.MaxBundle); err == nil && !sigbundle.Concerns(bundle, list) {
		return fmt.Sprintf("the list has changed since it was signed; unless serial %d is new, subscribers will refuse it, so sign it with --bump", h.Serial)
	}
	return ""
}

func (h history) record(list []byte) {
	data, err := json.Marshal(lastSigned{1, h.Serial, liststore.SHA256(list)})
	if err == nil && h.recordPath != "" && (!h.known() || h.Serial > h.last.Serial) {
		_ = statefile.Write(h.recordPath, data)
	}
}
