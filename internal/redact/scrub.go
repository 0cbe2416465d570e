package redact

import (
	"bytes"
	"slices"
	"strings"

	"keygrant/internal/redact/keyshape"
)

// Released recognises each value that this process has released.
var Released = NewFingerprints(nil)

// Remember adds secrets to [Released].
func Remember(secrets []Secret) { Released.Add(secrets) }

// Scrub masks keygrant's own logs and messages, which may quote anything that was typed. It hides the released values, the
// values in also, well-known keys, and random text in the position of a credential. An agent can get any text scrubbed and
// read the result, so values are matched only whole.
func Scrub(text string, also ...*Fingerprints) string {
	if len(text) < minWhole {
		return text
	}
	raw := []byte(text)
	spans := Released.table().find(nil, raw)
	for _, f := range also {
		spans = f.table().find(spans, raw)
	}
	spans = findCredentials(findKeys(spans, text), raw)
	slices.SortStableFunc(spans, compareSpans)
	var out strings.Builder
	done := 0
	for _, s := range spans {
		if s.start >= done {
			out.WriteString(text[done:s.start] + s.form.owner.marker)
		}
		done = max(done, s.end)
	}
	return out.String() + text[done:]
}

// findKeys appends the well-known keys in text.
func findKeys(spans []span, text string) []span {
	for _, key := range keyshape.Find(text) {
		if isWordsAndNumbers(text[key.Shared:key.End]) { // such as sk_test_fake_key_for_tests, which an agent must be able to edit
			continue
		}
		_, kind, _ := strings.Cut(key.Name, " ")
		spans = append(spans, span{start: key.Start, end: key.End, form: &form{owner: &owner{marker: markerOf(kind)}}, complete: true})
	}
	return spans
}

var unknownValue = &form{owner: &owner{marker: "[REDACTED]"}}

// findCredentials appends the words that are in the position of a credential. Such a word has no shell syntax and is not a
// path, so masking it cannot hide what a command does.
func findCredentials(spans []span, text []byte) []span {
	for start, end := 0, 0; start < len(text); start = end + 1 {
		end = start
		for end < len(text) && inCredential(text[end]) {
			end++
		}
		before := text[max(0, start-lookBack):start]
		if end == start || strings.IndexByte("./~", text[start]) >= 0 {
			continue
		}
		inURL := bytes.HasPrefix(text[end:], []byte("@")) && followsUser(before) && bytes.Contains(before, []byte("://"))
		scrambled := end-start >= 8 && keyshape.Scrambled(string(text[start:end]))
		if inURL || scrambled && introducesCredential(before) {
			spans = append(spans, span{start: start, end: end, form: unknownValue})
		}
	}
	return spans
}

func inCredential(c byte) bool {
	return keyshape.IsAlphanumeric(c) || c >= 0x80 || strings.IndexByte("_-.+/~%!*#^", c) >= 0
}

func introducesCredential(text []byte) bool {
	return followsCredentialName(text, nil) || bytes.HasSuffix(text, []byte("Basic ")) || bytes.HasSuffix(text, []byte(": token "))
}
