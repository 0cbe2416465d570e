package jsonrpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"keygrant/internal/plainjson"
)

// The error codes that keygrant sends.
const (
	ParseError     = -32700
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
	InternalError  = -32603
)

// A Mode says whether a key given twice, at any depth, is an error.
type Mode bool

// The modes.
const (
	Strict  Mode = false
	Lenient Mode = true
)

// A Field is a member of an object. Its value is a slice of the object's text, from Start.
type Field struct {
	Name  string
	Value []byte
	Start int
}

// An Object is the members of a JSON object, in order.
type Object []Field

// ErrNotObject means that JSON is something other than an object.
var ErrNotObject = errors.New("it is not a JSON object")

// Fields splits an object, and checks all of it. With an error, it returns the members before the fault.
func Fields(text []byte, mode Mode) (fields Object, err error) {
	if len(text) == 0 || text[0] != '{' {
		return nil, ErrNotObject
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(bool(mode)))
	fields = Object{}
	for _, err = d.ReadToken(); err == nil; {
		var name jsontext.Token
		name, err = d.ReadToken()
		if err != nil || name.Kind() == '}' {
			break
		}
		field := Field{Name: name.String()}
		var value jsontext.Value
		if value, err = d.ReadValue(); err == nil {
			end := int(d.InputOffset())
			field.Start = end - len(value)
			field.Value = text[field.Start:end:end]
			fields = append(fields, field)
		}
	}
	if err == nil && len(bytes.Trim(text[d.InputOffset():], " \t\r\n")) > 0 {
		err = errors.New("something follows the object")
	}
	return fields, err
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) []byte {
	for _, field := range o {
		if field.Name == name {
			return field.Value
		}
	}
	return nil
}

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string {
	value := o.Get(name)
	if len(value) == 0 || value[0] != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}

// Object returns a member that is an object, or nil.
func (o Object) Object(name string) Object {
	fields, _ := Fields(o.Get(name), Lenient)
	return fields
}

// Replace returns the object's text with another value for one member.
func (o Object) Replace(text []byte, name string, value []byte) []byte {
	for _, field := range o {
		if field.Name == name {
			return slices.Concat(text[:field.Start], value, text[field.Start+len(field.Value):])
		}
	}
	return text
}

// Key returns a text that is the same however an ID is spelled.
func Key(id []byte) string {
	if bytes.ContainsAny(id, `\.eE`) {
		canonical := jsontext.Value(id).Clone()
		_ = canonical.Canonicalize() // what is not valid stays as it is
		id = canonical
	}
	return string(id)
}

// Encode returns a message with these members, which are plain data or json.RawMessage.
func Encode(members map[string]any) []byte {
	members["jsonrpc"] = "2.0"
	line, err := plainjson.Marshal(members)
	if err != nil {
		return Failure([]byte("null"), InternalError, "keygrant could not encode a message")
	}
	return line
}

// Result returns a response.
func Result(id []byte, result any) []byte {
	return Encode(map[string]any{"id": json.RawMessage(id), "result": result})
}

// Failure returns an error response.
func Failure(id []byte, code int, format string, args ...any) []byte {
	return Encode(map[string]any{"id": json.RawMessage(id), "error": map[string]any{"code": code, "message": fmt.Sprintf(format, args...)}})
}
