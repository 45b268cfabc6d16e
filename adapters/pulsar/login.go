package pulsar

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/pulsar/internal/wire"
	"topicgate/gateway"
)

// The ways to log in.
const (
	methodToken = "token"
	methodTLS   = "tls"
	methodBasic = "basic"
)

const (
	// refreshChallenge is the challenge by which clients know to send their credentials again.
	refreshChallenge = "PulsarAuthRefresh"
	// maxThrottledRefresh bounds how long a byte rate can excuse a late renewal.
	maxThrottledRefresh = time.Minute
)

// session is who a connection is.
type session struct {
	caller      gateway.Caller
	login       gateway.Login
	method      string
	certificate *x509.Certificate
	// refreshes is set for a client that can renew its login.
	refreshes bool
}

func (c *conn) caller() *gateway.Caller { return &c.session.Load().caller }

// logIn checks credentials, for the first time or again.
func (c *conn) logIn(method, data string) error {
	if c.server.options.Logins != gateway.LoginsGateway {
		return nil // like a broker without authentication, which ignores credentials
	}
	next := *c.session.Load()
	login, err := c.authenticate(&next, method, data)
	switch {
	case err != nil:
		return err
	case !login.Expires.IsZero() && !login.Expires.After(time.Now()):
		return errors.New("the credentials have expired")
	case next.caller.Principal.Method != gateway.LoginNone && (login.Principal.Name != next.caller.Principal.Name || method != next.method):
		return errors.New("a renewed login cannot change the principal or the method")
	}
	next.login, next.caller.Principal, next.method = login, login.Principal, method
	c.session.Store(&next)
	return nil
}

func (c *conn) authenticate(who *session, method, data string) (gateway.Login, error) {
	auth, client := c.server.options.Authenticator, who.caller.Client
	switch {
	case method == methodToken:
		return auth.Token(c.ctx, client, data)
	case method == methodBasic:
		user, password, _ := strings.Cut(data, ":")
		return auth.Password(c.ctx, client, user, password)
	case who.certificate != nil && (method == methodTLS || method == "none" || method == ""):
		return auth.Certificate(c.ctx, client, who.certificate)
	}
	err := fmt.Errorf("this instance needs a login by token, basic, or a client certificate, and the client offered %.40q", method)
	c.server.options.Auditor.Audit(gateway.RefusedLogin(c.server.options.Instance, who.caller, "", err))
	return gateway.Login{}, err
}

// authResponse takes a client's renewed credentials.
func (c *conn) authResponse(command wire.Command, _ []byte) error {
	answer := command.Body.Bytes(wire.AuthBody)
	if err := answer.Check(); err != nil {
		return ending.Malformed.Wrap(err)
	}
	if err := c.logIn(answer.Text(wire.AuthMethod), answer.Text(wire.AuthData)); err != nil {
		return c.turnAway(wire.AuthenticationError, err.Error(), ending.Login.Wrap(err))
	}
	c.upkeep.epoch.Store(0) // the groups may have changed
	return nil
}

// checkExpiry asks for new credentials when the old ones run out, as a broker does, and ends a connection that brings none.
func (c *conn) checkExpiry(now time.Time) {
	who := c.session.Load()
	expires := who.login.Expires
	if expires.IsZero() || now.Before(expires) {
		return
	}
	if !who.refreshes {
		c.fail(ending.Login.Errorf("the login has expired, and the client cannot renew it"))
		return
	}
	if !c.upkeep.challenged.Equal(expires) {
		c.upkeep.challenged, c.upkeep.challengedAt = expires, now
		challenge := wire.Message{}.AddText(wire.AuthMethod, who.method).AddText(wire.AuthData, refreshChallenge)
		c.crew.Go(func() error {
			return c.toClient(wire.AuthChallenge, wire.Message{}.AddText(wire.AuthVersion, ownVersion).
				AddBytes(wire.AuthBody, challenge).AddUint(wire.AuthProtocol, protocolVersion))
		})
	}
	// The answer of a throttled client waits behind its sends.
	waited, grace := now.Sub(c.upkeep.challengedAt), c.server.limits.refresh
	if throttled := now.UnixNano() < c.throttledUntil.Load()+int64(grace); waited > grace && !throttled || waited > maxThrottledRefresh {
		c.fail(ending.Login.Errorf("the login has expired, and the client did not renew it"))
	}
}

// refreshPrincipal follows changes to the stored user, and fails when the login has been revoked.
func (c *conn) refreshPrincipal() error {
	before := c.session.Load()
	if before.caller.Principal.Method == gateway.LoginNone {
		return nil
	}
	next := *before
	var err error
	if next.caller.Principal, err = c.server.options.Authenticator.Refresh(before.login); err != nil {
		return ending.Login.Errorf("the login no longer holds: %w", err)
	}
	c.session.CompareAndSwap(before, &next) // a renewal that came between is newer
	return nil
}

// authChallenge renews the gateway's own login.
func (c *conn) authChallenge(up *upstream) error {
	method, data, err := up.side.credentials(c.ctx)
	if err != nil {
		return up.failure(err)
	}
	return up.tell(wire.AuthResponse, wire.Message{}.AddText(wire.AuthVersion, ownVersion).
		AddBytes(wire.AuthBody, wire.Message{}.AddText(wire.AuthMethod, method).AddText(wire.AuthData, data)).AddUint(wire.AuthProtocol, protocolVersion))
}
