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
	ParseError     json.Number = "-32700"
	InvalidRequest json.Number = "-32600"
	MethodNotFound json.Number = "-32601"
	InvalidParams  json.Number = "-32602"
	InternalError  json.Number = "-32603"
)

// MetaPrefix begins the keys that MCP itself defines in _meta.
const MetaPrefix = "io.modelcontextprotocol/"

// ListKinds are the capabilities that have a list, and a notification for when it changes.
var ListKinds = []string{"tools", "prompts", "resources"}

// A Message is one JSON-RPC message. Its parts are slices of Raw.
type Message struct {
	Raw    []byte
	ID     json.RawMessage
	Method string
	// Fields are the top-level members, and Meta is params._meta.
	Fields, Params, Meta Object
}

// Parse parses a message. With an error, it also returns the members that came before it.
func Parse(raw []byte, mode Mode) (Message, error) {
	fields, err := Fields(raw, mode)
	params := fields.Object("params")
	return Message{
		Raw: raw, ID: fields.Get("id"), Method: fields.Text("method"), Fields: fields, Params: params, Meta: params.Object("_meta"),
	}, err
}

// Key returns the message's ID as a map key.
func (m *Message) Key() string { return Key(m.ID) }

// IsRequest reports whether the message needs a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// ErrorCode returns the code of an error response, or "" for any other message.
func (m *Message) ErrorCode() json.Number { return json.Number(m.Fields.Object("error").Get("code")) }

// Version returns the protocol version that a request names. It is "" before protocol 2026-07-28.
func (m *Message) Version() string { return m.Meta.Text(MetaPrefix + "protocolVersion") }

// A Mode says whether a duplicate key, at any depth, is an error.
type Mode bool

// The modes.
const (
	Strict  Mode = false
	Lenient Mode = true
)

// A Field is a member of an object. Its value is a slice of the object's text, from Start.
type Field struct {
	Name  string
	Value json.RawMessage
	Start int
}

// An Object is the members of a JSON object, in order.
type Object []Field

// ErrNotObject means that JSON is something other than an object.
var ErrNotObject = errors.New("it is not a JSON object")

// Fields validates a JSON object and returns its members. With an error, it returns the members that came before it.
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
func (o Object) Get(name string) json.RawMessage {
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

// IsTrue reports whether a member is the boolean true.
func (o Object) IsTrue(name string) bool { return string(o.Get(name)) == "true" }

// Object returns a member that is an object, or nil.
func (o Object) Object(name string) Object { return ObjectOf(o.Get(name)) }

// ObjectOf is Fields in Lenient mode, for a caller that treats what is malformed as missing.
func ObjectOf(text []byte) Object {
	fields, _ := Fields(text, Lenient)
	return fields
}

// Replace returns text, from which o was parsed, with a new value for one member.
func (o Object) Replace(text []byte, name string, value []byte) []byte {
	for _, field := range o {
		if field.Name == name {
			return slices.Concat(text[:field.Start], value, text[field.Start+len(field.Value):])
		}
	}
	return text
}

// Key returns a map key for an ID. Different spellings of one ID, such as 1 and 1.0, give the same key.
func Key(id []byte) string {
	if bytes.ContainsAny(id, `\.eE`) {
		canonical := jsontext.Value(id).Clone()
		_ = canonical.Canonicalize() // an invalid ID stays as it is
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

// Result returns a successful response.
func Result(id json.RawMessage, result any) []byte {
	return Encode(map[string]any{"id": id, "result": result})
}

// Error returns a response with a ready-made error object.
func Error(id json.RawMessage, object any) []byte {
	return Encode(map[string]any{"id": id, "error": object})
}

// Failure returns an error response with a code and a formatted message.
func Failure(id []byte, code json.Number, format string, args ...any) []byte {
	return Error(id, map[string]any{"code": code, "message": fmt.Sprintf(format, args...)})
}
