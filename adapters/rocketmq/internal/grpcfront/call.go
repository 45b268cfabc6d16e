package grpcfront

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/traffic"
	"topicgate/adapters/rocketmq/internal/grpcfront/h2"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// longestHold is how long a call waits for a rate to let it pass. Clients give up after three seconds.
const longestHold = time.Second

// call is one request, or one stream, of a client.
type call struct {
	*identity
	ctx     context.Context
	options *Options
	conn    *conn
	session *session
	stream  *h2.Stream
	entry   *entry
	headers headers
	// topic and group are those that the request names, if any.
	topic, group string
	// pool is the backend that the call goes to. The direct path has none.
	pool *pool
	// epoch is read before any decision.
	epoch uint64
	// pass is set for a call that may take the direct path, which has neither identity nor ctx.
	pass *pass

	// mu guards what Closed gives up: the handler's context, or the direct path's stream and bytes.
	mu      sync.Mutex
	closed  bool
	cancel  context.CancelFunc
	relayed *h2.Stream
	held    int64
}

// run checks a call in full, and has its handler answer.
func (c *call) run() error {
	m := &c.entry.method
	c.epoch = c.options.Governor.Epoch()
	var refusal *gateway.Refusal
	if c.identity, refusal = c.conn.identify(c.ctx, &c.headers.credentials); refusal != nil {
		return refusal
	}
	c.conn.loggedIn.Store(true)
	if len(c.options.Proxies) == 0 {
		return gateway.Refuse(gateway.CauseBackendTooOld, ruleNoProxy, "this instance serves remoting clients only: gRPC needs backend.proxies")
	}
	if c.session, refusal = c.conn.enter(c.ctx, c.identity); refusal != nil {
		return refusal
	}
	defer c.conn.leave(c.session)
	c.keepPass()
	c.pool = c.conn.front.home
	if c.entry.name == telemetry {
		return c.telemetry(m.request)
	}
	request, err := c.read()
	if err != nil {
		return err
	}
	defer c.conn.held.Release(int64(len(request)))
	if request, err = m.request.clean(request); err != nil {
		return c.malformed(err)
	}
	c.topic, c.group = m.names(request)
	side, err := c.options.Sides.Of(c.topic)
	if err != nil {
		return err
	}
	c.pool = c.conn.front.poolOf(side)
	return m.handle(c, request)
}

// read takes the call's request, whose size then counts as held.
func (c *call) read() (request message, err error) {
	if err := c.conn.reading.Acquire(c.ctx, 1); err != nil {
		return nil, err
	}
	defer c.conn.reading.Release(1)
	if request, err = c.stream.Recv(); errors.Is(err, io.EOF) {
		return nil, c.malformed(errors.New("the call has no message"))
	} else if err != nil {
		return nil, clientFailed(err)
	}
	return request, c.conn.held.Acquire(c.ctx, int64(len(request)))
}

func (c *call) malformed(err error) error {
	return gateway.Refuse(gateway.CauseInvalidRequest, "malformed-request", "the request to %s is refused: %v", c.entry.name, err)
}

// reply sends a unary call's response, and its end with it.
func (c *call) reply(response message) error {
	c.stream.Send(c.hidden(response), true)
	c.stream.Await()
	return nil
}

// forward sends one of a stream's responses, and waits while the client takes no more.
func (c *call) forward(response message) error {
	if c.stream.Send(c.hidden(response), false); !c.stream.Await() {
		return errClientLeft
	}
	return nil
}

func (c *call) hidden(response message) message {
	if response.has(responseStatus) {
		return response.edit(responseStatus, c.hideStatus)
	}
	return response
}

// relay passes a request on, and its response back after the edits.
func (c *call) relay(request message, edits ...func(message) message) error {
	response, err := c.ask(c.entry.name, request)
	if err != nil {
		return err
	}
	for _, edit := range edits {
		response = edit(response)
	}
	return c.reply(response)
}

// hold waits out a pause that a rate asks for.
func (c *call) hold(pause time.Duration) error {
	if pause < traffic.MinPause {
		return nil // the debt stays, and adds up to a pause worth taking
	}
	c.options.Metrics.Throttled.Add(pause.Seconds())
	if !wait.Sleep(c.ctx, pause) {
		return c.ctx.Err()
	}
	return nil
}

// watch returns a context for a long call. It ends when the gateway drains, when the
// login is revoked, or when the check fails, which is run whenever the epoch has moved.
func (c *call) watch(check func(*gateway.Caller) error) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	front := c.conn.front
	go func() {
		cancel(ending.Guarded(func() error {
			for epoch := c.epoch; ; {
				moved := *front.moved.Load()
				if now := c.options.Governor.Epoch(); now != epoch {
					epoch = now
					if err := c.recheck(check); err != nil {
						return err
					}
				}
				select {
				case <-moved:
				case <-front.draining.Done():
					return errDraining
				case <-ctx.Done():
					return nil
				}
			}
		}))
	}()
	return ctx, cancel
}

// recheck runs a check on the caller as it stands now.
func (c *call) recheck(check func(*gateway.Caller) error) error {
	who, refusal := c.conn.front.refresh(c.identity)
	if refusal != nil {
		return refusal
	}
	return check(&who.caller)
}

// orNil keeps a nil refusal from becoming an error.
func orNil(refusal *gateway.Refusal) error {
	if refusal == nil {
		return nil
	}
	return refusal
}
