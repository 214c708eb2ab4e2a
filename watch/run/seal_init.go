package run

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/internal/seal"
)

// sealedView is what the agent must find inside the seal.
type sealedView struct {
	Dirs      userdir.Dirs
	Hidden    userdir.Paths
	Manifests []string
	Folders   []sealedFolder
}

type sealedFolder struct {
	Dir                string
	Agents             []string
	UserConfig, Digest string
}

// The first process inside a seal is this same program. Taking it over here spares every caller a step which, if
// forgotten, would run their main function a second time.
func init() {
	if len(os.Args) != 3 || os.Args[1] != isolation.InitCommand {
		return
	}
	code, err := seal.Init(os.Args[2], checkSealedView)
	if err != nil {
		fmt.Fprintln(os.Stderr, "trust:", safetext.Line(safetext.Redact(err.Error())))
		code = fault.ExitCode(err)
	}
	os.Exit(code)
}

// checkSealedView lets the agent start only if the private copies have the digests that were accepted.
func checkSealedView(encoded []byte) error {
	var view sealedView
	if err := json.Unmarshal(encoded, &view); err != nil {
		return err
	}
	internal := &checking.Options{Dirs: view.Dirs, Hidden: view.Hidden}
	for _, folder := range view.Folders {
		options := trust.Options{Agents: folder.Agents, Manifests: view.Manifests, UserConfig: folder.UserConfig, Internal: internal}
		report, err := trust.Check(context.Background(), folder.Dir, options)
		if err != nil {
			return err
		}
		if report.Digest != folder.Digest {
			return fault.New(fault.Changed, "%s changed while it was being sealed, so nothing was started; try again", folder.Dir)
		}
	}
	return nil
}
