//go:build unix

package integration

import (
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	modern = "2026-07-28"
	legacy = "2025-11-25"
)

type arguments = map[string]any

// An agent is the official MCP client, connected to keygrant.
type agent struct {
	*process
	session *mcp.ClientSession
	stdin   io.Closer
	// wire is every byte that the server sent; progress is its progress messages.
	wire, progress buffer
}

func (w *world) agent() *agent {
	w.t.Helper()
	return w.connect(modern, &mcp.ClientOptions{}, "mcp")
}

func (w *world) connect(protocol string, options *mcp.ClientOptions, args ...string) *agent {
	w.t.Helper()
	return w.connectTo(w.command(binary, args...), protocol, options)
}

func (w *world) connectTo(cmd *exec.Cmd, protocol string, options *mcp.ClientOptions) *agent {
	w.t.Helper()
	fromServer, serverOut, err := os.Pipe()
	must(w.t, err)
	serverIn, toServer, err := os.Pipe()
	must(w.t, err)
	cmd.Stdin, cmd.Stdout = serverIn, serverOut
	a := &agent{process: w.spawn(cmd), stdin: toServer}
	_, _ = serverIn.Close(), serverOut.Close()
	w.t.Cleanup(func() { _, _ = toServer.Close(), fromServer.Close() })

	options.ProgressNotificationHandler = func(_ context.Context, n *mcp.ProgressNotificationClientRequest) {
		_, _ = a.progress.Write([]byte(n.Params.Message + "\n"))
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "test-agent", Version: "1"}, options)
	transport := &mcp.IOTransport{Reader: io.NopCloser(io.TeeReader(fromServer, &a.wire)), Writer: toServer}
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	w.t.Cleanup(cancel)
	if a.session, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: protocol}); err != nil {
		w.t.Fatalf("%v\n%s", err, &a.stderr)
	}
	return a
}

// A pending is a tool call that may not have returned.
type pending struct {
	w      *world
	cancel context.CancelFunc
	done   chan struct{}
	text   string
	failed bool
}

func (a *agent) call(tool string, args arguments) *pending {
	ctx, cancel := context.WithCancel(context.Background())
	p := &pending{w: a.w, cancel: cancel, done: make(chan struct{})}
	params := &mcp.CallToolParams{Name: tool, Arguments: args}
	params.SetProgressToken("p")
	go func() {
		defer close(p.done)
		defer cancel()
		result, err := a.session.CallTool(ctx, params)
		if err != nil {
			p.text, p.failed = "protocol error: "+err.Error(), true
			return
		}
		for _, content := range result.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				p.text += text.Text
			}
		}
		p.failed = result.IsError
	}()
	return p
}

// run calls run_with_secrets for K, with more arguments as pairs.
func (a *agent) run(command string, more ...any) *pending {
	args := arguments{"command": command, "secrets": []string{"K"}}
	for i := 0; i < len(more); i += 2 {
		args[more[i].(string)] = more[i+1]
	}
	return a.call("run_with_secrets", args)
}

// granted runs a command once, with an approval.
func (a *agent) granted(command string, more ...any) string {
	a.w.t.Helper()
	call := a.run(command, more...)
	a.w.asked().allow()
	return call.succeeds()
}

// asksAgain checks that a command brings a prompt, and denies it.
func (a *agent) asksAgain(command string, more ...any) {
	a.w.t.Helper()
	call := a.run(command, more...)
	a.w.asked().deny()
	call.fails("denied")
}

func (p *pending) wait() {
	p.w.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.w.t.Fatal("the call did not return")
	}
}

func (p *pending) succeeds(texts ...string) string {
	p.w.t.Helper()
	if p.wait(); p.failed {
		p.w.t.Fatalf("the call failed: %s", p.text)
	}
	has(p.w.t, p.text, texts...)
	return p.text
}

// fails checks for an error result that begins with start.
func (p *pending) fails(start string, texts ...string) string {
	p.w.t.Helper()
	if p.wait(); !p.failed || !strings.HasPrefix(p.text, start) {
		p.w.t.Fatalf("want an error that begins %q, got (error: %v) %s", start, p.failed, p.text)
	}
	has(p.w.t, p.text, texts...)
	return p.text
}

// job returns the arguments that name the call's unfinished job.
func (p *pending) job() arguments {
	p.w.t.Helper()
	return arguments{"job": regexp.MustCompile(`job-\w+`).FindString(p.succeeds("not finished"))}
}
