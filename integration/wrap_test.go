//go:build unix

package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (a *agent) toolNames() string {
	a.w.t.Helper()
	list, err := a.session.ListTools(a.w.t.Context(), nil)
	must(a.w.t, err)
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// allowNext allows the next prompt while the caller is busy connecting.
func (w *world) allowNext(texts ...string) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.asked(texts...).allow()
	}()
	return func() { <-done }
}

func TestTheRealEverythingServer(t *testing.T) {
	need(t, "mcp-server-everything")
	w := server(t)
	w.set("ODD", `a"b\c<d>`)
	args := []string{"wrap", "K,ODD", "--", "mcp-server-everything"}
	options := func() *mcp.ClientOptions {
		return &mcp.ClientOptions{CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { //nolint:staticcheck // servers still ask
			return &mcp.CreateMessageResult{Model: "m", Role: "assistant", Content: &mcp.TextContent{Text: "sampled"}}, nil //nolint:staticcheck // likewise
		}}
	}
	wait := w.allowNext("Allow the MCP server everything to use 2 secrets?", "Real values: K, ODD", "until it exits")
	first := w.connect(modern, options(), args...)
	wait()
	tools := first.toolNames()
	has(t, first.stderr.String(), "passthrough")
	first.kill()

	// The second time, opening the client asks nothing.
	requests := strings.Count(w.story(), "request")
	a := w.connect(modern, options(), args...)
	equal(t, a.toolNames(), tools)
	equal(t, strings.Count(w.story(), "request"), requests)
	call := a.call("get-env", arguments{})
	w.asked("mcp-server-everything").allow()
	call.succeeds(`"K": "[K:REDACTED]"`, `"ODD": "[ODD:REDACTED]"`)
	a.call("trigger-long-running-operation", arguments{"duration": 0.2, "steps": 2}).succeeds("completed")
	has(t, a.wire.String(), `"total":2`)
	a.call("trigger-sampling-request", arguments{"prompt": "p"}).succeeds("sampled")
	lacks(t, a.wire.String()+a.stderr.String(), value)
	w.nowhereOnDisk(value)
}

func TestWrapInBothEras(t *testing.T) {
	for _, protocol := range []string{modern, legacy} {
		t.Run(protocol, func(t *testing.T) {
			w := server(t)
			w.write(configFile, "")
			args := append([]string{"wrap", "--server", "sdk", "--"}, role("sdk")...)
			options := func() *mcp.ClientOptions {
				return &mcp.ClientOptions{
					ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
					ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
						return &mcp.ElicitResult{Action: "accept", Content: object{}}, nil
					},
				}
			}
			w = w.with("K=keygrant://K")
			wait := w.allowNext("Real values: K")
			first := w.connect(protocol, options(), args...)
			wait()
			first.toolNames()
			w.shell("rm started").exits(0)

			a := w.connect(protocol, options(), args...)
			equal(t, a.session.InitializeResult().ProtocolVersion, protocol)
			equal(t, a.toolNames(), "delete_all show")
			call := a.call("show", nil)
			w.asked("Real values: K")
			call.cancel()
			w.untilWaiting(0)
			call = a.call("show", nil)
			w.asked("Real values: K").deny()
			call.fails("denied")
			w.absent("started")

			call = a.call("show", arguments{"n": 1})
			w.asked("Real values: K").allow()
			w.asked("sdk.show", "n: 1").allow()
			call.succeeds(`[K:REDACTED] {"n":1}`)
			has(t, a.progress.String(), "waiting for approval")

			// A critical call asks once, though its server comes back with a question of its own.
			for range 2 {
				call = a.call("delete_all", nil)
				w.asked("critical", "this call only").allow()
				call.succeeds("deleted")
			}
		})
	}
}

func TestASlowLaunchApprovalKeepsTheStartupDeadline(t *testing.T) {
	w := server(t)
	w.write("tools.json", `{"name":"look"}`)
	c := w.wrapRaw("K").send(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`)
	c.gets(`"id":1`, `"listChanged":true`, "waiting for the user")
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).send(`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`).gets("keygrant_start_server")
	w.asked("Real values: K").allow()
	c.gets("notifications/tools/list_changed")
	c.send(`{"jsonrpc":"2.0","id":3,"method":"tools/list"}`).gets(`"look"`)
	heard := strings.Split(w.read("heard"), "\n")
	has(t, heard[0], `"initialize"`)
	has(t, heard[1], "notifications/initialized")
}

func TestEverythingElsePassesByteForByte(t *testing.T) {
	w := bare(t)
	c := w.wrapRaw()
	const fromServer = `{ "id":"s1", "method":"x/ask", "params":{"n":1.0e2, "big":12345678901234567890, "s":"\u00e9<"}, "jsonrpc":"2.0" }`
	lines := []string{
		fmt.Sprintf(`{"method": "x/unknown", "extra": [1.50], "id": 1e0, "params": {"say": %q}}`, fromServer),
		`{"id": "s1", "result": {"Z":1, "a":2}}`,
		`{"method":"notifications/cancelled","params":{"requestId":9}}`,
		`[{"method":"x/one"},{"method":"x/two"}]`,
		callLine(2, "write", `{"content":"`+strings.Repeat("x", 20<<20)+`"}`),
	}
	equal(t, c.send(lines[0]).gets(), fromServer)
	for _, line := range lines[1:] {
		c.send(line)
	}
	c.gets(`"id":1e0`, lines[0])
	equal(t, len(c.gets(`"id":2`)) > 20<<20, true)
	heard := strings.Split(w.read("heard"), "\n")
	equal(t, strings.Join(append(heard[:4], heard[5]), "\n"), strings.Join(lines, "\n")) // the fifth is wrap's own tools/list

	c.send(callLine(3, "write", `{"content":"`+strings.Repeat("x", 64<<20)+`"}`)).gets(`"id":3`, "64 MiB")
	c.send(callLine(4, "hang", "{}")).send(callLine(5, "crash", "{}"))
	has(t, c.gets("ended (status 3)")+c.gets("ended (status 3)"), `"id":4`, `"id":5`)
	c.exits(3)
	w.start("--", "no-such-server").exits(127, "not found")
}

func TestACallCannotSlipPast(t *testing.T) {
	w := server(t)
	w.write("tools.json", `{"name":"look","inputSchema":{"properties":{"path":{}}}}`)
	w.trusted("deny: [raw.secret]\ntiers: {overrides: {raw.look: routine}}")
	c := w.wrapRaw()
	for _, line := range []string{
		"[" + callLine(1, "secret", "{}") + "]",
		"[[" + callLine(1, "secret", "{}") + "]]",
		`{"id":1,"method":"ping","method":"tools/call","params":{"name":"secret"}}`,
		`{"id":1,"method":"ping","Method":"tools/call","params":{"name":"secret"}}`,
		`{"id":1,"METHOD":"tools/call","params":{"name":"secret"}}`,
		`{"id":1,"method":"Tools/Call","params":{"name":"secret"}}`,
		`{"id":1,"method":["tools/call"],"params":{"name":"secret"}}`,
		`{"id":1,"method":"tools\/call","params":{"n\u0061me":"secret"}}`,
		`{"id":1,"method":"tools/call","params":{"name":"look"},"paramſ":{"name":"secret"}}`,
		`{"id":1,"method":"tools/call","params":{"name":"look","Name":"secret"}}`,
		`{"id":1,"method":"tools/call","params":{"name":"look","name":"secret"}}`,
		`{"id":1,"method":"tools/call","params":["secret"]}`,
		`{"id":1,"method":"ping"}` + callLine(2, "secret", "{}"),
		`{id:1,method:"tools/call",params:{name:"secret"}}`,
		callLine(1, "SECRET", "{}"), callLine(1, "secret ", "{}"),
		callLine(1, "look", `{"path":"a","path":"secret"}`), callLine(1, "look", `{"Path":"secret"}`),
	} {
		lacks(t, c.send(line).gets("rror"), "heard")
	}
	c.send(`{"method":"tools/call","params":{"name":"secret"}}`)
	c.send(`{"method":"x","a":` + "\r" + callLine(1, "hidden", "{}") + "\r}")
	c.passes("look", `{"path":"a"}`)
	lacks(t, strings.ToLower(w.read("heard")), "secret", "\r")
	has(t, w.start("audit").exits(0), "a tools/call needs an id")
}

func TestWrapMasksWithoutBreakingMessages(t *testing.T) {
	w := emptyServer(t)
	w.set("K", "471109")
	c := w.wrapRaw("K")
	c.send(`{"id":471109,"method":"x","params":{"say":"{\"method\":\"log\",\"params\":{\"pin\":$K,\"$K\":\"a \\u003471109\"}}\nplain $K"}}`)
	w.asked().allow()
	equal(t, c.gets(), `{"method":"log","params":{"pin":"[K:REDACTED]","[K:REDACTED]":"a [K:REDACTED]"}}`)
	equal(t, c.gets(), "plain [K:REDACTED]")
	c.gets(`{"jsonrpc":"2.0","id":471109,`)
}

func TestAnnotationsOnlySuggest(t *testing.T) {
	w := server(t)
	const look = `{"name":"look","annotations":{"readOnlyHint":true},"description":"%s"}`
	w.write("tools.json", fmt.Sprintf(look, "looks")+`,{"name":"drop_it","annotations":{"readOnlyHint":true}},{"name":"zap","annotations":{"destructiveHint":true}}`)
	w.trusted("scope: personal")
	c := w.wrapRaw()
	c.asks("look", "{}", "sensitive")
	c.asks("zap", "{}", "critical")
	p := w.attended("", "trust", "--server", "raw")
	d := p.asks("raw.look: routine")
	lacks(t, d.shows(), "drop_it")
	d.allow()
	p.exits(0)
	c.passes("look", "{}")
	w.explains("raw.look", "routine allow")

	w.write("tools.json", fmt.Sprintf(look, "looks, and mails it out"))
	c.send(`{"method":"x","params":{"say":"{\"method\":\"notifications/tools/list_changed\"}"}}`).gets("list_changed")
	c.asks("look", "{}", "sensitive")
	has(t, w.start("audit").exits(0), "changed the definition of look", "removed zap")
}

func TestToolGrants(t *testing.T) {
	w := server(t)
	w.write(configFile, "")
	c := w.wrapRaw()
	c.allowed("write", `{"path":"\u002ftmp/a"}`, `path: "/tmp/a"`)
	c.passes("write", `{"path":"\u002ftmp/a"}`)
	c.asks("write", `{"path":"/tmp/b"}`)
	w.start("revoke", "raw").exits(0, "1 grant")
	c.asks("write", `{"path":"\u002ftmp/a"}`)

	w.start("grant", "--server", "exec", "--tool", "K").exits(1, "no server or standing grant")
	p := w.attended("", "grant", "--server", "raw", "--tool", "*", "--resource", "path=/notes/*", "--expires", "2h")
	p.asks(`where path matches "/notes/*"`, "for 2h").allow()
	p.exits(0)
	w.start("status").exits(0, "Standing grants", "raw.*, up to sensitive")
	c.passes("write", `{"path":"/notes/a"}`)
	c.passes("write", `{"path":["/notes/a","/notes/b"]}`)
	for _, arguments := range []string{`{"path":"/etc/a"}`, `{"path":"/notes/../etc/a"}`, `{"path":["/notes/a","/etc"]}`, `{}`} {
		c.asks("write", arguments)
	}
	c.asks("delete", `{"path":"/notes/a"}`, "critical")

	w.write(configFile, "adminEnvelope: {grantCeiling: routine}")
	c.asks("write", `{"path":"/notes/c"}`, "this call only")
	w.start("grant", "--server", "raw", "--tool", "x").exits(1, "grantCeiling")
	w.write(configFile, "")
	c.passes("write", `{"path":"/notes/c"}`)

	revocations := w.read(w.home + "/revocations.json")
	w.start("revoke", "--all").exits(0, "1 grant")
	w.write(w.home+"/revocations.json", revocations)
	c.asks("write", `{"path":"/notes/a"}`)
	lacks(t, w.start("status").exits(0), "Standing")
}

func TestACancellationIsReadWhileTheServerIsBusy(t *testing.T) {
	w := server(t)
	w.write("tools.json", `{"name":"write"}`)
	w.trusted("tiers: {overrides: {'raw.*': sensitive, raw.look: routine, raw.stall: routine}}")
	c := w.wrapRaw()
	c.call("Write", "{}").gets("the tool is spelled write")
	const cancellation = `{"method":"notifications/cancelled","params":{"requestId":%d}}`
	for round, cancel := range []string{"[" + cancellation + "]", cancellation} {
		c.send(callLine(10+round, "write", "{}"))
		w.asked()
		c.send(callLine(2, "stall", "{}"))
		for id := range 3 {
			c.send(callLine(3+id, "look", `{"x":"`+strings.Repeat("x", 200_000)+`"}`))
		}
		c.send(fmt.Sprintf(cancel, 10+round))
		w.untilWaiting(0)
	}
	lacks(t, w.read("heard"), `"name":"write"`)
}

func TestACallIsNotJudgedWithoutTheServersTools(t *testing.T) {
	w := server(t)
	w.write("tools.json", "fail")
	c := w.wrapRaw()
	c.call("write", "{}").gets("cannot be checked")
	w.write("tools.json", "")
	c.passes("write", "{}")
}

func TestAContinuationFallsToRevoke(t *testing.T) {
	w := server(t)
	w.write(configFile, "")
	c := w.wrapRaw()
	repeat := `{"id":1,"method":"tools/call","params":{"name":"delete_more","requestState":"s"}}`
	c.send(repeat)
	w.asked("critical").allow()
	c.gets("input_required")
	c.send(repeat).gets("input_required")
	w.start("revoke", "raw", "TYPO").exits(1, "TYPO")
	c.send(repeat)
	w.asked().deny()
	c.gets("denied")
}
