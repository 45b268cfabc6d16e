package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/kafka/internal/cluster"
	"topicgate/gateway"
)

// A broker refuses a login that comes within a second of the last.
const shortestRenewal = 1100 * time.Millisecond

func backendMechanism(login *BackendLogin) (sasl.Mechanism, error) {
	if login == nil {
		return nil, nil
	}
	switch login.Mechanism {
	case gateway.MechanismPlain:
		return plain.Auth{User: login.User, Pass: login.Password}.AsMechanism(), nil
	case gateway.MechanismSCRAMSHA256:
		return scram.Auth{User: login.User, Pass: login.Password}.AsSha256Mechanism(), nil
	case gateway.MechanismSCRAMSHA512:
		return scram.Auth{User: login.User, Pass: login.Password}.AsSha512Mechanism(), nil
	case gateway.MechanismOAuthBearer:
		return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := login.Token(ctx)
			return oauth.Auth{Token: token}, err
		}), nil
	}
	return nil, fmt.Errorf("backend login: unknown mechanism %q", login.Mechanism)
}

// loginUpstream logs the broker connection in under the gateway's account, for
// the first time or again. The client notices nothing but a short pause.
func (c *conn) loginUpstream() error {
	if err := c.drain(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.server.limits.login)
	defer cancel()
	defer context.AfterFunc(ctx, func() { c.fail(ending.Backend.Errorf("the broker did not finish the gateway's login")) })()
	c.upstream.renewAt = time.Time{}
	lifetime, err := c.runLogin(ctx, c.side.account)
	if err != nil {
		return ending.Backend.Errorf("log in to the broker: %w", err)
	}
	if lifetime > 0 {
		// Early enough for the requests that are queued behind a waiting fetch.
		c.upstream.renewAt = time.Now().Add(max(lifetime*7/10, shortestRenewal))
	}
	return nil
}

func (c *conn) runLogin(ctx context.Context, mechanism sasl.Mechanism) (lifetime time.Duration, err error) {
	step := kmsg.NewPtrSASLAuthenticateRequest()
	if err := c.setHighestVersion(step); err != nil {
		return 0, err
	}
	handshake, err := forward[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()})
	if err != nil {
		return 0, err
	}
	if err := cluster.ErrorOf(handshake.ErrorCode, nil); err != nil {
		return 0, fmt.Errorf("%w (it offers %v)", err, handshake.SupportedMechanisms)
	}
	exchange, message, err := mechanism.Authenticate(ctx, c.upstream.conn.RemoteAddr().String())
	for done := false; err == nil && (!done || len(message) > 0); {
		step.SASLAuthBytes = message
		var answer *kmsg.SASLAuthenticateResponse
		if answer, err = forward[*kmsg.SASLAuthenticateResponse](c, step); err != nil {
			return 0, err
		}
		if err := cluster.ErrorOf(answer.ErrorCode, answer.ErrorMessage); err != nil {
			return 0, err
		}
		lifetime, message = time.Duration(answer.SessionLifetimeMillis)*time.Millisecond, nil
		if !done {
			done, message, err = exchange.Challenge(answer.SASLAuthBytes)
		}
	}
	return lifetime, err
}
