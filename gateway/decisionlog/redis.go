package decisionlog

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// shareEvery keeps the calls to Redis from growing with the traffic.
	shareEvery   = 250 * time.Millisecond
	redisTimeout = 3 * time.Second
	// shareAtOnce keeps each script short, since Redis does nothing else meanwhile.
	shareAtOnce = 256
	keepFor     = 7 * 24 * time.Hour
)

// ARGV: the most entries to keep, seconds to keep them, the number of keys to
// drop, those keys, and then each new entry's key, time and document.
var shareScript = redis.NewScript(`
local function drop(key)
  redis.call('HDEL', KEYS[1], key)
  redis.call('ZREM', KEYS[2], key)
end
local first = 4 + tonumber(ARGV[3])
for i = 4, first - 1 do drop(ARGV[i]) end
for i = first, #ARGV, 3 do
  if tonumber(ARGV[i + 1]) >= (tonumber(redis.call('ZSCORE', KEYS[2], ARGV[i])) or -math.huge) then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2])
    redis.call('ZADD', KEYS[2], ARGV[i + 1], ARGV[i])
  end
end
for _, key in ipairs(redis.call('ZRANGE', KEYS[2], 0, -tonumber(ARGV[1]) - 1)) do drop(key) end
redis.call('EXPIRE', KEYS[1], ARGV[2])
redis.call('EXPIRE', KEYS[2], ARGV[2])
return 1`)

// documentsKey names a hash of records, and timesKey a sorted set of its fields.
// The version covers the layout of a key, and so the order of Outcomes.
func documentsKey(kind class) string { return "topicgate:{decisions}:v1:" + kind.String() }
func timesKey(kind class) string     { return documentsKey(kind) + ":times" }

// share copies new entries to Redis until closing. What an outage holds back follows after it.
func (r *recent) share(ctx context.Context, closing <-chan struct{}) {
	if r.redis == nil {
		return
	}
	for open, failing := true, false; open; {
		open = pause(closing, shareEvery)
		var err error
		for kind := classChange; kind >= 0 && err == nil; kind-- {
			err = r.shareLane(ctx, kind)
		}
		if err != nil && !failing {
			r.logger.Warn("recent decisions cannot be shared with other replicas", "error", err)
		}
		failing = err != nil
	}
}

func (r *recent) shareLane(ctx context.Context, kind class) error {
	l := &r.lanes[kind]
	var dropped []key
	var added []*held
	r.mu.Lock()
	for k := range l.withdrawn {
		dropped = append(dropped, k)
	}
	for k := range l.unshared {
		l.byKey[k].shared = true
		if added = append(added, l.byKey[k]); len(added) == shareAtOnce {
			break
		}
	}
	r.mu.Unlock()
	if len(dropped)+len(added) == 0 {
		return nil
	}
	args := []any{capacity[kind], int(keepFor.Seconds()), len(dropped)}
	for _, k := range dropped {
		args = append(args, string(k))
	}
	for _, h := range added {
		args = append(args, string(h.key), h.micros, h.text)
	}
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	if err := shareScript.Run(ctx, r.redis, []string{documentsKey(kind), timesKey(kind)}, args...).Err(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, k := range dropped {
		delete(l.withdrawn, k)
	}
	for _, h := range added {
		if l.byKey[h.key] == h {
			delete(l.unshared, h.key)
		}
	}
	return nil
}

// shared returns the entries of all replicas whose keys are wanted, without their texts.
func (r *recent) shared(ctx context.Context, wanted func(key) bool) (entries []entry, _ error) {
	for kind := range classes {
		members, err := r.redis.ZRangeWithScores(ctx, timesKey(kind), 0, -1).Result()
		if err != nil {
			return nil, err
		}
		for _, member := range members {
			if k, _ := member.Member.(string); len(k) == keyLength && wanted(key(k)) {
				entries = append(entries, entry{key: key(k), kind: kind, micros: int64(member.Score)})
			}
		}
	}
	return entries, nil
}

// fetch fills in the texts that entries lack. One that has since been dropped stays without.
func (r *recent) fetch(ctx context.Context, entries []entry) error {
	for kind := range classes {
		var fields []string
		var lacking []*entry
		for i := range entries {
			if e := &entries[i]; e.kind == kind && e.text == nil {
				fields, lacking = append(fields, string(e.key)), append(lacking, e)
			}
		}
		if fields == nil {
			continue
		}
		values, err := r.redis.HMGet(ctx, documentsKey(kind), fields...).Result()
		if err != nil {
			return err
		}
		for i, value := range values {
			if text, found := value.(string); found {
				lacking[i].text = []byte(text)
			}
		}
	}
	return nil
}
