package auth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

const maxUsers = 100_000

var (
	errNoCredential = errcode.New(kerr.ResourceNotFound, "the user has no such SCRAM credential")
	errTooManyUsers = errcode.Newf(kerr.PolicyViolation, "a cluster holds at most %d users", maxUsers)
)

// CredentialInfo is what may be told of a credential.
type CredentialInfo struct {
	Mechanism  Mechanism
	Iterations int32
}

// Users returns the names of the stored users, in order. A superuser's password from the file is not stored.
func (a *Authority) Users() (names []string) {
	for name := range a.entries().Under(userEntries) {
		names = append(names, strings.TrimPrefix(name, userEntries))
	}
	return names
}

// Credentials describes a stored user.
func (a *Authority) Credentials(name string) (infos []CredentialInfo, _ error) {
	value := a.entries().Get(userEntries + name)
	for _, c := range readUser(value) {
		infos = append(infos, CredentialInfo{c.Mechanism, c.Iterations})
	}
	switch {
	case value == "":
		return nil, errNoCredential
	case infos == nil:
		return nil, errcode.New(kerr.ResourceNotFound, "the user's credentials cannot be read; set them again, or delete them")
	}
	return infos, nil
}

// Alteration sets or deletes one of a user's credentials.
type Alteration struct {
	User      string
	Mechanism Mechanism
	Delete    bool

	Iterations           int32
	Salt, SaltedPassword []byte
}

func (a *Authority) checkAlteration(alt Alteration) error {
	if err := checkName(alt.User); err != nil {
		return errcode.New(kerr.UnacceptableCredential, err.Error())
	}
	switch size := alt.Mechanism.newHash().Size(); {
	case !alt.Mechanism.known():
		return errcode.New(kerr.UnsupportedSaslMechanism, "the SCRAM mechanisms are SCRAM-SHA-256 and SCRAM-SHA-512")
	case alt.Delete:
		return nil
	case alt.Iterations < minIterations || alt.Iterations > maxIterations:
		return errcode.Newf(kerr.UnacceptableCredential, "a credential has %d to %d iterations", minIterations, maxIterations)
	case len(alt.Salt) == 0 || len(alt.Salt) > maxSaltBytes || len(alt.SaltedPassword) != size:
		return errcode.Newf(kerr.UnacceptableCredential, "a salt has 1 to %d bytes, and this mechanism's salted password %d", maxSaltBytes, size)
	case a.superusers[alt.User] != nil:
		return errcode.New(kerr.UnacceptableCredential, "this superuser's password is set in the configuration file")
	}
	return nil
}

// AlterUsers makes the alterations that are valid, and returns each one's outcome. As in Kafka, a user can be altered
// only once in a call.
func (a *Authority) AlterUsers(alterations []Alteration) map[string]error {
	var valid []Alteration
	outcomes := make(map[string]error, len(alterations))
	for _, alt := range alterations {
		if earlier, repeated := outcomes[alt.User]; repeated {
			outcomes[alt.User] = cmp.Or(earlier, errAlteredTwice)
		} else {
			outcomes[alt.User] = a.checkAlteration(alt)
			valid = append(valid, alt)
		}
	}
	valid = slices.DeleteFunc(valid, func(alt Alteration) bool { return outcomes[alt.User] != nil })

	err := a.write(func(entries meta.Entries) map[string]string {
		edits, users := map[string]string{}, count(entries, userEntries)
		for _, alt := range valid {
			before := entries.Get(userEntries + alt.User)
			after, err := alt.applyTo(before)
			if err == nil && before == "" {
				if users++; users > maxUsers {
					err = errTooManyUsers
				}
			}
			if outcomes[alt.User] = err; err == nil {
				edits[userEntries+alt.User] = after
			}
		}
		return edits
	})
	for _, alt := range valid {
		outcomes[alt.User] = cmp.Or(outcomes[alt.User], err)
	}
	return outcomes
}

var errAlteredTwice = errcode.New(kerr.DuplicateResource, "a user cannot be altered twice in one request")

// applyTo returns the new value of the user's entry. One that cannot be read is replaced or deleted whole.
func (alt Alteration) applyTo(value string) (string, error) {
	u := readUser(value)
	if alt.Delete && (value == "" || len(u) > 0 && len(u.only(alt.Mechanism)) == 0) {
		return "", errNoCredential
	}
	u = slices.DeleteFunc(u, func(c credential) bool { return c.Mechanism == alt.Mechanism })
	if !alt.Delete {
		c := credential{Mechanism: alt.Mechanism, Iterations: alt.Iterations, Salt: alt.Salt}
		u = append(u, c.withSaltedPassword(alt.SaltedPassword))
		slices.SortFunc(u, func(a, b credential) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
	}
	return u.value(), nil
}
