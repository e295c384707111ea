package config

// ArchiveKind is the format of a topic's new archives.
type ArchiveKind string

// The archive kinds.
const (
	Flat    ArchiveKind = "FLAT"
	Parquet ArchiveKind = "PARQUET"
	Iceberg ArchiveKind = "ICEBERG"
)

// Granularity is the span of ingestion time that one directory of Parquet files covers.
type Granularity string

// The granularities.
const (
	Monthly Granularity = "MONTHLY"
	Daily   Granularity = "DAILY"
	Hourly  Granularity = "HOURLY"
)

// Archive holds a topic's archive settings.
type Archive struct {
	Kind                    ArchiveKind
	MinBytes                int64 // -1: no archives
	MaxBytes                int64
	CompleteDelayMs, IdleMs int64
	Catalog, Table          string // either may be set, and is unused, while Kind is not Iceberg
	Granularity             Granularity
	FetchSync               bool
	FollowRetention         bool
}
