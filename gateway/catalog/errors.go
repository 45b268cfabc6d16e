package catalog

import (
	"errors"
	"fmt"

	"topicgate/gateway"
)

var (
	// ErrUnavailable is a store that did not answer in time. A change that
	// failed with it may still have been made, but never twice or in part.
	ErrUnavailable = errors.New("the state store is unavailable")
	// ErrFrozen is a store that has lost state which this replica knows.
	ErrFrozen = errors.New("changes are frozen")
	// ErrInvalid is a record that cannot be stored: it is too large, or a name in it is not UTF-8.
	ErrInvalid = errors.New("invalid record")
	// ErrNewerFormat is state that a later release wrote.
	ErrNewerFormat = errors.New("the state was written by a newer Topicgate")
	// ErrNotEmpty is a restore that would overwrite what the brokers cannot give back.
	ErrNotEmpty = errors.New("the state store holds users, ACL entries, quotas, migrations or changed settings")
)

func unavailable(err error) error {
	if errors.Is(err, ErrUnavailable) || errors.Is(err, ErrFrozen) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func checkFormat(head Head) error {
	if head.Format > Format {
		return fmt.Errorf("%w: it has format %d and this release reads format %d; upgrade", ErrNewerFormat, head.Format, Format)
	}
	return nil
}

// Refusal tells a caller why a change failed. It names no address.
func Refusal(err error) *gateway.Refusal {
	message := "the state store is unavailable, and has not confirmed the change; try again"
	switch {
	case errors.Is(err, ErrInvalid):
		return gateway.Refuse(gateway.CauseInvalidRequest, "record", "%v", err)
	case errors.Is(err, ErrNewerFormat):
		message = "changes are frozen, because a newer Topicgate has written the state; upgrade this replica"
	case errors.Is(err, ErrFrozen):
		message = "changes are frozen, because the state store has lost data"
	}
	return gateway.Refuse(gateway.CauseStoreUnavailable, "store", "%s", message).Wrapping(err)
}
