package rocketmq

import (
	"context"
	"errors"
	"strconv"

	"topicgate/adapters/rocketmq/internal/sides"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/internal/wait"
)

// leading answers a pull whose offset is of another era than its group.
type leading struct {
	conn   *conn
	ctx    context.Context
	permit *permit
	pull   *wire.Command
}

func (c *conn) lead(p *permit, pull *wire.Command, answer func(leading) error) error {
	pull.Body = nil
	pull = pull.Clone()
	return c.beside(func() error {
		ctx, cancel := context.WithTimeout(c.ctx, c.server.limits.pullPause)
		defer cancel()
		return errors.Join(c.settle(pull, answer(leading{c, ctx, p, pull})), c.flushRequests())
	})
}

// ask makes a request about the pull's queue, and returns the offset in the response.
func (l leading) ask(side *sides.Side, code wire.Code, pairs ...string) (int64, error) {
	pairs = append(pairs, topicField, l.permit.topic, groupField, l.permit.group, "queueId", l.pull.Text("queueId"))
	response, err := l.conn.ask(l.ctx, side, wire.Request(code, nil, pairs...), l.pull.Opaque)
	if err != nil {
		return 0, err
	}
	offset, _ := response.Int("offset")
	return max(0, offset), nil
}

// committed returns the group's offset, or without one the queue's start.
func (l leading) committed(side *sides.Side) (int64, error) {
	offset, err := l.ask(side, wire.QueryOffset)
	if denied := denialOf(err); denied != nil && denied.code == wire.QueryNotFound {
		return l.ask(side, wire.MinOffset)
	}
	return offset, err
}

// on sends the client to the group's offset in its era.
func (l leading) on(place sides.Place, from sides.Era) error {
	offset, err := l.committed(place.Side)
	if err != nil {
		return err
	}
	code := wire.PullRetry
	if from > place.Era {
		code = wire.OffsetMoved // nothing else makes a client lower its offset
	}
	return l.conn.reply(l.pull, goOnAt(l.pull, code, place.Era.Shown(offset)))
}

// ahead handles a member that has an offset of the new side while its group is behind. A seek gets
// one, since it names no group. The member would never drain its queue, and so wait for good.
func (l leading) ahead(place sides.Place, shown int64) error {
	end, err := l.ask(place.Side, wire.MaxOffset)
	if err != nil {
		return err
	}
	committed, err := l.committed(place.Side)
	if err != nil {
		return err
	}
	if committed < end {
		first, err := l.committed(l.conn.server.sides.Other(place.Side))
		if err != nil {
			return err
		}
		// A seek to the start, or to a time before the switch, must skip nothing.
		if _, sought := sides.Split(shown); sought <= first {
			return l.conn.reply(l.pull, goOnAt(l.pull, wire.OffsetMoved, place.Era.Shown(committed)))
		}
		if _, err := l.ask(place.Side, wire.UpdateOffset, "commitOffset", strconv.FormatInt(end, 10)); err != nil {
			return err
		}
	}
	wait.Sleep(l.conn.reading, pollPause)
	return l.conn.reply(l.pull, goOnAt(l.pull, wire.PullRetry, shown))
}
