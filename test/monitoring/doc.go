// Package monitoring holds the alert rules and the dashboard in deploy/monitoring against the
// metrics that a node serves. With the build tag prometheus, and promtool on the PATH, it also
// has Prometheus's own tool check and test them.
package monitoring
