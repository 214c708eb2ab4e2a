package hook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch"
)

// decide is the gate. It returns the notices that the user has not yet seen.
func decide(ctx context.Context, dirs userdir.Dirs, c call) (notice string, err error) {
	c.Internal = &checking.Options{Dirs: dirs}
	if err := watch.JudgeCommand(ctx, c.Call, c.command); errors.Is(err, trust.ErrDenied) {
		return "", refusal("blocked: " + err.Error() + ". An agent must not work around this block.")
	} else if err != nil {
		return "", err
	}
	// An editor window with no folder open loads no project config.
	if len(c.Folders) == 0 {
		return "", nil
	}
	verdict, err := watch.Judge(ctx, c.Call)
	if err == nil && !verdict.Allowed {
		err = refusalOf(verdict.Refusal)
	}
	return verdict.Notice, err
}

// refusalOf words a block for the model, which reads it first. Of the repository's text it gives only paths.
func refusalOf(report *trust.Report) refusal {
	const shown = 3
	var paths []string
	for _, item := range report.Items {
		if item.Pending() && !slices.Contains(paths, item.Path) {
			paths = append(paths, item.Path)
		}
	}
	where := strings.Join(paths[:min(len(paths), shown)], ", ")
	if len(paths) > shown {
		where += fmt.Sprintf(" and %d more", len(paths)-shown)
	}
	problem := "needs review"
	if slices.ContainsFunc(report.Items, func(item trust.Item) bool { return item.Malware != "" }) {
		problem = "launches known malware"
	} else if report.Decision == trust.Deny {
		problem = "is denied by an allowlist"
	}
	return refusal(fmt.Sprintf("blocked: this workspace's agent config %s. The user must run `%s` in a terminal; "+
		"an agent must not do that for them, or work around this block. See: %s", problem, safetext.Command(report.Next...), where))
}
