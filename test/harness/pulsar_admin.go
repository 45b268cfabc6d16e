package harness

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// PulsarAdmin calls a broker's admin API, around the gateway.
type PulsarAdmin struct{ URL, Token string }

// TopicPath returns a full topic name as the admin API spells it.
func TopicPath(topic string) string { return strings.Replace(topic, "://", "/", 1) }

// Call sends a JSON body, if there is one, and returns the answer. Any status but success is an error.
func (a PulsarAdmin) Call(method, path, body string) (string, error) {
	request, err := http.NewRequest(method, a.URL+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	// Brokers differ only in their ports, so redirects keep this header.
	request.Header.Set("Authorization", "Bearer "+a.Token)
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %.500s", method, path, response.Status, answer)
	}
	return string(answer), err
}

// Must is Call for a call that must succeed.
func (a PulsarAdmin) Must(t testing.TB, method, path, body string) string {
	t.Helper()
	answer, err := a.Call(method, path, body)
	Check(t, err)
	return answer
}

// Get decodes a document. It asks again after a failure, as while a topic moves.
func (a PulsarAdmin) Get(t testing.TB, path string, into any) {
	t.Helper()
	Eventually(t, func() error {
		answer, err := a.Call(http.MethodGet, path, "")
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(answer), into)
	})
}

// Owner returns the address of the broker that has a topic or partition.
func (a PulsarAdmin) Owner(t testing.TB, topic string) string {
	t.Helper()
	var found struct{ BrokerURL string }
	a.Get(t, "/lookup/v2/topic/"+TopicPath(topic), &found)
	return strings.TrimPrefix(found.BrokerURL, "pulsar://")
}

// Topics returns, in order, the topics and partitions of a namespace whose names hold the part.
func (a PulsarAdmin) Topics(t testing.TB, namespace, part string) []string {
	t.Helper()
	var all []string
	for _, path := range []string{"/persistent/%s", "/persistent/%s/partitioned", "/non-persistent/%s", "/non-persistent/%s/partitioned"} {
		var names []string
		a.Get(t, "/admin/v2"+fmt.Sprintf(path, namespace), &names)
		all = append(all, names...)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(name string) bool { return !strings.Contains(name, part) })
}

// TokenClaims are those of a JWT.
type TokenClaims struct {
	Subject  string `json:"sub"`
	Expires  int64  `json:"exp"`
	Issuer   string `json:"iss,omitempty"`
	Audience string `json:"aud,omitempty"`
}

// HMACToken returns a JWT signed with HS256.
func HMACToken(secret string, claims TokenClaims) string {
	encode := base64.RawURLEncoding.EncodeToString
	payload, _ := json.Marshal(claims) // strings and numbers cannot fail
	signed := encode([]byte(`{"alg":"HS256"}`)) + "." + encode(payload)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(signed))
	return signed + "." + encode(mac.Sum(nil))
}
