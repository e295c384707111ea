// Package fuzz holds the crash and fault suites. It has only tests, at three
// levels, and each file's name starts with its level:
//
//   - wal: the log alone, on a file system that loses power;
//   - broker: a whole broker in this process, on the same file system;
//   - process: the penstock command, killed with SIGKILL.
//
// Workloads and power losses follow from one seed. To try others, and more
// power losses at each sync point:
//
//	go test ./fuzz -seed 7 -losses 10
//
// The simulation, in the broker_sim files, mixes all the faults and requests in one
// broker's lives. It has a seed for each run:
//
//	go test ./fuzz -timeout 0 -run '^TestSimulation$' -seeds 10000 -first 1
//
// The faults of several brokers, and of the write buffer, are in package cluster below.
//
// The suites use only exported APIs, and need no privileges.
package fuzz
