// Package substrait stands in for the module of that name, which is a catalogue of SQL functions in YAML.
//
// iceberg-go parses that whole catalogue while the process initialises, which would be most of the start-up time of the
// broker and of every command. It needs the functions only to filter rows in a scan, which Penstock never asks of it.
// So Penstock's go.mod replaces the catalogue with this empty one. Only substrait-go may call it.
package substrait

import "embed"

//go:embed extensions
var extensions embed.FS

// GetSubstraitExtensionsFS returns the catalogue.
func GetSubstraitExtensionsFS() embed.FS { return extensions }
