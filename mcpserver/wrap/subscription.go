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

// A subscription is the state of a subscriptions/listen request.
// The request stays in the session's setUp, so that it is replayed each time that the server starts.
type subscription struct {
	// acknowledged is set once the client has had its acknowledgement. It gets only one.
	acknowledged bool
	// promised holds the notifications that the proxy agreed to, if it answered in place of the server.
	promised map[string]any
	// served is set if the server has agreed to send anything.
	served bool
}

// acknowledge accepts a subscription in place of a server that has not started. Clients wait for this before they list tools.
func (s *session) acknowledge(m *message) {
	wanted, offered := m.Params.Object("notifications"), s.capabilities(m)
	switch {
	case m.Params.Get("notifications") == nil:
		s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.InvalidParams, "%s needs notifications", listenMethod))
		return
	case len(s.setUp) >= maxHeld || s.findSubscription(m.ID) != nil:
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
	s.client.Notify(acknowledgedMethod, map[string]any{"_meta": m.subscriptionMeta(), "notifications": agreed})
}

// subscriptionMeta returns the _meta that assigns a notification to the subscription m.
func (m *message) subscriptionMeta() map[string]any {
	return map[string]any{subscriptionKey: m.ID}
}

// findSubscription returns the open subscription with this ID, or nil.
func (s *session) findSubscription(id []byte) *message {
	key := jsonrpc.Key(id)
	if at := slices.IndexFunc(s.setUp, func(m *message) bool { return m.Method == listenMethod && m.Key() == key }); at >= 0 {
		return s.setUp[at]
	}
	return nil
}

// acknowledgedAgain records the server's acknowledgement, and reports whether the client has already had one.
func (s *session) acknowledgedAgain(acknowledgement *message) bool {
	m := s.findSubscription(acknowledgement.Meta.Get(subscriptionKey))
	if m == nil {
		return false
	}
	again := m.subscription.acknowledged
	m.subscription.acknowledged = true
	m.subscription.served = len(acknowledgement.Params.Object("notifications")) > 0
	return again
}

// staysOpen handles the server's response to the subscription m, and reports whether m stays open for the client.
// It does if the server declined it, because the proxy may still have to report a changed list.
func (s *session) staysOpen(m, answer *message) bool {
	declined := answer.Fields.Get("result") != nil || answer.ErrorCode() == jsonrpc.MethodNotFound
	if declined && !m.subscription.served && len(m.subscription.promised) > 0 {
		return true
	}
	s.setUp = slices.DeleteFunc(s.setUp, func(other *message) bool { return other == m })
	return false
}

// notifyListChanged tells the client that the list that request asked for has changed.
// Under protocol 2026-07-28, only subscriptions are notified.
func (s *session) notifyListChanged(kind string, request *message) {
	method := "notifications/" + kind + "/list_changed"
	if request.Version() == "" {
		s.client.Notify(method, map[string]any{})
		return
	}
	for _, m := range s.setUp {
		if m.Method == listenMethod && m.subscription.acknowledged && m.Params.Object("notifications").IsTrue(kind+"ListChanged") {
			s.client.Notify(method, map[string]any{"_meta": m.subscriptionMeta()})
		}
	}
}
