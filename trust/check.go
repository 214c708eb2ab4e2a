package trust

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
)

// Options say what to judge. The zero value judges every agent against the user's receipts.
type Options struct {
	// Agents are the names of manifests, such as claude, codex, opencode and other; see package agents. None means
	// all, unless the user's settings list fewer.
	Agents []string
	// Manifests are files that describe further agents, besides the installed ones. One inside the workspace is an error.
	Manifests []string
	// UserConfig is the user's own config file for the agent, when it is not in the usual place.
	UserConfig string
	// Expect is a digest that stands in for a receipt. Any other digest needs review.
	Expect string
	// Since is the report with which a running agent was started. A restriction that held then must still
	// hold, and edits to prose or to the agent's saved answers only leave a notice.
	Since *Report
	// Filtered asks for the view with only the free and approved items: [Report.Filtered] and [File.Filtered].
	Filtered bool
	// Internal is for this module's own commands. Other programs leave it nil.
	Internal *checking.Options
}

// Check decides on the workspace that holds the start folder dir. If the error is not nil, so is the report,
// which then allows nothing.
func Check(ctx context.Context, dir string, options Options) (*Report, error) {
	if options.Expect != "" && !isDigest(options.Expect) {
		return nil, fault.New(fault.Usage, "%q is not a digest; `trust check --json` prints one, as sha256: and 64 hex digits", options.Expect)
	}
	w, err := open(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	check := w.check
	if w.mayRepeat {
		check = w.checkOrRepeat
	}
	report, err := check(ctx)
	if w.internal.Replaced == nil {
		report.logFindings()
	}
	return report, err
}

func (w *workspace) check(ctx context.Context) (*Report, error) {
	session := w.internal.Session
	if session != nil {
		w.options.Since = startOf(session)
	}
	if err := w.load(ctx); err != nil {
		return nil, err
	}
	judged, err := w.decide()
	if errors.Is(err, fs.ErrNotExist) {
		// An approval replaced the state between our two reads.
		judged, err = w.decide()
	}
	// Only a running agent's watcher waits for this. A plain check does not depend on what the user has installed.
	if err == nil && session == nil && w.options.Since != nil {
		err = judged.holdInstalled()
	}
	if err != nil {
		return nil, err
	}
	report := judged.report()
	if session != nil && report.Allowed() {
		report.saveStart(session)
	}
	if w.options.Filtered {
		if err := w.addFiltered(ctx, report); err != nil {
			return nil, err
		}
	}
	if w.internal.JSON != nil {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(report); err != nil {
			return nil, err
		}
		*w.internal.JSON = encoded.Bytes()
	}
	return report, nil
}

func isDigest(text string) bool {
	digits, ok := strings.CutPrefix(text, "sha256:")
	return ok && len(digits) == 64 && strings.Trim(digits, "0123456789abcdef") == ""
}
