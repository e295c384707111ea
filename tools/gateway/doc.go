// Package gateway tests the HTTP gateway end to end, on real processes: on the local bus, in front of an outside broker,
// and in front of Google's pstest. The outside broker is Penstock, or with -kafka Apache Kafka.
package gateway
