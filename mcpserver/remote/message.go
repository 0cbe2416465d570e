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
)

type message = jsonrpc.Message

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
		m, err := jsonrpc.Parse(part, jsonrpc.Lenient)
		if err != nil {
			return nil, errNotJSON
		}
		// In valid JSON, a line end can only be white space.
		for i, b := range part {
			if b == '\n' || b == '\r' {
				part[i] = ' '
			}
		}
		messages = append(messages, &m)
	}
	return messages, nil
}

// compose returns a message of keygrant's own.
func compose(members map[string]any) *message {
	messages, _ := split(jsonrpc.Encode(members)) // Encode always gives one
	return messages[0]
}

// versionOf returns the protocol version of a request. It is "" before protocol 2026-07-28.
func versionOf(m *message) string {
	if m.Version() == "" && m.Method == discoverMethod {
		return "2026-07-28" // no earlier version has this method, and the server can then say what is missing
	}
	return m.Version()
}

// isErrorWithoutID is for a server that could not read which request it refuses.
func isErrorWithoutID(m *message) bool {
	return m.ErrorCode() != "" && (m.ID == nil || string(m.ID) == "null")
}

// isBrief reports whether a server has no reason to take long over it.
func isBrief(m *message) bool {
	isHandshake := m.Method == initializeMethod || m.Method == discoverMethod
	isQuery := m.Method == "ping" || strings.HasSuffix(m.Method, "/list")
	return !m.IsRequest() || isHandshake || isQuery
}
