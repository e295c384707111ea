// Package differential sends seeded random request sequences, valid and invalid,
// to two brokers, and compares their answers. One is the reference, as a rule
// Apache Kafka. The other is the subject. Only tests use it, and it reaches a
// broker through nothing but its Kafka listener.
//
//	go test ./tools/differential                                # two Penstocks
//	go test ./tools/differential -kafka                         # needs Java and Maven
//	go test ./tools/differential -kafka -seed 7 -requests 100000
//	go test ./tools/differential -kafka -seed 7 -sequence 31 -v # one sequence, traced
//
// A sequence has its own topics, groups and transactional ids, so many run at
// once. Each step takes this path:
//
//   - A move (moves.go, gen_*.go) builds a request from what earlier answers have
//     shown. It names generated ids by stand-ins.
//   - Each side (side.go) puts its broker's own ids in (ids.go), asks, and waits
//     until the effects have settled (broker.go, parked.go).
//   - Both answers lose what is free to differ (canonical.go), and then the
//     differences that are there on purpose (exceptions.go).
//   - Whatever still differs (compare.go) goes into the report.
//
// A step waits for a state, never for a time, so a busy machine changes nothing.
// A sequence ends where generated ids could decide, so a seed always takes the same
// steps. With -lucky it ends only where they have parted the brokers.
//
// No difference may be hidden, nor any request avoided, except by an entry in
// exceptions.go, which docs/compatibility.md repeats.
package differential
