package allowlist

import "github.com/trustgate/trustgate/verify/internal/liststore"

// ListOf makes a list that is stored nowhere.
func ListOf(index *liststore.Index) list {
	return list{current: newMatcher(&liststore.List{Index: index}, nil)}
}
