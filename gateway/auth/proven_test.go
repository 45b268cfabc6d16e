package auth

import (
	"testing"

	"topicgate/gateway"
)

func TestAProvenPasswordOpensOnlyItsOwnCredential(t *testing.T) {
	accountOf := func(password string) account {
		credential, err := mechanisms[gateway.MechanismSCRAMSHA256].derive(password, []byte("salt"), 2)
		if err != nil {
			t.Fatal(err)
		}
		return account{credential: credential}
	}
	p, before, after := &proven{secret: []byte("own")}, accountOf("first"), accountOf("second")
	for i, try := range []struct {
		account  account
		password string
		right    bool
	}{
		{before, "first", true}, {before, "first", true}, {before, "second", false},
		{after, "first", false}, {after, "second", true}, {account{}, "", false},
	} {
		if err := p.check(try.account, try.password); (err == nil) != try.right {
			t.Errorf("try %d: got %v", i, err)
		}
	}
}
