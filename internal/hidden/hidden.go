// Package hidden lets a restricted start judge the workspace as the agent will see it, without some files.
//
// The set travels in a context, not in trust.Options: it is sound only for a caller that really keeps
// those files from the agent.
package hidden

import (
	"context"
	"slices"

	"github.com/trustgate/trustgate/internal/userdir"
)

// Set holds clean, absolute paths of files and folders that count as absent.
type Set []string

// Has reports whether the absolute path is in the set or lies below a member.
func (s Set) Has(path string) bool {
	return slices.ContainsFunc(s, func(member string) bool { return userdir.Within(member, path) })
}

type contextKey struct{}

// With hides the paths from every decision made under the returned context.
func With(ctx context.Context, paths Set) context.Context {
	return context.WithValue(ctx, contextKey{}, paths)
}

// From returns the set fixed by With. It is empty for an ordinary decision.
func From(ctx context.Context) Set {
	paths, _ := ctx.Value(contextKey{}).(Set)
	return paths
}
