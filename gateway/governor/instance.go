package governor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// State returns the instance with no access check, for probes and metrics.
func (g *Governor) State() gateway.Instance {
	s := g.standing()
	var usage catalog.Usage
	g.options.Catalog.Read(func(v *catalog.View) { usage = v.Usage(g.options.Name) })
	instance := gateway.Instance{
		Name: g.options.Name, Protocol: g.options.Protocol, Profile: g.regime.Load().Profile, Logins: g.options.Logins,
		Status: s.facts.Status, Reason: s.reason, Observe: s.facts.Observe, Alerts: slices.Clone(gateway.Value(g.diskAlerts.Load())), Backend: s.facts.Backend,
		Settings: s.settings, Overrides: s.overrides, Ceiling: g.regime.Load().Ceiling,
		Topics: grade(usage.Topics, s.settings.Limits.Topics), Partitions: grade(usage.Partitions, s.settings.Limits.Partitions),
	}
	instance.Producers, instance.ProducersPerTopic = g.memberUsage(gateway.RoleProducer)
	instance.Consumers, instance.ConsumersPerTopic = g.memberUsage(gateway.RoleConsumer)
	instance.Connections, _ = g.memberUsage(gateway.RoleConnection)
	if err := g.options.Catalog.Health(); err != nil {
		instance.Reason = cmp.Or(instance.Reason, err.Error())
		instance.Alerts = append(instance.Alerts, storeAlert(err))
	}
	if replicas, failure := g.options.Rates.Sharing(); failure != nil {
		instance.Alerts = append(instance.Alerts, gateway.Finding{Rule: "quotas-not-shared", Cause: gateway.CauseStoreUnavailable, Message: fmt.Sprintf(
			"this replica cannot reach Redis: it keeps to 1/%d of each rate, and to the last known counts of connections, producers and consumers", replicas)})
	}
	return instance
}

// storeAlert names no address, since any viewer sees it.
func storeAlert(failure error) gateway.Finding {
	if errors.Is(failure, catalog.ErrNewerFormat) {
		return gateway.Finding{Rule: "store-frozen", Cause: gateway.CauseStoreUnavailable,
			Message: "a newer Topicgate has written the state: traffic flows on the last known state, and changes are frozen until this replica is upgraded"}
	}
	if errors.Is(failure, catalog.ErrFrozen) {
		return gateway.Finding{Rule: "store-frozen", Cause: gateway.CauseStoreUnavailable,
			Message: "the state store has lost data: traffic flows on the last known state, and changes are frozen until it is restored"}
	}
	return gateway.Finding{Rule: "store-down", Cause: gateway.CauseStoreUnavailable,
		Message: "the state store does not answer: traffic flows on the last known state, and changes are refused for now"}
}

// stateFor keeps from all but admins the failures that name brokers and the store.
func (g *Governor) stateFor(caller *gateway.Caller) gateway.Instance {
	instance := g.State()
	if !caller.Principal.Admin && instance.Reason != "" && instance.Status != gateway.StatusUpdating {
		instance.Reason = "the backend or the state store does not answer; an admin sees why"
	}
	return instance
}

func grade(used, limit int64) gateway.Usage {
	usage := gateway.Usage{Used: used, Limit: limit, Level: gateway.LevelGreen}
	switch share := float64(used) / float64(limit); {
	case limit == 0:
	case share >= 0.9:
		usage.Level = gateway.LevelRed
	case share >= 0.8:
		usage.Level = gateway.LevelAmber
	}
	return usage
}

// DescribeInstance returns the instance's status, settings and usage.
func (g *Governor) DescribeInstance(ctx context.Context, caller *gateway.Caller) (gateway.Instance, error) {
	g.sync(ctx)
	if err := g.require(ctx, caller, gateway.OpDescribe.On(gateway.ResourceInstance, "")); err != nil {
		return gateway.Instance{}, err
	}
	return g.stateFor(caller), nil
}

// UpdateInstance changes settings for every replica.
func (g *Governor) UpdateInstance(ctx context.Context, caller *gateway.Caller, change gateway.SettingsChange) (gateway.Instance, error) {
	access := gateway.OpAlter.On(gateway.ResourceInstance, "")
	if err := g.require(ctx, caller, access); err != nil {
		return gateway.Instance{}, err
	}
	refusal := cmp.Or(g.checkFit(change), g.regime.Load().checkChange(change))
	if refusal == nil {
		backend := g.standing().facts.Backend
		refusal = g.update(ctx, func(tx *catalog.Tx) *gateway.Refusal { return g.changeSettings(ctx, tx, change, backend) })
	}
	if err := g.audit(caller, access, gateway.Event{Refusal: refusal, Detail: describe(change)}); err != nil {
		return gateway.Instance{}, err
	}
	return g.stateFor(caller), nil
}

func (g *Governor) changeSettings(ctx context.Context, tx *catalog.Tx, change gateway.SettingsChange, backend gateway.BackendInfo) *gateway.Refusal {
	now, record := time.Now(), tx.Instance(g.options.Name)
	before := g.regime.Load().settings(record.Overrides, now)
	// Turning auto-create on with no end time must not be undone by an old one.
	if gateway.Value(change.AutoCreate) && change.AutoCreateUntil == nil && !before.AutoCreate.Until.IsZero() {
		change.AutoCreateUntil = new(time.Time)
	}
	record.Overrides = combined(record.Overrides, change)
	tx.PutInstance(g.options.Name, record)
	for _, quota := range quotaChanges(change) {
		if refusal := g.regime.Load().putQuota(tx, quota); refusal != nil {
			return refusal
		}
	}
	after, _ := g.regime.Load().settingsIn(&tx.View, now)
	// Defaults that a shrunken cluster has made unfit must not stand in the way of other changes.
	if after.AutoCreate.Enabled && !before.AutoCreate.Enabled || change.AutoCreatePartitions != nil || change.AutoCreateReplicas != nil || change.Partitions != nil {
		if refusal := g.regime.Load().checkDefaults(ctx, g.regime.Load().Policy, after, backend); refusal != nil {
			return refusal
		}
	}
	if gateway.Value(change.AutoCreateEveryUser) || opensToAll(after) && !opensToAll(before) {
		g.addAutoCreateEntries(tx, &record)
	}
	tx.PutInstance(g.options.Name, record)
	return nil
}
