// Package auth checks passwords, tokens and certificates for every protocol,
// and manages the users that the gateway keeps.
package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
	"topicgate/internal/wait"
)

// Options are the parts of a Service. Catalog, Policy and Auditor are required.
type Options struct {
	Catalog *catalog.Catalog
	Policy  gateway.Policy
	Auditor gateway.Auditor
	Issuers []Issuer
	Logger  *slog.Logger
	// Signatures also keeps a signing key with each new password. It is a fast hash, so only RocketMQ should ask for it.
	Signatures bool
}

// Service checks logins and manages users. It is safe for concurrent use, and needs no closing.
type Service struct {
	catalog    *catalog.Catalog
	policy     gateway.Policy
	auditor    gateway.Auditor
	verifiers  []*verifier
	throttle   *throttle
	proven     *proven
	catchUp    *catchUp
	maxUsers   int
	signatures bool
}

var (
	_ gateway.Authenticator = (*Service)(nil)
	_ gateway.Signatures    = (*Service)(nil)
	_ gateway.UserManager   = (*Service)(nil)
)

// New reads the issuers' files. It does no network I/O.
func New(options Options) (*Service, error) {
	if options.Catalog == nil || options.Policy == nil || options.Auditor == nil {
		return nil, errors.New("logins need a catalog, a policy and an auditor")
	}
	s := &Service{
		catalog: options.Catalog, policy: options.Policy, auditor: options.Auditor,
		throttle: newThrottle(), proven: &proven{secret: []byte(rand.Text())}, maxUsers: maxUsers, signatures: options.Signatures,
		catchUp: &catchUp{catalog: options.Catalog, turn: make(chan struct{}, 1)},
	}
	for _, issuer := range options.Issuers {
		v, err := newVerifier(issuer, cmp.Or(options.Logger, slog.Default()))
		if err != nil {
			return nil, fmt.Errorf("set up token issuer %q: %w", issuer.Issuer, err)
		}
		s.verifiers = append(s.verifiers, v)
	}
	return s, nil
}

// attempt is a login that is not yet settled.
type attempt struct {
	client  gateway.Client
	method  gateway.LoginMethod
	name    string // as claimed
	started time.Time
}

// fail audits and slows a failed login. The delay runs from the attempt's
// start, so that it covers the time which the checks took.
func (s *Service) fail(ctx context.Context, try attempt, reason error) error {
	name := clip(try.name)
	s.auditor.Audit(gateway.Event{
		Caller: gateway.Caller{
			Principal: gateway.Principal{Name: name, Groups: []string{}, Method: try.method},
			Client:    try.client,
		},
		Action:   "login",
		Resource: gateway.Resource{Type: gateway.ResourceUser, Name: name},
		Refusal:  gateway.Refuse(gateway.CauseNotAuthorized, "login", "%s", clip(reason.Error())),
	})
	wait.Sleep(ctx, time.Until(try.started.Add(s.throttle.penalty(try.client.Address))))
	return gateway.ErrLoginFailed
}
