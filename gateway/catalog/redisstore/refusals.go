package redisstore

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/redis/go-redis/v9"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// ARGV: the most names to keep, then each refusal's name, time and document.
var putRefusalsScript = redis.NewScript(`
for i = 2, #ARGV, 3 do
  if tonumber(ARGV[i + 1]) >= (tonumber(redis.call('ZSCORE', KEYS[2], ARGV[i])) or -math.huge) then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2])
    redis.call('ZADD', KEYS[2], ARGV[i + 1], ARGV[i])
  end
end
for _, name in ipairs(redis.call('ZRANGE', KEYS[2], 0, -tonumber(ARGV[1]) - 1)) do
  redis.call('HDEL', KEYS[1], name)
  redis.call('ZREM', KEYS[2], name)
end
return 1`)

// ARGV: one name or none, and the most refusals to return.
var refusalsScript = redis.NewScript(`
local names, found = { ARGV[1] }, {}
if ARGV[1] == '' then
  names = redis.call('ZREVRANGE', KEYS[2], 0, tonumber(ARGV[2]) - 1)
end
for _, name in ipairs(names) do
  found[#found + 1] = redis.call('HGET', KEYS[1], name) or nil
end
return found`)

// refusalKeys names a hash of refusals by topic name, and a sorted set of those names by time.
func refusalKeys(instance string) []string {
	return []string{keyPrefix + "refusals:v1:" + instance, keyPrefix + "refusal-times:v1:" + instance}
}

// PutRefusals implements catalog.Store.
func (s *Store) PutRefusals(ctx context.Context, instance string, refusals []gateway.RefusedCreation) error {
	args := []any{catalog.MaxRefusals}
	for _, r := range refusals {
		encoded, err := json.Marshal(r)
		if err != nil {
			return fmt.Errorf("encode refusal: %w", err)
		}
		args = append(args, r.Topic, r.Time.UnixMicro(), encoded)
	}
	if err := putRefusalsScript.Run(ctx, s.client, refusalKeys(instance), args...).Err(); err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}

// Refusals implements catalog.Store.
func (s *Store) Refusals(ctx context.Context, instance, name string, limit int) ([]gateway.RefusedCreation, error) {
	documents, err := refusalsScript.Run(ctx, s.client, refusalKeys(instance), name, limit).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	found := make([]gateway.RefusedCreation, len(documents))
	for i, document := range documents {
		if err := json.Unmarshal([]byte(document), &found[i]); err != nil {
			return nil, fmt.Errorf("decode refusal: %w", err)
		}
	}
	return found, nil
}
