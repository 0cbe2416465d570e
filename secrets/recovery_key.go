package secrets

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"filippo.io/age"
)

// A RecoveryKey is an age identity, written so that it can be typed from paper: a short
// prefix in place of age's own, and groups of five. Its last six characters are a checksum.
type RecoveryKey struct{ key *Key }

const (
	agePrefix         = "AGE-SECRET-KEY-1"
	recoveryPrefix    = "KG"
	recoveryKeyLength = 60
)

// lookalikes corrects misread characters. The first of each pair never occurs in a key.
var lookalikes = strings.NewReplacer("O", "0", "I", "L", "1", "L", "B", "8")

// NewRecoveryKey returns a key that opens nothing until Draft.SetRecoveryKey.
func NewRecoveryKey() (RecoveryKey, error) {
	key, err := keyFrom(age.GenerateX25519Identity())
	return RecoveryKey{key}, err
}

// Text returns the key in the form that a person writes down.
func (r RecoveryKey) Text() string {
	var groups []string
	for group := range slices.Chunk([]byte(recoveryPrefix+strings.TrimPrefix(r.key.Export(), agePrefix)), 5) {
		groups = append(groups, string(group))
	}
	return strings.Join(groups, "-")
}

// ParseRecoveryKey ignores case, dashes and white space. Its errors quote nothing.
func ParseRecoveryKey(text string) (RecoveryKey, error) {
	text = lookalikes.Replace(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.White_Space, unicode.Dash, unicode.Cf) {
			return -1
		}
		return unicode.ToUpper(r)
	}, text))
	body, hasPrefix := strings.CutPrefix(text, recoveryPrefix)
	if !hasPrefix {
		return RecoveryKey{}, errors.New("that is not a recovery key, or has a typo: a key begins with " + recoveryPrefix)
	}
	if n := len([]rune(text)); n != recoveryKeyLength {
		return RecoveryKey{}, fmt.Errorf("that has a typo: it has %d letters and digits, and a recovery key has %d", n, recoveryKeyLength)
	}
	key, err := keyFrom(age.ParseX25519Identity(agePrefix + body))
	if err != nil {
		return RecoveryKey{}, errors.New("that has a typo: compare each group with your copy of the recovery key")
	}
	return RecoveryKey{key}, nil
}
