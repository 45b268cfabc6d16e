package policies

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"topicgate/internal/files"
	"topicgate/internal/wait"
)

// firstFetchWithin keeps a server that hangs from holding up a start for long.
const firstFetchWithin = 15 * time.Second

// BundleOptions say where a bundle comes from.
type BundleOptions struct {
	Client *http.Client
	// Token is an optional bearer token.
	URL, Token string
	Every      time.Duration
	// Signer is nil for a bundle that is not signed.
	Signer *Signer
	// Dir is where the last good bundle is kept.
	Dir    string
	Logger *slog.Logger
}

// BundleStatus says how the last look at the server went.
type BundleStatus struct {
	// ConfirmedAt is when the server last offered the current bundle. It is zero after a start from the kept one.
	ConfirmedAt time.Time
	Err         error
}

// Vet says whether a bundle can be put in force.
type Vet func(ctx context.Context, candidate *Bundle) error

// BundleSource follows an OPA bundle server.
type BundleSource struct {
	options BundleOptions
	current atomic.Pointer[Bundle]
	status  atomic.Pointer[BundleStatus]
	// etag and sum are of the current bundle.
	etag string
	sum  [sha256.Size]byte
}

// NewBundleSource checks the options, and touches neither the server nor the folder.
func NewBundleSource(options BundleOptions) (*BundleSource, error) {
	if options.Signer != nil {
		if err := options.Signer.check(); err != nil {
			return nil, err
		}
	}
	source := &BundleSource{options: options}
	source.status.Store(&BundleStatus{})
	return source, nil
}

// Current returns the last good bundle. It is nil before Start.
func (s *BundleSource) Current() *Bundle { return s.current.Load() }

// Status says how the last look at the server went.
func (s *BundleSource) Status() BundleStatus { return *s.status.Load() }

// Start takes the server's bundle, or else the one that was kept. With neither it fails, since no rules is not a safe default.
func (s *BundleSource) Start(ctx context.Context, vet Vet) error {
	_, served := s.refresh(ctx, firstFetchWithin, vet)
	if served == nil {
		return nil
	}
	archive, err := os.ReadFile(s.keptPath())
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w; and no earlier bundle is kept in %s", served, s.options.Dir)
	}
	if err == nil {
		err = s.adopt(ctx, archive, vet)
	}
	if err != nil {
		return fmt.Errorf("%w; and %s does not serve instead: %w", served, s.keptPath(), err)
	}
	s.options.Logger.Warn("starting with the last good policy bundle", "revision", s.Current().Revision)
	return nil
}

// Run asks the server until ctx ends, and calls changed whenever Current has.
func (s *BundleSource) Run(ctx context.Context, vet Vet, changed func()) {
	for wait.Sleep(ctx, s.options.Every) {
		if fresh, _ := s.refresh(ctx, 2*time.Minute, vet); fresh {
			changed()
		}
	}
}

func (s *BundleSource) refresh(ctx context.Context, within time.Duration, vet Vet) (fresh bool, err error) {
	archive, etag, err := s.download(ctx, within)
	if fresh = archive != nil && sha256.Sum256(archive) != s.sum; fresh {
		err = s.adopt(ctx, archive, vet)
	}
	if before := s.Status(); err != nil {
		s.status.Store(&BundleStatus{ConfirmedAt: before.ConfirmedAt, Err: err})
		if ctx.Err() == nil && (before.Err == nil || before.Err.Error() != err.Error()) {
			s.options.Logger.Error("no policy bundle was taken from the server", "error", err)
		}
		return false, err
	}
	// A refused bundle's tag is not remembered, so that it gets another chance when the config changes.
	s.etag = etag
	s.status.Store(&BundleStatus{ConfirmedAt: time.Now().UTC()})
	if fresh {
		if err := files.Keep(s.keptPath(), archive); err != nil {
			s.options.Logger.Warn("the policy bundle cannot be kept for a start without its server", "error", err)
		}
	}
	return fresh, nil
}

func (s *BundleSource) adopt(ctx context.Context, archive []byte, vet Vet) error {
	candidate, err := readBundle(archive, s.options.Signer)
	if err == nil {
		err = vet(ctx, candidate)
	}
	if err != nil {
		return fmt.Errorf("the bundle is refused: %w", err)
	}
	s.sum = sha256.Sum256(archive)
	s.current.Store(candidate)
	return nil
}

// download returns no archive when the server says that nothing has changed.
func (s *BundleSource) download(ctx context.Context, within time.Duration) (archive []byte, etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.options.URL, nil)
	if err != nil {
		return nil, "", errors.New("the bundle's URL is not valid")
	}
	// Left to itself, Go would unpack an archive that a server labels with Content-Encoding.
	request.Header.Set("Accept-Encoding", "identity")
	if s.options.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.options.Token)
	}
	if s.etag != "" {
		request.Header.Set("If-None-Match", s.etag)
	}
	response, err := s.options.Client.Do(request)
	if err != nil {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err // the URL may hold a key
		}
		return nil, "", fmt.Errorf("fetch the bundle: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified && s.etag != "" {
		return nil, s.etag, nil
	}
	if response.StatusCode != http.StatusOK {
		return nil, "", fmt.Errorf("fetch the bundle: the server answered with status %d", response.StatusCode)
	}
	if archive, err = files.ReadAtMost(response.Body, "it", maxArchiveBytes); err != nil {
		return nil, "", fmt.Errorf("fetch the bundle: %w", err)
	}
	return archive, response.Header.Get("ETag"), nil
}

// keptPath is named after the URL, so that one server's rules never stand in for another's.
func (s *BundleSource) keptPath() string {
	sum := sha256.Sum256([]byte(s.options.URL))
	return filepath.Join(s.options.Dir, fmt.Sprintf("bundle-%x.tar.gz", sum[:6]))
}
