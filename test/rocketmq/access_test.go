package rocketmq_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"topicgate/gateway"
	"topicgate/test/harness"
)

func logins(u *user) {
	topic := u.create("kept", gateway.MessageNormal, 1)
	for what, credentials := range map[string]primitive.Credentials{
		"no key": {}, "a wrong secret": {AccessKey: u.name, SecretKey: "wrong"}, "an unknown key": {AccessKey: "nobody", SecretKey: u.secret},
		"the gateway's own key": {AccessKey: u.cluster.AccessKey, SecretKey: u.cluster.SecretKey},
	} {
		if _, err := u.try(u.producer(producer.WithCredentials(credentials)), text(topic, what)); err == nil {
			u.t.Errorf("a send with %s was taken", what)
		}
		for address, code := range map[string]int{u.nameServer(): codeRoute, u.master(0): codeSend} {
			response, err := harness.RocketMQCall(address, credentials.AccessKey, credentials.SecretKey, harness.RocketMQCommand{Code: code, Fields: sendFields(topic), Body: []byte(what)})
			check(u.t, err)
			u.wantCode(response, codeNoPermission, "")
		}
	}
	// This client leaves a token out of its signature.
	u.send(u.producer(producer.WithCredentials(primitive.Credentials{AccessKey: u.name, SecretKey: u.secret, SecurityToken: "unused"})), text(topic, "signed"))
	u.awaitMessages(topic, 1)
}

// tlsOnBothSides runs on an instance that also reaches the brokers over TLS.
func tlsOnBothSides(u *user) {
	topic, address := u.create("secured", gateway.MessageNormal, 2), []string{u.replicas[0].tlsAddress(u.instance)}
	u.send(u.producer(producer.WithNameServer(address), producer.WithTls(true)), text(topic, "secret"))
	u.consume(topic, u.named("g"), consumer.WithNameServer(address), consumer.WithTls(true)).await("secret")
	if _, err := harness.RocketMQCall(address[0], u.name, u.secret, harness.RocketMQCommand{Code: codeRoute, Fields: fields{"topic": topic}}); err == nil {
		u.t.Error("the TLS listener answered in plaintext")
	}
}

func (u *user) permit(permission gateway.Permission, topics ...string) {
	u.t.Helper()
	_, err := u.api.SetPermissions(u.ctx, u.instance, gateway.PermissionRequest{Users: []string{u.name}, Topics: topics, Permission: permission})
	check(u.t, err)
}

// permissions tries every default with every override.
func permissions(owner *user) {
	all := []gateway.Permission{gateway.PermitDeny, gateway.PermitPublish, gateway.PermitSubscribe, gateway.PermitBoth}
	overrides, seed := append(slices.Clone(all), gateway.PermitDefault), owner.producer()
	for _, override := range overrides {
		owner.send(seed, text(owner.create(string(override), gateway.MessageNormal, 1), "seed"))
	}
	for _, standing := range all {
		u := owner.newKey(owner.t, owner.instance)
		u.permit(standing)
		for _, override := range all {
			u.permit(override, owner.named(string(override)))
		}
		p := u.producer()
		for _, override := range overrides {
			topic, effective := owner.named(string(override)), override
			if override == gateway.PermitDefault {
				effective = standing
			}
			_, err := u.try(p, text(topic, "sent"))
			if may := effective == gateway.PermitPublish || effective == gateway.PermitBoth; may != (err == nil) || !may && !strings.Contains(err.Error(), "(rule acl)") {
				u.t.Errorf("sending with default %s and override %s: %v", standing, override, err)
			}
			group := u.named(string(override))
			if effective == gateway.PermitSubscribe || effective == gateway.PermitBoth {
				u.consume(topic, group).await("seed")
				continue
			}
			if got, err := u.pullFirst(topic, group); err == nil {
				u.t.Errorf("pulling with default %s and override %s: got %v", standing, override, got)
			}
			u.wantCode(u.call(u.master(0), codePull, pullFields(topic, group), ""), codeNoPermission, "(rule acl)")
		}
	}
}

func (u *user) pullFirst(topic, group string) (*primitive.PullResult, error) {
	c, err := rocketmq.NewPullConsumer(u.consumerOptions(group)...)
	check(u.t, err)
	check(u.t, c.Subscribe(topic, consumer.MessageSelector{}))
	defer func() { _ = c.Shutdown() }()
	if err := c.Start(); err != nil {
		return nil, err
	}
	return c.PullFrom(u.ctx, &primitive.MessageQueue{Topic: topic, BrokerName: "broker-a"}, 0, 1)
}

// revocation takes the rights of clients that run on another replica, while the consumer's pull is parked.
func revocation(owner *user) {
	topic, u := owner.create("kept", gateway.MessageNormal, 1), owner.newKey(owner.t, owner.instance)
	u.permit(gateway.PermitBoth)
	elsewhere, group, seed := []string{u.replicas[1].address(u.instance)}, u.named("g"), owner.producer()
	harness.Eventually(u.t, func() error {
		return harness.Unless(u.call(elsewhere[0], codeRoute, fields{"topic": topic}, "").Code == codeSuccess, "the other replica lacks the rights")
	})
	p, in := u.producer(producer.WithNameServer(elsewhere)), u.consume(topic, group, consumer.WithNameServer(elsewhere))
	u.send(p, text(topic, "before"))
	in.await("before")

	u.permit(gateway.PermitDeny, topic)
	_, err := u.replicas[1].api.ListACLs(u.ctx, u.instance) // which has that replica catch up
	check(u.t, err)
	u.wantRefused(p, "(rule acl)", text(topic, "refused"))
	owner.send(seed, text(topic, "after"))
	harness.Eventually(u.t, func() error {
		members := u.cluster.Call(u.t, u.cluster.Masters[0].Address, codeMembers, fields{"consumerGroup": group}, nil)
		return harness.Unless(members.Code != codeSuccess, "the broker still has the members %s", members.Body)
	})
	u.replicas[1].WaitForLog(u.name, topic, "topic.read")
	if got := in.bodies(); !slices.Equal(got, []string{"before"}) {
		u.t.Errorf("got %v", got)
	}

	// Nothing was lost.
	check(u.t, in.Shutdown())
	u.permit(gateway.PermitDefault, topic)
	u.consume(topic, group).await("after")
}

func deletedKey(u *user) {
	topic, p := u.create("kept", gateway.MessageNormal, 1), u.producer()
	u.send(p, text(topic, "before"))
	u.consume(topic, u.named("g")).await("before")
	check(u.t, u.api.DeleteUser(u.ctx, u.name))
	u.replicas[0].WaitForLog("connection closed", "login", u.name)
	u.eventuallyRefused(p, "authentication failed", text(topic, "after"))
	harness.Eventually(u.t, func() error {
		members := u.cluster.Call(u.t, u.cluster.Masters[0].Address, codeMembers, fields{"consumerGroup": u.named("g")}, nil)
		return harness.Unless(members.Code != codeSuccess, "the broker still has the members %s", members.Body)
	})
}

// rawOffsets names another key's messages by their place in the commit log, under a topic of its own.
func rawOffsets(u *user) {
	victim := u.newUser(u.t, u.instance)
	own, secret, paid := u.create("own", gateway.MessageNormal, 1), victim.create("secret", gateway.MessageNormal, 1), victim.create("paid", gateway.MessageTransaction, 1)
	hidden, _ := victim.store(secret, "secret")
	refusal := u.wantCode(u.call(u.master(0), codeView, fields{"topic": own, "offset": hidden}, ""), codeNoPermission, "offset")
	if strings.Contains(refusal.Remark, secret) {
		u.t.Errorf("the refusal names the topic: %s", refusal.Remark)
	}
	back := fields{"group": u.named("g"), "originTopic": own, "offset": hidden, "delayLevel": "-1"}
	u.wantCode(u.call(u.master(0), codeSendBack, back, ""), codeNoPermission, "offset")
	u.wantNoTopic("%DLQ%" + u.named("g"))

	end := func(offset string, sent harness.RocketMQCommand) fields {
		return fields{
			"topic": own, "producerGroup": "raw", "tranStateTableOffset": sent.Fields["queueOffset"], "commitLogOffset": offset,
			"commitOrRollback": "8", "fromTransactionCheck": "true", "msgId": "0",
		}
	}
	half := end(victim.store(paid, "open", "properties", "TRAN_MSG\x01true\x02PGROUP\x01raw\x02CHECK_IMMUNITY_TIME_IN_SECONDS\x01600\x02"))
	u.wantCode(u.call(u.master(0), codeEndTransaction, half, ""), codeNoPermission, "offset")
	victim.wantCode(victim.call(u.master(0), codeEndTransaction, half, ""), codeSuccess, "")
	// A broker would commit this plain message to the topic that it names.
	forged := end(u.store(own, "forged", "properties", fmt.Sprintf("PGROUP\x01raw\x02REAL_TOPIC\x01%s\x02REAL_QID\x010\x02", secret)))
	u.wantCode(u.call(u.master(0), codeEndTransaction, forged, ""), codeError, "no half message")
	u.awaitMessages(paid, 1)
	u.awaitMessages(secret, 1)

	u.permit(gateway.PermitBoth)
	for _, internal := range []string{"RMQ_SYS_TRANS_HALF_TOPIC", "SCHEDULE_TOPIC_XXXX", "rmq_sys_wheel_timer"} {
		u.wantCode(u.call(u.master(0), codePull, pullFields(internal, u.named("g")), ""), codeIllegalMessage, "(rule system-topic)")
	}
	// With a right on every group, a dead-letter topic would be a way around the override.
	u.permit(gateway.PermitDeny, secret)
	victim.wantCode(victim.call(u.master(0), codeSendBack, with(back, "group", victim.named("g")), ""), codeSuccess, "")
	u.awaitMessages("%DLQ%"+victim.named("g"), 1)
	u.wantCode(u.call(u.master(0), codePull, pullFields("%DLQ%"+victim.named("g"), u.named("g")), ""), codeNoPermission, secret)
}

// collidingKeys searches with a topic and key that have the Java hash of another topic's: "Aa" and "BB" hash alike.
func collidingKeys(owner *user) {
	own, secret, u := owner.create("Aa", gateway.MessageNormal, 1), owner.create("BB", gateway.MessageNormal, 1), owner.newKey(owner.t, owner.instance)
	u.permit(gateway.PermitSubscribe, own)
	owner.store(secret, "secret", "properties", "KEYS\x01k\x02")
	query := fields{"topic": own, "key": "k", "maxNum": "10", "beginTimestamp": "0", "endTimestamp": "9000000000000"}
	harness.Eventually(u.t, func() error {
		direct := u.cluster.Call(u.t, u.cluster.Masters[0].Address, codeQuery, query, nil)
		return harness.Unless(strings.Contains(string(direct.Body), secret), "the broker itself does not return the other topic's message")
	})
	u.wantCode(u.call(u.master(0), codeQuery, query, ""), codeNothingFound, "")
}

// collidingRetries pops topic B in group A, which at a broker also drains the retries of the group A_B.
func collidingRetries(u *user) {
	victim := u.newUser(u.t, u.instance)
	own, secret, group := u.create("own", gateway.MessageNormal, 1), victim.create("secret", gateway.MessageNormal, 1), u.named("g")
	victim.grant(victim.may(gateway.OpRead, gateway.ResourceGroup, group+"_"+own))
	offset, _ := victim.store(secret, "secret")
	back := fields{"group": group + "_" + own, "originTopic": secret, "offset": offset, "delayLevel": "1", "maxReconsumeTimes": "9"}
	victim.wantCode(victim.call(u.master(0), codeSendBack, back, ""), codeSuccess, "")
	u.awaitMessages("%RETRY%"+back["group"], 1)
	harness.Eventually(u.t, func() error {
		popped := u.call(u.master(0), codePop, fields{
			"consumerGroup": group, "topic": own, "queueId": "-1", "maxMsgNums": "1", "invisibleTime": "60000", "pollTime": "0", "initMode": "0",
			"bornTime": fmt.Sprint(time.Now().UnixMilli()),
		}, "")
		if len(popped.Body) > 0 {
			u.t.Fatalf("popped %q", popped.Body)
		}
		return harness.Unless(popped.Code == codeNoPermission && strings.Contains(popped.Remark, secret), "the pop is answered %+v", popped)
	})
}

// certificateLogin signs nothing. No client library here shows a certificate, so a tunnel does.
func certificateLogin(u *user) {
	topic := u.create("kept", gateway.MessageNormal, 1)
	config := &tls.Config{RootCAs: u.ca.Pool(), Certificates: []tls.Certificate{u.ca.Client(u.t, u.name).TLS}}
	relay := &harness.Relay{Dial: func(network, address string) (net.Conn, error) { return tls.Dial(network, address, config) }}
	tunnel := harness.Ports(u.t, 1)
	relay.Serve(u.t, harness.Address(tunnel), harness.Address(u.replicas[0].ports[u.instance]+listenerPorts+3))
	for topic, want := range map[string]int{topic: codeSuccess, "not-" + topic: codeNoPermission} {
		response, err := harness.RocketMQCall(harness.Address(tunnel), "", "", harness.RocketMQCommand{Code: codeSend, Fields: sendFields(topic), Body: []byte("any")})
		check(u.t, err)
		u.wantCode(response, want, "")
	}
}

func TestTheDoctorSeesAKeyWithoutRights(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	config := fmt.Sprintf("instances: [{name: main, protocol: rocketmq, listen: %q, brokerPorts: 4, backend: {addresses: [%q], proxies: [%q], tls: {ca: %q}, login: {user: nobody, password: unknown}}}]",
		harness.Address(harness.Ports(t, listenerPorts)), cluster.NameServer, cluster.Proxy, cluster.CA.CertFile)
	output := harness.Run(t, harness.Command(t, "doctor", "--config", harness.NewGateway(t, config).ConfigFile()))
	if output.ExitCode != 1 || !strings.Contains(output.Stdout, "(admin-rights)") || !strings.Contains(output.Stdout, cluster.Proxy+": it takes connections") {
		t.Errorf("got %+v", output)
	}
}
