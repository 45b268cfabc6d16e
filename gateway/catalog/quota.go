package catalog

import (
	"cmp"
	"slices"
	"time"

	"topicgate/gateway"
)

// creationWindow is how long a creation counts.
const creationWindow = time.Minute

// Creations are the topics that a subject has lately begun to create. They are
// kept apart from the topics, so that deleting one does not make room for the next.
type Creations struct {
	gateway.Subject
	// Seconds has the count of each second that had any, by Unix time.
	Seconds map[int64]int64 `json:"seconds"`
}

// counts rounds a creation's time up, so that no window ever holds more than the limit.
func counts(second int64, now time.Time) bool {
	return now.Sub(time.Unix(second+1, 0)) < creationWindow
}

// Payers returns whom a topic counts against, narrowest first.
func (t Topic) Payers() (payers []gateway.Subject) {
	if t.Creator != "" {
		payers = append(payers, gateway.Subject{Scope: gateway.ScopePrincipal, Name: t.Creator})
	}
	if t.Team != "" {
		payers = append(payers, gateway.Subject{Scope: gateway.ScopeTeam, Name: t.Team})
	}
	return append(payers, gateway.Subject{Scope: gateway.ScopeInstance})
}

// UsageOf is Usage for the topics of one subject, in constant time.
func (v *View) UsageOf(instance string, subject gateway.Subject) Usage {
	if subject.Scope == gateway.ScopeTopic {
		if topic, ok := v.Topic(instance, subject.Name); ok {
			return topic.usage()
		}
		return Usage{}
	}
	base, hidden, added := v.layers(instance)
	return base.usage[subject].minus(hidden.usage[subject]).plus(added.usage[subject])
}

// Quota returns the limits that were set for a subject, which are nil if none were.
func (v *View) Quota(instance string, subject gateway.Subject) gateway.Amounts {
	base, hidden, added := v.layers(instance)
	quota, _ := lookup(subject, base.quotas, hidden.quotas, added.quotas)
	return quota.Limits
}

// Quotas returns an instance's quotas: the widest scope first, and then by name.
func (v *View) Quotas(instance string) []gateway.Quota {
	base, hidden, added := v.layers(instance)
	quotas, scopes := visible(base.quotas, hidden.quotas, added.quotas), gateway.Scopes()
	slices.SortFunc(quotas, func(a, b gateway.Quota) int {
		return cmp.Or(cmp.Compare(slices.Index(scopes, a.Scope), slices.Index(scopes, b.Scope)), cmp.Compare(a.Name, b.Name))
	})
	return quotas
}

// QuotaCount returns how many quotas an instance has.
func (v *View) QuotaCount(instance string) int {
	base, hidden, added := v.layers(instance)
	return len(base.quotas) - len(hidden.quotas) + len(added.quotas)
}

// PutQuota stores a quota, or removes it if it has no limits.
func (tx *Tx) PutQuota(instance string, quota gateway.Quota) {
	if key := subjectKey(kindQuota, instance, quota.Subject); len(quota.Limits) == 0 {
		tx.set(key, nil)
	} else {
		tx.put(key, quota, instance, quota.Name)
	}
}

// Creations returns how many of a subject's creations still count.
func (v *View) Creations(instance string, subject gateway.Subject, now time.Time) (total int64) {
	base, hidden, added := v.layers(instance)
	creations, _ := lookup(subject, base.creations, hidden.creations, added.creations)
	for second, count := range creations.Seconds {
		if counts(second, now) {
			total += count
		}
	}
	return total
}

// AddCreation counts one more creation of a subject.
func (tx *Tx) AddCreation(instance string, subject gateway.Subject, now time.Time) {
	base, hidden, added := tx.layers(instance)
	old, _ := lookup(subject, base.creations, hidden.creations, added.creations)
	next := Creations{Subject: subject, Seconds: map[int64]int64{now.Unix(): 1}}
	for second, count := range old.Seconds {
		if counts(second, now) {
			next.Seconds[second] += count
		}
	}
	tx.put(subjectKey(kindCreations, instance, subject), next, instance, subject.Name)
}

// ForgetCreations removes some of the records in which no creation counts any more: more than a creation adds.
func (tx *Tx) ForgetCreations(instance string, now time.Time) {
	const most = 16
	looked := 0
	for subject := range tx.base.instance(instance).creations { // starts at a random place
		if tx.Creations(instance, subject, now) == 0 {
			tx.set(subjectKey(kindCreations, instance, subject), nil)
		}
		if looked++; looked == most {
			return
		}
	}
}
