package wrap

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"keygrant/internal/redact"
)

// maskMessage masks each string and number of a message as its reader will decode
// it. Masking the line as bytes would miss a value behind two layers of escapes,
// and a short value could break the JSON or change an ID.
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

// maxKey is as much of a member's name as can tell what its value is.
const maxKey = 100

// contextOf returns what a token is taken to follow. An everyday word is a
// credential under the name "password", or as all of a tool's text, and not as a "type".
func contextOf(key string, isMember bool) string {
	switch {
	case !isMember:
		return "["
	case key == "text":
		return ""
	}
	return key + ": "
}

// isProtocol reports whether a token is one that the client needs unchanged, and that holds no data.
func isProtocol(key string, kind jsontext.Kind, outermost, isKey bool) bool {
	if outermost {
		isMember := isKey && slices.Contains([]string{"method", "params", "result", "error"}, key)
		return isMember || key == "jsonrpc" || key == "id"
	}
	return kind == '0' && (key == "progressToken" || key == "requestId")
}
