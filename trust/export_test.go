package trust

import "context"

// These take the user's folders as an argument, so that tests can run side by side.
var (
	RevokeIn     = revoke
	RevokeItemIn = revokeItem
	PruneIn      = prune
	UserRootIn   = userRoot
)

// CheckByEveryState is Check with no quick look at the older states: each one is judged in full.
func CheckByEveryState(ctx context.Context, dir string, options Options) (*Report, error) {
	w, err := load(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	approvals, err := w.approvals()
	if err != nil {
		return nil, err
	}
	latest, older := approvals[0], approvals[1:]
	if err := w.compare(latest, nil); err != nil {
		return nil, err
	}
	j, err := latest.with(older, true)
	if err == nil && j.pendingCount() > 0 {
		j, err = latest.with(older, false)
	}
	if err != nil {
		return nil, err
	}
	return j.report(), nil
}
