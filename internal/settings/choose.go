package settings

import (
	"fmt"
	"strings"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// Choose adds a standing choice that the settings do not have yet, and logs it. The rest of the file stays as it is.
func Choose(dirs userdir.Dirs, key, value string) error {
	if err := isolation.Refuse(); err != nil {
		return err
	}
	unlock, err := statefile.Lock(dirs.State())
	if err != nil {
		return fault.New(fault.State, "cannot store the choice: %w", err)
	}
	defer unlock()
	path := Path(dirs)
	data, err := read(path)
	if err != nil {
		return err
	}
	// At the top, the line cannot land inside a [[folder]] table.
	line := fmt.Sprintf("%s = %q\n", key, value)
	data = append([]byte(line), data...)
	if _, err := parse(path, data); err != nil {
		return err
	}
	// The file may be a link into the user's dotfiles.
	if err := statefile.Write(userdir.Canonical(path), data); err != nil {
		return fault.New(fault.Settings, "cannot write %s: %w", path, statefile.Cause(err))
	}
	return auditlog.AppendLocked(dirs, auditlog.Entry{Event: "choose", Detail: strings.TrimSpace(line)})
}
