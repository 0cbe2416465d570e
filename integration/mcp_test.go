//go:build unix

package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAnAgentUsesAKeyItNeverSees(t *testing.T) {
	for _, protocol := range []string{modern, legacy, "2024-11-05"} {
		t.Run(protocol, func(t *testing.T) {
			need(t, "curl")
			w := emptyServer(t)
			w.set("K", value, "--desc", "the test API")
			var received buffer
			api := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
				_, _ = io.WriteString(io.MultiWriter(out, &received), r.Header.Get("Authorization"))
			}))
			defer api.Close()

			a := w.connect(protocol, &mcp.ClientOptions{}, "mcp")
			equal(t, a.session.InitializeResult().ProtocolVersion, protocol)
			has(t, a.session.InitializeResult().Instructions, "run_with_secrets")
			a.call("list_secrets", nil).succeeds("K: the test API")
			call := a.run(`curl -s -H "Authorization: Bearer $K" `+api.URL, "reason", "to check the account")
			d := w.asked(api.URL, "to check the account")
			w.until("progress", func() bool { return strings.Contains(a.progress.String(), "waiting for approval") })
			d.allow()
			equal(t, call.succeeds(), "exit status 0\n\nstdout:\nBearer [K:REDACTED]\n")
			equal(t, received.String(), "Bearer "+value)
			lacks(t, a.wire.String(), value)
		})
	}
}

func TestResultsOfCommands(t *testing.T) {
	w := server(t)
	a := w.agent()
	out := a.granted("seq 1000000; echo warning >&2; cat")
	has(t, out, "exit status 0\n\nstdout:\n1\n2\n", "bytes left out", "\n1000000\n\nstderr:\nwarning\n")
	equal(t, len(out) < 9000, true)

	a.granted("sleep 100 & echo $! > pid")
	w.untilGone(w.pidIn("pid"))

	call := a.run("echo no >&2; exit 3")
	w.asked().allow()
	call.fails("exit status 3", "stderr:\nno")

	call = a.run(`printf %.10s "$K"; sleep 100`, "timeout_seconds", 0.5)
	w.asked().allow()
	lacks(t, call.fails("timed out"), value[:4])
}

func TestASlowCallBecomesAJobThatRunsOnce(t *testing.T) {
	w := server(t)
	a := w.agent()
	const command = "echo >> runs; echo listening; until [ -e stop ]; do sleep 0.05; done; echo finished"
	job := a.run(command, "wait_seconds", 0.1).job()
	equal(t, a.run(command, "wait_seconds", 0).job()["job"], job["job"])
	w.untilWaiting(1)
	w.start("status").exits(0, "waiting", "at block_and_wait", "echo >> runs")
	w.asked().allow()
	w.until("output", func() bool {
		return strings.Contains(a.call("wait_for_job", arguments{"job": job["job"], "wait_seconds": 0.1}).succeeds("not finished"), "\nlistening")
	})
	equal(t, a.run(command, "wait_seconds", 0).job()["job"], job["job"])
	w.write("stop", "")
	equal(t, a.call("wait_for_job", job).succeeds(), "exit status 0\n\nstdout:\nfinished\n")
	equal(t, w.read("runs"), "\n")

	job = a.run("echo $$ > pid; sleep 100", "wait_seconds", 0).job()
	w.asked().allow()
	pid := w.pidIn("pid")
	waiting := a.call("wait_for_job", job)
	w.until("the call to arrive", func() bool { return strings.HasSuffix(a.progress.String(), "running\n") })
	waiting.cancel()
	waiting.wait()
	a.call("wait_for_job", arguments{"job": job["job"], "wait_seconds": 0.3}).succeeds("not finished")
	a.call("stop_job", job).succeeds("stopped")
	w.untilGone(pid)
	a.call("wait_for_job", arguments{"job": "job-none"}).fails("error", "no job")
}

func TestTheNumberWaitingIsBounded(t *testing.T) {
	w := server(t)
	a := w.agent()
	for i := range 8 {
		a.run(fmt.Sprint("echo ", i))
	}
	w.until("all to wait", func() bool { return strings.Count(w.start("status").exits(0), "waiting") == 8 })
	a.run("echo more").fails("error", "limit")
	a.call("list_secrets", nil).succeeds("K")
}

func TestBadCallsGetClearErrors(t *testing.T) {
	w := server(t)
	a := w.agent()
	a.run("true", "secrets", []any{"K", 1}).fails("error", "secrets", "a string")
	a.run("true", "secrets", "K").fails("error", "an array of strings")
	a.run("true", "cmd", "x").fails("error", `no argument "cmd"`)
	a.run("true", "timeout_seconds", -1).fails("error", "timeout_seconds")
	a.run("true", "cwd", "/no/such").fails("error", "/no/such")
	a.run("true", "reason", strings.Repeat("x", 501)).fails("error", "500")
	a.run("a\x00b").fails("error", "NUL")
	a.run(" ").fails("error", "empty")
	a.run(strings.Repeat("x", 3<<20)).fails("protocol error", "1 MiB")
	a.call("list_secrets", nil).succeeds("K")
}
