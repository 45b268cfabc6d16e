package redisstore

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"topicgate/gateway/catalog"
)

var (
	//go:embed leases.lua
	leasesSource string
	leasesScript = redis.NewScript(leasesSource)
)

var _ catalog.Leases = (*Store)(nil)

// storedLease has its version inside, since replicas of two releases must see each other under one key.
type storedLease struct {
	Format int `json:"format"`
	catalog.Lease
}

func leasesKey(instance string) string { return keyPrefix + "leases:" + url.PathEscape(instance) }

// RenewLease implements catalog.Leases.
func (s *Store) RenewLease(ctx context.Context, instance string, lease catalog.Lease, keep time.Duration) error {
	encoded, _ := json.Marshal(storedLease{catalog.Format, lease}) // plain structs always encode
	if err := leasesScript.Run(ctx, s.client, []string{leasesKey(instance)}, lease.Replica, encoded, keep.Milliseconds()).Err(); err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}

// ReleaseLease implements catalog.Leases.
func (s *Store) ReleaseLease(ctx context.Context, instance, replica string) error {
	if err := s.client.HDel(ctx, leasesKey(instance), replica).Err(); err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}

// Leases implements catalog.Leases. It fails on damage, since a lease that is left out would not be waited for.
func (s *Store) Leases(ctx context.Context, instance string) ([]catalog.Lease, error) {
	reply, err := leasesScript.Run(ctx, s.client, []string{leasesKey(instance)}).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	leases := make([]catalog.Lease, len(reply)/2)
	for i := range leases {
		age, err := strconv.ParseInt(reply[2*i], 10, 64)
		var stored storedLease
		if err = cmp.Or(err, json.Unmarshal([]byte(reply[2*i+1]), &stored)); stored.Format > catalog.Format {
			err = catalog.ErrNewerFormat
		}
		if err != nil {
			return nil, fmt.Errorf("decode a lease in Redis key %s: %w", leasesKey(instance), err)
		}
		stored.Age = time.Duration(age) * time.Millisecond
		leases[i] = stored.Lease
	}
	return leases, nil
}
