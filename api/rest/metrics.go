package rest

import (
	"bytes"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"dynring/admit"
	"dynring/auth"
)

type metrics struct {
	duration *prometheus.HistogramVec
	errors   *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, b *admit.Budget) metrics {
	m := metrics{
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "dynring_http_request_duration_seconds",
			Help:    "Time from a request's headers to its reply.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
		}, []string{"route"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "dynring_http_errors_total",
			Help: "Replies with a status of 400 or more, by the error's code.",
		}, []string{"route", "code"}),
	}
	registry.MustRegister(m.duration, m.errors, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "dynring_http_body_bytes",
		Help: "Memory held by large request and reply bodies.",
	}, func() float64 { return float64(b.Used()) }))
	return m
}

func metricsRoutes(gatherer prometheus.Gatherer) []route {
	return []route{{method: http.MethodGet, pattern: "/metrics", needs: onCluster(auth.Read), serve: func(c *call) error {
		families, err := gatherer.Gather()
		if err != nil {
			return err
		}
		var body bytes.Buffer
		for _, family := range families {
			if _, err := expfmt.MetricFamilyToText(&body, family); err != nil {
				return err
			}
		}
		c.w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		c.send(http.StatusOK, body.Bytes())
		return nil
	}}}
}
