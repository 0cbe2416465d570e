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

// parseMessages parses one message or a batch. It changes text in place, so that each message is one line.
func parseMessages(text []byte) (messages []*message, err error) {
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
		// In valid JSON, a line break can only be white space.
		for i, b := range part {
			if b == '\n' || b == '\r' {
				part[i] = ' '
			}
		}
		messages = append(messages, &m)
	}
	return messages, nil
}

// newMessage returns a message that keygrant itself makes.
func newMessage(members map[string]any) *message {
	messages, _ := parseMessages(jsonrpc.Encode(members)) // Encode always returns one valid message
	return messages[0]
}

// versionOf returns the protocol version of a request. It is "" before protocol 2026-07-28.
func versionOf(m *message) string {
	if m.Version() == "" && m.Method == discoverMethod {
		return "2026-07-28" // no earlier version has this method, and the server can then say what is missing
	}
	return m.Version()
}

// isErrorWithoutID reports whether m is an error from a server that could not read the request's ID.
func isErrorWithoutID(m *message) bool {
	return m.ErrorCode() != "" && (m.ID == nil || string(m.ID) == "null")
}

// isQuick reports whether the server should handle m quickly.
func isQuick(m *message) bool {
	isHandshake := m.Method == initializeMethod || m.Method == discoverMethod
	isQuery := m.Method == "ping" || strings.HasSuffix(m.Method, "/list")
	return !m.IsRequest() || isHandshake || isQuery
}
