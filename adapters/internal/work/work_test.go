package work

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"topicgate/internal/wait"
)

func TestATaskWaitsForASlotAndItsFailureEndsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, fail := context.WithCancelCause(t.Context())
		crew, began, broken := NewCrew(ctx, fail, 1), time.Now(), errors.New("broken")
		first := crew.Task(time.Second, func(ctx context.Context) error { wait.Sleep(ctx, time.Hour); return nil })
		second := crew.Task(time.Second, func(context.Context) error { return broken })
		crew.Wait()
		if waited := time.Since(began); first != nil || second != nil || waited != time.Second {
			t.Errorf("got %v and %v after %s", first, second, waited)
		}
		if !errors.Is(context.Cause(ctx), broken) || crew.Tasks() != 0 {
			t.Errorf("the cause is %v, with %d tasks left", context.Cause(ctx), crew.Tasks())
		}
	})
}

func TestASetForgets(t *testing.T) {
	var set Set[int]
	forget := set.Add(1)
	set.Add(2)
	if forget(); !slices.Equal(slices.Collect(set.All()), []int{2}) {
		t.Errorf("got %v", slices.Collect(set.All()))
	}
}
