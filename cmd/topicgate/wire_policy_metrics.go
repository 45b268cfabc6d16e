package main

import (
	"github.com/prometheus/client_golang/prometheus"
)

// policyMetrics shows a roll-out: which revision each replica has, and whether its bundle server answers.
type policyMetrics struct{ core *core }

var (
	policyInfo = prometheus.NewDesc("topicgate_policy_info", "1, with the revision of the policy in force.", []string{"revision"}, nil)
	bundleUp   = prometheus.NewDesc("topicgate_policy_bundle_up", "0 while the bundle server fails, or offers a bundle that is refused.", nil, nil)
)

func (policyMetrics) Describe(to chan<- *prometheus.Desc) {
	to <- policyInfo
	to <- bundleUp
}

func (m policyMetrics) Collect(to chan<- prometheus.Metric) {
	live := m.core.live.Load()
	to <- prometheus.MustNewConstMetric(policyInfo, prometheus.GaugeValue, 1, live.policy.Revision())
	if source := live.policyParts.bundles; source != nil {
		up := 1.0
		if source.Status().Err != nil {
			up = 0
		}
		to <- prometheus.MustNewConstMetric(bundleUp, prometheus.GaugeValue, up)
	}
}
