// Package governor authorizes, provisions and meters for one instance, whatever
// its protocol. It supplies facts to the policy and carries out its decisions.
package governor

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	tokens "golang.org/x/time/rate"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// Spec is what the config says about an instance.
type Spec struct {
	Name, Protocol, Profile string
	Logins                  gateway.Logins
	// Settings apply wherever nothing was changed at run time.
	Settings       gateway.Settings
	Ceiling        gateway.Limits
	Defaults       gateway.Shape
	StorageEngines []string
	// Observe lets clients' requests go on as asked.
	Observe   bool
	DiskGuard DiskGuard
	// Managed keeps the status at Creating, rather than Unavailable, until the backend first answers.
	Managed        bool
	ReconcileEvery time.Duration
	// MaxStale is how long access is decided on a catalog that its store has not confirmed.
	MaxStale time.Duration
}

// Options are the parts of a Governor. Only Metrics, Routine, Roster and Started may be nil.
type Options struct {
	Spec
	Backend gateway.Backend
	Policy  gateway.Policy
	// CustomRulesIgnoreClient promises that no custom rule reads input.client.
	CustomRulesIgnoreClient bool
	Catalog                 *catalog.Catalog
	Rates                   gateway.Rates
	Auditor                 gateway.Auditor
	Logger                  *slog.Logger
	Metrics                 prometheus.Registerer
	// Routine gets the fresh decisions that are not audited: plain allows, and denials that only filter a listing.
	Routine gateway.Auditors
	// Roster may be nil, and then connections, producers and consumers are neither counted nor limited.
	Roster gateway.Roster
	// Started holds back the first probe until it is closed, for a backend that answers before it is set up.
	Started <-chan struct{}
}

// Governor implements gateway.Governor and gateway.Manager.
type Governor struct {
	// options are as at the start. What a reload can change is read from regime.
	options Options
	regime  atomic.Pointer[regime]
	meters  *meters
	metrics metrics
	// namespaced is the backend, if its topics live in namespaces.
	namespaced gateway.Namespaced

	// health is what the last probe of the backend found.
	health atomic.Pointer[health]
	// stale is set while the catalog is older than MaxStale.
	stale atomic.Bool
	// ticks counts what makes decisions stale apart from the catalog.
	ticks      atomic.Uint64
	current    atomic.Pointer[standing]
	rebuilding sync.Mutex
	listing    atomic.Pointer[listing]

	// waivers limits the log lines about quotas that observe mode waives.
	waivers *tokens.Limiter

	reconciler reconciler
	// diskAlerts are what the disk guard last found.
	diskAlerts atomic.Pointer[[]gateway.Finding]
}

// New returns a governor whose instance is Creating until Run has reached the backend.
func New(options Options) *Governor {
	g := &Governor{options: options, waivers: tokens.NewLimiter(10, 100)}
	g.regime.Store(&regime{Spec: options.Spec, Policy: options.Policy, CustomRulesIgnoreClient: options.CustomRulesIgnoreClient})
	g.namespaced, _ = options.Backend.(gateway.Namespaced)
	g.health.Store(&health{status: gateway.StatusCreating, reason: "the backend has not answered yet"})
	g.stale.Store(options.Catalog.StaleFor() > options.MaxStale)
	g.reconciler = reconciler{absences: map[string]absence{}, sightings: map[string]sighting{}}
	g.metrics = newMetrics(g)
	g.meters = newMeters(g)
	return g
}

// Run watches the backend, reconciles the catalog with it, and ages decisions, until ctx ends.
func (g *Governor) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { g.meters.run(ctx) })
	running.Go(func() { g.age(ctx) })
	if g.options.Started != nil {
		select {
		case <-g.options.Started:
		case <-ctx.Done():
		}
	}
	running.Go(func() { g.guardDisks(ctx) })
	g.watch(ctx)
	running.Wait()
}

// record returns a topic's record, whose Revision is zero when there is none.
func (g *Governor) record(name string) (record catalog.Topic) {
	g.options.Catalog.Read(func(v *catalog.View) { record, _ = v.Topic(g.options.Name, name) })
	return record
}

// audit records an event, and returns its refusal as an error that is nil when there is none.
func (g *Governor) audit(caller *gateway.Caller, access gateway.Access, event gateway.Event) error {
	g.options.Auditor.Audit(g.placed(caller, access, event))
	if event.Refusal == nil {
		return nil
	}
	return event.Refusal
}

func (g *Governor) placed(caller *gateway.Caller, access gateway.Access, event gateway.Event) gateway.Event {
	event.Instance, event.Caller = g.options.Name, *caller
	event.Action, event.Resource = access.Action(), g.named(access).Resource
	return event
}
