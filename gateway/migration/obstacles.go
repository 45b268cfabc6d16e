package migration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// maxNamedObstacles bounds those that a refusal's message spells out. It carries them all.
const maxNamedObstacles = 5

func obstacle(severity gateway.Severity, rule, subject, format string, args ...any) gateway.Obstacle {
	return gateway.Obstacle{Rule: rule, Subject: subject, Severity: severity, Message: fmt.Sprintf(format, args...)}
}

func overridden(overrides []string, rule, subject string) bool {
	return slices.Contains(overrides, rule) || slices.Contains(overrides, rule+":"+subject)
}

// blocking returns the obstacles that the overrides leave standing.
func blocking(obstacles []gateway.Obstacle, overrides []string) []gateway.Obstacle {
	return slices.DeleteFunc(slices.Clone(obstacles), func(o gateway.Obstacle) bool {
		return o.Severity == gateway.SeverityNote || o.Severity == gateway.SeverityBlocks && overridden(overrides, o.Rule, o.Subject)
	})
}

// blocked returns nil for no obstacles.
func blocked(step string, obstacles []gateway.Obstacle) *gateway.Refusal {
	if len(obstacles) == 0 {
		return nil
	}
	var named []string
	for _, o := range obstacles[:min(len(obstacles), maxNamedObstacles)] {
		named = append(named, fmt.Sprintf("%s [%s]", o.Message, o.Rule))
	}
	if more := len(obstacles) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return gateway.Refuse(gateway.CauseMigration, obstacles[0].Rule, "the %s is blocked: %s", step, strings.Join(named, "; ")).
		Wrapping(&gateway.BlockedError{Obstacles: obstacles})
}

func wrongStage(m catalog.Migration, advice string) *gateway.Refusal {
	return gateway.Refuse(gateway.CauseMigration, "migration-stage", "the migration of %s is at stage %s: %s", title(m.Unit), m.Stage, advice)
}

func invalid(rule, format string, args ...any) *gateway.Refusal {
	return gateway.Refuse(gateway.CauseInvalidRequest, rule, format, args...)
}

// title names a unit in a message.
func title(unit gateway.Unit) string {
	kind, names := "topic", unit.Topics
	if len(names) == 0 {
		kind, names = "group", unit.Groups
	}
	switch len(names) {
	case 0:
		return "transactional ids"
	case 1:
		return fmt.Sprintf("%s %q", kind, names[0])
	}
	return fmt.Sprintf("%s %q and %d more", kind, names[0], len(names)-1)
}

// refusalOf repeats only a broker's own words to the caller: other errors name its address.
func refusalOf(err error) *gateway.Refusal {
	if refusal, ok := errors.AsType[*gateway.Refusal](err); ok || err == nil {
		return refusal
	}
	switch {
	case errors.Is(err, catalog.ErrInvalid) || errors.Is(err, catalog.ErrUnavailable) || errors.Is(err, catalog.ErrFrozen):
		return catalog.Refusal(err)
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return gateway.Refuse(gateway.CauseTimeout, "timeout", "a backend did not answer in time").Wrapping(err)
	case errors.Is(err, gateway.ErrRejected):
		return gateway.Refuse(gateway.CauseBackendError, "backend", "%v", err).Wrapping(err)
	}
	return gateway.Refuse(gateway.CauseBackendError, "backend", "a backend failed; the gateway's log says how").Wrapping(err)
}
