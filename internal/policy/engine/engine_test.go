package engine

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func refund(arguments string) Query {
	return Query{Agent: "me", Server: "stripe", Tool: "create_refund", Tier: "sensitive", Arguments: []byte(arguments)}
}

func TestCedarGivesTheStrictestVerdictAndFailsClosed(t *testing.T) {
	const (
		scope  = " (principal, action, resource)"
		permit = "permit" + scope + ";"
		large  = " when { context.arguments.amount > 100 };"
	)
	for _, c := range []struct {
		policies, arguments string
		want                Verdict
	}{
		{"", `{}`, Default},
		{permit, `{}`, Allow},
		{`permit (principal == Agent::"other", action, resource);`, `{}`, Default},
		{"permit" + scope + ` when { resource.server == "stripe" && resource.tool == "create_refund" && resource.tier == "sensitive" };`, `{}`, Allow},
		{permit + "@ask " + permit, `{}`, Ask},
		{"@ask forbid" + scope + "; forbid" + scope + ";", `{}`, Deny},
		{permit + "forbid" + scope + large, `{"amount": 1e2}`, Allow},
		{permit + "forbid" + scope + large, `{"amount": 101}`, Deny},
		// None of these can be compared with 100.
		{permit + "forbid" + scope + large, `{"amount": "5"}`, Deny},
		{permit + "forbid" + scope + large, `{"amount": 100.00001}`, Deny},
		{permit + "forbid" + scope + large, `{"amount": 18446744073709551617}`, Deny},
		{permit + "forbid" + scope + large, `{"amount": null}`, Deny},
		{"permit" + scope + large, `{"amount": "500"}`, Default},
		{CedarStarter, `{"amount": 100}`, Default},
		{CedarStarter, `{}`, Ask},
	} {
		policies, err := ParseCedar("x.cedar", c.policies)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := policies.Evaluate(refund(c.arguments)); err != nil || got.Verdict != c.want {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
	for text, want := range map[string]string{"permit (": "x.cedar: ", strings.Repeat("(", 1e6): "over the limit"} {
		if _, err := ParseCedar("x.cedar", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", text, err, want)
		}
	}
}

func TestOnlyAClearAnswerOverHTTPIsAVerdict(t *testing.T) {
	const failure Verdict = ""
	for _, engine := range []struct {
		ask     func(context.Context, string, string, Query) (Result, error)
		request string
		replies map[string]Verdict
	}{
		{OPA, `/v1/data/keygrant/decision {"input":{"agent":"me","server":"stripe","tool":"create_refund","tier":"sensitive","arguments":{"a":1},"name":"stripe.create_refund"}}`, map[string]Verdict{
			`{"result": true}`: Allow, `{"result": false}`: Deny, `{"result": "default"}`: Default,
			`{"result": {"allow": true}}`: Allow, `{"result": {"decision": "ask", "allow": true}}`: Ask,
			`{}`: failure, `{"result": {}}`: failure, `{"result": "yes"}`: failure, `{"result": 1}`: failure, `<html>`: failure,
		}},
		{AuthZEN, `/access/v1/evaluation {"action":{"name":"call","properties":{"arguments":{"a":1}}},"resource":{"id":"stripe.create_refund",`, map[string]Verdict{
			`{"decision": true}`: Allow, `{"decision": false}`: Deny, `{"decision": true, "context": {"ask": true}}`: Ask,
			`{}`: failure, `{"decision": "true"}`: failure, ``: failure,
		}},
	} {
		for reply, want := range engine.replies {
			for status, want := range map[int]Verdict{http.StatusOK: want, http.StatusInternalServerError: failure} {
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					if got := r.URL.Path + " " + string(body); !strings.HasPrefix(got, engine.request) {
						t.Errorf("the engine was sent %s", got)
					}
					w.WriteHeader(status)
					_, _ = io.WriteString(w, reply)
				}))
				got, err := engine.ask(t.Context(), server.URL, "", refund(`{"a":1}`))
				server.Close()
				if got.Verdict != want || (err != nil) != (want == failure) {
					t.Errorf("%d %s: got %+v, %v, want %q", status, reply, got, err, want)
				}
			}
		}
	}
}

func TestAnEngineElsewhereNeedsHTTPS(t *testing.T) {
	for address, fine := range map[string]bool{
		"http://127.0.0.1:8181": true, "https://pdp.example": true,
		"": false, "pdp.example": false, "http://pdp.example": false, "http://127.0.0.1.example": false, "https://me:word@pdp.example": false,
	} {
		if err := CheckURL(address); (err == nil) != fine {
			t.Errorf("%q: %v", address, err)
		}
	}
}

func FuzzCedar(f *testing.F) {
	f.Add(CedarStarter, `{"amount": 100.5, "a": [null, {"b": 1e400}]}`)
	f.Fuzz(func(t *testing.T, text, arguments string) {
		policies, err := ParseCedar("x.cedar", text)
		if err != nil {
			return
		}
		result, _ := policies.Evaluate(Query{Server: "stripe", Tool: "create_refund", Arguments: []byte(arguments)})
		if result.Verdict == Allow && !strings.Contains(text, "permit") {
			t.Errorf("%q allows %s", text, arguments)
		}
	})
}
