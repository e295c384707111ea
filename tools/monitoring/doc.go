// Package monitoring holds the Grafana dashboard and the Prometheus alert rules that ship with Penstock. Its tests hold
// them, and docs/monitoring.md, to what real brokers export. It has no code for anyone to call.
package monitoring
