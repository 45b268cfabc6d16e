package storetest

import (
	"testing"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// testCatalog sends every kind of record to one replica through the log, and to another through a load.
func testCatalog(t *testing.T, store catalog.Store) {
	open := func() *catalog.Catalog {
		c, err := catalog.Open(t.Context(), store, catalog.Options{})
		must(t, err)
		return c
	}
	const instance, odd = "a/b", "#é %2F/\x00{x}<\""
	at := time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	topic := catalog.Topic{
		Topic: gateway.Topic{
			Name: odd, Shape: gateway.Shape{Partitions: new(int64(3)), Configs: map[string]string{"a": "b"}},
			Tags: map[string]string{odd: odd}, Creator: odd, Origin: gateway.TopicAuto, CreatedAt: at,
		},
		ID: "id", ConflictKey: "key", Pending: &catalog.Pending{Kind: catalog.PendingUpdate, Token: "t", Until: at, Partitions: 6},
	}
	entry := catalog.Entry{Grant: true, ACL: gateway.ACL{
		Principal: "User:" + odd, Host: "::1", Effect: gateway.Allow, Operation: gateway.OpRead,
		Resource: gateway.ResourceTopic, Name: odd, Match: gateway.MatchLiteral, OwnOnly: true,
	}}
	user := catalog.User{
		User: gateway.User{Name: odd, Groups: []string{odd}, Admin: true, CreatedAt: at}, Stamp: "s",
		Credentials: map[string]catalog.SCRAMCredential{"SCRAM-SHA-256": {Salt: []byte{0, 255}, Iterations: 4096, StoredKey: []byte{1}, ServerKey: []byte{2}}},
	}
	settings := catalog.Instance{Overrides: gateway.SettingsChange{Topics: new(int64(0)), AutoCreateUntil: &at}, AutoCreateSeeded: true}

	writer, follower := open(), open()
	var id string
	must(t, writer.Update(t.Context(), func(tx *catalog.Tx) error {
		tx.PutTopic(instance, topic)
		tx.PutACL(instance, entry)
		tx.PutUser(user)
		tx.PutInstance(instance, settings)
		tx.PutBrokers(instance, []gateway.Broker{{ID: odd, Slot: 2}})
		stored, _ := tx.Topic(instance, odd)
		topic.Revision, id = stored.Revision, tx.StoreID()
		return nil
	}))
	must(t, follower.Sync(t.Context()))
	for _, c := range []*catalog.Catalog{writer, follower, open()} {
		c.Read(func(v *catalog.View) {
			equal(t, v.Topics(instance), []catalog.Topic{topic})
			equal(t, v.Usage(instance), catalog.Usage{Topics: 1, Partitions: 6})
			equal(t, v.ACLs(instance), []catalog.Entry{entry})
			equal(t, v.Users(), []catalog.User{user})
			equal(t, v.Instance(instance), settings)
			equal(t, v.Brokers(instance), []gateway.Broker{{ID: odd, Slot: 2}})
			equal(t, v.StoreID(), id)
		})
	}
}
