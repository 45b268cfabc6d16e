package console

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"topicgate/gateway"
	"topicgate/gateway/admin"
	"topicgate/gateway/auth"
	"topicgate/gateway/catalog"
	"topicgate/gateway/decisionlog"
	"topicgate/gateway/governor"
	"topicgate/policies"
	"topicgate/quota"
)

const (
	// hostile breaks out of an element, an attribute in either quotes, a URL and a spreadsheet's cell.
	hostile  = `=1+1"'></textarea></title><x-injected onx=1>&amp;#?`
	password = "correct horse"
	orders   = "/instances/orders"
)

var (
	quiet     = slog.New(slog.DiscardHandler)
	root      = &gateway.Caller{Principal: gateway.Principal{Name: "root", Method: gateway.LoginPassword, Admin: true}, Origin: gateway.OriginAPI}
	protocols = [][2]string{{"orders", "kafka"}, {"events", "pulsar"}, {"billing", "rocketmq"}}
	engine    = sync.OnceValues(func() (*policies.Engine, error) {
		var options policies.Options
		for _, p := range protocols {
			options.Instances = append(options.Instances, policies.Instance{Name: p[0], Protocol: p[1]})
		}
		return policies.New(context.Background(), options)
	})
)

// site is a whole gateway but for its adapters: the real policy, governors, users and admin handler.
type site struct {
	testing.TB
	governors map[string]*governor.Governor
	orders    *governor.Governor
	backends  map[string]*backend
	identity  *auth.Service
	state     *catalog.Catalog
	options   Options

	mu     sync.Mutex
	events []gateway.Event
}

// newSite takes the topics that each backend has from the start.
func newSite(tb testing.TB, found ...gateway.BackendTopic) *site {
	s := &site{TB: tb, governors: map[string]*governor.Governor{}, backends: map[string]*backend{}}
	policy, err := engine()
	s.ok(err)
	state, err := catalog.Open(tb.Context(), catalog.NewMemoryStore(), catalog.Options{Logger: quiet})
	s.ok(err)
	s.state = state
	log := decisionlog.New(decisionlog.Options{})
	auditor := gateway.Auditors{s, log}
	s.identity, err = auth.New(auth.Options{Catalog: state, Policy: policy, Auditor: auditor, Logger: quiet})
	s.ok(err)
	s.options = Options{
		Users: s.identity, Auditor: auditor, Logger: quiet,
		Decisions: &decisionlog.Reader{Log: log, Instances: map[string]decisionlog.Instance{}},
	}
	var running sync.WaitGroup
	ctx := tb.Context()
	tb.Cleanup(running.Wait)
	running.Go(func() { state.Run(ctx) })
	running.Go(func() { log.Run(ctx) })
	for _, p := range protocols {
		name := p[0]
		s.backends[name] = &backend{topics: map[string]gateway.BackendTopic{}}
		for _, topic := range found {
			s.backends[name].topics[topic.Name] = topic
		}
		g := governor.New(governor.Options{
			Spec: governor.Spec{
				Name: name, Protocol: p[1], Logins: gateway.LoginsGateway, ReconcileEvery: time.Hour, MaxStale: time.Hour,
				Settings: gateway.Settings{ClientCreate: true, Limits: gateway.Limits{Topics: 100}}, Ceiling: gateway.Limits{Topics: 200},
			},
			Backend: s.backends[name], Policy: policy, Catalog: state, Rates: quota.NewLocal(), Roster: quota.NewLocalRoster(), Auditor: auditor, Logger: quiet,
		})
		running.Go(func() { g.Run(ctx) })
		s.eventually(func() bool { return g.State().Status == gateway.StatusRunning })
		s.governors[name], s.options.Decisions.Instances[name], s.options.Instances = g, g, append(s.options.Instances, g)
	}
	s.orders = s.governors["orders"]
	return s
}

// replica returns an admin listener's handler. Each has sessions of its own, unless they share a Redis.
func (s *site) replica(login bool, store redis.UniversalClient) http.Handler {
	return admin.New(admin.Options{
		Instances: s.options.Instances, Users: s.identity, Authenticator: s.identity, RequireLogin: login,
		BreakGlass: admin.BreakGlass{User: "rescue", Password: password}, Auditor: s,
		Console: func(door admin.Door) http.Handler {
			options := s.options
			options.Door, options.Redis = door, store
			return New(options)
		},
	})
}

// local returns the admin who needs no login on loopback.
func (s *site) local() *browser { return s.browser(s.replica(false, nil)) }

func (s *site) Audit(event gateway.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
}

func (s *site) audited() []gateway.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

func (s *site) addUser(name string, change gateway.UserChange) {
	s.Helper()
	change.Password = new(password)
	_, err := s.identity.CreateUser(s.Context(), root, name, change)
	s.ok(err)
}

func (s *site) addTopic(request gateway.CreateRequest) {
	s.Helper()
	_, err := s.orders.CreateTopic(s.Context(), root, request)
	s.ok(err)
}

func (s *site) topic(instance, name string) gateway.Topic {
	s.Helper()
	detail, err := s.governors[instance].DescribeTopic(s.Context(), root, name)
	s.ok(err)
	return detail.Topic
}

func (s *site) topicNames() (names []string) {
	s.Helper()
	topics, err := s.orders.ListTopics(s.Context(), root)
	s.ok(err)
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	return names
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) eventually(condition func() bool) {
	s.Helper()
	for giveUp := time.Now().Add(time.Minute); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			s.Fatal("the condition never held")
		}
	}
}
