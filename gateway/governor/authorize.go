package governor

import (
	"context"
	"crypto/sha256"
	"encoding/binary"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

const (
	// maxDecisions bounds the cache of one instance, at about 400 bytes each.
	maxDecisions = 100_000
	// maxCachedText keeps a caller's very long names from filling memory.
	maxCachedText = 1024
)

// decisionKey is all that a policy sees of a request, beyond the standing.
type decisionKey struct {
	name                        string
	groups                      [sha256.Size]byte
	method                      gateway.LoginMethod
	allPermitted, admin, viewer bool
	client                      gateway.Client
	origin                      gateway.Origin
	access                      gateway.Access
	// revision stands for the topic's record, so a change to one topic keeps the others' decisions.
	revision uint64
	// leftToBroker marks a key that only says that a verdict has been logged.
	leftToBroker bool
}

// answer is a decision as the cache keeps it.
type answer struct {
	// decision is nil when the policy was not asked.
	decision *gateway.Decision
	refusal  *gateway.Refusal
}

// Authorize returns nil when the access is allowed, and audits it when it is not.
func (g *Governor) Authorize(ctx context.Context, caller *gateway.Caller, access gateway.Access) *gateway.Refusal {
	return g.ask(ctx, caller, access, true).refusal
}

// Terms returns what the policy attaches to an access. They are zero when it is refused.
func (g *Governor) Terms(ctx context.Context, caller *gateway.Caller, access gateway.Access) gateway.Terms {
	if answer := g.ask(ctx, caller, access, false); answer.refusal == nil {
		return answer.decision.Terms
	}
	return gateway.Terms{}
}

// Permits is Authorize without the audit.
func (g *Governor) Permits(ctx context.Context, caller *gateway.Caller, access gateway.Access) bool {
	return g.Consult(ctx, caller, access) == nil
}

// require is Authorize for a method that returns an error.
func (g *Governor) require(ctx context.Context, caller *gateway.Caller, access gateway.Access) error {
	if refusal := g.Authorize(ctx, caller, access); refusal != nil {
		return refusal
	}
	return nil
}

// Consult is Permits with the reason.
func (g *Governor) Consult(ctx context.Context, caller *gateway.Caller, access gateway.Access) *gateway.Refusal {
	return g.ask(ctx, caller, access, false).refusal
}

// ask answers from the cache where it can. A loud caller has every refusal audited.
func (g *Governor) ask(ctx context.Context, caller *gateway.Caller, access gateway.Access, loud bool) answer {
	if refusal := g.outdated(caller); refusal != nil {
		if loud {
			_ = g.audit(caller, access, gateway.Event{Refusal: refusal})
		}
		return answer{refusal: refusal}
	}
	s, who := g.standing(), &caller.Principal
	var record catalog.Topic
	// With a topic in its input, topic.create would judge a creation rather than the right to one.
	if access.Resource.Type == gateway.ResourceTopic && !access.Resource.Prefix && access.Operation != gateway.OpCreate {
		record = g.record(access.Resource.Name)
	}
	key := decisionKey{
		name: who.Name, groups: digest(who.Groups), method: who.Method, allPermitted: who.AllPermitted, admin: who.Admin, viewer: who.Viewer,
		client: g.relevant(s, caller), origin: caller.Origin, access: access, revision: record.Revision,
	}
	s.mu.RLock()
	known, cached := s.decisions[key]
	s.mu.RUnlock()
	if cached {
		g.metrics.cached.Inc()
		if known.refusal == nil || !loud {
			return known
		}
	}
	input := g.input(s.facts, caller, access, false)
	input.Topic = facts(record)
	if cached {
		_ = g.audit(caller, access, gateway.Event{Refusal: known.refusal, Verdict: &gateway.Verdict{Input: input, Decision: *known.decision}})
		return known
	}
	verdict, refusal := g.decide(ctx, s, input)
	event := gateway.Event{Refusal: refusal, Verdict: verdict, Warnings: verdict.Decision.Warnings}
	if refusal != nil && loud || refusal == nil && len(event.Warnings)+len(verdict.Decision.Waived) > 0 {
		_ = g.audit(caller, access, event)
	} else {
		g.options.Routine.Audit(g.placed(caller, access, event))
	}
	known = answer{decision: new(verdict.Decision), refusal: refusal}
	// A failed evaluation may have been a passing one.
	failed := refusal != nil && refusal.Err != nil
	if !failed && len(who.Name)+len(key.client.ID)+len(access.Resource.Name)+len(access.Setting) <= maxCachedText {
		s.remember(key, known)
	}
	return known
}

// relevant returns as much of the client as a decision can depend on, so that
// a fleet of like clients shares its decisions. The built-in rules read only the address, for ACL entries.
func (g *Governor) relevant(s *standing, caller *gateway.Caller) gateway.Client {
	switch {
	case !s.CustomRulesIgnoreClient:
		return caller.Client
	case g.bound(caller):
		return gateway.Client{Address: caller.Client.Address}
	}
	return gateway.Client{}
}

// bound reports whether ACL entries can matter to a caller.
func (g *Governor) bound(caller *gateway.Caller) bool {
	return !caller.Principal.Admin && (g.options.Logins == gateway.LoginsGateway || caller.Origin == gateway.OriginAPI)
}

// digest keeps a key small, since a token can name hundreds of groups.
func digest(groups []string) (sum [sha256.Size]byte) {
	if len(groups) == 0 {
		return sum
	}
	text := make([]byte, 0, 512)
	for _, group := range groups {
		text = append(binary.AppendUvarint(text, uint64(len(group))), group...)
	}
	return sha256.Sum256(text)
}

func (s *standing) remember(key decisionKey, known answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.decisions) >= maxDecisions {
		for victim := range s.decisions { // starts at a random place
			delete(s.decisions, victim)
			break
		}
	}
	s.decisions[key] = known
}

// firstTime reports whether the key is new, and remembers it.
func (s *standing) firstTime(key decisionKey) bool {
	s.mu.RLock()
	_, known := s.decisions[key]
	s.mu.RUnlock()
	if !known && len(key.name)+len(key.access.Resource.Name) <= maxCachedText {
		s.remember(key, answer{})
	}
	return !known
}

func (g *Governor) outdated(caller *gateway.Caller) *gateway.Refusal {
	if !g.stale.Load() || caller.Principal.Method == gateway.LoginBreakGlass || caller.Principal.Method == gateway.LoginLocal {
		return nil
	}
	return gateway.Refuse(gateway.CauseStoreUnavailable, "max-stale", "the state store has not confirmed the catalog for more than %s", g.regime.Load().MaxStale)
}

// decide evaluates the policy. Any failure denies.
func (g *Governor) decide(ctx context.Context, s *standing, input *gateway.Input) (*gateway.Verdict, *gateway.Refusal) {
	g.metrics.evaluated.Inc()
	decision, err := s.Policy.Decide(ctx, input)
	if err != nil {
		return &gateway.Verdict{Input: input}, policyFailure(ctx, err)
	}
	verdict := &gateway.Verdict{Input: input, Decision: decision}
	if len(decision.Denials) > 0 {
		return verdict, &gateway.Refusal{Finding: decision.Denials[0]}
	}
	return verdict, nil
}
