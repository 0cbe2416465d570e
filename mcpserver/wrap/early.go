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
	return m.Method == "initialize" || m.Method == discoverMethod || lists[m.Method] != ""
}

// recordKey is what the answer to a start-up request depends on.
func (m *message) recordKey() string {
	return recordKey(m.Method, m.Version()+m.Params.Text("protocolVersion"), m.Params.Text("cursor"))
}

// recordKey takes no version for a list of the earlier era, whose requests name none.
func recordKey(method, version, cursor string) string { return method + " " + version + " " + cursor }

// recorded returns what the server once answered to a start-up request.
func (s *session) recorded(m *message) (reply inventory.Reply, found bool) {
	reply, found = s.record.Replies[m.recordKey()]
	if found || lists[m.Method] == "" || s.capabilities(m) == nil {
		return reply, found
	}
	// A client that waited for the first approval fell back to the earlier era, and now will not.
	reply = s.record.Replies[recordKey(m.Method, "", m.Params.Text("cursor"))]
	return reply, reply.Result != nil
}

// capabilities returns those that the client of m goes by, or nil. A client may have
// discovered them through another process.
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

// answerEarly deals with a message without the server if it can, so that merely
// opening a client asks nobody anything.
func (s *session) answerEarly(m *message) bool {
	reply, recorded := s.recorded(m)
	// With no tool to call, nothing would ever start the server to put the record right.
	if recorded && m.Method == "tools/list" && reply.Error == nil {
		recorded = len(s.record.Tools) > 0
	}
	recorded = recorded && m.ID != nil
	switch {
	case m.atStartup() && recorded && reply.Error != nil:
		s.client.Send(jsonrpc.Error(m.ID, reply.Error))
	case m.atStartup() && recorded:
		s.told(m, reply.Result)
	case m.Method == discoverMethod && s.recordedHandshake(),
		lists[m.Method] != "" && m.ID != nil && s.unadvertised(m):
		s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.MethodNotFound, "Method not found"))
	case m.ID != nil && (m.Method == "ping" || m.Method == "logging/setLevel"):
		s.client.Send(m.result(map[string]any{}))
		s.remember(m)
	case slices.ContainsFunc(s.queue, func(q *message) bool { return q.Method == "initialize" }):
		return false // it must not overtake a handshake that waits
	case m.Method == listenMethod && m.ID != nil:
		s.acknowledge(m)
	case m.Method == "notifications/initialized":
		s.remember(m)
	default:
		return m.ID == nil && m.batch == nil // a server that has yet to start has no use for news
	}
	return true
}

// unadvertised reports whether the handshake that the client was given offers no such list.
func (s *session) unadvertised(m *message) bool {
	offered := s.capabilities(m)
	return offered != nil && offered.Get(kindOf(m.Method)) == nil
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
	if !slices.Contains(setUpMethods, m.Method) {
		return
	}
	// A later message takes the place of an earlier one on the same matter.
	subject := func(m *message) string {
		return strings.Replace(m.Method, "unsubscribe", "subscribe", 1) + " " + m.Params.Text("uri")
	}
	s.setUp = slices.DeleteFunc(s.setUp, func(earlier *message) bool { return m.Method != listenMethod && subject(earlier) == subject(m) })
	if len(s.setUp) < maxHeld && m.Method != "resources/unsubscribe" {
		s.setUp = append(s.setUp, m)
	}
}

// told answers a start-up request, and notes it for when the server starts.
func (s *session) told(m *message, result json.RawMessage) {
	if m.Version() == "" {
		s.client.Send(jsonrpc.Result(m.ID, result))
	} else {
		s.client.Send(m.result(uncached(result)))
	}
	if m.Method == "initialize" {
		s.advertised = capabilitiesIn(result)
		s.remember(m)
	} else if lists[m.Method] != "" && m.Params.Get("cursor") == nil {
		s.listed[m.Method] = listing{m, result}
	}
}

// uncached returns a result with the hints that the 2026-07-28 era requires. They say
// not to keep it, since the server may say otherwise once it starts.
func uncached(result json.RawMessage) map[string]any {
	members := map[string]any{}
	for _, field := range jsonrpc.ObjectOf(result) {
		members[field.Name] = field.Value
	}
	members["ttlMs"], members["cacheScope"] = 0, "private"
	return members
}

// standIn answers a start-up request for a server that has never run and is still
// waiting for its approval. The client is told when the real tools are there.
func (s *session) standIn(m *message) {
	s.release(m)
	changes := map[string]any{"listChanged": true}
	result := map[string]any{lists[m.Method]: []any{}}
	switch m.Method {
	case discoverMethod: // its era is unknown, so the client falls back to the one that most servers speak
		s.undiscovered = m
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
	s.told(m, jsonrpc.ObjectOf(m.result(result)).Get("result"))
}

// correctLists tells the client of any list that is not as it was told.
func (p *proxy) correctLists(srv *server, listed map[string]listing) {
	for method, told := range listed {
		answer, err := p.askServer(srv.life, srv, method, ownParams(told.request, ""))
		if err == nil && answer.Fields.Get("result") != nil && told.differsFrom(answer.Fields.Object("result")) {
			p.post(func(s *session) { s.announce(kindOf(method), told.request) })
		}
	}
}

func (l listing) differsFrom(result jsonrpc.Object) bool {
	told := jsonrpc.ObjectOf(l.result)
	items := lists[l.request.Method]
	return !sameJSON(told.Get(items), result.Get(items)) || told.Text("nextCursor") != result.Text("nextCursor")
}

// ownParams returns the parameters for a list request in the era of m.
func ownParams(m *message, cursor string) json.RawMessage {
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
