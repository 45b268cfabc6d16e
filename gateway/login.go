package gateway

import (
	"context"
	"crypto/x509"
	"errors"
	"time"
)

// ErrLoginFailed is all that a client learns of a failed login. The audit log has the reason.
var ErrLoginFailed = errors.New("authentication failed: invalid credentials")

// The SASL mechanisms.
const (
	MechanismPlain       = "PLAIN"
	MechanismSCRAMSHA256 = "SCRAM-SHA-256"
	MechanismSCRAMSHA512 = "SCRAM-SHA-512"
	MechanismOAuthBearer = "OAUTHBEARER"
)

// Login is a successful proof of identity.
type Login struct {
	Principal Principal `json:"principal"`
	// Expires is when the proof runs out. The zero time is never.
	Expires time.Time `json:"expires"`
	// Stamp ties the login to the credentials that it used. Only its Authenticator reads it.
	Stamp string `json:"stamp"`
}

// Expired reports whether the proof has run out.
func (l Login) Expired() bool { return !l.Expires.IsZero() && time.Now().After(l.Expires) }

// RefusedLogin is the event for a login that an adapter refuses by itself. The user is the name that was claimed, if any.
func RefusedLogin(instance string, caller Caller, user string, reason error) Event {
	return Event{
		Instance: instance, Caller: caller, Action: "login", Resource: Resource{Type: ResourceUser, Name: user},
		Refusal: Refuse(CauseNotAuthorized, "login", "%v", reason),
	}
}

// Exchange is the server's side of a login with several steps.
type Exchange interface {
	// Step answers one message. The login is not nil once the exchange has succeeded.
	Step(ctx context.Context, message []byte) (reply []byte, login *Login, err error)
}

// Authenticator checks credentials. A failure is audited, slowed, and reported
// as ErrLoginFailed whether or not the user exists.
type Authenticator interface {
	Password(ctx context.Context, client Client, user, password string) (Login, error)
	// SCRAM starts an exchange, for "SCRAM-SHA-256" or "SCRAM-SHA-512".
	SCRAM(client Client, mechanism string) (Exchange, error)
	// Token checks a JWT.
	Token(ctx context.Context, client Client, token string) (Login, error)
	// Certificate names the holder of a certificate that TLS has verified.
	Certificate(ctx context.Context, client Client, leaf *x509.Certificate) (Login, error)
	// Refresh returns the login's principal as it stands now. It fails once the
	// user is deleted or the password changed. It does not look at Expires.
	Refresh(login Login) (Principal, error)
}

// Signatures checks RocketMQ's access keys: a key is a user's name, and its secret the user's password.
type Signatures interface {
	// Signature checks that signature is the HMAC-SHA1 of the parts, joined. It is cheap enough
	// for every request, and its login is the user as it stands. It fails like an Authenticator.
	Signature(ctx context.Context, client Client, user string, signature []byte, parts ...[]byte) (Login, error)
}

// User is a principal that the gateway keeps, without its credentials.
type User struct {
	Name         string    `json:"name"`
	Groups       []string  `json:"groups"`
	AllPermitted bool      `json:"allPermitted"`
	Admin        bool      `json:"admin"`
	Viewer       bool      `json:"viewer"`
	HasPassword  bool      `json:"hasPassword"`
	CreatedAt    time.Time `json:"createdAt"`
}

// UserChange sets the fields that it gives.
type UserChange struct {
	Password     *string   `json:"password,omitempty"`
	Groups       *[]string `json:"groups,omitempty"`
	AllPermitted *bool     `json:"allPermitted,omitempty"`
	Admin        *bool     `json:"admin,omitempty"`
	Viewer       *bool     `json:"viewer,omitempty"`
}

// UserManager keeps the users of all instances. Every error is a *Refusal.
type UserManager interface {
	ListUsers(ctx context.Context, caller *Caller) ([]User, error)
	CreateUser(ctx context.Context, caller *Caller, name string, change UserChange) (User, error)
	UpdateUser(ctx context.Context, caller *Caller, name string, change UserChange) (User, error)
	DeleteUser(ctx context.Context, caller *Caller, name string) error
}
