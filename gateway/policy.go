package gateway

import (
	"context"
	"fmt"
)

// InputVersion is the version of Input. Fields are only ever added within a version.
const InputVersion = 1

// CheckVersion refuses an input that a later release has logged, which this one would misread.
func (i *Input) CheckVersion() error {
	if i.Version > InputVersion {
		return fmt.Errorf("the input has version %d and this release reads version %d; upgrade", i.Version, InputVersion)
	}
	return nil
}

// Input is the document that a policy judges.
type Input struct {
	Version   int       `json:"version"`
	Action    string    `json:"action"`
	Resource  Resource  `json:"resource"`
	Principal Principal `json:"principal"`
	Client    Client    `json:"client"`
	// Instance is zero for actions on users.
	Instance InstanceFacts `json:"instance"`
	Origin   Origin        `json:"origin"`
	// Topic is the topic as it would be after topic.create or topic.update, and
	// as it is for every other action. It is absent when the topic does not
	// exist, and when topic.create only asks whether the principal has the right.
	Topic *Topic `json:"topic,omitempty"`
	// Requested is the shape that topic.create asked for, before any default.
	Requested *Shape `json:"requested,omitempty"`
	// Previous is the shape before topic.update.
	Previous *Shape `json:"previous,omitempty"`
	// Companion is set when topic.create is for the retry or dead-letter topic
	// of a subscription that the principal may use, on a topic that exists.
	Companion *Companion `json:"companion,omitempty"`
	// Setting names the broker setting that instance.alterConfigs would change.
	Setting string `json:"setting,omitempty"`
	// MessageType is the type that a RocketMQ message shows, on topic.write.
	MessageType string `json:"messageType,omitempty"`
	// Similar holds, for an auto-creation, the topics that the principal may see and whose
	// names are one or two edits away, nearest first.
	Similar []string `json:"similar,omitempty"`
	// ACLs holds at least every entry that could decide this action for this principal.
	ACLs []ACL `json:"acls"`
}

// InstanceFacts is what a policy knows about an instance.
type InstanceFacts struct {
	Name     string `json:"name"`
	Protocol string `json:"protocol"`
	Profile  string `json:"profile"`
	Logins   Logins `json:"logins"`
	Status   Status `json:"status"`
	// Observe is set when clients' requests go on as asked, and verdicts are only logged.
	Observe bool `json:"observe"`
	// AutoCreate is not enabled once its end time has passed.
	AutoCreate   AutoCreate `json:"autoCreate"`
	ClientCreate bool       `json:"clientCreate"`
	// Defaults is the retention and message size that the config gives new topics.
	Defaults       Shape       `json:"defaults"`
	StorageEngines []string    `json:"storageEngines"`
	Backend        BackendInfo `json:"backend"`
}

// Decision is a policy's verdict.
type Decision struct {
	// Denials is empty when the action is allowed. The first is the one to report.
	Denials  []Finding `json:"denials"`
	Warnings []Finding `json:"warnings"`
	// Waived would be denials, but for a dry run of their rule, or observe mode. Only logs show them.
	Waived []Finding `json:"waived,omitempty"`
	Terms
	// Revision names the policy that decided.
	Revision string `json:"-"`
}

// Terms are what a policy attaches to an action that it allows.
type Terms struct {
	// Team is whose quotas the action is charged to. Empty is nobody's.
	Team string `json:"team,omitempty"`
	// MaxDelayMs bounds the delay of a message whose type is delay. Zero is no bound.
	MaxDelayMs int64 `json:"maxDelayMs,omitempty"`
}

// Verdict is a decision with the input that it was made on.
type Verdict struct {
	Input *Input
	// Decision is zero when the policy failed.
	Decision Decision
}

// Policy evaluates the rules. An error must be taken as a denial.
type Policy interface {
	// Shape completes the Requested shape of a topic.create.
	Shape(ctx context.Context, input *Input) (Shape, error)
	// Decide judges an action.
	Decide(ctx context.Context, input *Input) (Decision, error)
}
