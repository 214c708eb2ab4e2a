package since

import "context"

type repeatKey struct{}

// WithRepeats lets a decision repeat an earlier allow, if all that it rested on still reads the same.
// Such a report has no items or files, so this is for callers that show only the verdict and the notices.
// A decision that cannot be repeated calls prepare first.
func WithRepeats(ctx context.Context, prepare func()) context.Context {
	return context.WithValue(ctx, repeatKey{}, prepare)
}

// Repeats returns the function given to WithRepeats, or nil.
func Repeats(ctx context.Context) (prepare func()) {
	prepare, _ = ctx.Value(repeatKey{}).(func())
	return prepare
}
