//go:build linux || darwin

package run

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch"
)

func TestASlowDecisionPausesTheAgentButNotTheGate(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	report, err := trust.Check(t.Context(), ".", trust.Options{})
	if err != nil {
		t.Fatal(err)
	}
	events := make(chan watch.Event, 1)
	defer close(events)
	startWatching = func(context.Context, string, trust.Options) <-chan watch.Event { return events }
	defer func() { startWatching = watch.Start }()
	ended := make(chan int)
	go func() {
		// A paused agent cannot act on a signal, so only the gate can end this one.
		code, _ := Agent(t.Context(), []string{"sh", "-c", "trap '' TERM; while :; do echo >> ticks; sleep 0.02; done"}, Options{})
		ended <- code
	}()
	await := func(ticking bool) {
		t.Helper()
		for range 100 {
			before, _ := os.ReadFile("ticks")
			time.Sleep(300 * time.Millisecond)
			if after, _ := os.ReadFile("ticks"); len(after) > len(before) == ticking {
				return
			}
		}
		t.Fatalf("ticking never became %v", ticking)
	}
	for range 2 {
		events <- watch.Event{Report: report}
		await(true)
		events <- watch.Event{Err: checking.ErrLate}
		await(false)
	}
	if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	select {
	case code := <-ended:
		if code != 143 {
			t.Errorf("the exit status is %d", code)
		}
	case <-time.After(30 * time.Second):
		t.Fatal("the signal did not end the gate")
	}
}
