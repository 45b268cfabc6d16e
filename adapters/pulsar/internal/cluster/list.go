package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"topicgate/adapters/internal/work"
	"topicgate/adapters/pulsar/internal/names"
	"topicgate/gateway"
)

// topicOf follows Pulsar in that zero partitions is a topic that is not partitioned.
func topicOf(name string, partitions int64) gateway.BackendTopic {
	parsed, _ := names.Parse(name)
	return gateway.BackendTopic{
		Name: name, System: parsed.System(), Whole: true,
		Shape: gateway.Shape{Partitions: new(max(1, partitions)), Partitioned: new(partitions > 0)},
	}
}

// gather runs a lookup for each item, a few at a time, and joins the results.
func gather[Result any](ctx context.Context, items []string, find func(context.Context, string) ([]Result, error)) ([]Result, error) {
	results, err := work.Map(ctx, atOnce, items, find)
	return slices.Concat(results...), err
}

// ListTopics returns the topics of every namespace but the brokers' own.
func (c *Cluster) ListTopics(ctx context.Context) ([]gateway.BackendTopic, error) {
	var tenants []string
	if err := c.get(ctx, &tenants, "tenants"); err != nil {
		return nil, fmt.Errorf("list tenants, which takes a super-user: %w", err)
	}
	tenants = slices.DeleteFunc(tenants, func(tenant string) bool { return names.Name{Tenant: tenant}.System() })
	spaces, err := gather(ctx, tenants, func(ctx context.Context, tenant string) ([]string, error) { return c.list(ctx, "namespaces", tenant) })
	if err != nil {
		return nil, fmt.Errorf("list namespaces: %w", err)
	}
	volatile := c.volatileTurn.Allow()
	return gather(ctx, slices.DeleteFunc(spaces, func(space string) bool { return !names.IsNamespace(space) }),
		func(ctx context.Context, space string) ([]gateway.BackendTopic, error) {
			return c.listNamespace(ctx, space, volatile)
		})
}

// list takes a refusal for an empty list: the tenant or namespace is gone, or is another cluster's.
func (c *Cluster) list(ctx context.Context, segments ...string) (items []string, err error) {
	if err = c.get(ctx, &items, segments...); errors.Is(err, gateway.ErrRejected) {
		return nil, nil
	}
	return items, err
}

func (c *Cluster) listNamespace(ctx context.Context, space string, volatile bool) ([]gateway.BackendTopic, error) {
	tenant, namespace, _ := strings.Cut(space, "/")
	var partitioned []string
	for _, domain := range []string{"persistent", "non-persistent"} {
		parents, err := c.list(ctx, domain, tenant, namespace, "partitioned")
		if err != nil {
			return nil, fmt.Errorf("list the topics of %s: %w", space, err)
		}
		partitioned = append(partitioned, parents...)
	}
	single, err := c.list(ctx, "persistent", tenant, namespace)
	if err != nil {
		return nil, fmt.Errorf("list the topics of %s: %w", space, err)
	}
	if volatile {
		// These are listed from each broker's memory, which fails while a bundle moves.
		loaded, _ := c.list(ctx, "non-persistent", tenant, namespace)
		single = append(single, loaded...)
	}
	topics, uncounted := count(partitioned, single)
	described, err := c.DescribeTopics(ctx, uncounted)
	return append(topics, described...), err
}

// count derives partition counts from the partitions that are listed, which saves a call for each topic.
func count(partitioned, single []string) (topics []gateway.BackendTopic, uncounted []string) {
	counts, listed := make(map[string]int64, len(partitioned)), map[string]int64{}
	for _, name := range partitioned {
		counts[name] = 0
	}
	for _, name := range single {
		parent, index := names.Partition(name)
		_, hasParent := counts[parent]
		if _, ok := names.Parse(name); ok && !hasParent {
			topics = append(topics, topicOf(name, 0))
		} else if ok && index >= 0 {
			counts[parent], listed[parent] = max(counts[parent], int64(index)+1), listed[parent]+1
		}
	}
	for name, partitions := range counts {
		// Non-persistent partitions are listed only while in use, and so are some that old brokers made.
		if partitions > 0 && partitions == listed[name] && names.Persistent(name) {
			topics = append(topics, topicOf(name, partitions))
		} else {
			uncounted = append(uncounted, name)
		}
	}
	return topics, uncounted
}

// DescribeTopics asks the metadata store, through any broker, so an absence is certain.
func (c *Cluster) DescribeTopics(ctx context.Context, wanted []string) ([]gateway.BackendTopic, error) {
	return gather(ctx, wanted, func(ctx context.Context, name string) ([]gateway.BackendTopic, error) {
		partitions, err := c.partitions(ctx, name)
		if errors.Is(err, gateway.ErrNotFound) {
			return nil, nil
		}
		return []gateway.BackendTopic{topicOf(name, partitions)}, err
	})
}

// partitions returns 0 for a topic that is not partitioned. A partition is not a topic.
func (c *Cluster) partitions(ctx context.Context, name string) (int64, error) {
	parsed, ok := names.Parse(name)
	if !ok {
		return 0, gateway.ErrNotFound
	}
	if parent, index := names.Partition(name); index >= 0 {
		switch count, err := c.partitions(ctx, parent); {
		case count > 0:
			return 0, gateway.ErrNotFound
		case err != nil && !errors.Is(err, gateway.ErrNotFound):
			return 0, err
		}
	}
	var metadata struct {
		Partitions int64 `json:"partitions"`
	}
	err := c.get(ctx, &metadata, parsed.Domain, parsed.Tenant, parsed.Namespace, parsed.Local, "partitions")
	if hasStatus(err, http.StatusNotFound) {
		return 0, gateway.ErrNotFound
	}
	return metadata.Partitions, err
}
