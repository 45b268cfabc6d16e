package auth

import (
	"cmp"
	"context"
	"errors"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// manage authorizes a call, runs it and audits the outcome. Its error is nil or a *Refusal.
func (s *Service) manage(ctx context.Context, caller *gateway.Caller, operation gateway.Operation, name string, run func() (detail string, err error)) error {
	access := operation.On(gateway.ResourceUser, clip(name))
	event := gateway.Event{Caller: *caller, Action: access.Action(), Resource: access.Resource}
	event.Verdict, event.Refusal = s.authorize(ctx, caller, access)
	event.Warnings = gateway.Value(event.Verdict).Decision.Warnings
	if event.Refusal == nil {
		if detail, err := run(); err != nil {
			event.Refusal = asRefusal(err)
		} else {
			event.Detail = detail
		}
	}
	if operation != gateway.OpDescribe || event.Refusal != nil || len(event.Warnings) > 0 {
		s.auditor.Audit(event)
	}
	if event.Refusal != nil {
		return event.Refusal
	}
	return nil
}

func (s *Service) authorize(ctx context.Context, caller *gateway.Caller, access gateway.Access) (*gateway.Verdict, *gateway.Refusal) {
	if caller.Principal.Method == gateway.LoginBreakGlass {
		return nil, nil
	}
	input := &gateway.Input{
		Version: gateway.InputVersion, Action: access.Action(), Resource: access.Resource,
		Principal: caller.Principal, Client: caller.Client, Origin: caller.Origin, ACLs: []gateway.ACL{},
	}
	input.Principal.Groups = mergeGroups(caller.Principal.Groups, nil)
	decision, err := s.policy.Decide(ctx, input)
	if err != nil {
		return &gateway.Verdict{Input: input}, gateway.Refuse(gateway.CausePolicyError, "policy", "the policy gave no answer for %s", input.Action).Wrapping(err)
	}
	verdict := &gateway.Verdict{Input: input, Decision: decision}
	if len(decision.Denials) > 0 {
		denial := decision.Denials[0]
		denial.Cause = cmp.Or(denial.Cause, gateway.CauseNotAuthorized)
		return verdict, &gateway.Refusal{Finding: denial}
	}
	return verdict, nil
}

func asRefusal(err error) *gateway.Refusal {
	if refusal, ok := errors.AsType[*gateway.Refusal](err); ok {
		return refusal
	}
	return catalog.Refusal(err)
}

func invalid(rule string, err error) *gateway.Refusal {
	return gateway.Refuse(gateway.CauseInvalidRequest, rule, "%v", err)
}

func notFound(name string) *gateway.Refusal {
	return gateway.Refuse(gateway.CauseNotFound, "user-exists", "user %q does not exist", clip(name))
}
