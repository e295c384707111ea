// Package storetest is the one suite that every objstore.Store must pass, run against real servers.
// It holds only tests: a new back end joins the list in main_test.go.
package storetest
