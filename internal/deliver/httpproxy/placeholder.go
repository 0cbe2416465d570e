package httpproxy

import (
	"crypto/rand"
	"math/big"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

// minRandom is the least number of random characters, so that a placeholder does not appear by chance.
const minRandom = 16

var (
	jwtOrHex     = lazy.Regexp(`^(eyJ.+\..+|[0-9a-fA-F-]{32,})$`)
	publicPrefix = lazy.Regexp(`^(?:[A-Za-z]{2,4}[_-](?:live_|test_)?|eyJ)`)
)

// Placeholder returns random text with the same public prefix, length, separators and alphabet as value, so that an
// SDK that validates keys accepts it.
func Placeholder(value string) string {
	// A passphrase keeps no prefix or separators, which would reveal its first word and the length of each.
	prefix := ""
	structured := keyshape.LooksRandom(value) || jwtOrHex().MatchString(value)
	if structured {
		prefix = publicPrefix().FindString(value)
	}
	if known := keyshape.Find(value); len(known) > 0 && known[0].Start == 0 {
		prefix, structured = value[:known[0].Shared], true
	}
	rest := value[len(prefix):]
	separator := func(b byte) bool { return strings.IndexByte("-_.:", b) >= 0 }

	alphabet := "0123456789"
	for _, letters := range []string{"abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"} {
		if strings.Trim(rest, "0123456789-_.:"+letters[:6]) == "" && strings.ContainsAny(rest, letters) {
			alphabet += letters[:6]
		} else if strings.ContainsAny(rest, letters) {
			alphabet += letters
		}
	}
	placeholder, random := []byte(prefix), 0
	for i := 0; i < len(rest) || random < minRandom; i++ {
		if i < len(rest) && structured && separator(rest[i]) {
			placeholder = append(placeholder, rest[i])
			continue
		}
		n, _ := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet)))) // it never fails
		placeholder = append(placeholder, alphabet[n.Int64()])
		random++
	}
	return string(placeholder)
}
