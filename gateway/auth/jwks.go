package auth

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"topicgate/internal/files"
)

const (
	// Keys older than jwksFresh are fetched again behind a login, and those
	// older than jwksStale before it.
	jwksFresh = 5 * time.Minute
	jwksStale = time.Hour
	// jwksPause is the least time between fetches, whatever tokens arrive.
	jwksPause = 5 * time.Second
)

// remoteKeys is the last good key set from a URL.
type remoteKeys struct {
	url    *url.URL
	client *http.Client
	logger *slog.Logger

	mu        sync.Mutex
	keys      keySet
	fetched   time.Time
	attempted time.Time
	failure   error         // of the last attempt
	fetching  chan struct{} // closed when the running fetch ends
}

func (r *remoteKeys) verify(ctx context.Context, token *jose.JSONWebSignature) ([]byte, error) {
	r.mu.Lock()
	keys, age, failure := r.keys, time.Since(r.fetched), r.failure
	r.mu.Unlock()
	// While the issuer is down, no login that the old keys can settle waits for it.
	if age < jwksStale || failure != nil {
		if payload, err := keys.verify(token); err == nil {
			if age >= jwksFresh {
				r.refresh()
			}
			return payload, nil
		}
	}
	if done := r.refresh(); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for the issuer's keys: %w", ctx.Err())
		}
	}
	r.mu.Lock()
	keys, failure = r.keys, r.failure
	r.mu.Unlock()
	payload, err := keys.verify(token)
	if err != nil && failure != nil {
		return nil, fmt.Errorf("%w; fetch the issuer's keys: %w", err, failure)
	}
	return payload, err
}

// refresh starts or joins a fetch. It returns nil if it is too soon for one.
func (r *remoteKeys) refresh() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fetching != nil || time.Since(r.attempted) < jwksPause {
		return r.fetching
	}
	r.fetching = make(chan struct{})
	go func() {
		keys, err := r.fetch()
		if err != nil {
			r.logger.Warn("cannot fetch token keys; the last good ones stay in use", "url", r.url.Redacted(), "error", err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.attempted, r.failure = time.Now(), err
		if err == nil {
			r.keys, r.fetched = keys, r.attempted
		}
		close(r.fetching)
		r.fetching = nil
	}()
	return r.fetching
}

func (r *remoteKeys) fetch() (keySet, error) {
	response, err := r.client.Get(r.url.String())
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	data, err := files.ReadAtMost(response.Body, "the document", maxDocumentBytes)
	if err != nil {
		return nil, err
	}
	return parseJWKS(data)
}
