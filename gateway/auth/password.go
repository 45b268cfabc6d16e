package auth

import (
	"context"
	"crypto/hmac"
	"sync"
	"time"

	"topicgate/gateway"
)

// Password checks a password that was sent as it is.
func (s *Service) Password(ctx context.Context, client gateway.Client, user, password string) (gateway.Login, error) {
	try := attempt{client: client, method: gateway.LoginPassword, name: user, started: time.Now()}
	err := checkName(user)
	if err == nil {
		err = checkPassword(password)
	}
	if err != nil {
		return gateway.Login{}, s.fail(ctx, try, err)
	}
	verify := func(a account) error {
		// Even a known password waits its turn, or a quick answer would let guesses skip the queue.
		return s.throttle.hash(ctx, client.Address, func() error { return s.proven.check(a, password) })
	}
	known := s.account(user, gateway.MechanismSCRAMSHA256)
	if err = verify(known); err != nil {
		// The user, or just the password, may be new on another replica.
		s.catchUp.wait(ctx)
		if latest := s.account(user, gateway.MechanismSCRAMSHA256); latest.user.Stamp != known.user.Stamp {
			known, err = latest, verify(latest)
		}
	}
	if err != nil {
		return gateway.Login{}, s.fail(ctx, try, err)
	}
	return s.admitAccount(ctx, try, known)
}

// maxProven bounds the passwords that are remembered. Past it, all are forgotten.
const maxProven = 10_000

// proven spares a client the slow hash on each of its connections after the first. A wrong password always takes it.
type proven struct {
	// secret is this process's own.
	secret []byte

	mu sync.Mutex
	// digests are of passwords that matched, by the stored key that they matched.
	digests map[string][]byte
}

func (p *proven) check(a account, password string) error {
	m, key := mechanisms[gateway.MechanismSCRAMSHA256], string(a.credential.StoredKey)
	digest := m.mac(p.secret, string(a.credential.Salt)+password)
	p.mu.Lock()
	known := p.digests[key]
	p.mu.Unlock()
	if hmac.Equal(known, digest) {
		return a.match(a.credential.StoredKey)
	}
	derived, err := m.derive(password, a.credential.Salt, a.credential.Iterations)
	if err == nil {
		err = a.match(derived.StoredKey)
	}
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.digests == nil || len(p.digests) >= maxProven {
		p.digests = map[string][]byte{}
	}
	p.digests[key] = digest
	return nil
}
