package auth

import (
	"cmp"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"strings"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
)

// superuser hashes a password from the file.
func (a *Authority) superuser(s config.Superuser) (u user, _ error) {
	if s.Password == "" {
		return nil, nil
	}
	if err := checkName(s.Name); err != nil {
		return nil, err
	}
	for _, m := range []Mechanism{Scram256, Scram512} {
		for _, password := range spellings(string(s.Password)) {
			c, err := a.madeUp(s.Name, usualCredential(m)).withPassword(password)
			if err != nil {
				return nil, err
			}
			u = append(u, c)
		}
	}
	return u, nil
}

func usualCredential(m Mechanism) credential {
	return credential{Mechanism: m, Iterations: minIterations, Salt: []byte(saltDigits[:usualSaltBytes])}
}

// madeUp returns a credential without keys that looks like model, and is the same for a name whenever it is asked for.
func (a *Authority) madeUp(name string, model credential) credential {
	salt, err := hkdf.Expand(sha256.New, []byte(a.saltKey), fmt.Sprint(model.Mechanism, ":", name), len(model.Salt))
	if err != nil {
		panic(err) // maxSaltBytes is well within its reach
	}
	if strings.Trim(string(model.Salt), saltDigits) == "" {
		for i, b := range salt {
			salt[i] = saltDigits[int(b)%len(saltDigits)]
		}
	}
	return credential{Mechanism: model.Mechanism, Iterations: model.Iterations, Salt: salt}
}

// keylessUser is read in place of a user who is not stored, to take as long. It yields no credentials.
var keylessUser = user{{Mechanism: Scram512, Salt: make([]byte, usualSaltBytes), StoredKey: make([]byte, 2*sha512.Size)}}.value()

// credentialsOf returns what to check a login against, and the entry's value that it came from. A name without such a
// credential gets a decoy that nothing matches, so that it is answered, and takes as long, as a wrong password.
func (a *Authority) credentialsOf(name string, m Mechanism) (u user, stored string) {
	entries := a.entries()
	decoy := a.decoy(entries, name, m) // also for those who do not need it, or its cost would give them away
	stored = entries.Get(userEntries + name)
	if u = readUser(cmp.Or(stored, keylessUser)); a.superusers[name] != nil {
		u = a.superusers[name]
	}
	if u = u.only(m); len(u) == 0 || checkName(name) != nil {
		u = user{decoy}
	}
	return u, stored
}

// decoyModels is how many stored users the decoys are modelled on.
const decoyModels = 4

// decoy takes after a superuser or a stored user, since salts and iterations depend on the tool that made them.
func (a *Authority) decoy(entries meta.Entries, name string, m Mechanism) credential {
	models := user{usualCredential(Scram256), usualCredential(Scram512)}.only(m)
	read := 0
	for _, value := range entries.Under(userEntries) {
		models = append(models, readUser(value).only(m)...)
		if read++; read == decoyModels {
			break
		}
	}
	choice := Scram256.sign([]byte(a.saltKey), "model:"+name)[0]
	return a.madeUp(name, models[int(choice)%len(models)])
}
