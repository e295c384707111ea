// Package cluster holds the fault tests of clusters and of the write buffer. It has
// only tests. Each runs the penstock command with real etcd, Valkey and MinIO
// servers, keeps idempotent and transactional clients busy, breaks something, waits
// until the clients make progress again, and has package history check all that they
// did and saw.
//
// The seed decides what the clients send, but not how that interleaves with a fault.
// To try another, see how long each fault held up writes, and keep the servers'
// directories:
//
//	go test ./fuzz/cluster -seed 7 -v -artifacts -outputdir /tmp
package cluster
