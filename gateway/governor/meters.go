package governor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
	"topicgate/internal/wait"
)

const (
	// maxAccounts bounds each scope, at about 600 bytes each. Past it, newcomers with no quota of their own share one.
	maxAccounts = 100_000
	// accountIdle is how long an account outlives the last flow that was handed out on it. The epoch ends every flow far sooner.
	accountIdle = 10 * maxDecisionAge
	tendEvery   = time.Second
	// logPausesEvery is how often the log names one rate of one subject.
	logPausesEvery = time.Minute
)

// meters holds the rates and the traffic of one instance.
type meters struct {
	*Governor
	traffic        gateway.TrafficLog
	pauses, waived *prometheus.CounterVec

	// mu is never taken to spend.
	mu       sync.Mutex
	accounts map[accountKey]*account
	inScope  map[gateway.Scope]int
}

type accountKey struct {
	gateway.Subject
	role gateway.Role
}

// account is one subject's traffic in one direction.
type account struct {
	accountKey
	bytes, messages rate

	// The lock of the meters guards the rest.
	// ratedUnder is one more than the version of the standing that gave the limits.
	ratedUnder uint64
	handedOut  time.Time
}

type rate struct {
	measure gateway.Measure
	meter   gateway.Meter
	limit   atomic.Int64
	// passed is what the traffic history has yet to hear of. Only topics count it.
	passed atomic.Int64
	pauses prometheus.Counter
	// exceeded is set when a spender was told to pause, or would have been.
	exceeded atomic.Bool
	// loggedAt is used by run alone.
	loggedAt time.Time
}

func newMeters(g *Governor) *meters {
	m := &meters{Governor: g, traffic: g.options.Rates.TrafficLog(g.options.Name), accounts: map[accountKey]*account{}, inScope: map[gateway.Scope]int{}}
	m.registerMetrics()
	return m
}

func (g *Governor) rateKey(subject gateway.Subject, measure gateway.Measure) string {
	return g.options.Name + "/" + string(measure) + "/" + string(subject.Scope) + "/" + subject.Name
}

// open returns the accounts of the subjects, with the limits in force.
func (m *meters) open(role gateway.Role, subjects []gateway.Subject) []*account {
	s, now, accounts := m.standing(), time.Now(), make([]*account, len(subjects))
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, subject := range subjects {
		a := m.accounts[accountKey{subject, role}]
		if a == nil {
			a = m.admit(accountKey{subject, role})
		}
		m.rate(a, s)
		accounts[i], a.handedOut = a, now
	}
	return accounts
}

// admit returns an account for a subject that has none. Names that are no topic, which
// a client can make up without end, share the account of the default, as does whoever finds no room.
func (m *meters) admit(key accountKey) *account {
	m.options.Catalog.Read(func(v *catalog.View) {
		_, exists := v.Topic(m.options.Name, key.Name)
		if (key.Scope == gateway.ScopeTopic && !exists || m.inScope[key.Scope] >= maxAccounts) && v.Quota(m.options.Name, key.Subject) == nil {
			key.Name = ""
		}
	})
	if a := m.accounts[key]; a != nil {
		return a
	}
	a := &account{accountKey: key}
	if a.bytes.measure, a.messages.measure = gateway.MeasureConsumeBytes, gateway.MeasureConsumeMessages; key.role == gateway.RoleProducer {
		a.bytes.measure, a.messages.measure = gateway.MeasureProduceBytes, gateway.MeasureProduceMessages
	}
	for _, r := range a.rates() {
		r.meter, r.pauses = m.options.Rates.Meter(m.rateKey(key.Subject, r.measure)), m.pauses.WithLabelValues(string(key.Scope), string(r.measure))
	}
	m.accounts[key] = a
	m.inScope[key.Scope]++
	return a
}

func (a *account) rates() [2]*rate { return [...]*rate{&a.bytes, &a.messages} }

// rate gives an account the limits in force. Any change to them starts a new standing.
func (m *meters) rate(a *account, s *standing) {
	if a.ratedUnder > s.version {
		return
	}
	a.ratedUnder = s.version + 1
	for _, r := range a.rates() {
		var limit int64
		m.options.Catalog.Read(func(v *catalog.View) { limit = s.allowance(v, a.Subject, r.measure).Limit })
		r.setLimit(limit)
	}
}

func (r *rate) setLimit(limit int64) {
	if r.limit.Swap(limit) != limit {
		r.meter.SetRate(limit)
	}
}

func (m *meters) all() []*account {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.accounts))
}

// run tends the accounts until ctx ends.
func (m *meters) run(ctx context.Context) {
	for wait.Sleep(ctx, tendEvery) {
		accounts, s, now := m.all(), m.standing(), time.Now()
		m.logTraffic(accounts)
		for _, a := range accounts {
			m.logPauses(a, now)
			m.tend(a, s, now)
		}
	}
	m.logTraffic(m.all())
}

// tend passes changed limits on to an account, or frees it. One that is in debt stays, or leaving would be a way to clear it.
func (m *meters) tend(a *account, s *standing, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rate(a, s); now.Sub(a.handedOut) < accountIdle || a.owed() > 0 {
		return
	}
	for _, r := range a.rates() {
		r.setLimit(0)
	}
	delete(m.accounts, a.accountKey)
	m.inScope[a.Scope]--
}

func (m *meters) logTraffic(accounts []*account) {
	passed := map[string]gateway.Traffic{}
	for _, a := range accounts {
		if a.bytes.passed.Load() == 0 && a.messages.passed.Load() == 0 {
			continue
		}
		traffic := gateway.Traffic{BytesIn: a.bytes.passed.Swap(0), MessagesIn: a.messages.passed.Swap(0)}
		if a.role == gateway.RoleConsumer {
			traffic = gateway.Traffic{BytesOut: traffic.BytesIn, MessagesOut: traffic.MessagesIn}
		}
		if passed[""] = passed[""].Plus(traffic); a.Name != "" {
			passed[a.Name] = passed[a.Name].Plus(traffic)
		}
	}
	m.traffic.Add(passed)
}

func (m *meters) logPauses(a *account, now time.Time) {
	for _, r := range a.rates() {
		if !r.exceeded.Load() || !r.exceeded.Swap(false) || now.Sub(r.loggedAt) < logPausesEvery {
			continue
		}
		r.loggedAt = now
		message := "a quota slows clients down"
		if m.regime.Load().Observe {
			message = "a quota would slow clients down, but the instance only observes"
		}
		m.options.Logger.Warn(message, "scope", a.Scope, "name", clipped(a.Name), "measure", r.measure, "limit", r.limit.Load())
	}
}
