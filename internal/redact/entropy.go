package redact

import (
	"math"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

// minBits is the entropy that a value needs to be in the fingerprint file. The aim is 80, but the estimate can fall a little short.
const minBits = 78

func isUnguessable(p part) bool { return isMaskedAnywhere(p) && estimateBits(p.text) >= minBits }

var (
	// hasFields does not match a quote alone, which a random password can have, nor a label such as DeepL's :fx.
	hasFields = lazy.Regexp(`\s|"[:,]"|^[{[]"|^\w+="|://|^[\w.@+\\-]*:...|(?i:pass|pwd|secret|token|key)\w*[=>]|^[\w.-]+/.+@[\w./:-]+$`)
	isPair    = lazy.Regexp(`^[\w.@+\\-]*:[^/]`)
	// addressSuffix matches the address that follows a password in a DSN.
	addressSuffix = lazy.Regexp(`@(?:(?:tcp|unix)\(.*\)|[a-z0-9-]+\.[a-z0-9.:-]+)(?:/.*)?$`)
	// labelPrefix matches a label such as myapp_prod_, or the first line of any OpenSSH key.
	labelPrefix = lazy.Regexp(`^(?:(?:[a-z]{2,}\d{0,2}|[A-Z]{2,}|v\d)[_-])+|^b3BlbnNzaC1rZXktdjE[\w+/]{0,51}`)
)

// estimateBits estimates the entropy of text, for an attacker who knows everything but its secret fields.
func estimateBits(text string) float64 {
	// A random key can be the base64 of other letters by chance, but hardly of ASCII.
	if decoded := decodings(text); decoded != nil && len(decoded[0]) < len(text) && isASCII([]byte(decoded[0])) {
		return estimateBits(decoded[0])
	}
	if !hasFields().MatchString(text) || isWordsAndNumbers(text) && !strings.Contains(text, "://") {
		return randomBits(trimProviderPrefix(text))
	}
	// A field that was parsed in several ways must count once.
	sum, most, uncounted := 0.0, 0.0, text
	if _, password, ok := strings.Cut(text, ":"); ok && isPair().MatchString(text) && !hasFields().MatchString(password) {
		most = randomBits(password) // its punctuation may look like separators of fields
	}
	for _, field := range innermostFields(text) {
		bits := randomBits(field.text)
		if before, after, found := strings.Cut(uncounted, field.text); found {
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
	// Punctuation counts for little, because the layouts and the lengths of the quoted forms reveal some of it.
	const markBits, predictableBits = 3, 1
	text = text[len(labelPrefix().FindString(text)):]
	text = addressSuffix().ReplaceAllString(text[:min(len(text), maxField)], "")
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
		case continuesPattern(text, i), continuesEnglishWord(text, i, alphabet):
			pairs++
			predictable++
		case alphabet > 16 && isDigit(text[i-1]) && isDigit(text[i]):
			inNumbers++
		default:
			pairs++
		}
		characters++
	}
	// Some pairs in a random key are predictable by chance: about half, if its letters have one case.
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

// continuesPattern reports whether text[i] continues a sequence, a repetition or a walk along the keyboard.
func continuesPattern(text string, i int) bool {
	if text[i] == text[i-1] || text[i] == text[i-1]+1 {
		return true
	}
	last := text[max(0, i-2) : i+1]
	return i >= 2 && (strings.Contains(text[:i], last) || strings.Contains(keyboardWalks, strings.ToLower(last)))
}

// continuesEnglishWord reports whether text[i] commonly follows text[i-1] in English. In mixed text, digits count as
// letters, as in P4ssw0rd.
func continuesEnglishWord(text string, i int, alphabet float64) bool {
	before, c := text[i-1], text[i]
	if alphabet == 62 && isDigit(before) != isDigit(c) {
		before, c = asLetter(before), asLetter(c)
	}
	return !isDigit(before) && strings.IndexByte(commonNextLetters[(before|0x20)-'a'], c) >= 0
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
