package auth

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"topicgate/gateway"
)

// converse runs an exchange with franz-go, which also checks the server's signature.
func (f *fixture) converse(t *testing.T, peer sasl.Mechanism, between func()) (*gateway.Login, error) {
	t.Helper()
	exchange := must(f.SCRAM(client, peer.Name()))
	session, message, err := peer.Authenticate(t.Context(), "")
	check(t, err)
	for {
		reply, login, err := exchange.Step(t.Context(), message)
		if err != nil {
			return nil, err
		}
		var done bool
		done, message, err = session.Challenge(reply)
		check(t, err)
		equal(t, login != nil, done)
		if done {
			return login, nil
		}
		if between != nil {
			between()
		}
	}
}

func TestSCRAMWithFranzGo(t *testing.T) {
	f := newFixture(t)
	// SASLprep would change the third password, and refuse the fourth.
	for name, password := range map[string]string{"alice": "pencil", "CN=bob,OU=2C=3D": "a,b=c", "zoë": "pa\u00adss\u2168e\u0301", "用户": "🔑"} {
		f.create(t, name, password)
		for _, peer := range []sasl.Mechanism{
			scram.Auth{User: name, Pass: password}.AsSha256Mechanism(),
			scram.Auth{User: name, Pass: password, Zid: name}.AsSha512Mechanism(),
		} {
			login, err := f.converse(t, peer, nil)
			check(t, err)
			equal(t, must(f.Refresh(*login)), gateway.Principal{Name: name, Groups: []string{}, Method: gateway.LoginPassword})
		}
	}
	_, err := f.SCRAM(client, "SCRAM-SHA-1")
	wantError(t, err, "SCRAM-SHA-1")
}

func TestSCRAMFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.create(t, "alice", "pencil")
		must(f.CreateUser(t.Context(), admin, "robot", gateway.UserChange{}))
		for reason, credentials := range map[string]scram.Auth{
			"wrong password":   {User: "alice", Pass: "pen"},
			"no such user":     {User: "nobody", Pass: "pencil"},
			"has no password":  {User: "robot", Pass: "pencil"},
			"authorization id": {User: "alice", Pass: "pencil", Zid: "robot"},
			"delegation":       {User: "alice", Pass: "pencil", IsToken: true},
		} {
			_, err := f.converse(t, credentials.AsSha256Mechanism(), nil)
			equal(t, f.wantFailure(t, err, reason).Resource.Name, credentials.User)
		}
		_, err := f.converse(t, scram.Auth{User: "alice", Pass: "pencil"}.AsSha512Mechanism(), func() {
			must(f.UpdateUser(t.Context(), admin, "alice", gateway.UserChange{Password: new("other")}))
		})
		f.wantFailure(t, err, "changed during")
		for _, message := range []string{
			"", "p=tls-unique,,n=alice,r=x", "n,,m=x,n=alice,r=x", "n,,n=a=b,r=x", "n,,n=,r=x", "n,,n=alice,r=", "n,,n=alice,r=x,junk",
			"n,,n=\xff,r=x", "n,,n=alice,r=" + strings.Repeat("x", maxSCRAMBytes),
		} {
			exchange := must(f.SCRAM(client, gateway.MechanismSCRAMSHA256))
			_, _, err := exchange.Step(t.Context(), []byte(message))
			f.wantFailure(t, err, "SCRAM")
			_, _, err = exchange.Step(t.Context(), []byte("n,,n=alice,r=x"))
			f.wantFailure(t, err, "is over")
		}
	})
}

func TestSCRAMFinalMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.create(t, "alice", "pencil")
		// Each message carries a correct proof, so only the named check can refuse it.
		for _, c := range []struct{ header, final, reason string }{
			{"n,,", "c=biws,r=NONCE", ""},
			{"n,,", "c=biws,r=mineNONCE", ""},
			{"y,,", "c=eSws,r=NONCE,x=y", ""},
			{"n,,", "c=biws,r=otherNONCE", "nonce is wrong"},
			{"n,,", "c=biws,r=mine", "nonce is wrong"},
			{"y,,", "c=biws,r=NONCE", "header changed"},
		} {
			const bare = "n=alice,r=mine,tokenauth=false,unknown=ignored"
			exchange := must(f.SCRAM(client, gateway.MechanismSCRAMSHA256))
			challenge, _, err := exchange.Step(t.Context(), []byte(c.header+bare))
			check(t, err)
			fields := strings.Split(string(challenge), ",")
			salt := must(base64.StdEncoding.DecodeString(fields[1][2:]))
			final, m := strings.Replace(c.final, "NONCE", fields[0][2:], 1), mechanisms[gateway.MechanismSCRAMSHA256]
			key := m.mac(must(pbkdf2.Key(sha256.New, "pencil", salt, 8192, 32)), "Client Key")
			subtle.XORBytes(key, key, m.mac(m.sum(key), bare+","+string(challenge)+","+final))
			message := []byte(final + ",p=" + base64.StdEncoding.EncodeToString(key))
			_, login, err := exchange.Step(t.Context(), message)
			if c.reason != "" {
				f.wantFailure(t, err, c.reason)
				continue
			}
			check(t, err)
			equal(t, login.Principal.Name, "alice")

			replay := must(f.SCRAM(client, gateway.MechanismSCRAMSHA256))
			_, _, err = replay.Step(t.Context(), []byte(c.header+bare))
			check(t, err)
			_, _, err = replay.Step(t.Context(), message)
			f.wantFailure(t, err, "nonce is wrong")
		}
	})
}

func TestUnknownUsersGetStableSalts(t *testing.T) {
	f := newFixture(t)
	replica := f.replica(t)
	f.create(t, "alice", "pencil")
	salt := func(f *fixture, mechanism, name string) string {
		reply, _, err := must(f.SCRAM(client, mechanism)).Step(t.Context(), []byte("n,,n="+name+",r=x"))
		check(t, err)
		return string(reply[bytes.IndexByte(reply, ','):])
	}
	fake := salt(f, gateway.MechanismSCRAMSHA256, "nobody")
	equal(t, salt(replica, gateway.MechanismSCRAMSHA256, "nobody"), fake)
	equal(t, len(fake), len(salt(f, gateway.MechanismSCRAMSHA256, "alice")))
	for _, other := range []string{salt(f, gateway.MechanismSCRAMSHA512, "nobody"), salt(f, gateway.MechanismSCRAMSHA256, "nobody2"), salt(newFixture(t), gateway.MechanismSCRAMSHA256, "nobody")} {
		equal(t, other == fake, false)
	}
}
