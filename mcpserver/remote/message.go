package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"keygrant/mcpserver/jsonrpc"
)

const (
	initializeMethod  = "initialize"
	initializedMethod = "notifications/initialized"
	discoverMethod    = "server/discover"
	listenMethod      = "subscriptions/listen"
	cancelMethod      = "notifications/cancelled"
	callMethod        = "tools/call"

	metaPrefix = "io.modelcontextprotocol/"
)

// A message is one JSON-RPC message from either side, on one line.
type message struct {
	raw            []byte
	fields, params jsonrpc.Object
	id             []byte
	method         string
}

var errNotJSON = errors.New("its answer is not JSON-RPC")

// split returns the message in text, or those of a batch.
func split(text []byte) (messages []*message, err error) {
	text = bytes.TrimSpace(text)
	parts := []json.RawMessage{text}
	if bytes.HasPrefix(text, []byte("[")) {
		parts = nil
		if json.Unmarshal(text, &parts) != nil {
			return nil, errNotJSON
		}
	}
	for _, part := range parts {
		fields, err := jsonrpc.Fields(part, jsonrpc.Lenient)
		if err != nil {
			return nil, errNotJSON
		}
		// In valid JSON, a line end can only be white space.
		for i, b := range part {
			if b == '\n' || b == '\r' {
				part[i] = ' '
			}
		}
		messages = append(messages, &message{
			raw: part, fields: fields, params: fields.Object("params"), id: fields.Get("id"), method: fields.Text("method"),
		})
	}
	return messages, nil
}

// compose returns a message of keygrant's own.
func compose(members map[string]any) *message {
	messages, _ := split(jsonrpc.Encode(members)) // Encode always gives one
	return messages[0]
}

func (m *message) key() string { return jsonrpc.Key(m.id) }

func (m *message) isRequest() bool { return m.method != "" && m.id != nil }

// version returns the protocol version that a request of the 2026-07-28 era names.
func (m *message) version() string {
	version := m.params.Object("_meta").Text(metaPrefix + "protocolVersion")
	if version == "" && m.method == discoverMethod {
		return "2026-07-28" // no earlier one has the method, and the server can then say what is missing
	}
	return version
}

// errorCode returns the code of an error response, or "".
func (m *message) errorCode() string { return string(m.fields.Object("error").Get("code")) }

// isErrorWithoutID is for a server that could not read which request it refuses.
func (m *message) isErrorWithoutID() bool {
	return m.errorCode() != "" && (m.id == nil || string(m.id) == "null")
}

// isBrief reports whether a server has no reason to take long over it.
func (m *message) isBrief() bool {
	isHandshake := m.method == initializeMethod || m.method == discoverMethod
	isQuery := m.method == "ping" || strings.HasSuffix(m.method, "/list")
	return !m.isRequest() || isHandshake || isQuery
}
