package redisstore_test

import (
	"os"
	"strings"
	"testing"

	"topicgate/gateway/catalog"
	"topicgate/gateway/catalog/internal/storetest"
	"topicgate/gateway/catalog/redisstore"
	"topicgate/internal/redistest"
)

func securedStore(t *testing.T, url string, security *redistest.Security, change func(*redisstore.Address)) *redisstore.Store {
	address, err := redisstore.ParseURL(url)
	must(t, err)
	address.TLS = security.TLS
	address.Login = redisstore.Login{User: redistest.User, Password: redistest.Password}
	address.SentinelLogin = redisstore.Login{User: redistest.SentinelUser, Password: redistest.SentinelPassword}
	change(address)
	client := address.NewClient()
	t.Cleanup(func() { client.Close() })
	return redisstore.New(client)
}

func TestContractOnEachTopologyWithTLSAndAnACLUser(t *testing.T) {
	for name, start := range map[string]func(*testing.T, *redistest.Security) (url string, flush func()){
		"single": func(t *testing.T, security *redistest.Security) (string, func()) {
			server := redistest.NewSecured(t, security)
			return server.URL(), server.RestartEmpty
		},
		"sentinel": func(t *testing.T, security *redistest.Security) (string, func()) {
			group := redistest.NewSentinel(t, security)
			return group.URL, group.Flush
		},
		"cluster": func(t *testing.T, security *redistest.Security) (string, func()) {
			group := redistest.NewCluster(t, security)
			return group.URL, group.Flush
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			security := redistest.NewSecurity(t)
			url, flush := start(t, security)
			storetest.Run(t, func(t *testing.T) catalog.Store {
				flush()
				return securedStore(t, url, security, func(*redisstore.Address) {})
			})
			risks, err := securedStore(t, url, security, func(*redisstore.Address) {}).Risks(t.Context())
			if err != nil || len(risks) != 1 || !strings.Contains(risks[0], "Redis keeps nothing on disk") {
				t.Errorf("got the risks %q, %v", risks, err)
			}
			for want, spoil := range map[string]func(*redisstore.Address){
				"WRONGPASS":   func(a *redisstore.Address) { a.Login.Password = "another" },
				"certificate": func(a *redisstore.Address) { a.TLS = redistest.NewSecurity(t).TLS },
			} {
				if _, _, err := securedStore(t, url, security, spoil).Load(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want an error that says %s", err, want)
				}
			}
		})
	}
}

func TestRisksOfAServersSettings(t *testing.T) {
	for args, want := range map[string]string{
		"--appendonly yes": "",
		"--save 60 1":      "only snapshots",
		"--user default on nopass ~* +@all -config":                       "may keep nothing",
		"--appendonly yes --maxmemory 1gb --maxmemory-policy allkeys-lru": "may evict",
	} {
		risks, err := redisstore.New(redistest.New(t, strings.Fields(args)...).Client()).Risks(t.Context())
		if got := strings.Join(risks, "\n"); err != nil || !strings.Contains(got, want) || len(risks) != min(len(want), 1) {
			t.Errorf("with %s: got %q, %v", args, got, err)
		}
	}
}

func TestTheManualGivesTheACLRulesThatAreTested(t *testing.T) {
	page, err := os.ReadFile("../../../docs/state.md")
	must(t, err)
	for _, rules := range []string{redistest.Rules, redistest.SentinelRules} {
		if !strings.Contains(string(page), rules) {
			t.Errorf("state.md lacks %s", rules)
		}
	}
}
