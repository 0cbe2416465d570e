package limits

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"keygrant/internal/lazy"
)

// These scanners keep only the start of each name and value, so they use constant memory. Unlike parsers, they accept
// bad syntax, because a server might accept it too.

const (
	maxField    = 256
	maxPartHead = 16 << 10
)

var errJSONNotUTF8 = errors.New("its JSON is not in UTF-8, so it cannot be checked for _method")

// appendToField appends b, up to maxField bytes. It drops leading spaces, as PHP does in a name.
func appendToField(field []byte, b byte) []byte {
	leadingSpace := len(field) == 0 && (b == ' ' || b == '+')
	if leadingSpace || len(field) >= maxField {
		return field
	}
	field = append(field, b)
	if string(field) == "%20" {
		return field[:0]
	}
	return field
}

func scanForm(body *bufio.Reader, onField fieldFunc) error {
	var field []byte
	for {
		b, err := body.ReadByte()
		if err == nil && b != '&' && b != ';' {
			field = appendToField(field, b)
			continue
		}
		if name, value, ok := strings.Cut(string(field), "="); ok {
			err = cmp.Or(onField(decodeFully(name), decodeFully(value)), err)
		}
		if err != nil {
			return err
		}
		field = field[:0]
	}
}

// scanJSON calls onField for each key of the outermost object, with the first string in its value.
func scanJSON(body *bufio.Reader, onField fieldFunc) error {
	var last []byte
	depth, name := 0, ""
	for {
		b, err := body.ReadByte()
		switch {
		case err != nil:
		case b == 0:
			err = errJSONNotUTF8
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			depth--
		case b == ':' && depth == 1:
			name = unquote(last)
		case b == ',' && depth == 1:
			name = ""
		case b == '"':
			last, err = readString(body, last[:0])
			if name != "" {
				err = cmp.Or(onField(name, unquote(last)), err)
			}
			name = ""
		}
		if err != nil {
			return err
		}
	}
}

func readString(body *bufio.Reader, text []byte) ([]byte, error) {
	for escaped := false; ; {
		b, err := body.ReadByte()
		if err == nil && b == 0 {
			err = errJSONNotUTF8
		}
		if err != nil || b == '"' && !escaped {
			return text, err
		}
		escaped = b == '\\' && !escaped
		if len(text) < maxField {
			text = append(text, b)
		}
	}
}

func unquote(raw []byte) string {
	text := string(raw)
	if strings.Contains(text, `\`) {
		_ = json.Unmarshal([]byte(`"`+text+`"`), &text) // one that was cut short stays as it is
	}
	return text
}

var partName = lazy.Regexp(`(?i)(?:\bname\*?\s*=\s*(?:[\w-]+'[\w-]*')?|content-id:)\s*"?((?:\\.|[^";\r\n])*)`)

// scanMultipart finds parts by their headers, because servers disagree on what a boundary is.
func scanMultipart(body *bufio.Reader, onField fieldFunc) error {
	var head []byte
	for ended := false; ; {
		line, err := body.ReadSlice('\n')
		text := bytes.TrimSpace(line)
		if ended {
			for _, name := range partName().FindAllSubmatch(head, -1) {
				err = cmp.Or(onField(decodeFully(string(name[1])), string(text)), err)
			}
			head, ended = head[:0], false
		}
		if len(head) > 0 || startsWith(text, "content-disposition") || startsWith(text, "content-id") {
			head, ended = append(head, line...), len(bytes.TrimRight(line, "\r\n")) == 0
		}
		if len(head) >= maxPartHead {
			return errors.New("the headers of a part are too long to be checked for _method")
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func startsWith(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && bytes.EqualFold(text[:len(prefix)], []byte(prefix))
}
