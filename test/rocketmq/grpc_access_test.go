package rocketmq_test

import (
	"fmt"
	"strings"

	"topicgate/gateway"
	"topicgate/test/harness"
)

func grpcLogins(u *grpcUser) {
	topic := u.create("kept", gateway.MessageNormal, 1)
	// The first has no key, and the last the gateway's own.
	for _, request := range []grpcRequest{{}, {Key: u.name, Secret: "wrong"}, {Key: "nobody", Secret: u.secret}, {Key: u.cluster.AccessKey, Secret: u.cluster.SecretKey}} {
		p, err := u.open("producer", request)
		check(u.t, err)
		p.refused("send", grpcRequest{Topic: topic, Body: "refused"}, grpcUnauthorized, "(rule login)")
	}
	p := u.start("producer", grpcRequest{})
	p.say(topic, "signed")
	check(u.t, u.api.DeleteUser(u.ctx, u.name))
	p.refused("send", grpcRequest{Topic: topic, Body: "refused"}, grpcUnauthorized, "(rule login)")
	u.awaitMessages(topic, 1)
}

func grpcWithoutLogins(u *grpcUser) {
	topic := u.create("free", gateway.MessageNormal, 1)
	p, err := u.open("producer", grpcRequest{})
	check(u.t, err)
	p.say(topic, "anonymous")
	u.start("simple", grpcRequest{Topic: topic, Group: u.named("g")}).take("anonymous")
}

// grpcTLS runs on an instance that reaches the proxy over TLS. The client's default is TLS, also to a listener that has none.
func grpcTLS(u *grpcUser) {
	topic, secured := u.create("secured", gateway.MessageNormal, 1), u.replicas[0].tlsAddress(u.instance)
	u.start("producer", grpcRequest{Endpoint: secured, TLS: true}).say(topic, "one")
	u.start("producer", grpcRequest{TLS: true}).say(topic, "two")
	u.start("simple", grpcRequest{Endpoint: secured, TLS: true, Topic: topic, Group: u.named("g")}).take("one", "two")
	_, err := u.open("producer", grpcRequest{Endpoint: secured, Topic: topic, Key: u.name, Secret: u.secret})
	wantError(u.t, err, "UNAVAILABLE")
}

// grpcPermissions tries every default with every override, on clients that run all along.
func grpcPermissions(owner *grpcUser) {
	topic, u := owner.create("shared", gateway.MessageNormal, 1), owner.as(owner.newKey(owner.t, owner.instance))
	u.permit(gateway.PermitBoth)
	seed, p, c := owner.start("producer", grpcRequest{}), u.start("producer", grpcRequest{Topic: topic}), u.start("simple", grpcRequest{Topic: topic, Group: u.named("g")})
	all := []gateway.Permission{gateway.PermitDeny, gateway.PermitPublish, gateway.PermitSubscribe, gateway.PermitBoth}
	var waiting []string
	for _, standing := range all {
		u.permit(standing)
		for _, override := range append([]gateway.Permission{gateway.PermitDefault}, all...) {
			u.permit(override, topic)
			effective, body := override, fmt.Sprint(standing, " and ", override)
			if override == gateway.PermitDefault {
				effective = standing
			}
			sender := p
			if effective != gateway.PermitPublish && effective != gateway.PermitBoth {
				p.refused("send", grpcRequest{Topic: topic, Body: "refused"}, grpcForbidden, "(rule acl)")
				sender = seed
			}
			sender.say(topic, body)
			if waiting = append(waiting, body); effective != gateway.PermitSubscribe && effective != gateway.PermitBoth {
				c.refused("receive", grpcHold, grpcForbidden, "(rule acl)")
				continue
			}
			c.take(waiting...)
			waiting = nil
		}
	}
}

// grpcRevocation takes a consumer's right while its poll is parked.
func grpcRevocation(owner *grpcUser) {
	topic, u := owner.create("kept", gateway.MessageNormal, 1), owner.as(owner.newKey(owner.t, owner.instance))
	u.permit(gateway.PermitSubscribe)
	p, c := owner.start("producer", grpcRequest{}), u.start("push", grpcRequest{Topic: topic, Group: u.named("g")})
	p.say(topic, "before")
	c.seen(1)

	u.permit(gateway.PermitDeny, topic)
	u.replicas[0].WaitForLog(u.name, topic, "topic.read")
	p.say(topic, "after")
	owner.start("simple", grpcRequest{Topic: topic, Group: owner.named("g")}).take("before", "after")
	u.wantBodies(c.given(1), "before")
}

// grpcRestart has the second replica to itself.
func grpcRestart(u *grpcUser) {
	topic, gate := u.create("kept", gateway.MessageNormal, 1), u.replicas[1]
	p, c := u.start("producer", grpcRequest{Endpoint: gate.address(u.instance)}), u.start("push", grpcRequest{Endpoint: gate.address(u.instance), Topic: topic, Group: u.named("g")})
	p.say(topic, "before")
	c.seen(1)
	gate.Restart()
	harness.Eventually(u.t, func() error {
		_, err := p.do("send", grpcRequest{Topic: topic, Body: "after"})
		return err
	})
	u.wantBodies(c.given(2), "before", "after")
}

func (u *grpcUser) setQuota(measure gateway.Measure, limit int64) {
	u.t.Helper()
	_, err := u.api.SetQuota(u.ctx, u.instance, gateway.QuotaChange{Subject: gateway.Subject{Scope: gateway.ScopePrincipal, Name: u.name}, Limits: gateway.Amounts{measure: limit}})
	check(u.t, err)
}

func grpcQuotas(u *grpcUser) {
	topic := u.create("metered", gateway.MessageNormal, 1)
	first, second := u.start("producer", grpcRequest{}), u.start("producer", grpcRequest{})
	u.setQuota(gateway.MeasureProducers, 1)
	first.say(topic, "one")
	second.refused("send", grpcRequest{Topic: topic, Body: "refused"}, grpcTooMany, "producers")
	first.must("close", grpcRequest{})
	second.say(topic, "two")

	// One message runs up a debt of minutes.
	u.setQuota(gateway.MeasureProduceBytes, 1000)
	second.say(topic, strings.Repeat("x", 500_000))
	second.refused("send", grpcRequest{Topic: topic, Body: "refused"}, grpcTooMany, "(rule rate-quota)")
	u.awaitMessages(topic, 3)
}
