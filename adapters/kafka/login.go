package kafka

import (
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/stream"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// loginState follows a client through SASL, the first time and every later one.
type loginState struct {
	// done is set once the connection has a principal.
	done bool
	// expires, unless zero, is when anything but a new login closes the connection.
	expires time.Time
	// mechanism is that of the first SASL login, which later ones must repeat.
	mechanism string
	// exchange is not nil between a handshake and the end of its login.
	exchange gateway.Exchange
	// rawTokens is set after a v0 handshake, whose messages come without Kafka's headers.
	rawTokens bool
	// used is set once a request has been served, after which a certificate cannot give way to SASL.
	used bool
}

// greet settles who a new connection is, if that takes no SASL.
func (c *conn) greet(certificate *x509.Certificate) error {
	switch logins := c.server.options.Logins; {
	case logins == gateway.LoginsNone:
		c.admit(c.session.login)
	case logins == gateway.LoginsGateway && certificate != nil:
		login, err := c.server.options.Authenticator.Certificate(c.ctx, c.session.client, certificate)
		if err != nil {
			return ending.Login.Wrap(err)
		}
		c.admit(login)
	}
	return nil
}

// admit lifts the limits that hold before login.
func (c *conn) admit(login gateway.Login) {
	c.session = &session{login: login, client: c.session.client}
	c.login.done, c.login.expires = true, login.Expires
	c.in.Limit, c.in.Deadline = c.server.options.MaxRequestBytes, time.Time{}
	if c.upstream == nil {
		c.in.Deadline = time.Now().Add(c.server.limits.idle)
	}
}

// checkLogin closes a connection that sends a request out of turn, as a broker does.
func (c *conn) checkLogin(api *api) error {
	switch {
	case c.login.exchange != nil && api.key != kmsg.SASLAuthenticate:
		return ending.Login.Errorf("%s came in the middle of a login", api.key.Name())
	case api.beforeLogin:
		return nil
	case !c.login.done:
		return ending.Login.Errorf("%s came before a login, which this instance requires", api.key.Name())
	case !c.login.expires.IsZero() && time.Now().After(c.login.expires):
		return ending.Login.Errorf("the session has expired")
	}
	c.login.used = true
	if c.upstream == nil {
		c.in.Deadline = time.Now().Add(c.server.limits.idle) // ACL calls and refusals need no broker
	}
	return nil
}

func (c *conn) saslHandshake(request *kmsg.SASLHandshakeRequest) (kmsg.Response, error) {
	response, _ := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
	if c.server.options.Logins != gateway.LoginsNone {
		response.SupportedMechanisms = c.server.options.Mechanisms
	}
	again := c.login.mechanism != ""
	var problem string
	switch response.ErrorCode = kerr.IllegalSaslState.Code; {
	case c.server.options.Logins == gateway.LoginsNone:
		problem = "the client wants to log in, but this instance has logins: none"
	case c.login.used && !again:
		problem = "the client is already logged in by its certificate"
	case again && (request.Version == 0 || request.Mechanism != c.login.mechanism):
		problem = "a renewed login must use handshake v1 and the same mechanism"
	case !slices.Contains(response.SupportedMechanisms, request.Mechanism):
		response.ErrorCode, problem = kerr.UnsupportedSaslMechanism.Code, fmt.Sprintf("mechanism %.40q is not offered", request.Mechanism)
	default:
		response.ErrorCode = 0
		if err := c.beginLogin(request.Mechanism, response); err != nil {
			return nil, err
		}
		if response.ErrorCode != 0 {
			problem = fmt.Sprintf("the broker refused mechanism %s: %s", request.Mechanism, kerr.TypedErrorForCode(response.ErrorCode).Message)
		}
	}
	if problem != "" {
		c.afterReply = ending.Login.Errorf("%s", problem)
		return response, nil
	}
	c.login.mechanism, c.login.rawTokens = request.Mechanism, request.Version == 0
	c.in.Limit = c.server.limits.loginBytes
	if c.login.done {
		c.in.Deadline = time.Now().Add(c.server.limits.login)
	}
	return response, nil
}

func (c *conn) beginLogin(mechanism string, response *kmsg.SASLHandshakeResponse) (err error) {
	if c.server.options.Logins == gateway.LoginsPassthrough {
		return c.beginPassthrough(mechanism, response)
	}
	if c.login.exchange, err = newExchange(c.server.options.Authenticator, c.session.client, mechanism); err != nil {
		return ending.Login.Wrap(err)
	}
	return nil
}

func (c *conn) saslAuthenticate(request *kmsg.SASLAuthenticateRequest) (kmsg.Response, error) {
	if c.login.exchange == nil {
		c.afterReply = ending.Login.Errorf("SASLAuthenticate came without a handshake")
		return refuseOutright(request, &denial{code: kerr.IllegalSaslState.Code, message: c.afterReply.Error()}), nil
	}
	reply, err := c.step(request.SASLAuthBytes)
	if _, broken := errors.AsType[*ending.Error](err); broken {
		return nil, err
	}
	if err != nil {
		c.afterReply = ending.Login.Wrap(err)
		return refuseOutright(request, &denial{code: kerr.SaslAuthenticationFailed.Code, message: err.Error()}), nil
	}
	response, _ := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	if response.SASLAuthBytes = reply; c.login.exchange == nil && !c.login.expires.IsZero() {
		response.SessionLifetimeMillis = max(1, time.Until(c.login.expires).Milliseconds())
	}
	return response, nil
}

// rawToken takes a SASL message after a v0 handshake, which has no way to report a failure but to close.
func (c *conn) rawToken(frame []byte) error {
	reply, err := c.step(frame[stream.PrefixSize:])
	if _, named := errors.AsType[*ending.Error](err); named {
		return err
	}
	if err != nil {
		return ending.Login.Wrap(err)
	}
	c.login.rawTokens = c.login.exchange != nil
	return c.send(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
}

// step passes one message to the exchange, and admits the client when that succeeds.
func (c *conn) step(message []byte) ([]byte, error) {
	reply, login, err := c.login.exchange.Step(c.ctx, message)
	before := c.session.login.Principal
	renewed := before.Method != gateway.LoginNone && before.Method != gateway.LoginCertificate
	if err == nil && login != nil && renewed && before.Name != login.Principal.Name {
		err = &refusedLogin{name: login.Principal.Name, err: errors.New("a renewed login cannot change the principal")}
	}
	if refused, ok := errors.AsType[*refusedLogin](err); ok {
		c.auditLogin(refused.name, err)
		wait.Sleep(c.ctx, refusalDelay)
	}
	if err != nil || login == nil {
		return reply, err
	}
	if lifetime := c.server.options.SessionLifetime; lifetime > 0 && c.server.options.Logins == gateway.LoginsGateway {
		if end := time.Now().Add(lifetime); login.Expires.IsZero() || end.Before(login.Expires) {
			login.Expires = end
		}
	}
	c.login.exchange = nil
	if before.Name != login.Principal.Name {
		c.uncount() // a certificate has given way
	}
	c.admit(*login)
	return reply, c.count()
}
