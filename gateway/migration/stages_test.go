package migration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

func TestThereAndBackAndThereAgain(t *testing.T) {
	simulate(t, func(f *fleet) {
		_, err := f.a.governor.TagTopics(f.Context(), operator, gateway.TagRequest{Topics: payments.Topics, TagChange: gateway.TagChange{Tags: map[string]string{"team": "cards"}}})
		f.must(err)
		f.ready(gateway.MigrationOptions{OpenAutoCreate: true})
		want(f, "partitions on the target", gateway.Value(f.target.topic("payments").Shape.Partitions), 3)
		want(f, "auto-create", f.a.governor.State().Settings.AutoCreate.Enabled, true)
		for i, step := range []func(...string) ([]gateway.Migration, error){f.cutover, f.rollback, f.cutover} {
			f.ok(step())
			f.ok(step())
			f.await(gateway.StageHandover)
			want(f, "status", f.a.governor.State().Status, gateway.StatusUpdating)
			want(f, "the group is fenced", f.a.router.Routes().Group("readers-of-payments").Fenced, true)
			m := f.await([]gateway.Stage{gateway.StageMoved, gateway.StageReady}[i%2])
			want(f, "the fence is timed", m.FencedMs >= defaultQuiet.Milliseconds(), true)
			time.Sleep(5 * time.Second)
			route := f.b.route()
			want(f, "backend", route.Backend, []string{target, source}[i%2])
			want(f, "the group's backend", f.b.router.Routes().Group("readers-of-payments").Backend, route.Backend)
			want(f, "moves", route.Moves, i+1)
			want(f, "the id that clients see", route.PublicID, "source/payments")
			want(f, "the id on the target", route.IDs[target], "target/payments")
			topic, _ := f.b.governor.Topic("payments")
			want(f, "the tag", topic.Tags["team"], "cards")
		}
		f.ok(f.finish())
		want(f, "auto-create", f.a.governor.State().Settings.AutoCreate.Enabled, false)
		f.refusedBy("migration-stage")(f.rollback())
		want(f, "the source keeps its copy", f.source.topic("payments").Name, "payments")
		f.mu.Lock()
		defer f.mu.Unlock()
		switches := slices.DeleteFunc(slices.Clone(f.events), func(e gateway.Event) bool { return !strings.Contains(e.Detail, "switched") })
		want(f, "audited switches", len(switches), 3)
	}, drainsFirst)
}

func TestAFenceWaitsForWritesInFlight(t *testing.T) {
	simulate(t, func(f *fleet) {
		pinned := f.b.router.Pin()
		f.ready(gateway.MigrationOptions{})
		f.ok(f.cutover())
		time.Sleep(10 * time.Second)
		want(f, "stage", f.status().Stage, gateway.StageFencing)
		wantIn(f, f.status().Waiting, "replica-2")
		f.source.append()
		pinned.Unpin()
		f.await(gateway.StageMoved)
	})
}

func TestACutoverIsGivenUp(t *testing.T) {
	for why, fault := range map[string]func(*fleet){
		"did not finish in 20s: group readers has a lag": func(f *fleet) { f.source.setLag(5) },
		"a writer goes around the gateway":               func(f *fleet) { f.await(gateway.StageDraining); f.source.append() },
		"took writes on source behind the fence":         func(f *fleet) { f.await(gateway.StageHandover); f.source.append() },
		"a rollback was asked for":                       func(f *fleet) { f.await(gateway.StageDraining); f.ok(f.rollback()) },
		"did not finish in 20s: a backend failed":        func(f *fleet) { f.mover.set(func() { f.mover.handoverFail = errNetwork }) },
		"a backend failed; the gateway's log":            func(f *fleet) { f.target.setDown(true) },
	} {
		simulate(t, func(f *fleet) {
			f.ready(gateway.MigrationOptions{})
			f.ok(f.cutover())
			fault(f)
			wantIn(f, f.await(gateway.StageReady).Failure, why)
			time.Sleep(time.Second)
			route := f.b.route()
			want(f, why+": writes flow on the source", route.Backend == source && !route.Fenced && route.Moves == 0, true)
			f.mover.set(func() {
				want(f, why+": undone", f.mover.undone > 0, strings.Contains(why, "took writes") || f.mover.handoverFail != nil)
				f.mover.handoverFail = nil
			})
			f.source.setLag(0)
			f.target.setDown(false)
			f.ok(f.cutover())
			want(f, "failure", f.await(gateway.StageMoved).Failure, "")
		}, drainsFirst)
	}
}

func TestAGroupFollowsOnceItHasDrained(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.source.setLag(7)
		f.ready(gateway.MigrationOptions{})
		f.ok(f.cutover())
		progress := f.await(gateway.StageSettling).Progress[0]
		want(f, "the group", progress.Groups[0], gateway.GroupLag{Name: "readers", Backend: source, Lag: 7})
		want(f, "lag", *progress.Lag, 7)
		time.Sleep(time.Minute)
		route := f.b.route()
		want(f, "writes are on the target, and the group is not", route.Backend == target && !route.Fenced && route.Behind["readers"] && route.Previous == source, true)
		f.refusedBy("undrained")(f.rollback())
		f.refusedBy("undrained")(f.finish())
		f.source.setLag(0)
		want(f, "the group", f.await(gateway.StageMoved).Progress[0].Groups[0].Backend, target)
	})
}

func TestWritesToTheOldSideAfterTheSwitchAreShown(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.moved()
		want(f, "stranded", f.status().Progress[0].Stranded, false)
		f.source.append()
		want(f, "stranded", f.status().Progress[0].Stranded, true)
		f.refusedBy("stranded-writes")(f.rollback())
		f.refusedBy("stranded-writes")(f.finish("stranded-writes:another"))
		f.ok(f.finish("stranded-writes:payments"))
	})
}

func TestARollbackThatIsGivenUpStillShowsStrandedWrites(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.moved()
		f.target.append()
		f.target.setLag(1)
		f.ok(f.rollback())
		wantIn(f, f.await(gateway.StageMoved).Failure, "did not finish")
		want(f, "stranded", f.status().Progress[0].Stranded, false)
		f.source.append()
		want(f, "stranded", f.status().Progress[0].Stranded, true)
		f.refusedBy("stranded-writes")(f.finish())
	}, drainsFirst)
}

func TestAnotherReplicaResumesAtEachStage(t *testing.T) {
	for _, stage := range []gateway.Stage{
		gateway.StageProvisioning, gateway.StageQueued, gateway.StageFencing, gateway.StageDraining, gateway.StageHandover, gateway.StageSettling,
	} {
		simulate(t, func(f *fleet) {
			f.source.setLag(1)
			f.ok(f.a.StartMigration(f.Context(), operator, gateway.MigrationRequest{Selection: payments}))
			if stage != gateway.StageProvisioning {
				f.await(gateway.StageReady)
				f.ok(f.cutover())
			}
			f.await(stage)
			time.Sleep(60 * time.Millisecond)
			want(f, "the stage of the crash", f.status().Stage, stage)
			if f.a.all()[0].Owner == f.a.router.replica {
				f.a, f.b = f.b, f.a
			}
			f.b.crash()
			if stage == gateway.StageProvisioning {
				f.await(gateway.StageReady)
				f.ok(f.cutover())
			}
			f.source.setLag(0)
			f.await(gateway.StageMoved)
		})
	}
}

func TestAStageOfALaterReleaseIsHeldAndLeftAlone(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.ready(gateway.MigrationOptions{})
		f.must(f.a.commit(f.Context(), f.a.all()[0], func(_ *catalog.Tx, record *catalog.Migration) error {
			record.Stage, record.Owner = "later", ""
			return nil
		}))
		time.Sleep(time.Hour)
		f.refusedBy("migration-stage")(f.cutover())
		f.refusedBy("migration-stage")(f.rollback())
		f.refusedBy("migration-stage")(f.finish())
		want(f, "the stage", f.status().Stage, "later")
		want(f, "writes are held", f.a.route().Fenced && f.b.route().Fenced, true)
	})
}

func TestTheTargetBecomesTheBackend(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.moved()
		grow := gateway.UpdateRequest{Name: "payments", Shape: gateway.Shape{Partitions: new(int64(6))}}
		_, err := f.a.governor.UpdateTopic(f.Context(), operator, grow)
		f.refusedBy("backend")(nil, err)
		wantIn(f, err.Error(), "is in a migration")
		f.refusedBy("backend")(nil, f.a.governor.DeleteTopic(f.Context(), operator, gateway.DeleteRequest{Name: "payments"}))
		f.ok(f.finish())
		_, err = f.a.governor.UpdateTopic(f.Context(), operator, grow)
		f.must(err)
		want(f, "partitions on the target", *f.target.topic("payments").Shape.Partitions, 6)

		f.target.setDown(true)
		time.Sleep(time.Minute)
		_, kept := f.a.governor.Topic("payments")
		want(f, "a target that is down leaves the instance and the topic", f.a.governor.State().Status == gateway.StatusRunning && kept, true)
		f.target.setDown(false)

		if _, err = f.open("without the target", []string{source}); err == nil || !strings.Contains(err.Error(), `named "target"`) {
			f.Errorf("got %v", err)
		}
		route := f.start(target).route()
		want(f, "the route", route.Backend == target && route.Moves == 1 && route.PublicID == "source/payments" && !route.Fenced, true)
	})
}

func TestAFinishedMigrationCanBeFollowedByOneBack(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.moved()
		f.ok(f.finish())
		f.refusedBy("migration-stage")(f.a.StartMigration(f.Context(), operator, gateway.MigrationRequest{Selection: payments}))
		f.ok(f.a.StartMigration(f.Context(), operator, gateway.MigrationRequest{Selection: payments, To: source}))
		f.await(gateway.StageReady)
		want(f, "the group's backend", f.a.router.Routes().Group("readers-of-payments").Backend, target)
		f.ok(f.cutover())
		f.await(gateway.StageMoved)
		route := f.a.route()
		want(f, "the route", route.Backend == source && route.Moves == 2 && route.PublicID == "source/payments", true)
		want(f, "records", len(f.a.all()), 1)
	}, drainsFirst)
}

func TestAnAbandonedMigrationLeavesNoRoute(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.ready(gateway.MigrationOptions{})
		f.ok(f.finish())
		want(f, "plain", f.start(source).router.Routes().Plain, true)
	}, drainsFirst)
}
