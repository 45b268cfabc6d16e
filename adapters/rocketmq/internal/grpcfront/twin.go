package grpcfront

import (
	"bytes"
	"context"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/internal/wait"
)

// A proxy serves only the consumers whose settings it has, and asks only such producers about their
// transactions. So a client that has to do with the target gets a second telemetry stream there, which it knows nothing of.

const (
	// twinEvery is the pace of repeating the settings, which stands in for heartbeats.
	twinEvery = 20 * time.Second
	// twinPause is that of trying again, and bounds a client's wait for its twin.
	twinPause = time.Second
)

// forTarget returns the settings that the target's proxy should have, or nil.
func (t *telemetryRelay) forTarget() (settings message, known bool) {
	t.mu.Lock()
	granted := t.granted
	t.mu.Unlock()
	set := t.options.Sides
	routes, wanted := set.Routes(), false
	for entry := range granted.get(subscription).all(subscriptions) {
		route := routes.Topic(entry.name(subscribedTopic))
		wanted = wanted || route.Open || route.Backend == set.Away.Name
	}
	// A proxy looks a producer's topics up, and would remember one as missing that is still being created.
	settings = granted.edit(publishing, func(p message) message {
		return p.filter(publishingTopics, func(topic message) bool {
			route := routes.Topic(topic.text(resourceName))
			there := route.Moves > 0 && (route.Open || route.Backend == set.Away.Name)
			wanted = wanted || there
			return there
		})
	})
	if !wanted {
		return nil, granted != nil
	}
	return settings, true
}

// accompany keeps the twin for as long as it is needed, until ctx ends.
func (t *telemetryRelay) accompany(ctx context.Context) error {
	for ctx.Err() == nil {
		changed := t.options.Sides.Router.Changed()
		settings, known := t.forTarget()
		if settings != nil {
			t.runTwin(ctx)
			t.twinAnswered()
			wait.Sleep(ctx, twinPause)
			continue
		}
		if known {
			t.twinAnswered()
		}
		select {
		case <-changed:
		case <-t.resettled:
		case <-ctx.Done():
		}
	}
	return nil
}

func (t *telemetryRelay) runTwin(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := t.at(ctx, t.conn.front.away).open(ctx, telemetry)
	if err != nil {
		return
	}
	go ending.Guard(func() {
		defer cancel()
		var sent message
		for due := time.NewTicker(twinEvery); ctx.Err() == nil; {
			changed := t.options.Sides.Router.Changed()
			settings, _ := t.forTarget()
			if settings == nil {
				return
			}
			if !bytes.Equal(settings, sent) {
				stream.Send(message{}.add(commandSettings, settings), false)
				stream.Await()
			}
			sent = settings
			select {
			case <-due.C:
				sent = nil
			case <-changed:
			case <-t.resettled:
			case <-ctx.Done():
			}
		}
	}, t.conn.end)
	for {
		raw, err := stream.Recv()
		if err != nil {
			return
		}
		t.twinAnswered()
		if command := message(raw); command.has(commandRecover) && t.tell(command) != nil {
			return
		}
	}
}
