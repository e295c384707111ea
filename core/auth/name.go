package auth

import (
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxNameBytes = 512

// checkName refuses what must not be a user's name, whoever vouches for it.
func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("a user's name must not be empty")
	case name == Anonymous || name == wildcard:
		return fmt.Errorf("the name %s has its own meaning in ACLs, and cannot be a user's", name)
	case len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("a user's name must be at most %d bytes of UTF-8, without control characters", maxNameBytes)
	}
	return nil
}

// attributeSET is one step of a distinguished name. encoding/asn1 goes by the end of the type's name.
type attributeSET []attribute

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeKeywords are those of RFC 2253, and the only ones that Java uses.
var attributeKeywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// distinguishedName writes an encoded name as Java does. crypto/x509/pkix would reorder it and use other keywords, and
// ACLs that were written for Kafka would not match.
func distinguishedName(der []byte) (string, bool) {
	var sets []attributeSET
	if rest, err := asn1.Unmarshal(der, &sets); err != nil || len(rest) > 0 {
		return "", false
	}
	var steps []string
	for _, set := range slices.Backward(sets) {
		var parts []string
		for _, a := range set {
			parts = append(parts, a.String())
		}
		steps = append(steps, strings.Join(parts, "+"))
	}
	return strings.Join(steps, ","), true
}

func (a attribute) String() string {
	keyword, known := attributeKeywords[a.Type.String()]
	if !known {
		return fmt.Sprintf("%s=#%x", a.Type, a.Value.FullBytes)
	}
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil {
		return fmt.Sprintf("%s=#%x", keyword, a.Value.FullBytes)
	}
	var escaped strings.Builder
	begin, end := len(text)-len(strings.TrimLeft(text, " ")), len(strings.TrimRight(text, " "))
	for i, r := range text {
		if i < begin || i >= end || strings.ContainsRune(`,=+<>#;"\`, r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return keyword + "=" + escaped.String()
}
