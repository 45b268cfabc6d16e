package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/stream"
	"topicgate/adapters/rocketmq/internal/wire"
)

const (
	callTimeout = 30 * time.Second
	// idleTimeout is below the two minutes after which a server hangs up, which it might do just as a request leaves.
	idleTimeout = 90 * time.Second
)

// link is the gateway's own connection to one server, shared by all calls.
type link struct {
	// ready is closed once conn is set, and done once err is.
	ready, done chan struct{}
	conn        net.Conn
	err         error
	cancel      context.CancelCauseFunc
	idle        *time.Timer

	writing sync.Mutex
	signer  *wire.Signer

	mu      sync.Mutex
	opaque  int32
	waiting map[int32]chan *wire.Command
	heard   time.Time
}

// Call sends a request under the gateway's account, and returns the response whatever its code.
func (c *Cluster) Call(ctx context.Context, address string, request *wire.Command) (*wire.Command, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	l, err := c.link(address)
	if err == nil {
		var response *wire.Command
		if response, err = l.call(ctx, request.Clone()); err == nil {
			return response, nil
		}
	}
	return nil, fmt.Errorf("send request %d to %s: %w", request.Code, address, err)
}

// Close drops the gateway's own connections.
func (c *Cluster) Close() {
	c.mu.Lock()
	links := c.links
	c.links, c.closed = nil, true
	c.mu.Unlock()
	for _, l := range links {
		l.cancel(net.ErrClosed)
		<-l.done
	}
}

func (c *Cluster) link(address string) (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, net.ErrClosed
	}
	if l := c.links[address]; l != nil && l.idle.Reset(idleTimeout) {
		return l, nil
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	l := &link{
		ready: make(chan struct{}), done: make(chan struct{}), cancel: cancel, idle: time.AfterFunc(idleTimeout, func() { cancel(net.ErrClosed) }),
		signer: wire.NewSigner(c.options.Account), waiting: map[int32]chan *wire.Command{},
	}
	c.links[address] = l
	go func() {
		conn, err := c.Dial(ctx, address)
		if err == nil {
			context.AfterFunc(ctx, func() { conn.Close() })
			l.conn = conn
			close(l.ready)
			err = ending.Guarded(l.read)
		}
		c.mu.Lock()
		if c.links[address] == l {
			delete(c.links, address)
		}
		c.mu.Unlock()
		l.idle.Stop()
		cancel(err)
		l.err = context.Cause(ctx)
		close(l.done)
	}()
	return l, nil
}

func (l *link) read() error {
	reader := stream.NewReader(l.conn, wire.MaxFrame, callTimeout)
	defer reader.Release()
	for {
		frame, err := reader.Next()
		if err != nil {
			return err
		}
		var response wire.Command
		if err := response.Parse(frame); err != nil {
			return err
		}
		l.mu.Lock()
		l.heard = time.Now()
		if caller := l.waiting[response.Opaque]; caller != nil && response.IsResponse() {
			delete(l.waiting, response.Opaque)
			caller <- response.Clone()
		}
		l.mu.Unlock()
	}
}

func (l *link) call(ctx context.Context, request *wire.Command) (*wire.Command, error) {
	select {
	case <-l.ready:
	case <-l.done:
		return nil, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	answer, began := make(chan *wire.Command, 1), time.Now()
	l.mu.Lock()
	l.opaque++
	request.Opaque, request.Flag, l.waiting[l.opaque] = l.opaque, 0, answer
	l.mu.Unlock()
	l.send(request)
	select {
	case response := <-answer:
		return response, nil
	case <-l.done:
		if len(answer) > 0 {
			return <-answer, nil
		}
		return nil, l.err
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.waiting, request.Opaque)
		// A peer that vanished without a word would otherwise hold the link for as long as calls keep coming.
		if l.heard.Before(began) && time.Since(began) >= nameServerTimeout/2 && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			l.cancel(errors.New("the server has stopped answering"))
		}
		return nil, ctx.Err()
	}
}

func (l *link) send(request *wire.Command) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.signer.Sign(request)
	l.conn.SetWriteDeadline(time.Now().Add(dialTimeout))
	if _, err := l.conn.Write(request.Append(nil)); err != nil {
		l.cancel(err)
	}
}
