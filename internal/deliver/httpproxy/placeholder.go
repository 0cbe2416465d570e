package httpproxy

import (
	"crypto/rand"
	"math/big"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

// minRandom keeps a placeholder from turning up by chance.
const minRandom = 16

var (
	jwtOrHex     = lazy.Regexp(`^(eyJ.+\..+|[0-9a-fA-F-]{32,})$`)
	publicPrefix = lazy.Regexp(`^(?:[A-Za-z]{2,4}[_-](?:live_|test_)?|eyJ)`)
)

// Placeholder returns random text that passes for value with an SDK that checks
// keys: it has the same public prefix, length, separators and alphabet.
func Placeholder(value string) string {
	// The first word of a passphrase, or the length of each, is not for the command to learn.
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
