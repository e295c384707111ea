package auth

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

func certified(tb testing.TB, subject pkix.RDNSequence) *tls.ConnectionState {
	der, err := asn1.Marshal(subject)
	must(tb, err)
	return &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{{RawSubject: der}}}}
}

func TestCertificatesAreNamedAsInJava(t *testing.T) {
	cn := func(value string) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: value}
	}
	dc := pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: "org"}
	serial := pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 5}, Value: "7"}
	a := open(t, withRoot, nil)
	for want, subject := range map[string]pkix.RDNSequence{
		"CN=alice,OU=ops,O=Acme,C=DE": pkix.Name{CommonName: "alice", OrganizationalUnit: []string{"ops"}, Organization: []string{"Acme"}, Country: []string{"DE"}}.ToRDNSequence(),
		"DC=org,CN=b,CN=a":            {{cn("a")}, {cn("b")}, {dc}},
		"CN=a+DC=org":                 {{cn("a"), dc}},
		"2.5.4.5=#130137":             {{serial}},
		`CN=\ é\,O\=x y\+\#\ ,DC=org`: {{dc}, {cn(" é,O=x y+# ")}},
	} {
		s, err := a.Login(t.Context(), nil, certified(t, subject), home)
		must(t, err)
		equal(t, "name", s.Name(), want)
	}

	ops := certified(t, pkix.RDNSequence{{cn("ops")}})
	_, err := a.Login(t.Context(), []byte(basic("root", "wrong")), ops, home)
	wantError(t, "a wrong password beside a certificate", err, ErrBadLogin)
	for what, state := range map[string]*tls.ConnectionState{"unverified": {PeerCertificates: ops.VerifiedChains[0]}, "no subject": certified(t, nil)} {
		_, err := a.Login(t.Context(), nil, state, home)
		wantError(t, what, err, ErrNoLogin)
	}
}
