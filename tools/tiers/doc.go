// Package tiers tests archives from end to end, with the penstock command, franz-go and real stores.
//
// What it exports is for other tests: a Topic remembers all that was produced to it, and compares that with what
// consumers, Parquet files and Iceberg tables give. It reads the last two with other libraries than wrote them. The
// product never imports it.
package tiers
