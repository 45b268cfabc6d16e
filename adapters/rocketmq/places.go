package rocketmq

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/rocketmq/internal/sides"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// The bits of a pull's system flag that commit an offset, and that let the broker park it.
const (
	pullCommits = 1
	pullParks   = 2
)

// pollPause paces a consumer whose pulls are not parked.
const pollPause = 200 * time.Millisecond

func setInt(command *wire.Command, key string, n int64) { command.Set(key, strconv.FormatInt(n, 10)) }

// show turns the queue offsets in the fields into those of clients.
func (f *flight) show(command *wire.Command, keys ...string) {
	if f == nil || f.place.Era == 0 {
		return
	}
	for _, key := range keys {
		if offset, ok := command.Int(key); ok {
			setInt(command, key, f.place.Era.Shown(offset))
		}
	}
}

// read forwards a pull, a pop or a peek to the backend that its group reads from.
func (c *conn) read(p *permit, request *wire.Command) error {
	expect, routes := expectation{edit: (*conn).deliver, permit: p}, c.server.sides.Routes()
	if routes.Plain {
		return c.forward(request, expect)
	}
	place, err := c.server.sides.Reading(routes, p.topic, p.group)
	switch {
	case err != nil:
		return err
	case request.Code == wire.Pull || request.Code == wire.LitePull:
		return c.pullAt(place, p, request)
	case place.Stopped:
		return c.answerLater(request.Reply(wire.PollingTimeout, ""))
	}
	return c.popAt(place, request, expect)
}

func (c *conn) pullAt(place sides.Place, p *permit, request *wire.Command) error {
	shown, hasOffset := request.Int("queueOffset")
	flags, hasFlags := request.Int("sysFlag")
	if !hasOffset || !hasFlags {
		return invalid("the request's queueOffset or sysFlag is not a number")
	}
	era, offset := sides.Split(shown)
	switch {
	case !place.Stopped && place.Behind && era == place.Era+1:
		return c.lead(p, request, func(l leading) error { return l.ahead(place, shown) })
	case place.Stopped || era > place.Era && place.Open: // another replica has heard of a switch first
		return c.answerLater(goOnAt(request, wire.PullRetry, shown))
	case era != place.Era:
		return c.lead(p, request, func(l leading) error { return l.on(place, era) })
	}
	if place.Era > 0 {
		setInt(request, "queueOffset", offset)
	}
	committed, _ := request.Int("commitOffset")
	wanted := flags
	if era, offset := sides.Split(committed); era != place.Era {
		wanted &^= pullCommits
	} else if era > 0 {
		setInt(request, "commitOffset", offset)
	}
	if place.Behind {
		wanted &^= pullParks // each pull commits, so that the group is soon seen to have drained
	}
	if wanted != flags {
		setInt(request, "sysFlag", wanted)
	}
	return c.forwardTo(place.Side, request, expectation{edit: (*conn).pulled, permit: p, flight: &flight{place: place, again: goOnAt(request, wire.PullRetry, shown)}})
}

// goOnAt answers a pull with no messages, and the offset of the next.
func goOnAt(request *wire.Command, code wire.Code, next int64) *wire.Command {
	response := request.Reply(code, "")
	era, _ := sides.Split(next)
	setInt(response, "nextBeginOffset", next)
	setInt(response, "minOffset", era.Shown(0))
	setInt(response, "maxOffset", next)
	setInt(response, "suggestWhichBrokerId", wire.MasterID)
	return response
}

func (c *conn) stillAt(routes *gateway.Routes, expect expectation) bool {
	place, err := c.server.sides.Reading(routes, expect.permit.topic, expect.permit.group)
	was := expect.flight.place
	return err == nil && place.Era == was.Era && place.Behind == was.Behind && !place.Stopped
}

// errAnswered tells the relay that the client gets another response.
var errAnswered = errors.New("the response has been replaced")

// pulled is deliver for a pull that may have been parked over a switch.
func (c *conn) pulled(expect expectation, response *wire.Command) error {
	f := expect.flight
	if !c.stillAt(c.server.sides.Routes(), expect) {
		return cmp.Or(ending.Client.Wrap(c.client.queue(f.again)), errAnswered)
	}
	f.show(response, "nextBeginOffset", "minOffset", "maxOffset")
	if f.place.Behind && response.Code == wire.PullNotFound {
		return cmp.Or(c.answerLater(response.Clone()), errAnswered)
	}
	return c.deliver(expect, response)
}

func (c *conn) answerLater(response *wire.Command) error {
	return c.beside(func() error {
		if !wait.Sleep(c.reading, pollPause) {
			return nil
		}
		return ending.Client.Wrap(c.client.send(response))
	})
}

// placeOf returns where a request about a topic goes.
func (c *conn) placeOf(topic, group string) (sides.Place, error) {
	place, err := c.server.sides.Reading(c.server.sides.Routes(), topic, group)
	if err == nil && place.Stopped {
		err = sides.ErrStopped
	}
	return place, err
}

// atTopic forwards a request to where its group, which is in the field, reads its topic.
func atTopic(field string) handler {
	return func(c *conn, _ *session, request *wire.Command) error {
		place, err := c.placeOf(request.Text(topicField), request.Text(field))
		if err != nil {
			return err
		}
		if place.Era == 0 {
			return c.forwardTo(place.Side, request, expectation{})
		}
		if shown, ok := request.Int("offset"); ok { // of a reset
			_, offset := sides.Split(shown)
			setInt(request, "offset", offset)
		}
		return c.forwardTo(place.Side, request, expectation{flight: &flight{place: place}, edit: func(_ *conn, expect expectation, response *wire.Command) error {
			expect.flight.show(response, "offset")
			return nil
		}})
	}
}

// commitOffset drops a commit that comes late for a backend which the group has left.
func (c *conn) commitOffset(_ *session, request *wire.Command) error {
	if c.server.sides.Routes().Plain {
		return c.forward(request, expectation{})
	}
	place, err := c.placeOf(request.Text(topicField), request.Text(groupField))
	shown, ok := request.Int("commitOffset")
	era, offset := sides.Split(shown)
	switch {
	case err != nil:
		return err
	case !ok:
		return invalid("the request's commitOffset is not a number")
	case era > place.Era && place.Open:
		return sides.ErrFenced
	case era != place.Era:
		return c.succeed(request, nil)
	}
	setInt(request, "commitOffset", offset)
	return c.forwardTo(place.Side, request, expectation{})
}

// resetOffset matches an offset in the table that a broker sends to a group's members, whose keys are objects.
var resetOffset = regexp.MustCompile(`(\}|"offset"):\d+`)

// showReset turns the offsets of a reset into those of clients.
func (c *conn) showReset(request *wire.Command) error {
	place, err := c.placeOf(request.Text(topicField), request.Text("group"))
	if err != nil || place.Era == 0 {
		return err
	}
	request.Body = resetOffset.ReplaceAllFunc(request.Body, func(match []byte) []byte {
		key := resetOffset.FindSubmatch(match)[1]
		offset, _ := strconv.ParseInt(string(match[len(key)+1:]), 10, 64)
		return strconv.AppendInt([]byte(string(key)+":"), place.Era.Shown(offset), 10)
	})
	request.Changed()
	return nil
}
