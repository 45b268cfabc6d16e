// Package filestore keeps the catalog in one file, for a single gateway.
package filestore

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"topicgate/gateway/catalog"
)

// ErrLocked is a state folder that another process is using.
var ErrLocked = errors.New("another Topicgate process is using it; stop that one, or share state through Redis")

const (
	fileName = "state.db"
	// lockTimeout lets a gateway that is being restarted finish closing the file.
	lockTimeout = time.Second
)

var (
	metaBucket    = []byte("meta")
	recordsBucket = []byte("records")
	// logBucket holds commits by generation. Its sequence number is their total size.
	logBucket = []byte("log")
	headKey   = []byte("head")
)

// Store is a catalog.Store in a bbolt file. A write is on disk when it returns.
type Store struct{ db *bolt.DB }

var _ catalog.Store = (*Store)(nil)

// Open opens or creates the store in a folder, which no other process can then use.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create state folder: %w", err)
	}
	path := filepath.Join(dir, fileName)
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout})
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrLocked
	}
	if err != nil {
		return nil, fmt.Errorf("open state file %s: %w", path, err)
	}
	return &Store{db: db}, nil
}

// Close releases the folder.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) view(ctx context.Context, fn func(*bolt.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.db.View(fn)
}

func (s *Store) update(ctx context.Context, fn func(*bolt.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.db.Update(fn)
}

// Load implements catalog.Store.
func (s *Store) Load(ctx context.Context) (head catalog.Head, records catalog.Records, err error) {
	records = catalog.Records{}
	err = s.view(ctx, func(tx *bolt.Tx) (err error) {
		if head, err = readHead(tx); err != nil || head.Format != catalog.Format {
			return err
		}
		return tx.Bucket(recordsBucket).ForEach(func(key, value []byte) error {
			records[string(key)] = slices.Clone(value)
			return nil
		})
	})
	return head, records, err
}

// Changes implements catalog.Store.
func (s *Store) Changes(ctx context.Context, after uint64) (head catalog.Head, commits []catalog.Commit, err error) {
	err = s.view(ctx, func(tx *bolt.Tx) (err error) {
		if head, err = readHead(tx); err != nil || head.Format != catalog.Format {
			return err
		}
		for generation := after + 1; generation <= head.Generation; generation++ {
			entry := tx.Bucket(logBucket).Get(numberKey(generation))
			if entry == nil {
				commits = nil
				break
			}
			var commit catalog.Commit
			if err := json.Unmarshal(entry, &commit); err != nil {
				return fmt.Errorf("decode commit %d: %w", generation, err)
			}
			commits = append(commits, commit)
		}
		return nil
	})
	return head, commits, err
}

// Commit implements catalog.Store.
func (s *Store) Commit(ctx context.Context, commit catalog.Commit) error {
	entry, err := json.Marshal(commit)
	if err != nil {
		return fmt.Errorf("encode commit: %w", err)
	}
	return s.update(ctx, func(tx *bolt.Tx) error {
		head, err := readHead(tx)
		if err != nil {
			return err
		}
		if head.Token == "" || head.Token != commit.Parent {
			return catalog.ErrConflict
		}
		records := tx.Bucket(recordsBucket)
		for _, change := range commit.Changes {
			if len(change.Value) == 0 {
				err = records.Delete([]byte(change.Key))
			} else {
				err = records.Put([]byte(change.Key), change.Value)
			}
			if err != nil {
				return fmt.Errorf("write record %.200q: %w", change.Key, err)
			}
		}
		head = head.After(commit)
		return errors.Join(appendLog(tx.Bucket(logBucket), head.Generation, entry), writeHead(tx, head))
	})
}

// Replace implements catalog.Store.
func (s *Store) Replace(ctx context.Context, parent string, head catalog.Head, records catalog.Records) error {
	return s.update(ctx, func(tx *bolt.Tx) error {
		if current, err := readHead(tx); err != nil {
			return err
		} else if current.Token != parent {
			return catalog.ErrConflict
		}
		for _, name := range [][]byte{metaBucket, recordsBucket, logBucket} {
			if err := tx.DeleteBucket(name); err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
				return err
			}
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		// Within one transaction, bbolt takes quadratic time for keys out of order.
		for _, key := range slices.Sorted(maps.Keys(records)) {
			if err := tx.Bucket(recordsBucket).Put([]byte(key), records[key]); err != nil {
				return fmt.Errorf("write record %.200q: %w", key, err)
			}
		}
		return writeHead(tx, head)
	})
}

func appendLog(log *bolt.Bucket, generation uint64, entry []byte) error {
	if err := log.Put(numberKey(generation), entry); err != nil {
		return err
	}
	size := log.Sequence() + uint64(len(entry))
	first, _ := log.Cursor().First()
	for oldest := binary.BigEndian.Uint64(first); oldest < generation; oldest++ {
		if generation-oldest < catalog.MaxLogCommits && size <= catalog.MaxLogBytes {
			break
		}
		size -= uint64(len(log.Get(numberKey(oldest))))
		if err := log.Delete(numberKey(oldest)); err != nil {
			return err
		}
	}
	return log.SetSequence(size)
}

func numberKey(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func readHead(tx *bolt.Tx) (head catalog.Head, err error) {
	if meta := tx.Bucket(metaBucket); meta != nil {
		// The catalog refuses a newer format, with better words than a decoding error.
		if err := json.Unmarshal(meta.Get(headKey), &head); err != nil && head.Format <= catalog.Format {
			return head, fmt.Errorf("decode head: %w", err)
		}
	}
	return head, nil
}

func writeHead(tx *bolt.Tx, head catalog.Head) error {
	encoded, err := json.Marshal(head)
	if err != nil {
		return fmt.Errorf("encode head: %w", err)
	}
	return tx.Bucket(metaBucket).Put(headKey, encoded)
}
