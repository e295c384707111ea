package doctor

import (
	"os"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

// A certificate is due for renewal in the last third of its life, but no sooner than this before its end.
const renewalNotice = 30 * 24 * time.Hour

func (e *exam) certificates(now time.Time) (findings []Finding) {
	for _, file := range e.config.TLSFiles() {
		findings = append(findings, certificate(file, now))
	}
	return findings
}

func certificate(file config.TLSFile, now time.Time) Finding {
	f := about("tls", file.Key).found("%s is valid until %s", file.Path, file.NotAfter.UTC().Format(time.RFC3339))
	switch {
	case file.Err != nil:
		return f.found("%v", file.Err).problem("name a PEM file that this user can read, and for a certificate its own key")
	case now.After(file.NotAfter):
		return f.found("%s expired at %s", file.Path, file.NotAfter.UTC().Format(time.RFC3339)).problem("replace it with a new one")
	case now.Before(file.NotBefore):
		return f.found("%s is not valid before %s", file.Path, file.NotBefore.UTC().Format(time.RFC3339)).problem("set this machine's clock, or wait")
	case file.NotAfter.Sub(now) < min(renewalNotice, file.NotAfter.Sub(file.NotBefore)/3):
		return f.advice("renew it before then")
	}
	if key, err := os.Stat(file.KeyPath); err == nil && key.Mode().Perm()&0o004 != 0 {
		return f.advice("anyone can read its key: chmod o-r %s", quoted(file.KeyPath))
	}
	return f
}
