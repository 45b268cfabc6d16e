package governor

import (
	"context"
	"errors"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// storeTimeout bounds one change to the catalog.
const storeTimeout = 5 * time.Second

func policyFailure(ctx context.Context, err error) *gateway.Refusal {
	if ctx.Err() != nil {
		return timedOut(err)
	}
	// An overloaded machine makes a sound policy late, and clients take a denial as final.
	if errors.Is(err, context.DeadlineExceeded) {
		return gateway.Refuse(gateway.CauseTimeout, "policy", "the policy gave no answer in time, so nothing was done; try again").Wrapping(err)
	}
	return gateway.Refuse(gateway.CausePolicyError, "policy", "the policy failed, so the request is denied; the gateway's log says why").Wrapping(err)
}

func timedOut(err error) *gateway.Refusal {
	return gateway.Refuse(gateway.CauseTimeout, "timeout", "the request did not finish in time; a change may still take effect").Wrapping(err)
}

func notFound(name string) *gateway.Refusal {
	return gateway.Refuse(gateway.CauseNotFound, "topic-exists", "topic %.300q does not exist", name).Wrapping(gateway.ErrNotFound)
}

func invalidShape(err error) *gateway.Refusal {
	return gateway.Refuse(gateway.CauseInvalidShape, "setting-value", "%v", err)
}

func invalidRequest(rule, format string, args ...any) *gateway.Refusal {
	return gateway.Refuse(gateway.CauseInvalidRequest, rule, format, args...)
}

// backendFailure repeats only a broker's own words to the caller: other errors name its address.
func backendFailure(name string, err error) *gateway.Refusal {
	switch {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return timedOut(err)
	case errors.Is(err, gateway.ErrNotFound):
		return notFound(name).Wrapping(err)
	case errors.Is(err, gateway.ErrRejected):
		return gateway.Refuse(gateway.CauseBackendError, "backend", "%v", err).Wrapping(err)
	}
	return gateway.Refuse(gateway.CauseBackendError, "backend", "the backend failed; the gateway's log says how").Wrapping(err)
}

// update changes the catalog. A refusal that change returns comes back as it is.
func (g *Governor) update(ctx context.Context, change func(*catalog.Tx) *gateway.Refusal) *gateway.Refusal {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := g.options.Catalog.Update(ctx, func(tx *catalog.Tx) error {
		if refusal := change(tx); refusal != nil {
			return refusal
		}
		return nil
	})
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*gateway.Refusal](err); ok {
		return refusal
	}
	return catalog.Refusal(err)
}
