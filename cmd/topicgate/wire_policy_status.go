package main

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"topicgate/gateway"
	"topicgate/gateway/admin/api"
	"topicgate/gateway/config"
	"topicgate/policies"
)

// policyInForce implements admin.Policy.
type policyInForce struct{ core *core }

func (p policyInForce) Status() api.PolicyStatus {
	live, reloads := p.core.live.Load(), p.core.watcher.Status()
	status := api.PolicyStatus{
		Replica: p.core.replicaName(), Revision: live.policy.Revision(), LoadedAt: reloads.LoadedAt, ReloadError: errorText(reloads.Err),
		Dir: live.config.Policies.Dir, Warnings: live.policyParts.warnings, Instances: []api.PolicyInstance{},
	}
	if source := live.policyParts.bundles; source != nil {
		settings, fetches := live.config.Policies.Bundle, source.Status()
		address, _ := url.Parse(settings.URL) // the config has checked it
		address.User, address.RawQuery, address.Fragment = nil, "", ""
		status.Bundle = &api.BundleStatus{
			URL: address.String(), Signed: settings.PublicKey != "", ConfirmedAt: fetches.ConfirmedAt, Error: errorText(fetches.Err),
		}
	}
	for _, instance := range live.config.Instances {
		status.Instances = append(status.Instances, api.PolicyInstance{
			Name: instance.Name, Profile: instance.Profile, Observe: instance.Observe, Enforcement: instance.Enforcement,
		})
	}
	return status
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (p policyInForce) Audit(ctx context.Context, instance string, topics []gateway.Topic) (api.PolicyAudit, error) {
	index := slices.IndexFunc(p.core.config.Instances, func(i config.Instance) bool { return i.Name == instance })
	return auditTopics(ctx, p.core.live.Load().policy, p.core.governors[index].Facts(), topics)
}

func auditTopics(ctx context.Context, engine *policies.Engine, instance gateway.InstanceFacts, topics []gateway.Topic) (api.PolicyAudit, error) {
	leftOut, err := engine.NotAudited()
	if err != nil {
		return api.PolicyAudit{}, err
	}
	audit := api.PolicyAudit{Revision: engine.Revision(), Violations: []api.Violation{}, NotAudited: leftOut}
	for _, topic := range topics {
		if topic.Origin == gateway.TopicSystem {
			continue
		}
		breaches, err := engine.Audit(ctx, instance, topic)
		if err != nil {
			return api.PolicyAudit{}, fmt.Errorf("the policy fails on topic %q: %w", topic.Name, err)
		}
		audit.Checked++
		for _, breach := range breaches {
			audit.Violations = append(audit.Violations, api.Violation{
				Topic: topic.Name, Rule: breach.Rule, Message: breach.Message, Enforcement: breach.Enforcement,
			})
		}
	}
	return audit, nil
}
