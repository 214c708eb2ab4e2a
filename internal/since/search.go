package since

import "context"

// Search lets a watcher spare a decision the search of the whole tree for nested names. It holds only
// where such names are. Every file that is judged is still read anew.
type Search struct {
	// Last is the previous decision's own record of its search. Nil asks for a whole one.
	Last any
	// Changed must hold each such name that has come or gone since then, or a folder above it.
	Changed []string
}

type searchKey struct{}

// WithSearch gives a search to the decisions under the returned context, which must not overlap.
func WithSearch(ctx context.Context, search *Search) context.Context {
	return context.WithValue(ctx, searchKey{}, search)
}

// SearchFrom returns the search given to WithSearch, or nil.
func SearchFrom(ctx context.Context) *Search {
	search, _ := ctx.Value(searchKey{}).(*Search)
	return search
}
