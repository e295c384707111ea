// Package conformance holds Penstock to Kafka's behaviour on the wire. It has
// only tests, and they reach a broker through nothing but its Kafka listener.
//
//	go test ./tools/conformance          # Penstock, on one shard and on two
//	go test ./tools/conformance -kafka   # Apache Kafka: needs Java and Maven
//
// The second run proves that what the tests assert is what Kafka does, so a
// test must never ask which broker it has. The few that state a promise of
// Penstock's own are named TestPenstock..., and that run leaves them out. Those
// of cluster_test.go are among them, and start brokers with etcd and Valkey.
//
// Tests share the brokers and run in parallel, each with its own topics and
// groups. What must outlive a restart is listed in restart_test.go. The harness
// is in main_test.go and the client*_test.go files;
// requests_test.go and batches_test.go build what is sent, and do no I/O.
package conformance
