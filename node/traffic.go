package node

import (
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"dynring/api/wire"
	"dynring/status"
)

// traffic reads what the front ends have served from their metrics, so that it costs requests nothing more.
func (n *Node) traffic() (t status.NodeTraffic) {
	families, _ := n.metrics.Gather() // it returns what it could gather
	for _, family := range families {
		for _, m := range family.GetMetric() {
			route, code := label(m, "route"), label(m, "code")
			switch family.GetName() {
			case "dynring_http_request_duration_seconds":
				if containsAny(route, "/v1/kv/", "/v1/batch/", "/rows") {
					addTimed(&t.HTTP, m.GetHistogram())
				} else if containsAny(route, "/v1/locks/", "/v1/config") {
					t.HTTP.Requests += m.GetHistogram().GetSampleCount()
				}
			case "dynring_http_errors_total":
				if slices.Contains(httpFailures, code) && containsAny(route, "/v1/kv/", "/v1/batch/", "/rows", "/v1/locks/", "/v1/config") {
					t.HTTP.Failures += uint64(m.GetCounter().GetValue())
				}
			case "dynring_cql_request_seconds":
				addTimed(&t.CQL, m.GetHistogram())
			case "dynring_cql_errors_total":
				// The protocol numbers the errors of execution from 0x1000.
				if code == "0x0000" || strings.HasPrefix(code, "0x1") {
					t.CQL.Failures += uint64(m.GetCounter().GetValue())
				}
			case "dynring_zookeeper_request_seconds":
				addTimed(&t.ZooKeeper, m.GetHistogram())
			}
		}
	}
	return t
}

var httpFailures = []string{wire.CodeUnavailable, wire.CodeUnknownOutcome, wire.CodeOverloaded, wire.CodeDiskFull, wire.CodeInternal}

func label(m *dto.Metric, name string) string {
	for _, pair := range m.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func addTimed(s *status.Served, h *dto.Histogram) {
	buckets := h.GetBucket()
	if s.Latency == nil {
		s.Latency = make([]status.Within, len(buckets)+1)
	}
	for i, b := range buckets {
		s.Latency[i].Seconds = b.GetUpperBound()
		s.Latency[i].Count += b.GetCumulativeCount()
	}
	s.Latency[len(buckets)].Count += h.GetSampleCount()
	s.Requests += h.GetSampleCount()
}
