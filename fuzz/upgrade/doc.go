// Package upgrade has only tests. They start this build on a data directory and a store that each release has left in
// testdata, and read everything back. A fixture is never changed or removed. A release adds its own with:
//
//	go test ./fuzz/upgrade -release 1.2.0
//
// Nothing that they assert may depend on today's date.
package upgrade
