package governor

import (
	"context"
	"sync"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
	"topicgate/internal/wait"
)

// maxDecisionAge bounds how long a policy that reads the clock is served stale.
const maxDecisionAge = 30 * time.Second

// regime is the config and the policy in force, which a reload replaces together.
type regime struct {
	Spec
	Policy                  gateway.Policy
	CustomRulesIgnoreClient bool
}

// Reload puts another config and policy in force, for open connections too. The spec
// must keep its name, protocol, logins and kind of backend.
func (g *Governor) Reload(spec Spec, policy gateway.Policy, customRulesIgnoreClient bool) {
	g.regime.Store(&regime{Spec: spec, Policy: policy, CustomRulesIgnoreClient: customRulesIgnoreClient})
	g.ticks.Add(1)
}

// standing is all that decisions depend on apart from caller and topic, with
// the decisions made under it. Any change to it starts a new one.
type standing struct {
	*regime
	version   uint64
	overrides gateway.SettingsChange
	settings  gateway.Settings
	facts     gateway.InstanceFacts
	reason    string

	mu        sync.RWMutex
	decisions map[decisionKey]answer
}

// Epoch also moves with topics, whose records a policy can see.
func (g *Governor) Epoch() uint64 { return g.options.Catalog.Version() + g.version() }

func (g *Governor) version() uint64 { return g.options.Catalog.AccessVersion() + g.ticks.Load() }

func (g *Governor) standing() *standing {
	if current := g.current.Load(); current != nil && current.version == g.version() {
		return current
	}
	g.rebuilding.Lock()
	defer g.rebuilding.Unlock()
	// The version is read first, so a change during the build makes it stale at once.
	s := &standing{version: g.version(), decisions: map[decisionKey]answer{}}
	s.regime = g.regime.Load()
	if current := g.current.Load(); current != nil && current.version == s.version {
		return current
	}
	var cutover, autoCreate bool
	g.options.Catalog.Read(func(v *catalog.View) {
		s.settings, s.overrides = s.settingsIn(v, time.Now())
		cutover, autoCreate = migrating(v, s.Name)
	})
	if autoCreate {
		s.settings.AutoCreate.Enabled, s.settings.AutoCreate.Until = true, time.Time{}
	}
	health := g.health.Load()
	s.facts, s.reason = s.regime.facts(s.settings, health.status, health.backend), health.reason
	if s.facts.Status == gateway.StatusUpdating {
		s.reason = "the maintenance switch is on"
	} else if cutover && s.facts.Status == gateway.StatusRunning {
		s.facts.Status, s.reason = gateway.StatusUpdating, "a cutover is under way"
	}
	g.current.Store(s)
	return s
}

func (s *Spec) facts(settings gateway.Settings, status gateway.Status, backend gateway.BackendInfo) gateway.InstanceFacts {
	if status == gateway.StatusRunning && settings.Maintenance {
		status = gateway.StatusUpdating
	}
	return gateway.InstanceFacts{
		Name: s.Name, Protocol: s.Protocol, Profile: s.Profile, Logins: s.Logins, Status: status, Observe: s.Observe,
		AutoCreate: settings.AutoCreate, ClientCreate: settings.ClientCreate,
		Defaults: s.Defaults, StorageEngines: s.StorageEngines, Backend: backend,
	}
}

// age ends the standing when the clock alone has outdated it.
func (g *Governor) age(ctx context.Context) {
	const step = 250 * time.Millisecond
	for aged := time.Now(); wait.Sleep(ctx, step); {
		now, auto := time.Now(), g.standing().settings.AutoCreate
		stale := g.options.Catalog.StaleFor() > g.regime.Load().MaxStale
		if g.stale.Swap(stale) != stale || auto.Enabled && ended(auto, now) || now.Sub(aged) >= maxDecisionAge-2*step {
			aged = now
			g.ticks.Add(1)
		}
	}
}

func ended(auto gateway.AutoCreate, now time.Time) bool {
	return !auto.Until.IsZero() && !now.Before(auto.Until)
}
