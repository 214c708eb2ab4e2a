package inputs

import (
	"testing"
	"time"
)

func TestALogIsWholeOnlyIfNothingChangedUnderIt(t *testing.T) {
	for value, want := range map[string]bool{"first": true, "second": false} {
		log := Record(1, time.Now())
		t.Setenv("SOME_NAME", "first")
		Getenv("SOME_NAME")
		t.Setenv("SOME_NAME", value)
		Getenv("SOME_NAME")
		if facts, _, whole := log.Close(); whole != want || len(facts) != 1 {
			t.Errorf("%s: whole is %v, with %d facts", value, whole, len(facts))
		}
	}
}

func TestOnlyOneLogIsOpenAtATime(t *testing.T) {
	first, second := Record(0, time.Now()), Record(0, time.Now())
	if _, _, whole := second.Close(); whole || !Recording() {
		t.Error("the second log passes for whole, or closed the first")
	}
	if _, _, whole := first.Close(); !whole || Recording() {
		t.Error("the first log is spoiled, or still open")
	}
}

func TestALogRunsOutAtTheNextDeadline(t *testing.T) {
	now := time.Now()
	log := Record(0, now.Add(time.Hour))
	if !Reached(now, now) || Reached(now, now.Add(time.Minute)) || Reached(now, now.Add(2*time.Minute)) {
		t.Error("a deadline is misjudged")
	}
	if _, until, _ := log.Close(); until.Sub(now) != time.Minute {
		t.Errorf("it runs out after %s", until.Sub(now))
	}
}
