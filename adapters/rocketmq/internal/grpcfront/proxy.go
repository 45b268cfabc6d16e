package grpcfront

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"topicgate/adapters/internal/socket"
	"topicgate/adapters/rocketmq/internal/grpcfront/h2"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/internal/wait"
)

// A proxy that is down is tried again after a pause that doubles, between these.
const firstProbe, slowestProbe = 100 * time.Millisecond, 2 * time.Second

var proxyLimits = h2.Limits{
	HeaderBytes: 64 << 10, MessageBytes: 2 * wire.MaxFrame, StreamWindow: 256 << 10, ConnWindow: 16 << 20,
	// The proxy hangs up on pings less than five minutes apart.
	Handshake: 10 * time.Second, PingAfter: 6 * time.Minute, Patience: 20 * time.Second, Stall: 20 * time.Second,
}

// proxy is one of RocketMQ's.
type proxy struct {
	address string
	pool    *pool
	// down is why the last attempt to connect has failed. No call waits for such a proxy.
	down atomic.Pointer[h2.Status]
}

// dial returns a connection that has had the proxy's settings.
func (f *Front) dial(ctx context.Context, p *proxy, beforeRead func()) (*h2.Conn, error) {
	options := h2.Options{Limits: proxyLimits, BeforeRead: beforeRead, Scheme: "http", Authority: p.address}
	dialer := &net.Dialer{Timeout: proxyLimits.Handshake, Control: limitUnacknowledged}
	config := p.pool.tls.Clone()
	if config != nil {
		config.NextProtos, options.Scheme = []string{"h2"}, "https"
	}
	dialled, err := socket.Dial(ctx, dialer, p.address, config)
	if err != nil {
		return nil, err
	}
	conn := h2.New(dialled, options)
	defer context.AfterFunc(ctx, func() { conn.Close(ctx.Err()) })()
	if err := conn.Handshake(); err != nil {
		return nil, fmt.Errorf("greet %s: %w", p.address, err)
	}
	return conn, nil
}

// markDown keeps calls away from a proxy until it answers again.
func (f *Front) markDown(p *proxy, reason error) {
	if p.down.Swap(unavailable(reason)) != nil {
		return
	}
	f.running.Go(func() {
		defer p.down.Store(nil)
		for pause := firstProbe; wait.Sleep(f.draining, pause); pause = min(2*pause, slowestProbe) {
			conn, err := f.dial(f.draining, p, nil)
			if err == nil {
				conn.Close(net.ErrClosed)
				return
			}
			p.down.Store(unavailable(err))
		}
	})
}
