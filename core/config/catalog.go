package config

// LocalCatalog names the built-in Iceberg catalog.
const LocalCatalog = "local"

// Catalog is an outside Iceberg REST catalog. At most one of Token, OAuth2 and SigV4 is set.
type Catalog struct {
	Name, URL, Warehouse, Prefix string

	Token  Secret
	OAuth2 OAuth2
	SigV4  SigV4
}

// OAuth2 holds client credentials. It is in use if ClientSecret is set.
type OAuth2 struct {
	ClientID     string
	ClientSecret Secret
	TokenURL     string // empty: the catalog's own
	Scope        string
}

// SigV4 signs a catalog's requests as AWS does. Keys that are left empty come from AWS's usual sources.
type SigV4 struct {
	Enabled                    bool
	Region, Service, AccessKey string
	SecretKey                  Secret
}
