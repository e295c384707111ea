package config

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

const (
	catalogsKey = "iceberg.catalogs"

	tokenKey     = "rest.token"
	oauth2Prefix = "rest.oauth2."
	sigV4Prefix  = "rest.sigv4."
)

// keys returns a catalog's keys, bound to c's fields.
func (c *Catalog) keys(prefix string) []key {
	signs := switchValue(&c.SigV4.Enabled)
	signs.show = unlessItShows("false", signs.show)
	return []key{
		{path: prefix + "name", value: optionalValue(&c.Name, parseCatalogName)},
		{path: prefix + "rest.url", value: optionalValue(&c.URL, parseBaseURL)},
		{path: prefix + "rest.warehouse", value: optionalValue(&c.Warehouse, parseLine)},
		{path: prefix + "rest.prefix", value: optionalValue(&c.Prefix, parseWord)},
		{path: prefix + tokenKey, value: secretValue(&c.Token, parseWord)},
		{path: prefix + oauth2Prefix + "client_id", value: optionalValue(&c.OAuth2.ClientID, parseLine)},
		{path: prefix + oauth2Prefix + "client_secret", value: secretValue(&c.OAuth2.ClientSecret, parseLine)},
		{path: prefix + oauth2Prefix + "token_url", value: optionalValue(&c.OAuth2.TokenURL, parseURL)},
		{path: prefix + oauth2Prefix + "scope", value: optionalValue(&c.OAuth2.Scope, parseLine)},
		{path: prefix + sigV4Prefix + "enabled", value: signs},
		{path: prefix + sigV4Prefix + "region", value: optionalValue(&c.SigV4.Region, parseWord)},
		{path: prefix + sigV4Prefix + "service", value: optionalValue(&c.SigV4.Service, parseWord)},
		{path: prefix + sigV4Prefix + "access_key", value: secretValue(&c.SigV4.AccessKey, parseLine)},
		{path: prefix + sigV4Prefix + "secret_key", value: secretValue(&c.SigV4.SecretKey, parseLine)},
	}
}

func (l *loader) checkCatalogs() {
	for i := range l.cfg.Catalogs {
		c, item := &l.cfg.Catalogs[i], itemPath(catalogsKey, i)
		first := slices.IndexFunc(l.cfg.Catalogs, func(other Catalog) bool { return strings.EqualFold(other.Name, c.Name) })
		switch at := l.origins[item+".name"]; {
		case c.Name == "":
			l.fail(l.origins[item], "%s needs a name", item)
		case strings.EqualFold(c.Name, LocalCatalog):
			l.fail(at, "%s.name: %s is the built-in catalog, which needs no entry; choose another name", item, LocalCatalog)
		case first < i:
			l.fail(at, "%s.name: the catalog at %s has this name already", item, l.origins[itemPath(catalogsKey, first)].place)
		}
		if c.URL == "" {
			l.fail(l.origins[item], "%s needs rest.url", item)
		}
		l.settleSigV4(c, item+"."+sigV4Prefix)
		l.checkLogin(c, item)
	}
}

// settleSigV4 turns signing on if any of its keys is set, unless enabled says otherwise.
func (l *loader) settleSigV4(c *Catalog, prefix string) {
	_, chosen := l.origins[prefix+"enabled"]
	switch {
	case c.SigV4 == SigV4{} || c.SigV4.Enabled:
	case chosen:
		c.SigV4 = SigV4{}
		l.notice(prefix + "enabled is false, so the keys beside it have nothing to do.")
	default:
		c.SigV4.Enabled = true
	}
}

// checkLogin makes sure that a catalog has at most one way to log in, and all of it.
func (l *loader) checkLogin(c *Catalog, item string) {
	var ways []string
	for way, used := range map[string]bool{"token": c.Token != "", "oauth2": c.OAuth2 != OAuth2{}, "sigv4": c.SigV4.Enabled} {
		if used {
			ways = append(ways, "rest."+way)
		}
	}
	if slices.Sort(ways); len(ways) > 1 {
		l.fail(l.origins[item], "%s sets %s; a catalog takes one way to log in", item, strings.Join(ways, " and "))
	}
	keys, oauth2, sigV4 := c.keys(item+"."), item+"."+oauth2Prefix, item+"."+sigV4Prefix
	l.needs(keys, oauth2, "client_id", "client_secret")
	for _, name := range []string{"client_secret", "token_url", "scope"} {
		l.needs(keys, oauth2, name, "client_id")
	}
	l.needs(keys, sigV4, "access_key", "secret_key")
	l.needs(keys, sigV4, "access_key", "region")
	l.needs(keys, sigV4, "secret_key", "access_key")

	if (c.Token != "" || c.OAuth2.ClientSecret != "") && (isInTheClear(c.URL) || isInTheClear(c.OAuth2.TokenURL)) {
		l.notice(fmt.Sprintf("The credentials of the catalog %s cross the network unencrypted; use https.", c.Name))
	}
}

// isInTheClear reports whether requests to a URL leave this machine with no TLS.
func isInTheClear(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Scheme == "http" && !isLoopback(parsed.Hostname())
}
