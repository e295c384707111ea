// Package backup has only tests. They back up the metadata with the penstock command, let the brokers go on, lose the
// metadata, and restore the older copy under the newer logs.
package backup
