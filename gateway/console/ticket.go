package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"strings"
)

const (
	ticketCookie = "topicgate_session"
	// A visitor's ticket only ties forms to a browser. A session's also names a stored login.
	visitorPrefix = "v"
	sessionPrefix = "s"
)

var wellFormedTicket = regexp.MustCompile(`^[vs][A-Z2-7]{26,64}$`)

// ticket is the secret in a browser's cookie. It is stored nowhere else, so who reads the store gains no session.
type ticket string

func newTicket(prefix string) ticket { return ticket(prefix + rand.Text()) }

func ticketOf(r *http.Request) ticket {
	if cookie, err := r.Cookie(ticketCookie); err == nil && wellFormedTicket.MatchString(cookie.Value) {
		return ticket(cookie.Value)
	}
	return newTicket(visitorPrefix)
}

func (t ticket) namesSession() bool { return strings.HasPrefix(string(t), sessionPrefix) }

func (t ticket) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(t))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (t ticket) csrf() string { return hex.EncodeToString(t.derive("csrf")) }

func (t ticket) key() string { return "topicgate:console:v1:" + hex.EncodeToString(t.derive("key")) }

func (t ticket) cipher() cipher.AEAD {
	// Neither fails with a key of 32 bytes.
	block, _ := aes.NewCipher(t.derive("seal"))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (t ticket) seal(plain []byte) []byte { return t.cipher().Seal(nil, nil, plain, nil) }

func (t ticket) open(sealed []byte) ([]byte, error) { return t.cipher().Open(nil, nil, sealed, nil) }

// setCookie keeps a cookie until the browser closes if seconds is zero, and removes it if negative.
func (v *visit) setCookie(name, value string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true,
		// Lax lets a link in an alert open a page. No GET changes anything.
		SameSite: http.SameSiteLaxMode,
		// Behind a proxy that ends TLS, only a form's origin tells.
		Secure: v.r.TLS != nil || strings.HasPrefix(v.r.Header.Get("Origin"), "https://"),
	})
}

// issueTicket gives the browser its ticket, unless it has that one.
func (v *visit) issueTicket() {
	if cookie, err := v.r.Cookie(ticketCookie); err != nil || cookie.Value != string(v.ticket) {
		v.setCookie(ticketCookie, string(v.ticket), 0)
	}
}
