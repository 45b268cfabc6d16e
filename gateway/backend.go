package gateway

import (
	"context"
	"slices"
	"strings"
)

// BackendInfo describes the brokers behind an instance.
type BackendInfo struct {
	// Version is the oldest release that fits what the brokers offer, such as "3.9".
	Version string `json:"version"`
	Brokers int64  `json:"brokers"`
	// Defaults is what the brokers give a topic that sets nothing, as far as they tell.
	Defaults Shape `json:"defaults"`
}

// BackendTopic is a topic as the broker reports it.
type BackendTopic struct {
	Name string
	// ID tells a topic from an earlier one of the same name. It is empty where the broker has none.
	ID     string
	System bool
	Shape  Shape
	// Whole marks a listed topic of which DescribeTopics would say no more.
	Whole bool
}

// TopicAdmin reads and changes topics on a broker. A definite no wraps
// ErrExists, ErrNotFound or ErrRejected.
type TopicAdmin interface {
	// DescribeTopics returns the named topics with their whole shape. It leaves
	// a topic out only when the brokers agree that it does not exist.
	DescribeTopics(ctx context.Context, names []string) ([]BackendTopic, error)
	// CreateTopic returns once the topic takes writes, also when it returns ErrExists.
	CreateTopic(ctx context.Context, name string, shape Shape) error
	// UpdateTopic changes whatever differs between the two shapes.
	UpdateTopic(ctx context.Context, name string, from, to Shape) error
	// DeleteTopic returns once the brokers no longer list the topic.
	DeleteTopic(ctx context.Context, name string) error
}

// Backend is the brokers behind an instance, reached under the gateway's own account.
type Backend interface {
	TopicAdmin
	// Probe checks that the brokers answer.
	Probe(ctx context.Context) (BackendInfo, error)
	// ListTopics returns every topic, with only partitions and replicas in its
	// shape. It wraps errors.ErrUnsupported when the gateway has no account to ask with.
	ListTopics(ctx context.Context) ([]BackendTopic, error)
	// Partitions says where a topic's partitions live.
	Partitions(ctx context.Context, name string) ([]Partition, error)
	// Normalize moves the settings that Shape has a field for out of its Configs.
	Normalize(shape Shape) (Shape, error)
	// ConflictKey is equal for two names that cannot both exist.
	ConflictKey(name string) string
}

// Broker is one broker behind an instance.
type Broker struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	// Backend says which backend reported the address, which no other may use.
	Backend string `json:"backend"`
	// Slot is a small number that is the same on every replica and after a restart.
	Slot int `json:"slot"`
}

// BackendKey is the Backend of the brokers that these configured addresses lead to. It is stored, so it must not change.
func BackendKey(addresses []string) string {
	return strings.Join(slices.Sorted(slices.Values(addresses)), ",")
}

// Companion names the subscription that a retry or dead-letter topic serves.
type Companion struct {
	Topic        string `json:"topic"`
	Subscription string `json:"subscription"`
}

// Namespaced is what a Backend adds when its topics live in namespaces, as Pulsar's do.
type Namespaced interface {
	// FullName expands a short form of a topic name, or of a prefix of one.
	FullName(name string) string
	// Companions returns every way to read a name as that of a retry or dead-letter topic.
	Companions(name string) []Companion
	// Volatile reports whether the broker forgets such a topic when it is not in use.
	Volatile(name string, shape Shape) bool
	// MissingNamespace returns the namespace of a well-formed name, if it does not exist yet.
	MissingNamespace(ctx context.Context, name string) (string, error)
	// CreateNamespace also creates the tenant. One that exists is no error.
	CreateNamespace(ctx context.Context, namespace string) error
}

// ConsumerGroup is a group, or a Pulsar subscription, as it stands on one topic.
type ConsumerGroup struct {
	Name string `json:"name"`
	// State is the broker's word for it, or the type of a subscription.
	State   string `json:"state,omitempty"`
	Members int64  `json:"members"`
	// Lag is how many messages the group has yet to consume.
	Lag        int64          `json:"lag"`
	Partitions []PartitionLag `json:"partitions"`
}

// PartitionLag is how far a group is behind on one partition.
type PartitionLag struct {
	// Partition and Broker are as in Partition.
	Partition int32  `json:"partition"`
	Broker    string `json:"broker,omitempty"`
	// Committed is nil where the group has no offset, or the protocol has none.
	Committed *int64 `json:"committed,omitempty"`
	Lag       int64  `json:"lag"`
}

// GroupLister is what a Backend adds when it can tell who consumes a topic.
type GroupLister interface {
	// Groups returns the groups of a topic, sorted by name.
	Groups(ctx context.Context, topic string) ([]ConsumerGroup, error)
}

// BatchCreator is what a Backend adds when its brokers create many topics faster in one call.
type BatchCreator interface {
	// CreateTopics is CreateTopic for each topic's name and shape. The errors are in the same order.
	CreateTopics(ctx context.Context, topics []BackendTopic) []error
}

// Disk is a volume on which a broker keeps records.
type Disk struct {
	Broker, Path string
	// Used and Total are in bytes.
	Used, Total int64
}

// Removal says that a partition's records before an offset are to go.
type Removal struct {
	Topic     string
	Partition int32
	Before    int64
}

// DiskKeeper is what a Backend adds when it can tell how full its brokers' disks are.
type DiskKeeper interface {
	Disks(ctx context.Context) ([]Disk, error)
	// Oldest picks about so many bytes of the oldest records on a disk, from the topics
	// whose cleanup is delete alone. It never picks from the broker's own topics.
	Oldest(ctx context.Context, disk Disk, bytes int64) ([]Removal, error)
	Remove(ctx context.Context, removal Removal) error
}

// BatchReporter is what a BatchCreator adds when its brokers' answer describes the new topics.
type BatchReporter interface {
	// CreateAndReportTopics is CreateTopics, and also returns each new topic, or nil where the answer says too little.
	CreateAndReportTopics(ctx context.Context, topics []BackendTopic) ([]*BackendTopic, []error)
}
