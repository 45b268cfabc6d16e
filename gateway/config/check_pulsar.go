package config

import (
	"net/url"
	"strings"

	"topicgate/gateway"
)

func (c *checker) pulsarBackend(at keyPath, backend *Backend) {
	c.forbid(at, onlyRocketMQ, "proxies")
	switch {
	case c.isSpoiled(at.at("managed")):
	case backend.Managed:
		c.forbid(at, notWhenManaged, "adminURL")
	default:
		c.serviceURLs(at, backend)
		c.adminURL(at.at("adminURL"), backend)
		c.tokenLogin(at.at("login"), backend.Login)
	}
}

// serviceURLs turns the addresses that are Pulsar URLs into HOST:PORT, and their scheme into TLS.
func (c *checker) serviceURLs(path keyPath, backend *Backend) {
	ports, plain := map[string]int{"pulsar": 6650, "pulsar+ssl": 6651}, -1
	for i, text := range backend.Addresses {
		scheme, rest, isURL := strings.Cut(strings.TrimSpace(text), "://")
		if !isURL {
			continue
		}
		if scheme = strings.ToLower(scheme); ports[scheme] == 0 || strings.ContainsAny(rest, "@?,") {
			c.fail(path.at("addresses", i), "expected one HOST:PORT, pulsar://HOST:PORT or pulsar+ssl://HOST:PORT")
			continue
		}
		broker, err := parseAddress(strings.TrimSuffix(rest, "/"), ports[scheme])
		if err != nil {
			c.fail(path.at("addresses", i), "%v", err)
			continue
		}
		if backend.Addresses[i] = broker.String(); scheme == "pulsar" {
			plain = i
		} else if backend.TLS == nil {
			backend.TLS = &BackendTLS{}
		}
	}
	if plain >= 0 && backend.TLS != nil {
		c.fail(path.at("addresses", plain), "pulsar:// is without TLS, but the backend has tls or a pulsar+ssl:// address")
	}
}

// adminURL never quotes the URL, which may hold a password.
func (c *checker) adminURL(path keyPath, backend *Backend) {
	switch u, err := url.Parse(backend.AdminURL); {
	case backend.AdminURL == "":
		c.fail(path, "is required, unless the backend has managed: true")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || !isHost(u.Hostname()) || strings.ContainsAny(backend.AdminURL, "?#"):
		c.fail(path, "expected an http:// or https:// URL, such as http://pulsar.example.com:8080")
	case u.User != nil:
		c.fail(path, "may not hold credentials: give a token under backend.login")
	default:
		backend.AdminURL = strings.TrimRight(u.String(), "/")
		if u.Port() == "" {
			return
		}
		server, err := parseAddress(u.Host, 0)
		if err != nil {
			c.fail(path, "%v", err)
			return
		}
		c.claims = append(c.claims, claim{address: server, path: path, dialed: true})
	}
}

func (c *checker) tokenLogin(path keyPath, login *BackendLogin) {
	if login == nil {
		return
	}
	if c.has(path.at("mechanism")) && login.Mechanism != gateway.MechanismOAuthBearer && login.Mechanism != "token" {
		c.fail(path.at("mechanism"), "a pulsar backend takes only a token: leave the mechanism out")
		return
	}
	login.Mechanism = gateway.MechanismOAuthBearer
	c.forbid(path, "is not used by a pulsar backend, which takes only a token", "user", "password")
}
