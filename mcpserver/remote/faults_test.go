package remote

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"
)

func TestAFaultFailsOneRequestAndNamesTheCause(t *testing.T) {
	status := func(code int, header, value, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(header, value)
			w.WriteHeader(code)
			fmt.Fprint(w, body)
		}
	}
	const kind = "Content-Type"
	large := strings.Repeat("x", 1<<20+100)
	faults := []struct {
		serve  http.HandlerFunc
		want   string
		mayRun bool
	}{
		{status(401, "WWW-Authenticate", "Bearer", "bad "+token), "K is wrong or has expired. The user can replace it with `keygrant set K`. It said \\\"bad [K] Bearer", false},
		{status(403, kind, "text/plain", strings.Repeat(" x", 146)+token), "K is not allowed to do this", false},
		{status(307, "Location", "/moved/"+token+"?next=a", ""), `within the origin. If \"/moved/[K]\"`, false},
		{status(429, "Retry-After", "30", ""), `Retry-After \"30\"`, false},
		{status(400, kind, "application/json", `{"jsonrpc":"2.0","id":null,"error":{"code":-32602,"message":"no"}}`), `"code":-32602`, false},
		{status(400, kind, "application/json", `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"bad session_date"}}`), `bad session_date`, false},
		{status(404, kind, "application/json", `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no such repo"}}`), `no such repo`, false},
		{status(200, kind, "application/json", `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}}`), `"code":-32700`, false},
		{status(502, kind, "text/html", "<html>"), "502 Bad Gateway. The call", true},
		{status(200, kind, "text/html", "<html>"), "check the URL", true},
		{status(200, kind, "application/json", large), "over the limit of 1 MiB", true},
		{status(200, kind, eventStream, "id: 1\ndata: "+large), "over the limit of 1 MiB", true},
		{status(200, kind, eventStream, "data: {\"jsonrpc\":\"2.0\",\"id\":999,\"result\":{}}\n\n"), "without an answer", true},
		{status(200, kind, eventStream, "id: lost\n\n"), "could not be resumed (503", true},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "the request to far.example failed", true},
	}
	r := newRig(t, scripted(func(w http.ResponseWriter, r *http.Request, m *message) {
		var n int
		if _, err := fmt.Sscan(m.Params.Text("name"), &n); err == nil {
			faults[n].serve(w, r)
		} else if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			fmt.Fprintf(w, "[{\n\"id\":%s,\r\n\"result\":{}}]\n", m.ID)
		}
	})).greet()
	for n, fault := range faults {
		line := r.send(call(n, fmt.Sprint(n))).gets(fmt.Sprintf(`"id":%d`, n), fault.want)
		if strings.Contains(line, "may have run") != fault.mayRun {
			t.Errorf("it is wrong about whether the call may have run: %s", line)
		}
		r.send(ask(100, "ping")).gets(`"id":100`, `"result"`)
	}
	r.sent(len(faults), callMethod, "session=s version=2025-06-18")
	r.sent(1, `"method":"initialize"`)

	r.down.Store(true)
	if line := r.send(call(101, "down")).gets("far.example failed", "refused"); strings.Contains(line, "may have run") {
		t.Error(line)
	}
}

func TestAHandshakeThatFailedIsMadeOnTheNextRequest(t *testing.T) {
	var up atomic.Bool
	server := scripted(func(w http.ResponseWriter, _ *http.Request, m *message) {
		fmt.Fprintf(w, `{"id":%s,"result":{}}`, m.ID)
	})
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up.Load() {
			server(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	r.send(ask(1, discoverMethod, meta)).gets("-32603", "401")
	r.send(initializeRequest, ready).gets("401")
	r.send(call(2, "a")).gets(`"id":2`, "401")
	up.Store(true)
	r.send(call(3, "a")).gets(`"id":3`, `"result"`)
	r.sent(1, callMethod)
	r.sent(1, initializedMethod)
}

func TestAMethodThatIsNeverFoundRenewsTheSessionOnce(t *testing.T) {
	r := newRig(t, scripted(func(w http.ResponseWriter, _ *http.Request, _ *message) { w.WriteHeader(http.StatusNotFound) })).greet()
	for id := range 3 {
		r.send(ask(id, "resources/list")).gets("404 Not Found")
	}
	r.sent(2, `"method":"initialize"`)
}

func TestASilentServerIsGivenUpOn(t *testing.T) {
	r := newRig(t, scripted(func(_ http.ResponseWriter, r *http.Request, _ *message) { <-r.Context().Done() }),
		func(t *timing) { t.short = 20 * time.Millisecond })
	r.send(ask(1, "tools/list")).gets(`"id":1`, "sent nothing for 20ms")
}

func TestAReplyIsResumedFromItsLastWholeEvent(t *testing.T) {
	r := newRig(t, scripted(func(w http.ResponseWriter, r *http.Request, _ *message) {
		switch r.Header.Get("Last-Event-ID") {
		case "":
			stream(w, "id: a\nretry: 1\ndata:\n\n")
		case "a":
			stream(w, "id: b\ndata: {\"method\":\"notifications/progress\"}\n\nid: c\ndata: {\"id\":1,")
		case "b":
			stream(w, "id: c\ndata: {\"id\":1,\ndata: \"result\":{}}\n\n")
		}
	})).greet()
	r.send(call(1, "a")).gets("notifications/progress")
	r.gets(`{"id":1, "result":{}}`)
	r.sent(1, callMethod)
}

func TestAToolWithAnInvalidMirrorIsLeftOut(t *testing.T) {
	const good = `{"name":"good","inputSchema":{"properties":{"x-mcp-header":{"type":["string","null"],"x-mcp-header":"A"}}}}`
	invalid := []string{
		`{"type":"string","x-mcp-header":"a b"}`, `{"type":"number","x-mcp-header":"A"}`, `{"anyOf":[{"type":"string","x-mcp-header":"A"}]}`,
		`{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}`,
	}
	r := newRig(t, scripted(func(w http.ResponseWriter, _ *http.Request, m *message) {
		fmt.Fprintf(w, `{"id":%s,"result":{"tools":[`, m.ID)
		for _, schema := range invalid {
			fmt.Fprintf(w, `{"name":"bad","inputSchema":{"properties":{"a":%s}}},`, schema)
		}
		fmt.Fprint(w, good+"]}}")
	}))
	r.send(ask(1, "tools/list", meta))
	for range invalid {
		r.gets("warning", `"bad" is left out`)
	}
	r.gets(`"tools":[` + good + `]`)
}

func TestEventsEndTheirLinesInAnyWay(t *testing.T) {
	const text = "\ufeffdata:a\r\ndata: b\r\n\r\n: comment\revent: other\rid: 7\rdata: c\r\revent: empty\n\ndata: d\n\ndata: cut"
	for _, from := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		var at streamPosition
		var got []string
		for events := newEventReader(from, &at, 100); ; {
			kind, data, err := events.next()
			if err != nil {
				break
			}
			got = append(got, kind+"="+string(data))
		}
		if strings.Join(got, " ") != "=a\nb other=c =d" || at.lastEvent != "7" {
			t.Errorf("got %q at %+v", got, at)
		}
	}
}
