package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/gateway"
)

// passthrough relays a login to the broker. It reads the name that the client
// claims, and believes it once the broker has accepted the exchange.
type passthrough struct {
	conn      *conn
	mechanism string
	request   *kmsg.SASLAuthenticateRequest
	claimed   string
	steps     int
	audited   bool
}

// beginPassthrough always shakes hands with v1, under which the broker says when a login has failed.
func (c *conn) beginPassthrough(mechanism string, response *kmsg.SASLHandshakeResponse) error {
	request := kmsg.NewPtrSASLAuthenticateRequest()
	if err := c.setHighestVersion(request); err != nil {
		return err
	}
	answer, err := forward[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism})
	if err != nil {
		return err
	}
	response.ErrorCode = answer.ErrorCode
	response.SupportedMechanisms = slices.DeleteFunc(answer.SupportedMechanisms, func(offered string) bool {
		return !slices.Contains(c.server.options.Mechanisms, offered)
	})
	c.login.exchange = &passthrough{conn: c, mechanism: mechanism, request: request}
	return nil
}

func (p *passthrough) Step(_ context.Context, message []byte) ([]byte, *gateway.Login, error) {
	if p.steps++; p.steps == 1 {
		var err error
		if p.claimed, err = claimedName(p.mechanism, string(message)); err != nil {
			return nil, nil, &refusedLogin{err: err}
		}
	}
	p.request.SASLAuthBytes = message
	answer, err := forward[*kmsg.SASLAuthenticateResponse](p.conn, p.request)
	switch {
	case err != nil:
		return nil, nil, err
	case answer.ErrorCode != 0:
		reason := errors.New(cmp.Or(gateway.Value(answer.ErrorMessage), kerr.TypedErrorForCode(answer.ErrorCode).Message))
		if !p.audited {
			p.conn.auditLogin(p.claimed, reason) // the broker has slowed it
		}
		return nil, nil, reason
	case !p.accepted(answer.SASLAuthBytes):
		// The client may well leave without asking for the error.
		if p.mechanism == gateway.MechanismOAuthBearer && !p.audited {
			p.conn.auditLogin(p.claimed, fmt.Errorf("the broker refused the token: %.200s", answer.SASLAuthBytes))
			p.audited = true
		}
		return answer.SASLAuthBytes, nil, nil
	}
	login := &gateway.Login{Principal: gateway.Principal{Name: p.claimed, Groups: []string{}, Method: gateway.LoginPassthrough}}
	if answer.SessionLifetimeMillis > 0 {
		login.Expires = time.Now().Add(time.Duration(answer.SessionLifetimeMillis) * time.Millisecond)
	}
	return answer.SASLAuthBytes, login, p.conn.learnBrokers()
}

// accepted reports whether a reply without an error ends the exchange, which the protocol does not say.
func (p *passthrough) accepted(reply []byte) bool {
	switch p.mechanism {
	case gateway.MechanismPlain:
		return p.steps == 1
	case gateway.MechanismOAuthBearer:
		// A refused token is answered with a description, and only the next message with an error.
		return p.steps == 1 && len(reply) == 0
	}
	return p.steps == 2 && strings.HasPrefix(string(reply), "v=")
}

// learnBrokers uses the first login after a start to ask what the gateway has no account to ask.
func (c *conn) learnBrokers() error {
	if !c.server.noAccount() || c.side.cluster.KnowsBrokers() {
		return nil
	}
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	if err := c.setHighestVersion(request); err != nil {
		return err
	}
	_, err := c.readMetadata(request)
	return err
}

// claimedName returns the principal that the broker will assume if the login succeeds.
func claimedName(mechanism, first string) (string, error) {
	switch mechanism {
	case gateway.MechanismPlain:
		user, _, err := parsePlain(first)
		return user, err
	case gateway.MechanismOAuthBearer:
		_, token, err := parseBearer(first)
		if err != nil {
			return "", err
		}
		return tokenSubject(token)
	}
	fields := strings.Split(first, ",")
	if len(fields) < 4 || !strings.HasPrefix(fields[2], "n=") {
		return "", errors.New("authentication failed: malformed SCRAM message")
	}
	// A delegation token logs in under its id, and the broker alone knows its owner.
	if slices.ContainsFunc(fields[4:], func(extension string) bool { return strings.Contains(extension, "tokenauth") }) {
		return "", errors.New("authentication failed: delegation tokens are not offered")
	}
	return unescapeSASLName(fields[2][len("n="):]), nil
}

// tokenSubject reads a JWT's subject without verifying it, which is the broker's part.
func tokenSubject(token string) (string, error) {
	// A map, because a struct would also take "SUB", which the broker ignores.
	var claims map[string]json.RawMessage
	var subject string
	parts := strings.SplitN(token, ".", 3)
	if len(parts) == 3 {
		payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
		if err == nil && json.Unmarshal(payload, &claims) == nil && json.Unmarshal(claims["sub"], &subject) == nil && subject != "" {
			return subject, nil
		}
	}
	return "", errors.New("authentication failed: the token is not a JWT with a subject")
}
