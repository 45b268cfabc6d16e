package guard

import (
	"time"

	"topicgate/gateway"
)

// OverRate refuses a request whose pause its client would not sit out.
func OverRate(owed time.Duration) error {
	return gateway.Refuse(gateway.CauseQuota, "rate-quota", "a rate is used up for the next %s", owed.Round(time.Millisecond))
}
