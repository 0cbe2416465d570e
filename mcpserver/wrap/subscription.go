package wrap

import (
	"encoding/json"
	"slices"

	"keygrant/mcpserver/jsonrpc"
)

const (
	listenMethod       = "subscriptions/listen"
	acknowledgedMethod = "notifications/subscriptions/acknowledged"
	subscriptionKey    = jsonrpc.MetaPrefix + "subscriptionId"
)

// A subscription is how far a subscriptions/listen has got. The request stays in
// the session's setUp, so that each server that starts is given it.
type subscription struct {
	// acknowledged is set once the client has been told, which it is only once.
	acknowledged bool
	// promised is what the proxy agreed to send, if it answered for the server.
	promised map[string]any
	// served is set if the server has agreed to send anything.
	served bool
}

// acknowledge opens a subscription for a server that has not started. Clients wait for this before they list tools.
func (s *session) acknowledge(m *message) {
	wanted, offered := m.Params.Object("notifications"), s.capabilities(m)
	switch {
	case m.Params.Get("notifications") == nil:
		s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.InvalidParams, "%s needs notifications", listenMethod))
		return
	case len(s.setUp) >= maxHeld || s.listening(m.ID) != nil:
		s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.InvalidRequest,
			"keygrant: too many subscriptions are open, or this id is already in use"))
		return
	}
	agreed := map[string]any{}
	for _, kind := range jsonrpc.ListKinds {
		if wanted.IsTrue(kind+"ListChanged") && (offered == nil || offered.Object(kind).IsTrue("listChanged")) {
			agreed[kind+"ListChanged"] = true
		}
	}
	var resources []string
	wantsResources := json.Unmarshal(wanted.Get("resourceSubscriptions"), &resources) == nil && len(resources) > 0
	if wantsResources && offered.Object("resources").IsTrue("subscribe") {
		agreed["resourceSubscriptions"] = resources
	}
	m.subscription = subscription{acknowledged: true, promised: agreed}
	s.remember(m)
	s.client.Notify(acknowledgedMethod, map[string]any{"_meta": m.stamp(), "notifications": agreed})
}

// stamp returns the _meta that puts a notification on the subscription m.
func (m *message) stamp() map[string]any {
	return map[string]any{subscriptionKey: m.ID}
}

// listening returns the open subscription with an ID, or nil.
func (s *session) listening(id []byte) *message {
	key := jsonrpc.Key(id)
	if at := slices.IndexFunc(s.setUp, func(m *message) bool { return m.Method == listenMethod && m.Key() == key }); at >= 0 {
		return s.setUp[at]
	}
	return nil
}

// acknowledgedAgain notes the server's acknowledgement, and reports whether the client has had one.
func (s *session) acknowledgedAgain(acknowledgement *message) bool {
	m := s.listening(acknowledgement.Meta.Get(subscriptionKey))
	if m == nil {
		return false
	}
	again := m.subscription.acknowledged
	m.subscription.acknowledged = true
	m.subscription.served = len(acknowledgement.Params.Object("notifications")) > 0
	return again
}

// outlives takes the server's answer, which ends the subscription m, and reports whether m
// stays open. It does if the server never had a use for it, as the proxy may still have a list to correct.
func (s *session) outlives(m, answer *message) bool {
	declined := answer.Fields.Get("result") != nil || answer.ErrorCode() == jsonrpc.MethodNotFound
	if declined && !m.subscription.served && len(m.subscription.promised) > 0 {
		return true
	}
	s.setUp = slices.DeleteFunc(s.setUp, func(other *message) bool { return other == m })
	return false
}

// announce says that a list has changed, in the era of the request for it. The later era
// has nothing sent unasked.
func (s *session) announce(kind string, request *message) {
	method := "notifications/" + kind + "/list_changed"
	if request.Version() == "" {
		s.client.Notify(method, map[string]any{})
		return
	}
	for _, m := range s.setUp {
		if m.Method == listenMethod && m.subscription.acknowledged && m.Params.Object("notifications").IsTrue(kind+"ListChanged") {
			s.client.Notify(method, map[string]any{"_meta": m.stamp()})
		}
	}
}
