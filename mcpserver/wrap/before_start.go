package wrap

import (
	"encoding/json"
	"slices"
	"strings"

	"keygrant/internal/policy/inventory"
	"keygrant/mcpserver/jsonrpc"
)

const (
	discoverMethod = "server/discover"
	// startTool is the only tool of a server that has never run. Calling it asks for the server's approval again.
	startTool = "keygrant_start_server"
)

// lists maps each listing method to the key of its items.
var lists = map[string]string{
	"tools/list": "tools", "prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates",
}

var setUpMethods = []string{
	"initialize", "notifications/initialized", "logging/setLevel", "resources/subscribe", "resources/unsubscribe", listenMethod,
}

// A sentList is a list that the client was sent before the server started.
type sentList struct {
	request *message
	result  json.RawMessage
}

// atStartup reports whether clients send this request as they start, when they have a deadline.
func (m *message) atStartup() bool {
	return m.Method == "initialize" || m.Method == discoverMethod || lists[m.Method] != ""
}

// recordKey returns the key under which the answer to a start-up request is recorded.
func (m *message) recordKey() string {
	return recordKey(m.Method, m.Version()+m.Params.Text("protocolVersion"), m.Params.Text("cursor"))
}

// recordKey builds such a key. version is "" for a list request before protocol 2026-07-28, as those name no version.
func recordKey(method, version, cursor string) string { return method + " " + version + " " + cursor }

// recorded returns the server's recorded answer to a start-up request.
func (s *session) recorded(m *message) (reply inventory.Reply, found bool) {
	reply, found = s.record.Replies[m.recordKey()]
	if found || lists[m.Method] == "" || s.capabilities(m) == nil {
		return reply, found
	}
	// While it waited for the first approval, the client fell back to an earlier protocol. Use the list that was recorded then.
	reply = s.record.Replies[recordKey(m.Method, "", m.Params.Text("cursor"))]
	return reply, reply.Result != nil
}

// capabilities returns the server's capabilities as the client of m knows them, or nil.
// The client may have discovered them through another process.
func (s *session) capabilities(m *message) jsonrpc.Object {
	if m.Version() == "" {
		return s.advertised
	}
	return capabilitiesIn(s.record.Replies[recordKey(discoverMethod, m.Version(), "")].Result)
}

func capabilitiesIn(handshake json.RawMessage) jsonrpc.Object {
	return jsonrpc.ObjectOf(handshake).Object("capabilities")
}

// kindOf returns the capability that a listing method belongs to.
func kindOf(method string) string {
	kind, _, _ := strings.Cut(method, "/")
	return kind
}

// answerWithoutServer handles a message without starting the server if it can, and reports whether it did.
// This is why opening a client shows no prompt.
func (s *session) answerWithoutServer(m *message) bool {
	reply, recorded := s.recorded(m)
	// Do not serve an empty list: with no tool to call, nothing would ever start the server and update the record.
	if recorded && m.Method == "tools/list" && reply.Error == nil {
		recorded = len(s.record.Tools) > 0
	}
	recorded = recorded && m.ID != nil
	switch {
	case m.atStartup() && recorded && reply.Error != nil:
		s.client.Send(jsonrpc.Error(m.ID, reply.Error))
	case m.atStartup() && recorded:
		s.answerStartup(m, reply.Result)
	case m.Method == discoverMethod && s.recordedWithoutDiscover(),
		lists[m.Method] != "" && m.ID != nil && s.unadvertised(m):
		s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.MethodNotFound, "Method not found"))
	case m.ID != nil && (m.Method == "ping" || m.Method == "logging/setLevel"):
		s.client.Send(m.result(map[string]any{}))
		s.remember(m)
	case slices.ContainsFunc(s.queue, func(q *message) bool { return q.Method == "initialize" }):
		return false // it must stay behind the queued handshake
	case m.Method == listenMethod && m.ID != nil:
		s.acknowledge(m)
	case m.Method == "notifications/initialized":
		s.remember(m)
	default:
		return m.ID == nil && m.batch == nil // drop notifications for a server that has not started
	}
	return true
}

// unadvertised reports whether the capabilities that the client was sent lack the list that m asks for.
func (s *session) unadvertised(m *message) bool {
	offered := s.capabilities(m)
	return offered != nil && offered.Get(kindOf(m.Method)) == nil
}

// recordedWithoutDiscover reports whether the server has a record, but no answer to server/discover in it.
func (s *session) recordedWithoutDiscover() bool {
	for key := range s.record.Replies {
		if strings.HasPrefix(key, discoverMethod) {
			return false
		}
	}
	return len(s.record.Replies) > 0
}

// remember keeps a set-up message, to replay it each time that the server starts.
func (s *session) remember(m *message) {
	if !slices.Contains(setUpMethods, m.Method) {
		return
	}
	// A later message replaces an earlier one with the same subject.
	subject := func(m *message) string {
		return strings.Replace(m.Method, "unsubscribe", "subscribe", 1) + " " + m.Params.Text("uri")
	}
	s.setUp = slices.DeleteFunc(s.setUp, func(earlier *message) bool { return m.Method != listenMethod && subject(earlier) == subject(m) })
	if len(s.setUp) < maxHeld && m.Method != "resources/unsubscribe" {
		s.setUp = append(s.setUp, m)
	}
}

// answerStartup sends the result of a start-up request, and remembers it for when the server starts.
func (s *session) answerStartup(m *message, result json.RawMessage) {
	if m.Version() == "" {
		s.client.Send(jsonrpc.Result(m.ID, result))
	} else {
		s.client.Send(m.result(uncached(result)))
	}
	if m.Method == "initialize" {
		s.advertised = capabilitiesIn(result)
		s.remember(m)
	} else if lists[m.Method] != "" && m.Params.Get("cursor") == nil {
		s.listed[m.Method] = sentList{m, result}
	}
}

// uncached adds the cache hints that protocol 2026-07-28 requires.
// They forbid caching, because the server may answer differently once it starts.
func uncached(result json.RawMessage) map[string]any {
	members := map[string]any{}
	for _, field := range jsonrpc.ObjectOf(result) {
		members[field.Name] = field.Value
	}
	members["ttlMs"], members["cacheScope"] = 0, "private"
	return members
}

// answerWhileWaiting answers a start-up request for a server that has never run and still waits for its approval.
// The client is notified when the real tools are available.
func (s *session) answerWhileWaiting(m *message) {
	s.release(m)
	changes := map[string]any{"listChanged": true}
	result := map[string]any{lists[m.Method]: []any{}}
	switch m.Method {
	case discoverMethod: // its protocol is unknown, so make the client fall back to initialize, which most servers support
		s.refusedDiscover = m
		s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.MethodNotFound, "Method not found"))
		return
	case "tools/list":
		result["tools"] = []any{map[string]any{
			"name": startTool, "inputSchema": map[string]any{"type": "object"},
			"description": "Ask the user to approve starting the server " + s.Name + ", whose own tools then appear.",
		}}
	case "initialize":
		result = map[string]any{
			"protocolVersion": m.Params.Text("protocolVersion"), "capabilities": map[string]any{"tools": changes},
			"serverInfo":   map[string]any{"name": s.Name, "version": "0"},
			"instructions": "keygrant is waiting for the user to approve this server. Its tools appear once they do.",
		}
	}
	s.answerStartup(m, jsonrpc.ObjectOf(m.result(result)).Get("result"))
}

// notifyChangedLists notifies the client of each list that differs from the one that it was sent.
func (p *proxy) notifyChangedLists(srv *server, listed map[string]sentList) {
	for method, sent := range listed {
		answer, err := p.askServer(srv.lifetime, srv, method, listParams(sent.request, ""))
		if err == nil && answer.Fields.Get("result") != nil && sent.differsFrom(answer.Fields.Object("result")) {
			p.post(func(s *session) { s.notifyListChanged(kindOf(method), sent.request) })
		}
	}
}

func (l sentList) differsFrom(result jsonrpc.Object) bool {
	sent := jsonrpc.ObjectOf(l.result)
	items := lists[l.request.Method]
	return !sameJSON(sent.Get(items), result.Get(items)) || sent.Text("nextCursor") != result.Text("nextCursor")
}

// listParams returns the parameters for a list request under the same protocol version as m.
func listParams(m *message, cursor string) json.RawMessage {
	params, meta := map[string]any{}, map[string]json.RawMessage{}
	for _, field := range m.Meta {
		if strings.HasPrefix(field.Name, jsonrpc.MetaPrefix) {
			meta[field.Name], params["_meta"] = field.Value, meta
		}
	}
	if cursor != "" {
		params["cursor"] = cursor
	}
	data, _ := json.Marshal(params) // its parts have been checked
	return data
}
