package kafka

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/listen"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/internal/stream"
	"topicgate/adapters/kafka/internal/wire"
	"topicgate/gateway"
)

// conn is one client connection. The request goroutine owns it, apart from
// what is marked as shared with the response goroutine.
type conn struct {
	server   *Server
	endpoint *endpoint
	socket   *socket.Conn
	node     int32
	side     *side
	in       *stream.Reader
	// request is the header being handled. As a local it would be allocated for every message.
	request wire.Request
	// out belongs to the response goroutine while anything is unanswered.
	out *stream.Writer
	// served is set by the first response past the login, and changes hands with out.
	served bool

	// ctx ends with the connection, and its cause is the reason.
	ctx  context.Context
	fail context.CancelCauseFunc

	upstream *upstream // nil until a request needs a broker
	login    loginState
	session  *session
	verdicts verdicts
	tally    tally
	// paced holds the topics under a rate on which the connection has waited out the debt that it found.
	paced map[memberKey]bool
	membership
	// shareDenied holds the partitions that a share session was opened without.
	shareDenied map[[16]byte][]int32
	// writers holds the producers whose first batch since a switch has been checked.
	writers map[writer]bool
	rejoin  rejoin
	pins    pins
	// afterReply closes the connection once the current response is written.
	afterReply error
	// muteAfterReply is the pause that follows the current response.
	muteAfterReply writePause
	// exchanging lets the goroutines of one handler share the broker connection.
	exchanging sync.Mutex

	// Shared: the requests that a broker has yet to answer, and a signal when there are none.
	pending    chan pending
	unanswered atomic.Int32
	drained    chan struct{}
	// Shared: what the next fetch has to wait for, or nil.
	debt atomic.Pointer[debt]
	// Shared: the sum of all topics' moves when the fetch session began.
	sessionMoves atomic.Int64
}

// serve runs one client connection to its end.
func (s *Server) serve(client *socket.Conn, from *endpoint, slot int) {
	c := &conn{server: s, endpoint: from, socket: client, node: anyBroker, side: s.home}
	c.ctx, c.fail = context.WithCancelCause(context.Background())
	defer c.fail(nil)
	loginBy := time.Now().Add(s.limits.login)
	// Stopping wakes a blocked read at once, and ends any other wait after the farewell.
	defer context.AfterFunc(s.ctx, func() {
		_ = client.CloseRead()
		time.AfterFunc(s.limits.farewell, func() { c.fail(ending.ErrShutdown) })
	})()
	peer, err := listen.Greet(s.ctx, client, listen.Options{TLS: from.TLS, ProxyFrom: from.ProxyFrom}, loginBy)
	c.session = &session{
		login:  gateway.Login{Principal: gateway.Anonymous()},
		client: gateway.Client{Address: peer.Address.String(), Listener: from.Name, TLS: from.TLS != nil},
	}
	if err != nil {
		c.report(ending.Handshake.Wrap(err))
		return
	}
	defer peer.Conn.Close()
	// A broker's last words may yet have to be passed on, so writing gets a moment more than reading.
	defer context.AfterFunc(c.ctx, func() {
		_ = client.CloseRead()
		time.AfterFunc(time.Second, func() { client.Close() })
	})()
	c.in, c.out = stream.NewReader(peer.Conn, s.limits.loginBytes, s.limits.stall), stream.NewWriter(peer.Conn)
	c.in.Deadline = loginBy
	c.in.Within(c.ctx, s.options.Gate.Memory())
	defer c.in.Release()

	err = ending.Guarded(func() error {
		if err := c.route(slot, peer.ServerName); err != nil {
			return err
		}
		if err := c.greet(peer.Certificate); err != nil {
			return err
		}
		return c.readRequests()
	})
	if cause := context.Cause(c.ctx); cause != nil && c.afterReply == nil {
		err = cause
	}
	c.report(err)
	c.uncount()
	ending.Guard(c.hangUp, c.report)
	c.unpinAll()
	c.resetIfTurnedAway(err)
}

// route settles which broker the connection is for.
func (c *conn) route(slot int, serverName string) error {
	var ok bool
	if slot == anyBroker {
		c.node = c.endpoint.nodeOf(serverName)
	} else if c.node, ok = c.server.brokers.nodeAt(slot); !ok {
		return ending.Backend.Errorf("no broker has this port any more")
	}
	c.side = c.server.brokers.sideOf(c.node)
	return nil
}

func (c *conn) readRequests() error {
	for {
		// Frames that are already here go out in one write.
		if !c.in.Ready() {
			if err := c.flush(); err != nil {
				return err
			}
			if c.server.ctx.Err() != nil || c.ctx.Err() != nil {
				return ending.ErrShutdown // serve prefers the connection's own cause
			}
		}
		frame, err := c.in.Next()
		if err != nil {
			return c.readFailure(err)
		}
		if c.login.rawTokens {
			err = c.rawToken(frame)
		} else {
			err = c.handle(frame)
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) handle(frame []byte) error {
	var err error
	request := &c.request
	if *request, err = wire.ReadRequest(frame); err != nil {
		return ending.Malformed.Errorf("the frame is too short for a request header")
	}
	api, err := c.server.apis.admit(request, len(frame)-stream.PrefixSize, c.server.limits.controlBytes)
	if err != nil {
		return err
	}
	api.requests.Inc()
	if string(request.ClientID) != c.session.client.ID {
		renamed := *c.session
		renamed.client.ID = string(request.ClientID)
		c.session = &renamed
	}
	if err := c.checkLogin(api); err != nil {
		return err
	}
	if err := c.verdicts.sync(c.ctx, c.server, c.session); err != nil {
		return err
	}
	if err := c.count(); err != nil {
		return err
	}
	if api.relay != nil {
		if relayed, err := api.relay(c, request, frame); relayed || err != nil {
			return err
		}
	}
	return c.dispatch(api, request)
}

// dispatch decodes a request, runs its handler, and writes the response.
func (c *conn) dispatch(api *api, header *wire.Request) error {
	if err := c.drain(); err != nil {
		return err
	}
	if header.Version > api.max {
		return c.send(wire.EncodeResponse(unsupportedAPIVersions(api), header.Correlation))
	}
	request := api.key.Request()
	if err := header.Decode(request); err != nil {
		return malformed(header, err)
	}
	response, err := api.serve(c, request)
	if err != nil {
		return err
	}
	if c.ctx.Err() != nil && c.afterReply == nil {
		return context.Cause(c.ctx)
	}
	if response != nil {
		c.served = c.served || !api.beforeLogin
		if err := c.send(c.present(response, header.Correlation)); err != nil {
			return err
		}
	}
	if c.afterReply != nil {
		return c.afterReply
	}
	after := c.muteAfterReply
	c.muteAfterReply = writePause{}
	return c.muteAfter(after)
}

func (c *conn) send(frame []byte) error {
	if err := c.out.Send(frame); err != nil {
		return ending.Client.Wrap(err)
	}
	return nil
}

// hangUp lets the broker take and answer what it was sent. Closing at once
// could reset the connection, and lose writes that ask for no acknowledgement.
func (c *conn) hangUp() {
	if c.upstream == nil {
		return
	}
	limit := time.AfterFunc(c.server.limits.farewell, func() { c.fail(ending.ErrShutdown) })
	defer limit.Stop()
	if c.drain() == nil && socket.CloseWrite(c.upstream.conn) == nil {
		<-c.upstream.done
	}
	c.fail(nil)
	<-c.upstream.done
}
