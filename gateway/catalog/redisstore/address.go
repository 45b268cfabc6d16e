package redisstore

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// slotsEvery bounds how long a cluster's failover goes unnoticed when the old master is silent, not gone.
const slotsEvery = 2 * time.Second

// severalHosts splits off the hosts by hand, since a list of them is no URL's authority.
var severalHosts = regexp.MustCompile(`^(rediss?)\+(sentinel|cluster)://([^/?#]*@)?([^/?#]*)(.*)$`)

// Login is an ACL user. Without a name it is Redis's default user.
type Login struct{ User, Password string }

// Address says how to reach one Redis: a single server, a master behind Sentinels, or a Cluster.
type Address struct {
	// TLS is nil unless the URL asks for it. It serves Sentinels and every node alike.
	TLS *tls.Config
	// Login is that of the URL.
	Login, SentinelLogin Login

	single *redis.Options
	hosts  []string
	// master is the name that the Sentinels know it by.
	master string
}

// ParseURL reads one of these, with rediss for TLS. Its errors never quote a password.
//
//	redis://USER:PASSWORD@HOST:PORT/DB
//	redis+sentinel://USER:PASSWORD@HOST:PORT,HOST:PORT/MASTER/DB
//	redis+cluster://USER:PASSWORD@HOST:PORT,HOST:PORT
func ParseURL(text string) (*Address, error) {
	_, rest, _ := strings.Cut(text, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 && rest[0] != '/' && strings.Contains(rest[end:], "@") && !strings.HasPrefix(text, "unix:") {
		return nil, errors.New("not a valid URL: percent-encode any / ? or # in the password")
	}
	a := &Address{}
	if parts := severalHosts.FindStringSubmatch(text); parts != nil {
		database, err := a.readTopology(parts[2], parts[4], parts[5])
		if err != nil {
			return nil, err
		}
		text = parts[1] + "://" + parts[3] + "localhost/" + database
	} else if scheme, _, _ := strings.Cut(text, "://"); !slices.Contains([]string{"redis", "rediss", "unix"}, scheme) {
		return nil, errors.New("the scheme must be redis, redis+sentinel or redis+cluster, each also with rediss for TLS, or unix")
	}
	var err error
	if a.single, err = redis.ParseURL(text); err != nil {
		if _, quotesURL := errors.AsType[*url.Error](err); quotesURL {
			err = errors.New("not a valid URL")
		}
		return nil, err
	}
	a.Login = Login{a.single.Username, a.single.Password}
	if a.TLS = a.single.TLSConfig; a.TLS != nil {
		a.TLS.ServerName = "" // each node is verified under the name that it is dialed by
	}
	return a, nil
}

func (a *Address) readTopology(kind, hosts, path string) (database string, err error) {
	if strings.ContainsAny(path, "?#") {
		return "", fmt.Errorf("a %s URL takes no options", kind)
	}
	path, defaultPort := strings.Trim(path, "/"), "6379"
	if kind == "sentinel" {
		path, database, _ = strings.Cut(path, "/")
		if a.master, _ = url.PathUnescape(path); a.master == "" {
			return "", errors.New("name the master, as in redis+sentinel://HOST:26379,HOST:26379/MASTER")
		}
		defaultPort = "26379"
	} else if path != "" && path != "0" {
		return "", errors.New("a cluster has only database 0")
	}
	for i, host := range strings.Split(hosts, ",") {
		u, err := url.Parse("redis://" + host)
		if err != nil || u.Hostname() == "" {
			return "", fmt.Errorf("host %d of the list is not HOST or HOST:PORT", i+1)
		}
		port := cmp.Or(u.Port(), defaultPort)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return "", fmt.Errorf("host %d of the list has no port from 1 to 65535", i+1)
		}
		a.hosts = append(a.hosts, net.JoinHostPort(u.Hostname(), port))
	}
	return database, nil
}

// HasSentinels reports whether the master is found through Sentinels.
func (a *Address) HasSentinels() bool { return a.master != "" }

// Name tells one Redis from another. It holds no secret, and outlasts a failover.
func (a *Address) Name() string {
	switch {
	case a.HasSentinels():
		return fmt.Sprintf("sentinel %s/%d", a.master, a.single.DB)
	case a.hosts != nil:
		return "cluster " + slices.Min(a.hosts)
	default:
		return fmt.Sprintf("%s/%d", a.single.Addr, a.single.DB)
	}
}

// NewClient returns a client that talks only to masters, and keeps to the deadlines of its calls. It dials when it is first used.
func (a *Address) NewClient() redis.UniversalClient {
	switch {
	case a.HasSentinels():
		return redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: a.master, SentinelAddrs: slices.Clone(a.hosts), SentinelUsername: a.SentinelLogin.User, SentinelPassword: a.SentinelLogin.Password,
			Username: a.Login.User, Password: a.Login.Password, DB: a.single.DB, TLSConfig: a.TLS, ContextTimeoutEnabled: true,
		})
	case a.hosts != nil:
		return redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: slices.Clone(a.hosts), ClusterStateReloadInterval: slotsEvery,
			Username: a.Login.User, Password: a.Login.Password, TLSConfig: a.TLS, ContextTimeoutEnabled: true,
		})
	default:
		options := *a.single
		options.Username, options.Password, options.TLSConfig, options.ContextTimeoutEnabled = a.Login.User, a.Login.Password, a.TLS, true
		return redis.NewClient(&options)
	}
}
