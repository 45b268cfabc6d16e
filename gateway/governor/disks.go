package governor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
	"topicgate/internal/wait"
)

const (
	// diskMargin is how far below the threshold a removal aims, so that the next is not due at once.
	diskMargin = 0.05
	// removalPause outlasts the six minutes for which Kafka, by default, keeps the files of removed records.
	removalPause = 10 * time.Minute
)

// DiskGuard says what happens as the brokers' disks fill up.
type DiskGuard struct {
	// Threshold is the share of a disk past which the instance raises an alert. Zero turns the guard off.
	Threshold float64
	// RemoveOldest also removes the oldest records early.
	RemoveOldest bool
	Every        time.Duration
}

// guardDisks watches the disks of a backend that can tell of them, until ctx ends.
func (g *Governor) guardDisks(ctx context.Context) {
	keeper, ok := g.options.Backend.(gateway.DiskKeeper)
	if !ok {
		return
	}
	for checked := (time.Time{}); wait.Sleep(ctx, 250*time.Millisecond); {
		guard := g.regime.Load().DiskGuard
		if guard.Threshold == 0 {
			g.diskAlerts.Store(nil)
		} else if g.health.Load().status == gateway.StatusRunning && time.Since(checked) >= guard.Every {
			checked = time.Now()
			g.checkDisks(ctx, keeper, guard)
		}
	}
}

func (g *Governor) checkDisks(ctx context.Context, keeper gateway.DiskKeeper, guard DiskGuard) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	disks, err := keeper.Disks(ctx)
	if err != nil {
		g.options.Logger.Debug("the brokers do not say how full their disks are", "error", err)
		return
	}
	full := slices.DeleteFunc(disks, func(disk gateway.Disk) bool {
		return disk.Total <= 0 || float64(disk.Used) < guard.Threshold*float64(disk.Total)
	})
	var alerts []gateway.Finding
	for _, disk := range full {
		alerts = append(alerts, gateway.Finding{
			Rule: "disk-guard", Message: fmt.Sprintf("a disk of broker %s is %.0f%% full", disk.Broker, 100*float64(disk.Used)/float64(disk.Total)),
		})
	}
	if before := gateway.Value(g.diskAlerts.Swap(&alerts)); len(alerts) > len(before) {
		g.options.Logger.Warn("disks are filling up", "alerts", alerts)
	}
	if len(full) == 0 || !guard.RemoveOldest || !g.mayRemove(ctx) {
		return
	}
	for _, cut := range g.oldest(ctx, keeper, full, max(0, guard.Threshold-diskMargin)) {
		g.remove(ctx, keeper, cut)
	}
}

// mayRemove gives one replica the turn. A disk stays full for a while after a removal, and must not be relieved twice.
func (g *Governor) mayRemove(ctx context.Context) bool {
	return g.update(ctx, func(tx *catalog.Tx) *gateway.Refusal {
		record := tx.Instance(g.options.Name)
		if time.Since(record.LastRemoval) < removalPause {
			return errMoved
		}
		record.LastRemoval = time.Now().UTC()
		tx.PutInstance(g.options.Name, record)
		return nil
	}) == nil
}

// relief is a removal, and the broker whose disk needs it.
type relief struct {
	gateway.Removal
	broker string
}

// oldest picks the records whose removal leaves each disk at the share. A removal frees every replica of
// a partition, so all disks are asked before the first, and each partition is cut once.
func (g *Governor) oldest(ctx context.Context, keeper gateway.DiskKeeper, disks []gateway.Disk, share float64) (cuts []relief) {
	places := map[gateway.Removal]int{}
	for _, disk := range disks {
		removals, err := keeper.Oldest(ctx, disk, disk.Used-int64(share*float64(disk.Total)))
		if err != nil {
			g.options.Logger.Warn("the disk guard cannot find the oldest records", "broker", disk.Broker, "error", err)
		}
		for _, removal := range removals {
			partition := gateway.Removal{Topic: removal.Topic, Partition: removal.Partition}
			if i, known := places[partition]; !known {
				places[partition], cuts = len(cuts), append(cuts, relief{removal, disk.Broker})
			} else if removal.Before > cuts[i].Before {
				cuts[i] = relief{removal, disk.Broker}
			}
		}
	}
	return cuts
}

func (g *Governor) remove(ctx context.Context, keeper gateway.DiskKeeper, cut relief) {
	event := gateway.Event{
		Instance: g.options.Name, Caller: gateway.Caller{Principal: gateway.Principal{Name: "disk-guard"}},
		Action: "topic.removeRecords", Resource: gateway.Resource{Type: gateway.ResourceTopic, Name: cut.Topic},
		Detail: fmt.Sprintf("partition %d before offset %d, to relieve broker %s", cut.Partition, cut.Before, cut.broker),
	}
	if err := keeper.Remove(ctx, cut.Removal); err != nil {
		event.Refusal = backendFailure(cut.Topic, err)
	}
	g.options.Auditor.Audit(event)
}
