package wrap

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"keygrant/internal/redact"
)

// maskMessage masks each string and number of a message, after decoding it.
// Masking the raw line would miss a value behind two layers of escapes, and a short value could break the JSON or change an ID.
func maskMessage(mask *redact.Set, line []byte) []byte {
	if !bytes.ContainsRune(line, '\\') && !mask.Finds(line) {
		return line
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(line), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var masked []byte
	copied, envelope := 0, 1
	if line[0] == '[' {
		envelope = 2
	}
	for key := ""; ; {
		var err error
		if kind := decoder.PeekKind(); kind != '"' && kind != '0' {
			_, err = decoder.ReadToken()
		} else if value, readErr := decoder.ReadValue(); readErr != nil {
			err = readErr
		} else {
			text := []byte(value)
			if kind == '"' {
				text, _ = jsontext.AppendUnquote(nil, value)
			}
			container, n := decoder.StackIndex(decoder.StackDepth())
			isKey := container == '{' && n%2 == 1
			if isKey {
				key = string(text[max(0, len(text)-maxKey):])
			}
			if !isProtocol(key, kind, decoder.StackDepth() == envelope, isKey) && mask.Finds(text) {
				if hidden := mask.After(contextOf(key, container == '{' && !isKey), string(text)); hidden != string(text) {
					end := int(decoder.InputOffset())
					masked, _ = jsontext.AppendQuote(append(masked, line[copied:end-len(value)]...), hidden)
					copied = end
				}
			}
		}
		if err != nil || decoder.StackDepth() == 0 && int(decoder.InputOffset()) < len(line) {
			return []byte(mask.String(string(line))) // it is not JSON
		}
		if decoder.StackDepth() == 0 {
			return append(masked, line[copied:]...)
		}
	}
}

// maxKey is how much of the end of a member's name is used as context for masking its value.
const maxKey = 100

// contextOf returns the text that masking assumes before a token.
// An everyday word counts as a credential under the name "password", or as a tool's whole text, but not under the name "type".
func contextOf(key string, isMember bool) string {
	switch {
	case !isMember:
		return "["
	case key == "text":
		return ""
	}
	return key + ": "
}

// isProtocol reports whether a token belongs to the protocol: the client needs it unchanged, and it holds no data.
func isProtocol(key string, kind jsontext.Kind, outermost, isKey bool) bool {
	if outermost {
		isMember := isKey && slices.Contains([]string{"method", "params", "result", "error"}, key)
		return isMember || key == "jsonrpc" || key == "id"
	}
	return kind == '0' && (key == "progressToken" || key == "requestId")
}

// noteMarkers records the markers that masking added. It ignores those that the server itself sent.
func (p *proxy) noteMarkers(original, masked []byte) {
	for marker := range redact.AddedMarkers(original, masked) {
		p.post(func(s *session) { s.markers[marker] = true })
	}
}

// checkMarkers refuses a call whose arguments hold one of those markers, as when an agent reads a file and writes it back.
func (s *session) checkMarkers(m *message) error {
	if m.Method != callMethod || len(s.markers) == 0 {
		return nil
	}
	arguments := jsontext.Value(m.Params.Get("arguments")).Clone()
	_ = arguments.Format(jsontext.AllowInvalidUTF8(true)) // this undoes escapes; validate has checked the syntax
	if err := redact.Markers(s.markers).Check(arguments); err != nil {
		return fmt.Errorf("the arguments hold %w", err)
	}
	return nil
}
