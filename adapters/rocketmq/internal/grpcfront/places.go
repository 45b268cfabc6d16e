package grpcfront

import (
	"bytes"
	"context"
	"time"

	"topicgate/adapters/rocketmq/internal/sides"
	"topicgate/internal/wait"
)

const (
	// gleanEvery is how often a consumer looks at the backend that it has left, and gleanLimit for how long.
	gleanEvery, gleanLimit = 2 * time.Second, 500 * time.Millisecond
	// awayMark starts a receipt handle of the target. One of a proxy starts with a digit.
	awayMark = "T"
)

// placeReceive points a receive at the backend that its group reads from.
func (c *call) placeReceive(request message, consumer *member) (message, sides.Place, error) {
	place, err := c.options.Sides.Reading(c.options.Sides.Routes(), c.topic, c.group)
	if err != nil {
		return nil, place, err
	}
	if place.Stopped {
		wait.Sleep(c.ctx, longestHold) // a push consumer asks again at once
		return nil, place, sides.ErrStopped
	}
	if c.pool = c.conn.front.poolOf(place.Side); place.Open {
		// So that the group soon follows a switch. A proxy raises it to its minimum.
		request = request.set(receiveWait, message{}.addInt(timeSeconds, 1))
	}
	if broker := c.glean(place, consumer); broker != "" {
		c.pool = c.conn.front.poolOf(place.Left)
		request = request.edit(receiveQueue, func(queue message) message { return queue.set(queueBroker, message{}.addText(brokerName, broker)) })
	}
	return request, place, nil
}

// glean returns a broker on which something has come back since the group left it, as all does that is
// not acknowledged. An ordered group leaves nothing, since it commits only by acknowledging.
func (c *call) glean(place sides.Place, consumer *member) string {
	if place.Left == nil {
		return ""
	}
	last, now := consumer.gleaned.Load(), time.Now().UnixNano()
	if now-last < int64(gleanEvery) || !consumer.gleaned.CompareAndSwap(last, now) {
		return ""
	}
	ctx, cancel := context.WithTimeout(c.ctx, gleanLimit)
	defer cancel()
	if broker := place.Left.Poppable(ctx, c.topic, c.group); broker != "" && !place.Side.Orderly(ctx, c.topic, c.group) {
		return broker
	}
	return ""
}

// overtaken reports whether a group has moved since its receive began, so that the messages may be ahead of their turn.
func (c *call) overtaken(was sides.Place) bool {
	now, err := c.options.Sides.Reading(c.options.Sides.Routes(), c.topic, c.group)
	return err != nil || now.Era != was.Era || now.Behind && !was.Behind && now.Side != was.Side
}

// markHandle tells the call's backend in a receipt handle.
func (c *call) markHandle(handle message) message {
	if c.pool == c.conn.front.home || len(handle) == 0 {
		return handle
	}
	return append(message(awayMark), handle...)
}

func isMarked(handle message) bool { return bytes.HasPrefix(handle, []byte(awayMark)) }

// followHandle points the call at a handle's backend, and undoes markHandle. Without a target, the one that gave the mark has become the backend.
func (c *call) followHandle(handle message) message {
	front := c.conn.front
	if c.pool = front.home; isMarked(handle) && front.away != nil {
		c.pool = front.away
	}
	return bytes.TrimPrefix(handle, []byte(awayMark))
}
