package rocketmq

import (
	"crypto/sha1"
	"encoding/base64"
	"errors"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
)

// session is who a connection is, as of one epoch.
type session struct {
	caller gateway.Caller
	login  gateway.Login
	epoch  uint64
}

// signedParts is room for checking a signature without allocating.
type signedParts struct {
	parts     [][]byte
	signature [sha1.Size + 1]byte
}

// identify checks a request's signature, and returns the connection's session.
// RocketMQ has no login of its own: the first request that is signed stands for one.
func (c *conn) identify(request *wire.Command) (*session, error) {
	epoch, known := c.server.governor.Epoch(), c.session.Load()
	login := gateway.Login{Principal: c.origin.Principal}
	var err error
	switch key := request.Get(wire.AccessKey); {
	case c.server.options.Logins != gateway.LoginsGateway: // like a broker without authentication, which ignores credentials
	case len(key) > 0:
		login, err = c.verify(request, key, known)
	case c.certificate == nil:
		err = c.refuseLogin("this instance needs an access key or a client certificate, and the request has neither")
	case known == nil:
		login, err = c.server.options.Authenticator.Certificate(c.ctx, c.origin.Client, c.certificate)
	case known.login.Principal.Method != gateway.LoginCertificate:
		err = c.refuseLogin("the connection has logged in with an access key, and the request has none")
	}
	switch {
	case err != nil:
		return nil, &denial{wire.NoPermission, err.Error()}
	case known != nil:
		return c.standing()
	}
	s := &session{caller: c.origin, login: login, epoch: epoch}
	s.caller.Principal = login.Principal
	disconnect, refusal := c.server.governor.Connect(c.ctx, &s.caller)
	if refusal != nil {
		if err := c.settle(request, refusal); err != nil {
			return nil, err
		}
		return nil, ending.Quota.Wrap(refusal)
	}
	c.disconnect = disconnect
	c.session.Store(s)
	return s, nil
}

func (c *conn) verify(request *wire.Command, key []byte, known *session) (gateway.Login, error) {
	var user string
	if known == nil {
		user = string(key)
	} else if user = known.login.Principal.Name; user != string(key) {
		return gateway.Login{}, c.refuseLogin("a connection serves one access key, and this one has logged in with another")
	}
	// A signature that is no signature fails like a wrong one.
	var signature []byte
	if text := request.Get(wire.Signature); len(text) == base64.StdEncoding.EncodedLen(sha1.Size) {
		size, _ := base64.StdEncoding.Decode(c.signed.signature[:], text)
		signature = c.signed.signature[:size]
	}
	c.signed.parts = request.Signed(c.signed.parts[:0])
	defer clear(c.signed.parts)
	return c.server.options.Signatures.Signature(c.ctx, c.origin.Client, user, signature, c.signed.parts...)
}

func (c *conn) refuseLogin(reason string) error {
	event := gateway.RefusedLogin(c.server.options.Instance, c.origin, "", errors.New(reason))
	c.server.options.Auditor.Audit(event)
	return event.Refusal
}

// standing returns the session as of now, for a connection that has one. Its error ends the connection.
func (c *conn) standing() (*session, error) {
	if s := c.session.Load(); s.epoch == c.server.governor.Epoch() {
		return s, nil
	}
	c.renewing.Lock()
	defer c.renewing.Unlock()
	s, epoch := c.session.Load(), c.server.governor.Epoch()
	if s.epoch == epoch {
		return s, nil
	}
	next := &session{caller: s.caller, login: s.login, epoch: epoch}
	if c.server.options.Logins == gateway.LoginsGateway {
		if s.login.Expired() { // seen within 30 s, since the epoch moves that often
			return nil, ending.Login.Errorf("the login has expired")
		}
		var err error
		if next.caller.Principal, err = c.server.options.Authenticator.Refresh(s.login); err != nil {
			return nil, ending.Login.Wrap(err)
		}
	}
	c.session.Store(next)
	return next, nil
}
