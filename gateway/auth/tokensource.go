package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"topicgate/internal/files"
)

const (
	// assumedLifetime is for a token that does not say when it expires.
	assumedLifetime = 2 * time.Minute
	renewalPause    = time.Second
)

// TokenOptions says where the gateway's own token comes from. It has exactly
// one of Token, TokenFile and TokenURL.
type TokenOptions struct {
	Token string
	// TokenFile is read on each use.
	TokenFile string
	// TokenURL is an OAuth endpoint for the client credentials grant: https, or http on loopback.
	TokenURL, ClientID, ClientSecret string
	Scopes                           []string
}

// TokenSource returns a function, safe for concurrent use, that gives the token
// for a login to a backend. It does no network I/O itself.
func TokenSource(options TokenOptions) (func(context.Context) (string, error), error) {
	static, file, remote := options.Token != "", options.TokenFile != "", options.TokenURL != ""
	if !remote && (options.ClientID != "" || options.ClientSecret != "" || len(options.Scopes) > 0) {
		return nil, errors.New("a client id, client secret and scopes need a token URL")
	}
	var source func(context.Context) (string, error)
	switch {
	case static && !file && !remote:
		source = func(context.Context) (string, error) { return cleanToken(options.Token) }
	case file && !static && !remote:
		source = func(context.Context) (string, error) { return readToken(options.TokenFile) }
	case remote && !static && !file:
		grant, err := newGrant(options)
		if err != nil {
			return nil, err
		}
		return grant.get, nil
	default:
		return nil, errors.New("give exactly one of a token, a token file and a token URL")
	}
	if _, err := source(context.Background()); err != nil {
		return nil, err
	}
	return source, nil
}

func readToken(path string) (token string, err error) {
	data, err := files.Read(path, maxDocumentBytes)
	if err == nil {
		token, err = cleanToken(string(data))
	}
	if err != nil {
		return "", fmt.Errorf("read token file %s: %w", path, err)
	}
	return token, nil
}

// cleanToken refuses what could break out of a SASL message or an HTTP header.
func cleanToken(token string) (string, error) {
	token = strings.TrimSpace(token)
	if token == "" || len(token) > maxTokenBytes || !visibleASCII(token) {
		return "", fmt.Errorf("a token has 1 to %d visible ASCII characters", maxTokenBytes)
	}
	return token, nil
}

func visibleASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// grant caches the token of an OAuth client.
type grant struct {
	config   clientcredentials.Config
	endpoint string // without any password
	client   *http.Client

	turn           chan struct{} // guards the rest
	token          string
	renew, expires time.Time
	failure        error
}

func newGrant(options TokenOptions) (*grant, error) {
	endpoint, err := parseEndpoint(options.TokenURL)
	if err != nil {
		return nil, fmt.Errorf("token URL: %w", err)
	}
	if options.ClientID == "" || options.ClientSecret == "" {
		return nil, errors.New("a token URL needs a client id and a client secret")
	}
	return &grant{
		config: clientcredentials.Config{
			TokenURL: options.TokenURL, ClientID: options.ClientID, ClientSecret: options.ClientSecret, Scopes: options.Scopes,
		},
		endpoint: endpoint.Redacted(), client: newHTTPClient(nil), turn: make(chan struct{}, 1),
	}, nil
}

func (g *grant) get(ctx context.Context) (string, error) {
	if err := acquire(ctx, g.turn); err != nil {
		return "", err
	}
	defer func() { <-g.turn }()
	if !time.Now().Before(g.renew) {
		g.failure = g.fetch(ctx)
		if g.failure != nil && ctx.Err() == nil {
			g.renew = time.Now().Add(renewalPause)
		}
	}
	if g.failure != nil && !time.Now().Before(g.expires) {
		return "", fmt.Errorf("get token from %s: %w", g.endpoint, g.failure)
	}
	return g.token, nil
}

func (g *grant) fetch(ctx context.Context) error {
	answer, err := g.config.Token(context.WithValue(ctx, oauth2.HTTPClient, g.client))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The body is left out, because it may echo the request.
		return fmt.Errorf("HTTP status %d, error %q", refused.Response.StatusCode, clip(refused.ErrorCode))
	} else if err != nil {
		return err
	}
	token, err := cleanToken(answer.AccessToken)
	if err != nil {
		return err
	}
	now, expires := time.Now(), answer.Expiry
	var claims jwt.Claims
	if parsed, err := jwt.ParseSigned(token, allAlgorithms); err == nil && parsed.UnsafeClaimsWithoutVerification(&claims) == nil {
		if claimed := claims.Expiry.Time(); claims.Expiry != nil && (expires.IsZero() || claimed.Before(expires)) {
			expires = claimed
		}
	}
	if expires.IsZero() {
		expires = now.Add(assumedLifetime)
	}
	if !expires.After(now) {
		return errors.New("the new token has already expired")
	}
	// Kafka clients log in again at 85% of a session or later, and need a newer token by then.
	g.token, g.expires, g.renew = token, expires, now.Add(expires.Sub(now)/2)
	return nil
}
