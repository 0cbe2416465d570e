package redact

import (
	"math"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

// minBits is about 80: the estimate for a random key of just that strength can fall a little short.
const minBits = 78

func isUnguessable(p part) bool { return isUncommon(p) && strength(p.text) >= minBits }

var (
	// hasFields does not match a quote alone, which a random password can have, nor a label such as DeepL's :fx.
	hasFields = lazy.Regexp(`\s|"[:,]"|^[{[]"|^\w+="|://|^[\w.@+\\-]*:...|(?i:pass|pwd|secret|token|key)\w*[=>]|^[\w.-]+/.+@[\w./:-]+$`)
	isPair    = lazy.Regexp(`^[\w.@+\\-]*:[^/]`)
	// publicEnd matches the address that follows a password in a DSN.
	publicEnd = lazy.Regexp(`@(?:(?:tcp|unix)\(.*\)|[a-z0-9-]+\.[a-z0-9.:-]+)(?:/.*)?$`)
	// publicFront matches a label such as myapp_prod_, or the first line of any OpenSSH key.
	publicFront = lazy.Regexp(`^(?:(?:[a-z]{2,}\d{0,2}|[A-Z]{2,}|v\d)[_-])+|^b3BlbnNzaC1rZXktdjE[\w+/]{0,51}`)
)

// strength estimates how many bits of text somebody would have to guess who knows all of it but its secret fields.
func strength(text string) float64 {
	// A random key can be the base64 of other letters by chance, but hardly of ASCII.
	if decoded := decodings(text); decoded != nil && len(decoded[0]) < len(text) && isASCII([]byte(decoded[0])) {
		return strength(decoded[0])
	}
	if !hasFields().MatchString(text) || isPlain(text) && !strings.Contains(text, "://") {
		return randomBits(withoutFront(text))
	}
	// Several readings of one field must count once.
	sum, most, uncounted := 0.0, 0.0, text
	if _, password, ok := strings.Cut(text, ":"); ok && isPair().MatchString(text) && !hasFields().MatchString(password) {
		most = randomBits(password) // its marks may look like fields of its own
	}
	for _, core := range coresOf(text) {
		bits := randomBits(core.text)
		if before, after, found := strings.Cut(uncounted, core.text); found {
			sum, uncounted = sum+bits, before+"\n"+after
		}
		if most = max(most, sum, bits); most >= minBits {
			break
		}
	}
	return most
}

// randomBits estimates the bits of a single field.
func randomBits(text string) float64 {
	// A mark counts for little, as the layouts and the lengths of the quoted forms tell of it.
	const markBits, predictableBits = 3, 1
	text = text[len(publicFront().FindString(text)):]
	text = publicEnd().ReplaceAllString(text[:min(len(text), maxField)], "")
	if text != strings.ToLower(text) && text == strings.ToUpper(text) {
		text = strings.ToLower(text)
	}
	alphabet := alphabetSize(text)
	var characters, marks, pairs, predictable, inNumbers float64
	for i := range len(text) {
		switch {
		case !keyshape.IsAlphanumeric(text[i]):
			if text[i] > ' ' && strings.IndexByte("-_./:=%", text[i]) < 0 && strings.IndexByte(text, text[i]) == i {
				marks++
			}
			continue
		case i == 0 || !keyshape.IsAlphanumeric(text[i-1]):
		case goesOnPattern(text, i), goesOnWord(text, i, alphabet):
			pairs++
			predictable++
		case alphabet > 16 && isDigit(text[i-1]) && isDigit(text[i]):
			inNumbers++
		default:
			pairs++
		}
		characters++
	}
	// Chance makes some pairs predictable, and half of them among letters of one case.
	byChance := 0.7
	if alphabet == 26 {
		byChance = 0.85
	}
	if predictable < byChance*pairs {
		predictable, inNumbers = 0, 0
	}
	random := characters - predictable - inNumbers
	return random*math.Log2(alphabet) + inNumbers*math.Log2(10) + predictable*predictableBits + marks*markBits
}

const keyboardWalks = "qwertyuiopasdfghjklzxcvbnm 1qaz2wsx3edc4rfv5tgb6yhn7ujm 1q2w3e4r5t6y7u8i9o0p"

// goesOnPattern reports whether the character at i goes on with a sequence, a repetition or a walk along the keyboard.
func goesOnPattern(text string, i int) bool {
	if text[i] == text[i-1] || text[i] == text[i-1]+1 {
		return true
	}
	last := text[max(0, i-2) : i+1]
	return i >= 2 && (strings.Contains(text[:i], last) || strings.Contains(keyboardWalks, strings.ToLower(last)))
}

// goesOnWord reports whether the character at i goes on with a word. Among mixed letters, that may be spelt as in P4ssw0rd.
func goesOnWord(text string, i int, alphabet float64) bool {
	before, c := text[i-1], text[i]
	if alphabet == 62 && isDigit(before) != isDigit(c) {
		before, c = asLetter(before), asLetter(c)
	}
	return !isDigit(before) && strings.IndexByte(followers[(before|0x20)-'a'], c) >= 0
}

func asLetter(c byte) byte {
	if at := strings.IndexByte("0134", c); at >= 0 {
		return "oiea"[at]
	}
	return c
}

func alphabetSize(text string) float64 {
	var has traits
	for i := range len(text) {
		has |= byteTraits[text[i]]
	}
	switch {
	case has&hasCapital != 0:
		return 62
	case has&hasLetterPastF != 0 && strings.ContainsAny(text, "0123456789"):
		return 36
	case has&hasLetterPastF != 0:
		return 26
	case strings.ContainsAny(text, "abcdef"):
		return 16
	}
	return 10
}
