//go:build unix

package watch

import (
	"testing"

	"github.com/trustgate/trustgate/trust"
)

func TestSeesAChangedManifest(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	const install = `mkdir -p ~/.config/trust/agents && printf 'schema = 1\nname = "x"\nfiles = [%s]\n' "$1" > ~/.config/trust/agents/x.toml`
	w.sh(`echo 'run()' > x.js; set -- ''; ` + install)
	if first := w.start(); !first.Report.Allowed() {
		t.Fatalf("the start is refused: %v", first.Err)
	}
	w.sh(`set -- '{ glob = "x.js", kind = "code" }'; ` + install)
	w.await(trust.Review)
}
