package trust

// These take the user's folders as an argument, so that tests can run side by side.
var (
	RevokeIn     = revoke
	RevokeItemIn = revokeItem
	PruneIn      = prune
	UserRootIn   = userRoot
)
