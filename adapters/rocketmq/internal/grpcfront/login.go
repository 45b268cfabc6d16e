package grpcfront

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"topicgate/gateway"
)

const (
	algorithm   = "MQv2-HMAC-SHA1"
	dateFormat  = "20060102T150405Z"
	maxClientID = 256

	// Clients sign their local time and call it UTC, so a date may be off by any time zone, and by a clock's error.
	westmost, eastmost = -12 * time.Hour, 14 * time.Hour
	clockError         = 15 * time.Minute

	ruleLogin = "login"
)

// identity is who makes a call. It never changes.
type identity struct {
	caller gateway.Caller
	login  gateway.Login
}

func loginFailed(format string, args ...any) *gateway.Refusal {
	return gateway.Refuse(gateway.CauseNotAuthorized, ruleLogin, format, args...)
}

// identify checks a call's access key, or else the connection's certificate.
func (c *conn) identify(ctx context.Context, shown *credentials) (*identity, *gateway.Refusal) {
	options := &c.front.options
	who := &identity{caller: gateway.Caller{Principal: gateway.Anonymous(), Client: c.client, Origin: gateway.OriginClient}}
	id := shown.clientID
	if id == "" || len(id) > maxClientID || !printable(id) {
		return nil, gateway.Refuse(gateway.CauseInvalidRequest, ruleClientID, "a call has one header %s, of 1 to %d ASCII characters", headerClientID, maxClientID)
	}
	who.caller.Client.ID = id
	if options.Logins != gateway.LoginsGateway {
		return who, nil // like a proxy without authentication, which ignores credentials
	}
	if c.certified != nil && !shown.signed {
		who.login = *c.certified
		return c.front.refresh(who)
	}
	date := shown.date
	key, signature, err := parseAuthorization(shown.authorization)
	if err == nil {
		err = checkDate(date, time.Now())
	}
	if err != nil {
		return nil, options.Guard.Refuse(&who.caller, gateway.Operation(ruleLogin).On(gateway.ResourceUser, ""), loginFailed("%v", err))
	}
	if who.login, err = options.Signatures.Signature(ctx, who.caller.Client, key, signature, []byte(date)); err != nil {
		return nil, loginFailed("%v", gateway.ErrLoginFailed)
	}
	who.caller.Principal = who.login.Principal
	return who, nil
}

// refresh returns the identity as it stands now.
func (f *Front) refresh(who *identity) (*identity, *gateway.Refusal) {
	if f.options.Logins != gateway.LoginsGateway {
		return who, nil
	}
	fresh := *who
	var err error
	if fresh.caller.Principal, err = f.options.Authenticator.Refresh(who.login); err != nil {
		return nil, loginFailed("the login has been revoked")
	}
	if who.login.Expired() {
		return nil, loginFailed("the login has expired")
	}
	return &fresh, nil
}

// parseAuthorization reads "ALGORITHM Credential=KEY[/more], SignedHeaders=x-mq-date-time, Signature=HEX".
func parseAuthorization(header string) (key string, signature []byte, err error) {
	if header == "" {
		return "", nil, errors.New("this instance needs an access key, and the call has none")
	}
	malformed := errors.New("the authorization header is not a signature by " + algorithm)
	parts, ok := strings.CutPrefix(header, algorithm+" ")
	if !ok {
		return "", nil, malformed
	}
	for part := range strings.SplitSeq(parts, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(part), "="); name {
		case "Credential":
			key, _, _ = strings.Cut(value, "/")
		case "Signature":
			signature, err = hex.DecodeString(value)
		}
	}
	if key == "" || err != nil || len(signature) != sha1.Size {
		return "", nil, malformed
	}
	return key, signature, nil
}

// checkDate bounds how long a signature can be replayed, as the date is all that it covers.
func checkDate(text string, now time.Time) error {
	earliest, latest := now.Add(-clockError), now.Add(clockError)
	date, err := time.Parse(time.RFC3339, text)
	if err != nil {
		earliest, latest = earliest.Add(westmost), latest.Add(eastmost)
		date, err = time.Parse(dateFormat, text)
	}
	if err != nil {
		return fmt.Errorf("the header %s is not a date", headerDate)
	}
	if date.Before(earliest) || date.After(latest) {
		return fmt.Errorf("the signed date %s is too far from the gateway's clock", date.Format(dateFormat))
	}
	return nil
}
