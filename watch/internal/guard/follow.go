package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/allowlist"
)

const (
	// tick is how often a running process looks at the lists' folders. Inotify watches are too scarce to give
	// one set to every server.
	tick = 250 * time.Millisecond
	// clockTicks is the number of ticks after which time alone, as the end of an exception, is looked at.
	clockTicks = 4
	// After a sync that got no answer, the next comes after a quarter of the time that the source has been away.
	minRetry, maxRetry = 2 * time.Second, time.Minute
)

// changes calls look on each tick until it returns false, and says whether the lists or advisories may have changed.
func (g Guard) changes(ctx context.Context, look func(changed bool) bool) {
	folders := append(allowlist.Folders(allowlist.Options{Internal: g.Dirs}), advisory.Folder(advisory.Options{Internal: g.Dirs}))
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	last, again := "", false
	for {
		stamp := "at"
		for _, folder := range folders {
			if info, err := os.Stat(folder); err == nil {
				stamp += fmt.Sprint(folder, info.ModTime().UnixNano())
			}
		}
		// Two changes can share a time, so each is looked at twice.
		if !look(again || stamp != last) {
			return
		}
		last, again = stamp, stamp != last
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Watch calls stop, once, when a list or an advisory comes to deny a running item, or can no longer be applied.
// It returns then, or when ctx ends.
func (g Guard) Watch(ctx context.Context, running []Item, stop func(error)) {
	var lists allowlist.Lists
	ticks := 0
	g.changes(ctx, func(changed bool) bool {
		var err error
		if changed {
			if lists, err = g.Lists(); err == nil {
				err = g.stillNoMalware(running)
			}
		}
		if ticks++; err == nil && (changed || ticks%clockTicks == 0) {
			err = g.stillAllowed(lists, running)
		}
		if err != nil {
			stop(err)
		}
		return err == nil
	})
}

func (g Guard) stillAllowed(lists allowlist.Lists, items []Item) error {
	for _, item := range items {
		item.Running = true
		if denial, denied := lists.Judge(item.Subject, time.Now()).First(allowlist.Denied); denied {
			return g.block(item, denial, "was ended")
		}
	}
	return nil
}

func (g Guard) stillNoMalware(items []Item) error {
	index, err := g.advisories()
	for _, item := range items {
		if len(item.Launches) > 0 {
			if err := cmp.Or(err, g.refuseMalware(index, item, "was ended")); err != nil {
				return err
			}
		}
	}
	return nil
}

// SyncDue syncs the lists that are due. A failure is only a warning: the last good list applies, and loading
// fails by itself if there is none.
func (g Guard) SyncDue(ctx context.Context) (tried bool) {
	if tried = slices.ContainsFunc(g.subscriptions(), func(list allowlist.Subscription) bool { return list.Due }); tried {
		g.Notify(g.sync(ctx, "--stale")...)
	}
	return tried
}

// subscriptions returns none inside a seal, where only the `trust run` outside it can sync.
func (g Guard) subscriptions() []allowlist.Subscription {
	if isolation.Refuse() != nil {
		return nil
	}
	lists, _ := allowlist.Subscriptions(allowlist.Options{Internal: g.Dirs})
	return lists
}

// sync returns what went wrong.
func (g Guard) sync(ctx context.Context, args ...string) []string {
	command, err := companion.Command(ctx, g.Env, append([]string{"allowlist", "sync", "--json"}, args...)...)
	if err != nil {
		return []string{"an allowlist is due for a sync, but " + err.Error()}
	}
	out, err := command.Output()
	var reply struct{ Error struct{ Message string } }
	if json.Unmarshal(out, &reply) == nil && reply.Error.Message != "" {
		return strings.Split(reply.Error.Message, "\n")
	} else if err != nil {
		return []string{"cannot sync the allowlists: " + err.Error()}
	}
	return nil
}

// KeepFresh syncs each list on its schedule until ctx ends. A source that did not answer is asked again soon, and
// at once when the network changes. It prints nothing, since an agent has the screen: the log has the results.
// It keeps the advisory index fresh too.
func (g Guard) KeepFresh(ctx context.Context) {
	go g.keepAdvisoriesFresh(ctx)
	var lists []allowlist.Subscription
	var awaySince, tried time.Time
	var network string
	g.changes(ctx, func(changed bool) bool {
		if changed {
			lists = g.subscriptions()
		}
		// Without the monotonic reading, time spent asleep counts.
		now := time.Now().Round(0)
		away := slices.ContainsFunc(lists, func(list allowlist.Subscription) bool { return list.Unreachable != "" })
		retry := min(max(now.Sub(awaySince)/4, minRetry), maxRetry)
		switch {
		case !away:
			awaySince = time.Time{}
		case awaySince.IsZero() || routes() != network:
			awaySince, network, retry = now, routes(), 0
		}
		var due []string
		for _, list := range lists {
			if !now.Before(list.NextSync) || list.Unreachable != "" && now.Sub(list.Failed) >= retry {
				due = append(due, list.Name)
			}
		}
		if len(due) > 0 && now.Sub(tried).Abs() >= minRetry {
			failed := g.sync(ctx, due...) != nil
			before := lists
			lists, tried = g.subscriptions(), time.Now().Round(0)
			// A failure that left no record, as with no companion, would be tried again without a pause.
			if failed && slices.EqualFunc(before, lists, func(a, b allowlist.Subscription) bool { return a.Failed.Equal(b.Failed) }) {
				for i := range lists {
					lists[i].NextSync, lists[i].Failed = tried.Add(maxRetry), tried
				}
			}
		}
		return true
	})
}

// routes changes when the machine joins a network. It is empty outside Linux, where only the retries notice.
func routes() string {
	var names []string
	for _, table := range []string{"/proc/net/route", "/proc/net/if_inet6"} {
		data, _ := os.ReadFile(table)
		names = append(names, string(data))
	}
	return strings.Join(names, "")
}
