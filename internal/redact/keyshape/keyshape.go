// Package keyshape guesses, from a name and a value, whether a setting is a secret.
package keyshape

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"unicode"

	"keygrant/internal/lazy"
)

func matcher(expr string) func(string) bool {
	compiled := lazy.Regexp(expr)
	return func(text string) bool { return compiled().MatchString(text) }
}

var (
	hasPassword = matcher(`://[^/\s:@]*:[^\s@$][^\s@]*@|://[\w-]{20,}@|` +
		`(?i:[?&;\s](?:password|pwd|token|key|secret|api_?key|sig|accountkey)=[^&;\s]+)|^[\w.-]+:[^\s$]+@(?:tcp|unix)\(`)
	isAuthorization = matcher(`^(?i:bearer|basic) \S{8,}`)
	// usesVariable is how dotenv-expand, Compose and MCP clients refer to another variable.
	usesVariable = matcher(`\$\{[A-Za-z_][^}]*\}|\{(env|file):[^}]+\}`)
	isVariable   = matcher(`^(\$\{[A-Za-z_][^}]*\}|\$[A-Z_][A-Z0-9_]*|\{(env|file):[^}]+\})$`)
	isSwitch     = matcher(`(?i)^(true|false|yes|no|on|off|null|none|enabled|disabled)$`)
	isQuantity   = matcher(`(?i)^[\d.]{1,10}(ms|[smhd]|[kmg]b)?$`)
	isPath       = matcher(`^(~?/|\.\.?/|[A-Za-z]:\\|file:|sqlite)[\w./\\:~ -]*$`)
	isWebAddress = matcher(`^https?://`)
	isCatalogID  = matcher(`^(?:price|prod|plan)_[A-Za-z0-9]{14,24}$`)
	isEmail      = matcher(`^(?:[\pL .'-]*<)?[\w.+-]+@[\w.-]+\.[a-z]+>?$`)
	isPublicPEM  = matcher(`^\s*-----BEGIN (?:CERTIFICATE|(?:RSA )?PUBLIC KEY)-----`)
	isToken      = matcher(`^[\w+/=.-]{24,}$`)
)

// hasWord reports whether a part of name, split at _ - and ., is one of the space-separated words. A word of five or more
// letters also matches the end of a part.
func hasWord(name, words string) bool {
	parts := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return r == '_' || r == '-' || r == '.' })
	return slices.ContainsFunc(strings.Fields(words), func(word string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return part == word || len(word) > 4 && strings.HasSuffix(part, word) })
	})
}

// Random is Judge's weakest reason: IDs and hashes look random too.
const Random = "it looks random"

// ByName is Judge's reason when only the name suggests a secret.
const ByName = "by its name"

// Composed is Judge's reason for a value that a loader or a client expands.
const Composed = "it is made from other variables"

// Judge reports whether a setting looks like a secret, and why or why not.
func Judge(name, value string) (secret bool, why string) {
	expands := strings.Contains(value, "{") && usesVariable(value) && !isPassword(name)
	if isVariable(value) || expands && Find(value) == nil {
		return false, Composed
	}
	return JudgeLiteral(name, value)
}

func lastWord(name string) string { return name[strings.LastIndexAny(name, "_-.")+1:] }

func isPassword(name string) bool {
	return hasWord(lastWord(name), "PASSWORD PASSWD PASS PWD PW PASSPHRASE PIN")
}

const secretWords = "KEY KEYS APIKEY TOKEN SECRET SECRETS PASSWORD CREDENTIAL CREDENTIALS AUTH AUTHORIZATION SALT PEPPER PRIVATE PAT " +
	"COOKIE MNEMONIC"

const nonSecretWords = "ID NAME USER USERNAME HOST PORT REGION TYPE MODE PROVIDER METHOD ALGORITHM ALG DOMAIN ISSUER AUDIENCE HEADER " +
	"PREFIX FILE PATH DIR SHA HASH VERSION MODEL"

// JudgeLiteral is like Judge, for a value in which variables are not expanded.
func JudgeLiteral(name, value string) (secret bool, why string) {
	name = strings.TrimPrefix(name, "NEXT_PRIVATE_") // this prefix means only that the browser does not get the value
	last := lastWord(name)
	password := isPassword(name)
	if found := Find(value); found != nil {
		return true, "it looks like " + found[0].Name
	}
	isCalledSecret := password || hasWord(last, secretWords)
	mayBeNumericKey := len(value) >= 8 && hasWord(last, secretWords)
	switch {
	case value == "":
		return false, "it is empty"
	case strings.HasPrefix(value, "keygrant://"):
		return false, "it is already a reference"
	case HoldsPassword(value), holdsSecretField(value), isWebAddress(value) && slices.ContainsFunc(strings.Split(value, "/"), LooksRandom):
		return true, "it holds a password or token"
	case isSwitch(value), isQuantity(value) && !password && !mayBeNumericKey:
		return false, "it is a number or a switch"
	case isPath(value) && !password && !LooksRandom(value):
		return false, "it is a path"
	case isCertificate(value), !isCalledSecret && (isCatalogID(value) || isEmail(value)):
		return false, "it is a public ID, address or certificate"
	case hasWord(name, "PUBLIC PUBLISHABLE") && !hasWord(name, "SECRET PRIVATE"):
		return false, "its name says that it is public"
	case hasWord(name, "DSN WEBHOOK CONNECTIONSTRING") && !hasWord(last, "PATH PORT HOST"),
		strings.Contains(strings.ToUpper(name), "CONNECTION_STRING"),
		hasWord(name, "DATABASE DB POSTGRES MYSQL MONGO MONGODB") && hasWord(last, "URL URI"),
		strings.HasSuffix(strings.ToUpper(name), "SECRET_ID"):
		return true, ByName
	case hasWord(last, nonSecretWords), isWebAddress(value):
		return false, ""
	// A word such as lax in COOKIE_SAMESITE would be masked all over the output.
	case isCalledSecret, hasWord(name, secretWords) && isLongOrHasDigit(value):
		return true, ByName
	case LooksRandom(value):
		return true, Random
	}
	return false, ""
}

// isCertificate reports whether a value, as it is or in base64, is a certificate or a public key with no private key after it.
func isCertificate(value string) bool {
	if strings.HasPrefix(value, "LS0tLS1") {
		decoded, err := base64.StdEncoding.DecodeString(value)
		return err == nil && isCertificate(string(decoded))
	}
	return isPublicPEM(value) && !strings.Contains(value, "PRIVATE")
}

func isLongOrHasDigit(value string) bool {
	return len(value) >= 16 || len(value) >= 8 && strings.ContainsAny(value, "0123456789")
}

// HoldsPassword reports whether a URL, connection string or header has a password written in it.
func HoldsPassword(value string) bool {
	return isAuthorization(value) || strings.ContainsAny(value, "@=") && hasPassword(value)
}

// holdsSecretField reports whether text is a JSON object with a secret in it, as a set of headers is.
func holdsSecretField(text string) bool {
	var object map[string]any
	return strings.HasPrefix(text, "{") && json.Unmarshal([]byte(text), &object) == nil && isSecretField("", object)
}

func isSecretField(name string, value any) bool {
	switch v := value.(type) {
	case string:
		secret, why := Judge(name, v)
		return secret && why != Random // IDs and hashes look random too
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return isSecretField(name, item) })
	case map[string]any:
		for key, item := range v {
			if isSecretField(key, item) {
				return true
			}
		}
	}
	return false
}

// LooksRandom reports whether value looks like a random token. It checks the entropy, and how often digits, capitals and
// small letters alternate.
func LooksRandom(value string) bool {
	if !isToken(value) {
		return false
	}
	class := func(b byte) int {
		return slices.IndexFunc([]string{"09", "AZ", "az"}, func(r string) bool { return b >= r[0] && b <= r[1] })
	}
	var counts [256]float64
	changes, before := 0, -1
	for _, b := range []byte(value) {
		counts[b]++
		now := class(b)
		if now != before && min(now, before) >= 0 {
			changes++
		}
		before = now
	}
	bits := 0.0
	for _, n := range counts {
		p := n / float64(len(value))
		if n > 0 {
			bits -= p * math.Log2(p)
		}
	}
	return bits > 3.2 && changes*4 > len(value)
}

// Scrambled reports whether part of text mixes letters, digits and punctuation in a way that words and names do not. It
// works on shorter text than LooksRandom, and is less certain.
func Scrambled(text string) bool {
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("-_./:@ ", r) }) {
		changes, capitals := 0, 0
		for i := 1; i < len(piece); i++ {
			before := rune(piece[i-1])
			now := rune(piece[i])
			if unicode.IsLetter(before) != unicode.IsLetter(now) {
				changes++
			} else if unicode.IsLower(before) && unicode.IsUpper(now) {
				capitals++
			}
		}
		if len(piece) >= 8 && (changes >= 3 || 4*(changes+capitals) >= len(piece)+4) {
			return true
		}
	}
	return false
}
