package cql

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	seconds prometheus.Histogram
	errors  *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, connections func() int) metrics {
	m := metrics{
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "dynring_cql_request_seconds", Help: "Time taken to prepare or run a CQL statement or batch.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
		}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "dynring_cql_errors_total", Help: "Errors sent to CQL clients, by the protocol's code.",
		}, []string{"code"}),
	}
	if registry != nil {
		registry.MustRegister(m.seconds, m.errors, prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "dynring_cql_connections", Help: "Open connections on the CQL port."},
			func() float64 { return float64(connections()) }))
	}
	return m
}
