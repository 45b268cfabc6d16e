package kafka

import (
	"fmt"
	"time"

	"topicgate/gateway"
)

// refusalDelay is what the Authenticator takes over a first failure.
const refusalDelay = 200 * time.Millisecond

// refusedLogin is a login that the adapter itself turns down, and so must audit and slow.
type refusedLogin struct {
	// name is empty when the message was too malformed to claim one.
	name string
	err  error
}

func (r *refusedLogin) Error() string { return r.err.Error() }
func (r *refusedLogin) Unwrap() error { return r.err }

// auditLogin records a failed login that the Authenticator has not.
func (c *conn) auditLogin(claimed string, reason error) {
	principal := gateway.Principal{Name: fmt.Sprintf("%.200s", claimed), Groups: []string{}, Method: gateway.LoginPassword}
	if c.server.options.Logins == gateway.LoginsPassthrough {
		principal.Method = gateway.LoginPassthrough
	} else if c.login.mechanism == gateway.MechanismOAuthBearer {
		principal.Method = gateway.LoginToken
	}
	caller := gateway.Caller{Principal: principal, Client: c.session.client, Origin: gateway.OriginClient}
	c.server.options.Auditor.Audit(gateway.RefusedLogin(c.server.options.Instance, caller, principal.Name, reason))
}
