package kafka

import (
	"context"
	"errors"
	"strings"

	"topicgate/gateway"
)

var errOtherIdentity = errors.New("authentication failed: the authorization id is not the user's own")

// oneStep is a mechanism whose first message says everything.
type oneStep func(ctx context.Context, message string) (gateway.Login, error)

func (check oneStep) Step(ctx context.Context, message []byte) ([]byte, *gateway.Login, error) {
	login, err := check(ctx, string(message))
	if err != nil {
		return nil, nil, err
	}
	return []byte{}, &login, nil
}

func newExchange(auth gateway.Authenticator, client gateway.Client, mechanism string) (gateway.Exchange, error) {
	switch mechanism {
	case gateway.MechanismPlain:
		return oneStep(func(ctx context.Context, message string) (gateway.Login, error) {
			user, password, err := parsePlain(message)
			if err != nil {
				return gateway.Login{}, &refusedLogin{err: err}
			}
			return auth.Password(ctx, client, user, password)
		}), nil
	case gateway.MechanismOAuthBearer:
		return oneStep(func(ctx context.Context, message string) (gateway.Login, error) {
			actAs, token, err := parseBearer(message)
			if err != nil {
				return gateway.Login{}, &refusedLogin{err: err}
			}
			login, err := auth.Token(ctx, client, token)
			if err == nil && actAs != "" && actAs != login.Principal.Name {
				err = &refusedLogin{name: login.Principal.Name, err: errOtherIdentity}
			}
			return login, err
		}), nil
	}
	return auth.SCRAM(client, mechanism)
}

// parsePlain reads the message of RFC 4616.
func parsePlain(message string) (user, password string, err error) {
	parts := strings.SplitN(message, "\x00", 4)
	switch {
	case len(parts) != 3 || parts[1] == "" || parts[2] == "":
		return "", "", errors.New("authentication failed: a PLAIN message needs a user and a password")
	case parts[0] != "" && parts[0] != parts[1]:
		return "", "", errOtherIdentity
	}
	return parts[1], parts[2], nil
}

// parseBearer reads the first message of RFC 7628. Kafka's extensions, which follow the token, are ignored.
func parseBearer(message string) (actAs, token string, err error) {
	errMalformed := errors.New("authentication failed: malformed OAUTHBEARER message")
	header, pairs, _ := strings.Cut(message, "\x01")
	fields := strings.SplitN(header, ",", 3)
	if len(fields) != 3 || fields[0] != "n" || fields[2] != "" || fields[1] != "" && !strings.HasPrefix(fields[1], "a=") {
		return "", "", errMalformed
	}
	for pair := range strings.SplitSeq(pairs, "\x01") {
		value, isAuth := strings.CutPrefix(pair, "auth=")
		if !isAuth {
			continue
		}
		scheme, credential, _ := strings.Cut(value, " ")
		// With two tokens, a broker behind the gateway might read the other one.
		if token != "" || !strings.EqualFold(scheme, "Bearer") || strings.TrimSpace(credential) == "" {
			return "", "", errMalformed
		}
		token = strings.TrimSpace(credential)
	}
	if token == "" {
		return "", "", errMalformed
	}
	return unescapeSASLName(strings.TrimPrefix(fields[1], "a=")), token, nil
}

// unescapeSASLName takes its two steps in Kafka's order.
func unescapeSASLName(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(name, "=2C", ","), "=3D", "=")
}
