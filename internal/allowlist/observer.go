package allowlist

import "context"

// Observer is told what the lists make of each item that a decision judges. It may be told more than
// once about an item: for each agent, and for each approved state that is tried.
type Observer func(id string, subject Subject, verdict Verdict)

type observerKey struct{}

// WithObserver lets our own commands see into the decisions that are made under the returned context.
func WithObserver(ctx context.Context, observer Observer) context.Context {
	return context.WithValue(ctx, observerKey{}, observer)
}

// ObserverOf returns the context's observer, or nil.
func ObserverOf(ctx context.Context) Observer {
	observer, _ := ctx.Value(observerKey{}).(Observer)
	return observer
}
