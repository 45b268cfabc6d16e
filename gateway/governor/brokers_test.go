package governor

import (
	"flag"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"topicgate/gateway"
)

func brokers(ids ...int) (present []gateway.Broker) {
	for _, id := range ids {
		present = append(present, gateway.Broker{ID: strconv.Itoa(id), Address: "broker-" + strconv.Itoa(id)})
	}
	return present
}

func TestSlotsAreUniqueAndStable(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		equal(t, "seed", seed.Set("1"), nil)
	}
	rapid.Check(t, func(t *rapid.T) {
		var stored []gateway.Broker
		for range 8 {
			limit := rapid.IntRange(1, 6).Draw(t, "limit")
			present := brokers(rapid.SliceOfDistinct(rapid.IntRange(0, 8), rapid.ID).Draw(t, "present")...)
			before := slices.Clone(stored)
			assigned := assignSlots(stored, present, limit)
			slots, here := map[string]int{}, map[string]bool{}
			for i, broker := range assigned {
				if _, twice := slots[broker.ID]; twice || broker.Slot >= limit || i > 0 && broker.Slot <= assigned[i-1].Slot {
					t.Fatalf("%v repeats a broker or a slot, or exceeds %d", assigned, limit)
				}
				slots[broker.ID] = broker.Slot
			}
			var placed int
			for _, broker := range present {
				here[broker.ID] = true
				if _, ok := slots[broker.ID]; ok {
					placed++
				}
			}
			if placed != min(len(present), limit) {
				t.Fatalf("%v has only %d of %v", assigned, placed, present)
			}
			for _, old := range stored {
				slot, kept := slots[old.ID]
				if old.Slot < limit && (kept && slot != old.Slot || !kept && (here[old.ID] || len(assigned) < limit)) {
					t.Fatalf("%v lost its slot in %v", old, assigned)
				}
			}
			if !slices.Equal(stored, before) || !slices.Equal(assignSlots(assigned, present, limit), assigned) {
				t.Fatal("assigning changes its input, or does not settle")
			}
			stored = assigned
		}
	})
}

func TestReplicasAgreeOnSlots(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.a.RegisterBrokers(f.Context(), brokers(1002), 4)
		assigned := f.b.RegisterBrokers(f.Context(), brokers(1001, 1002), 4)
		equal(f, "the first slot", assigned[0].ID, "1002")
		equal(f, "known at start-up", slices.Equal(f.start().RegisterBrokers(f.Context(), nil, 4), assigned), true)
		f.wait(spread)
		f.store.SetDown(true)
		all := brokers(1001, 1002, 1003)
		assigned = f.a.RegisterBrokers(f.Context(), all, 4)
		equal(f, "the same without the store", len(assigned) == 3 && slices.Equal(f.b.RegisterBrokers(f.Context(), all, 4), assigned), true)
	})
}

func TestAReplicaWithFewerPortsLeavesHigherSlotsAlone(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.a.RegisterBrokers(f.Context(), brokers(1, 2, 4), 4)
		all := f.a.RegisterBrokers(f.Context(), brokers(1, 2, 3, 4), 4)
		f.wait(spread)
		equal(f, "the narrow replica's slots", slices.Equal(f.b.RegisterBrokers(f.Context(), brokers(1, 2, 3, 4), 2), all[:2]), true)
		f.wait(spread)
		equal(f, "the wide replica's slots", slices.Equal(f.a.RegisterBrokers(f.Context(), brokers(1, 2, 3, 4), 4), all), true)
	})
}
