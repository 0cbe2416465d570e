package wrap

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"keygrant/mcpserver/jsonrpc"
)

const callMethod = "tools/call"

// A message is one line from either side.
type message struct {
	jsonrpc.Message
	// batch holds the parts of a line that is an array.
	batch []*message

	// ctx lasts while the session holds the message. Only the session may change ID and the fields below.
	ctx    context.Context
	cancel context.CancelFunc
	// busy is set while another goroutine works on it.
	busy, prechecked bool
	// decided is closed once the policy has decided a call.
	decided      chan struct{}
	pause        *pause
	subscription subscription
}

func parse(line []byte, mode jsonrpc.Mode) (*message, error) {
	m, err := jsonrpc.Parse(line, mode)
	return &message{Message: m}, err
}

// result returns the proxy's own response to m, in the form that its protocol version requires.
func (m *message) result(members map[string]any) []byte {
	if m.Version() != "" && members["resultType"] == nil {
		members["resultType"] = "complete"
	}
	return jsonrpc.Result(m.ID, members)
}

// validate parses a line from the client.
// It refuses any line that a server's parser could read as a different tools/call than the proxy does.
func validate(line []byte) (*message, error) {
	// Between tokens a carriage return is white space, but some servers end a line there.
	if bytes.ContainsRune(line, '\r') && jsontext.Value(line).IsValid(jsontext.AllowInvalidUTF8(true)) {
		line = bytes.ReplaceAll(line, []byte("\r"), []byte(" "))
	}
	if line[0] == '[' {
		return validateBatch(line)
	}
	m, err := parse(line, jsonrpc.Strict)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return m, errors.New("it has a duplicate key")
	case err != nil && strings.Contains(err.Error(), "exceeded max depth"):
		return m, errors.New("it is nested over the limit of 10000 levels")
	case err != nil:
		return m, jsonrpc.ErrNotObject
	}
	if err := checkKeyCase(m.Fields, "jsonrpc", "id", "method", "params"); err != nil {
		return m, err
	}
	notText := m.Method == "" && m.Fields.Get("method") != nil
	disguisedCall := m.Method != callMethod && strings.EqualFold(strings.TrimSpace(m.Method), callMethod)
	if notText || disguisedCall || strings.ContainsFunc(m.Method, unicode.IsControl) {
		return m, errors.New("its method is malformed")
	}
	if m.Method == callMethod {
		return m, m.checkCall()
	}
	return m, nil
}

func validateBatch(line []byte) (*message, error) {
	var parts []json.RawMessage
	if json.Unmarshal(line, &parts) != nil || len(parts) == 0 || len(parts) > maxHeld {
		return &message{}, jsonrpc.ErrNotObject
	}
	whole := &message{Message: jsonrpc.Message{Raw: line, Method: "batch"}}
	var refusal error
	for _, part := range parts {
		if part[0] == '[' {
			return &message{}, jsonrpc.ErrNotObject
		}
		m, err := validate(part)
		if err == nil && m.Method == callMethod {
			err = errors.New("a batch cannot hold a tools/call: send each by itself")
		}
		whole.batch, refusal = append(whole.batch, m), cmp.Or(refusal, err)
	}
	return whole, refusal
}

func (m *message) checkCall() error {
	name, arguments := m.Params.Text("name"), m.Params.Get("arguments")
	switch {
	case m.ID == nil || string(m.ID) == "null":
		return errors.New("a tools/call needs an id")
	case name == "", len(name) > 256, strings.ContainsFunc(name, isUnprintable), name != strings.TrimSpace(name):
		return errors.New("the tool's name is missing or malformed")
	case arguments != nil && arguments[0] != '{' && string(arguments) != "null":
		return errors.New("the tool's arguments are not an object")
	}
	return checkKeyCase(m.Params, "name", "arguments")
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

// checkKeyCase refuses keys that differ only in case from each other or from a known key.
// Some JSON decoders, including Go's, treat them as the same key.
func checkKeyCase(fields jsonrpc.Object, known ...string) error {
	spellings := make(map[string]string, len(known)+len(fields))
	for _, name := range known {
		spellings[foldCase(name)] = name
	}
	for _, field := range fields {
		other, seen := spellings[foldCase(field.Name)]
		bothKnown := slices.Contains(known, other) && slices.Contains(known, field.Name)
		if seen && other != field.Name && !bothKnown {
			return fmt.Errorf("the key %.60q differs only in case from %.60q", field.Name, other)
		}
		if strings.ContainsRune(field.Name, 0) {
			return errors.New("a key holds a NUL")
		}
		spellings[foldCase(field.Name)] = field.Name
	}
	return nil
}

// foldCase converts to upper case first, so that ſ becomes s.
func foldCase(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// refuse audits and answers a message that failed validation. The message never reaches the server.
func (s *session) refuse(m *message, why error) {
	s.Broker.Refuse(s.toolCall(m), fmt.Errorf("a message from the client was refused: %w", why))
	failure := func(id []byte, code json.Number) []byte {
		return jsonrpc.Failure(id, code, "keygrant refused this message: %v", why)
	}
	var replies [][]byte
	for _, part := range m.batch {
		if part.ID != nil {
			replies = append(replies, failure(part.ID, jsonrpc.InvalidRequest))
		}
	}
	switch {
	case replies != nil:
		s.client.Send(fmt.Appendf(nil, "[%s]", bytes.Join(replies, []byte(","))))
	case errors.Is(why, jsonrpc.ErrNotObject):
		s.client.Send(failure([]byte("null"), jsonrpc.ParseError))
	case m.ID != nil:
		s.client.Send(failure(m.ID, jsonrpc.InvalidRequest))
	case m.Method != callMethod && m.batch == nil:
		s.client.Send(failure([]byte("null"), jsonrpc.InvalidRequest))
	}
}
