package trust

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/repeat"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// mayRepeat reports whether a decision may rest on what earlier ones left in the state folder.
func mayRepeat(dirs userdir.Dirs, options Options) bool {
	internal := checking.Copy(options.Internal)
	return internal.VerdictOnly && internal.Replaced == nil && !options.Filtered && options.Expect == "" && options.Since == nil &&
		(internal.OnlyReports || !followsSystemLists(dirs))
}

// checkOrRepeat is check for a caller that needs only the verdict. A decision follows from what it reads, so
// if all that an earlier allow read is the same now, byte for byte, that allow stands without parsing it again.
func (w *workspace) checkOrRepeat(ctx context.Context) (report *Report, err error) {
	session := w.internal.Session
	key, repeatable := w.repeatKey(session)
	if !repeatable {
		return w.check(ctx)
	}
	cached := repeat.Cached(w.Env.State(), key, w.at, w.Snapshot, func() *repeat.Allow {
		var start []byte
		if session != nil {
			start = session.Start
		}
		report, err = w.check(ctx)
		// A workspace that was never approved leaves no trace, and a repeat could not bring a session up to date.
		if !report.Allowed() || report.Approved.IsZero() || session != nil && !bytes.Equal(start, session.Start) {
			return nil
		}
		// The log counts each time that a list would have refused.
		if len(report.logEntries("finding", allowlist.Audited)) > 0 {
			return nil
		}
		allow := &repeat.Allow{Approved: report.Approved, Digest: report.Digest, Notices: report.Notices}
		if w.internal.JSON != nil {
			allow.JSON = *w.internal.JSON
		}
		return allow
	})
	if cached != nil {
		if w.internal.JSON != nil {
			*w.internal.JSON = cached.JSON
		}
		report = &Report{Schema: 1, Decision: Allow, Root: w.Root, Digest: cached.Digest, Notices: cached.Notices, Approved: cached.Approved}
	}
	return report, err
}

// repeatKey covers all that a decision knows without a recorded question.
//
//nolint:forbidigo // What is read here is read anew for each repeat.
func (w *workspace) repeatKey(session *checking.Session) (key repeat.Key, repeatable bool) {
	build := repeat.Build()
	identity, identityErr := w.Identity()
	here, hereErr := os.Getwd()
	self, selfErr := os.Executable()
	if build == "" || identityErr != nil || hereErr != nil || selfErr != nil {
		return key, false
	}
	dirs := w.Env.Dirs
	known := []string{
		build, self, here, os.TempDir(), dirs.Home, dirs.ConfigHome, dirs.StateHome, dirs.DataHome, dirs.SystemRoot,
		w.Root, w.Start, w.GitDir, w.CommonDir, w.Main, identity, w.options.UserConfig,
		fmt.Sprint(w.InGit, w.internal.Unwrapped, w.internal.JSON != nil),
	}
	if session != nil {
		known = append(known, w.gitStamp, string(session.Start), fmt.Sprint(session.Strict))
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q", known, w.agentNames(), w.manifestDigests())), true
}
