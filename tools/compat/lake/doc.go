// Package lake tests Penstock's Iceberg tables with Iceberg's own Java library
// and REST catalog server, on MinIO. testdata holds the small program that acts
// as a query engine.
//
// Nothing imports it. It needs a JDK, Maven and micromamba.
package lake
