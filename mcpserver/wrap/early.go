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
	// startTool stands in for the tools of a server that has never run, so that an agent can ask again.
	startTool = "keygrant_start_server"
)

// lists maps each listing method to the key of its items.
var lists = map[string]string{
	"tools/list": "tools", "prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates",
}

var setUpMethods = []string{
	"initialize", "notifications/initialized", "logging/setLevel", "resources/subscribe", "resources/unsubscribe", listenMethod,
}

// A listing is a list that the client was given before the server had started.
type listing struct {
	request *message
	result  json.RawMessage
}

// atStartup reports whether a client sends this as it starts, under a deadline.
func (m *message) atStartup() bool {
	return m.method == "initialize" || m.method == discoverMethod || lists[m.method] != ""
}

// recordKey is what the answer to a start-up request depends on.
func (m *message) recordKey() string {
	return recordKey(m.method, m.version()+m.params.Text("protocolVersion"), m.params.Text("cursor"))
}

// recordKey takes no version for a list of the earlier era, whose requests name none.
func recordKey(method, version, cursor string) string { return method + " " + version + " " + cursor }

// recorded returns what the server once answered to a start-up request.
func (s *session) recorded(m *message) (reply inventory.Reply, found bool) {
	reply, found = s.record.Replies[m.recordKey()]
	if found || lists[m.method] == "" || s.capabilities(m) == nil {
		return reply, found
	}
	// A client that waited for the first approval fell back to the earlier era, and now will not.
	reply = s.record.Replies[recordKey(m.method, "", m.params.Text("cursor"))]
	return reply, reply.Result != nil
}

// capabilities returns those that the client of m goes by, or nil. A client may have
// discovered them through another process.
func (s *session) capabilities(m *message) jsonrpc.Object {
	if m.version() == "" {
		return s.advertised
	}
	return capabilitiesIn(s.record.Replies[recordKey(discoverMethod, m.version(), "")].Result)
}

func capabilitiesIn(handshake json.RawMessage) jsonrpc.Object {
	fields, _ := jsonrpc.Fields(handshake, jsonrpc.Lenient)
	return fields.Object("capabilities")
}

// kindOf returns the capability that a listing method belongs to.
func kindOf(method string) string {
	kind, _, _ := strings.Cut(method, "/")
	return kind
}

// answerEarly deals with a message without the server if it can, so that merely
// opening a client asks nobody anything.
func (s *session) answerEarly(m *message) bool {
	reply, recorded := s.recorded(m)
	// With no tool to call, nothing would ever start the server to put the record right.
	if recorded && m.method == "tools/list" && reply.Error == nil {
		recorded = len(s.record.Tools) > 0
	}
	recorded = recorded && m.id != nil
	switch {
	case m.atStartup() && recorded && reply.Error != nil:
		s.client.Send(jsonrpc.Encode(map[string]any{"id": json.RawMessage(m.id), "error": reply.Error}))
	case m.atStartup() && recorded:
		s.told(m, reply.Result)
	case m.method == discoverMethod && s.recordedHandshake(),
		lists[m.method] != "" && m.id != nil && s.unadvertised(m):
		s.client.Send(jsonrpc.Failure(m.id, jsonrpc.MethodNotFound, "Method not found"))
	case m.id != nil && (m.method == "ping" || m.method == "logging/setLevel"):
		s.client.Send(m.result(map[string]any{}))
		s.remember(m)
	case slices.ContainsFunc(s.queue, func(q *message) bool { return q.method == "initialize" }):
		return false // it must not overtake a handshake that waits
	case m.method == listenMethod && m.id != nil:
		s.acknowledge(m)
	case m.method == "notifications/initialized":
		s.remember(m)
	default:
		return m.id == nil && m.batch == nil // a server that has yet to start has no use for news
	}
	return true
}

// unadvertised reports whether the handshake that the client was given offers no such list.
func (s *session) unadvertised(m *message) bool {
	offered := s.capabilities(m)
	return offered != nil && offered.Get(kindOf(m.method)) == nil
}

func (s *session) recordedHandshake() bool {
	for key := range s.record.Replies {
		if strings.HasPrefix(key, discoverMethod) {
			return false
		}
	}
	return len(s.record.Replies) > 0
}

// remember keeps a message that sets the server up, for each time that one starts.
func (s *session) remember(m *message) {
	if !slices.Contains(setUpMethods, m.method) {
		return
	}
	// A later message takes the place of an earlier one on the same matter.
	subject := func(m *message) string {
		return strings.Replace(m.method, "unsubscribe", "subscribe", 1) + " " + m.params.Text("uri")
	}
	s.setUp = slices.DeleteFunc(s.setUp, func(earlier *message) bool { return m.method != listenMethod && subject(earlier) == subject(m) })
	if len(s.setUp) < maxHeld && m.method != "resources/unsubscribe" {
		s.setUp = append(s.setUp, m)
	}
}

// told answers a start-up request, and notes it for when the server starts.
func (s *session) told(m *message, result json.RawMessage) {
	if m.version() == "" {
		s.client.Send(jsonrpc.Result(m.id, result))
	} else {
		s.client.Send(m.result(uncached(result)))
	}
	if m.method == "initialize" {
		s.advertised = capabilitiesIn(result)
		s.remember(m)
	} else if lists[m.method] != "" && m.params.Get("cursor") == nil {
		s.listed[m.method] = listing{m, result}
	}
}

// uncached returns a result with the hints that the 2026-07-28 era requires. They say
// not to keep it, since the server may say otherwise once it starts.
func uncached(result json.RawMessage) map[string]any {
	members := map[string]any{}
	fields, _ := jsonrpc.Fields(result, jsonrpc.Lenient)
	for _, field := range fields {
		members[field.Name] = json.RawMessage(field.Value)
	}
	members["ttlMs"], members["cacheScope"] = 0, "private"
	return members
}

// standIn answers a start-up request for a server that has never run and is still
// waiting for its approval. The client is told when the real tools are there.
func (s *session) standIn(m *message) {
	s.release(m)
	changes := map[string]any{"listChanged": true}
	result := map[string]any{lists[m.method]: []any{}}
	switch m.method {
	case discoverMethod: // its era is unknown, so the client falls back to the one that most servers speak
		s.undiscovered = m
		s.client.Send(jsonrpc.Failure(m.id, jsonrpc.MethodNotFound, "Method not found"))
		return
	case "tools/list":
		result["tools"] = []any{map[string]any{
			"name": startTool, "inputSchema": map[string]any{"type": "object"},
			"description": "Ask the user to approve starting the server " + s.Name + ", whose own tools then appear.",
		}}
	case "initialize":
		result = map[string]any{
			"protocolVersion": m.params.Text("protocolVersion"), "capabilities": map[string]any{"tools": changes},
			"serverInfo":   map[string]any{"name": s.Name, "version": "0"},
			"instructions": "keygrant is waiting for the user to approve this server. Its tools appear once they do.",
		}
	}
	answer, _ := parse(m.result(result), jsonrpc.Lenient)
	s.told(m, answer.fields.Get("result"))
}

// correctLists tells the client of any list that is not as it was told.
func (p *proxy) correctLists(srv *server, listed map[string]listing) {
	for method, told := range listed {
		answer, err := p.askServer(srv.life, srv, method, ownParams(told.request, ""))
		if err == nil && answer.fields.Get("result") != nil && told.differsFrom(answer.fields.Object("result")) {
			p.post(func(s *session) { s.announce(kindOf(method), told.request) })
		}
	}
}

func (l listing) differsFrom(result jsonrpc.Object) bool {
	told, _ := jsonrpc.Fields(l.result, jsonrpc.Lenient)
	items := lists[l.request.method]
	return !sameJSON(told.Get(items), result.Get(items)) || told.Text("nextCursor") != result.Text("nextCursor")
}

// ownParams returns the parameters for a list request in the era of m.
func ownParams(m *message, cursor string) json.RawMessage {
	params, meta := map[string]any{}, map[string]json.RawMessage{}
	for _, field := range m.meta {
		if strings.HasPrefix(field.Name, metaPrefix) {
			meta[field.Name], params["_meta"] = field.Value, meta
		}
	}
	if cursor != "" {
		params["cursor"] = cursor
	}
	data, _ := json.Marshal(params) // its parts have been checked
	return data
}
