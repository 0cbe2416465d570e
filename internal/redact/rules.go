package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"keygrant/internal/redact/keyshape"
)

// A rule says in which contexts a text is masked. A text that is likely to occur by chance is masked in fewer of them.
// Masking it everywhere would spoil the output, and the gaps would reveal the value.
type rule uint8

const (
	anywhere rule = iota
	asWord
	asCredential
)

func ruleFor(text string) rule {
	switch {
	case len(text) < 4, len(text) == 4 && isNumber(text), readsAsWord(text):
		return asCredential
	case len(text) < 8, len(text) < 12 && isNumber(text):
		return asWord
	}
	return anywhere
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

// commonNextLetters lists, for each letter, those that commonly come next in English.
var commonNextLetters = strings.Split("bcdfgiklmnprstuvwy abeijlorstu aceghikloqrstuy adeijlorsuvy abcdefghilmnopqrstuvwxy aefilorstuy "+
	"aceghilmnorsu aeimortu abcdefgklmnoprstvxz aeou aeins acdefgilopstuvy abceikmopsuy abcdefghiklmnoprstuvwy abcdefgiklmnoprstuvwx "+
	"aehiloprstuy lu acdefgiklmnoprstuvwy acefhiklmopqstuwy acehilmoprstuwy abcdefgilmnoprst aeio aehinors ceipt imnps ae", " ")

// readsAsWord reports whether text is written like one word, with at most one unusual pair of letters.
func readsAsWord(text string) bool {
	if text == "" || len(text) > 13 {
		return false
	}
	word := strings.ToLower(text)
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") != "" || text[1:] != word[1:] && text != strings.ToUpper(text) {
		return false
	}
	unusual := 0
	for i := 1; i < len(word); i++ {
		if strings.IndexByte(commonNextLetters[word[i-1]-'a'], word[i]) < 0 {
			unusual++
		}
	}
	return unusual <= 1
}

// isWordsAndNumbers reports whether text is made of words and numbers, as a host, a path or a region is.
func isWordsAndNumbers(text string) bool {
	pieces := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("-_./:@ ", r) })
	return !slices.ContainsFunc(pieces, func(piece string) bool {
		return ruleFor(piece) != asCredential && (len(piece) > 6 || !isNumber(piece))
	})
}

// A verdict says whether an occurrence is to be masked.
type verdict uint8

const (
	harmless verdict = iota
	secret
	undecided // it depends on bytes that have yet to arrive
)

// lookBack is how many bytes before an occurrence can make it a credential.
const lookBack = 128

// classify applies the form's rule to text[start:end]. final means that no more text will follow.
func (f *form) classify(text []byte, start, end int, final bool) verdict {
	if f.rule == anywhere {
		return secret
	}
	before, after := text[max(0, start-lookBack):start], text[end:]
	if keyshape.IsAlphanumeric(f.text[0]) && !keyshape.EndsOutsideWord(before) && !bytes.HasSuffix(before, []byte(" -p")) {
		return harmless
	}
	var isEnd func(next byte) bool
	switch {
	case f.rule == asWord, followsCredentialName(before, f.owner.names):
		isEnd = func(next byte) bool {
			return !keyshape.IsAlphanumeric(next) || !keyshape.IsAlphanumeric(f.text[len(f.text)-1])
		}
	case followsUser(before):
		isEnd = func(next byte) bool { return next == '@' }
	case beginsLine(before):
		isEnd = isLineEnd
	case before[len(before)-1] == '"' && beginsLine(before[:len(before)-1]): // as jq prints a string
		after, isEnd = bytes.TrimPrefix(after, []byte(`"`)), isLineEnd
	default:
		return harmless
	}
	switch {
	case len(after) == 0 && !final:
		return undecided
	case len(after) == 0 && isEnd('\n'), len(after) > 0 && isEnd(after[0]):
		return secret
	}
	return harmless
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

func beginsLine(before []byte) bool { return len(before) == 0 || isLineEnd(before[len(before)-1]) }

// cutName splits off the name that text ends with.
func cutName(text []byte) (rest []byte, name string) {
	at := len(text)
	for at > 0 && (keyshape.IsAlphanumeric(text[at-1]) || strings.IndexByte("_-.%", text[at-1]) >= 0) {
		at--
	}
	return text[:at], string(text[at:])
}

// followsUser reports whether before ends as a URL or a DSN does before its password.
func followsUser(before []byte) bool {
	before, ok := bytes.CutSuffix(before, []byte(":"))
	if !ok {
		return false
	}
	rest, user := cutName(before)
	return bytes.HasSuffix(rest, []byte("://")) || user != "" && !isNumber(user)
}

// followsCredentialName reports whether before ends in something that introduces a credential, such as NAME=, "password":
// ", --token or curl's -u user:.
func followsCredentialName(before []byte, names []string) bool {
	trimmed := bytes.TrimRight(before, " \t\"'\\=:>,")
	separator := string(before[len(trimmed):])
	rest, name := cutName(trimmed)
	if separator == "" || len(separator) > 12 {
		return false
	}
	if separator == ":" {
		if _, option := cutName(bytes.TrimRight(rest, " \"'=")); option == "-u" || option == "--user" {
			return true
		}
	}
	lower := strings.ToLower(name)
	endsIn := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(lower, word) })
	}
	assigned := strings.ContainsAny(separator, "=:") || name != "" && name[0] == '-'
	if !assigned {
		return !strings.Contains(separator, ",") && endsIn("password", "bearer")
	}
	// A bare "key" is left out: primary_key and sortKey are no credentials.
	if slices.Contains(names, name) || strings.HasSuffix(name, "_KEY") || lower == "pin" {
		return true
	}
	return endsIn("password", "passwd", "passphrase", "pass", "pwd", "_pin", "secret", "token",
		"apikey", "api_key", "api-key", "authorization")
}

// findBasic appends each Basic credential whose user or password is one of forms.
// The base64 of a short value cannot be searched for, as it would match by chance.
func findBasic(spans []span, text []byte, forms map[string]*form, final bool) []span {
	const scheme = "Basic "
	for end := 0; len(forms) > 0; {
		i := bytes.Index(text[end:], []byte(scheme))
		if i < 0 {
			break
		}
		start := end + i + len(scheme)
		end = start
		for end < len(text) && (keyshape.IsAlphanumeric(text[end]) || strings.IndexByte("+/=", text[end]) >= 0) {
			end++
		}
		if end == len(text) && !final && end > start {
			return append(spans, span{start: start, end: end, undecided: true})
		}
		decoded, _ := base64.StdEncoding.DecodeString(string(text[start:end]))
		user, password, _ := strings.Cut(strings.TrimSpace(string(decoded)), ":")
		for _, half := range []string{user, password} {
			if f := forms[half]; f != nil {
				spans = append(spans, span{start: start, end: end, form: &form{owner: f.owner}, complete: true})
			}
		}
	}
	return spans
}
