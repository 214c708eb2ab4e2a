package liststore

import (
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
)

func TestARecordEndsWhenAListStopsOrStartsToBeOverdue(t *testing.T) {
	now := time.Now()
	for synced, turns := range map[time.Duration]time.Duration{-50 * time.Minute: 10 * time.Minute, 20 * time.Minute: 15 * time.Minute} {
		list := &List{Index: &Index{}, Subscription: Subscription{Synced: now.Add(synced)}}
		list.Index.MaxAgeSeconds = 3600
		log := inputs.Record(0, now.Add(time.Hour))
		overdue := list.Overdue(now)
		if _, until, _ := log.Close(); until.Sub(now) != turns || list.Overdue(until) == overdue {
			t.Errorf("with a sync at %v, the answer holds for %v, want %v", synced, until.Sub(now), turns)
		}
	}
}
