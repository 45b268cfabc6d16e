package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

const (
	// Kafka's clients accept 4,096 to 16,384 iterations.
	iterations = 8192
	saltBytes  = sha256.Size
)

var (
	errWrongPassword = errors.New("wrong password")

	mechanisms = map[string]mechanism{gateway.MechanismSCRAMSHA256: sha256.New, gateway.MechanismSCRAMSHA512: sha512.New}
)

// mechanism is the hash of a SCRAM mechanism.
type mechanism func() hash.Hash

func (m mechanism) mac(key []byte, text string) []byte {
	h := hmac.New(m, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

func (m mechanism) sum(data []byte) []byte {
	h := m()
	h.Write(data)
	return h.Sum(nil)
}

// derive takes the password's bytes as they are: Kafka and its clients apply no SASLprep.
func (m mechanism) derive(password string, salt []byte, iterations int) (catalog.SCRAMCredential, error) {
	salted, err := pbkdf2.Key(m, password, salt, iterations, m().Size())
	if err != nil {
		return catalog.SCRAMCredential{}, fmt.Errorf("hash password: %w", err)
	}
	return catalog.SCRAMCredential{
		Salt: salt, Iterations: iterations,
		StoredKey: m.sum(m.mac(salted, "Client Key")), ServerKey: m.mac(salted, "Server Key"),
	}, nil
}

func newCredentials(password string) (map[string]catalog.SCRAMCredential, error) {
	credentials := make(map[string]catalog.SCRAMCredential, len(mechanisms))
	for name, m := range mechanisms {
		salt := make([]byte, saltBytes)
		_, _ = rand.Read(salt) // never fails
		credential, err := m.derive(password, salt, iterations)
		if err != nil {
			return nil, err
		}
		credentials[name] = credential
	}
	return credentials, nil
}

// account is what a password is checked against.
type account struct {
	user       catalog.User
	credential catalog.SCRAMCredential
	// unusable says why the credential is a decoy, which goes through the same steps and never matches.
	unusable error
}

func (s *Service) account(name, mechanismName string) account {
	var a account
	var found bool
	var storeID string
	s.catalog.Read(func(view *catalog.View) {
		a.user, found = view.User(name)
		storeID = view.StoreID()
	})
	a.credential = catalog.SCRAMCredential{
		Salt:       mechanisms[gateway.MechanismSCRAMSHA256].mac([]byte(storeID), "decoy salt,"+mechanismName+","+name),
		Iterations: iterations,
		StoredKey:  make([]byte, mechanisms[mechanismName]().Size()),
	}
	if credential, ok := a.user.Credentials[mechanismName]; ok {
		a.credential = credential
	} else if found {
		a.unusable = errors.New("the user has no password")
	} else {
		a.unusable = errors.New("no such user")
	}
	return a
}

// match compares a stored key that was computed from what the client sent.
func (a account) match(storedKey []byte) error {
	if !hmac.Equal(storedKey, a.credential.StoredKey) && a.unusable == nil {
		return errWrongPassword
	}
	return a.unusable
}
