package config

import (
	"errors"
	"slices"
	"strings"
)

const (
	authPrefix     = "auth."
	authEnabledKey = authPrefix + "enabled"
	superusersKey  = authPrefix + "superusers"
	oauthPrefix    = authPrefix + "oauth."
	jwksKey        = oauthPrefix + "jwks_url"

	maxSessionLifetimeMs = 365 * 24 * 60 * 60 * 1000

	forgeableKeys   = jwksKey + " is not https, so whoever controls the network can log in as any user."
	anonymousIsRoot = "ANONYMOUS is a superuser, so a listener with that login gives everyone every right."
	noWayIn         = "No superuser has a password, and no listener takes certificates or tokens, " +
		"so a superuser can log in only with SCRAM credentials that are stored already."
)

// keys returns the keys under auth, bound to a's fields. The first is the switch.
func (a *Auth) keys() []key {
	return slices.Concat([]key{{path: authEnabledKey, value: switchValue(&a.Enabled)}}, shownIf(a.Enabled, []key{
		{path: superusersKey, value: sectionsValue(&a.Superusers, "superuser", (*Superuser).keys)},
		{path: authPrefix + "session_lifetime_ms", value: millisecondsValue(&a.SessionLifetime, 0, maxSessionLifetimeMs)},
	}), shownIf(a.OAuth.Enabled(), a.OAuth.keys()))
}

func (s *Superuser) keys(prefix string) []key {
	return []key{
		{path: prefix + "name", value: optionalValue(&s.Name, parseUserName)},
		{path: prefix + "password", value: secretValue(&s.Password, parseLine)},
	}
}

func (o *OAuth) keys() []key {
	return []key{
		{path: jwksKey, value: optionalValue(&o.JWKSURL, parseURL)},
		{path: oauthPrefix + "issuer", value: optionalValue(&o.Issuer, parseLine)},
		{path: oauthPrefix + "audience", value: optionalValue(&o.Audience, parseLine)},
		{path: oauthPrefix + "subject_claim", value: textValue(&o.SubjectClaim, parseClaim)},
		{path: oauthPrefix + "ca_file", value: credentialsPathValue(&o.CAFile)},
	}
}

// parseUserName also takes a principal, as Kafka's super.users has them.
func parseUserName(text string) (string, error) {
	switch name := strings.TrimPrefix(text, "User:"); {
	case name == "*":
		return "", errors.New("must name one user")
	case strings.Contains(name, ";User:"):
		return "", errors.New("must name one user; give each an entry of its own")
	default:
		return parseLine(name)
	}
}

func parseClaim(text string) (string, error) {
	if text == "" {
		return "", errors.New("must name a claim, such as sub")
	}
	return parseWord(text)
}

func (l *loader) checkAuth() {
	a := &l.cfg.Auth
	if !a.Enabled {
		l.dropAuth()
		return
	}
	l.problems = append(l.problems, l.unsetInAuth...)
	if len(l.unsetInAuth) == 0 {
		l.checkSuperusers()
		l.checkOAuth()
	}
}

// dropAuth empties the section, which may be filled in before it is switched on.
func (l *loader) dropAuth() {
	a, defaults := &l.cfg.Auth, Default().Auth
	if len(a.Superusers) > 0 {
		l.needsAuth(superusersKey, l.origins[superusersKey])
	}
	if a.SessionLifetime != 0 {
		l.needsAuth(authPrefix+"session_lifetime_ms", l.origins[authPrefix+"session_lifetime_ms"])
	}
	if a.OAuth != defaults.OAuth {
		keys := a.OAuth.keys()
		first := slices.IndexFunc(keys, func(k key) bool { return l.isSet(k.path) })
		l.needsAuth(authPrefix+"oauth", l.origins[keys[first].path])
	}
	*a = defaults
}

// needsAuth is for a key that has no use while auth is off. One who forgot the switch must not get an open broker.
func (l *loader) needsAuth(path string, at origin) {
	if l.isSet(authEnabledKey) {
		l.notice(path + " has nothing to do, since " + authEnabledKey + " is false.")
	} else {
		l.fail(at, "%s needs %s: true, or false to keep it for later", path, authEnabledKey)
	}
}

func (l *loader) checkSuperusers() {
	a := l.cfg.Auth
	if len(a.Superusers) == 0 {
		l.fail(l.origins[authEnabledKey], "%s needs an entry in %s, or nobody could create users and ACLs", authEnabledKey, superusersKey)
	}
	canLogIn := a.OAuth.Enabled() || slices.ContainsFunc(l.listeners(), func(s socket) bool { return s.tls.ClientCAFile != "" })
	for i, user := range a.Superusers {
		item := itemPath(superusersKey, i)
		first := slices.IndexFunc(a.Superusers, func(other Superuser) bool { return other.Name == user.Name })
		switch {
		case user.Name == "":
			l.fail(l.origins[item], "%s needs a name", item)
		case first < i:
			l.fail(l.origins[item+".name"], "%s.name: the superuser at %s has this name already", item, l.origins[itemPath(superusersKey, first)].place)
		case user.Password == "" && l.isSet(item+".password"):
			l.fail(l.origins[item+".password"], "%s.password is empty; leave the key out for a user who has none", item)
		case user.Name == string(LoginAnonymous):
			l.notice(anonymousIsRoot)
			canLogIn = true
		}
		canLogIn = canLogIn || user.Password != ""
	}
	if !canLogIn {
		l.notice(noWayIn)
	}
}

func (l *loader) checkOAuth() {
	o, defaults := l.cfg.Auth.OAuth, Default().Auth.OAuth
	if !o.Enabled() {
		l.refuseChanged(o.keys(), defaults.keys(), jwksKey)
		return
	}
	l.needs(o.keys(), oauthPrefix, "jwks_url", "issuer")
	l.needs(o.keys(), oauthPrefix, "jwks_url", "audience")
	if o.CAFile != "" && !isHTTPS(o.JWKSURL) {
		l.fail(l.origins[oauthPrefix+"ca_file"], "%sca_file has no use unless %s starts with https://", oauthPrefix, jwksKey)
	}
	if isInTheClear(o.JWKSURL) {
		l.notice(forgeableKeys)
	}
}
