// Package mcpserver gives an agent keygrant's tools over MCP on standard input
// and output. No tool takes or returns a value.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"keygrant/broker"
	"keygrant/mcpserver/jsonrpc"
)

const (
	// With fewer calls than workers, mcp-go never queues one, and so always reads a cancellation.
	workers  = 100
	maxCalls = 64
	maxLine  = 1 << 20
)

const instructions = `keygrant lets you use the user's API keys, tokens and passwords without seeing them.

When a command needs a credential, run it with run_with_secrets, not with your own shell.
Refer to each secret as an environment variable, such as "$STRIPE_KEY".
list_secrets gives the names; for one listed "as a file", the variable holds a path.
If one is missing, call request_secret.
To run a project whose env files hold keygrant:// references, pass "secrets": [] and its directory as cwd.
Leave those lines as they are, though they look like comments.
Use a PRODUCTION secret only when the user has asked for production.

When a command creates a key, such as "openssl rand -hex 32", have it print only the value and pass store_as with a new name.
The key is stored, and you never see it.

The user reads and approves each command, so keep it short and plain, and ask only for the secrets that it needs.
Repeating the identical command within 15 minutes needs no new approval; any change asks again, unless the user has given a pass.
A destructive command asks each time, and so does one with production, raw or unconfined,
except a plain curl (quote its URL) that names no file.
Under a pass, ordinary commands in the project run at once, and can write only to the project, temporary files and package caches.

A secret listed as "bound to" some hosts is a placeholder that works only for connections to them; use it as usual.

Output shows [NAME:REDACTED] where a value was printed.
The command still had the real value.
Never try to reveal, encode or save one, and never ask the user to paste one into the chat.

If a result begins with "denied", do not retry or work around it, and follow what the user says there.
If it gives a job id, call wait_for_job rather than repeating the command.`

type service struct {
	broker *broker.Broker
	env    []string
	jobs   *jobTable
	calls  atomic.Int32
}

// Serve serves one client until it goes away or ctx ends, and then stops every job.
func Serve(ctx context.Context, b *broker.Broker, version string, environ []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &service{broker: b, env: commandEnv(environ), jobs: &jobTable{lifetime: ctx}}
	core := server.NewMCPServer("keygrant", version,
		server.WithToolCapabilities(false), server.WithInstructions(instructions), server.WithToolHandlerMiddleware(s.guard))
	core.AddTools(s.tools()...)
	stdio := server.NewStdioServer(core)
	server.WithWorkerPoolSize(workers)(stdio)
	stdio.SetErrorLogger(log.New(io.Discard, "", 0))

	go b.Listen()
	out := &jsonrpc.Writer{To: os.Stdout, OnError: cancel}
	err := stdio.Listen(ctx, limitLines(os.Stdin, out), out)
	cancel()
	s.jobs.drain()
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// guard limits the calls in progress, and turns an error or a panic into a result. The client never sees a panic's value.
func (s *service) guard(next server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, call mcp.CallToolRequest) (result *mcp.CallToolResult, err error) {
		defer func() {
			s.calls.Add(-1)
			if recover() != nil {
				err = errInternal
			}
			if err != nil {
				result, err = errorResult(err), nil
			}
		}()
		if s.calls.Add(1) > maxCalls {
			return nil, fmt.Errorf("%d calls are already in progress, which is the limit", maxCalls)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return next(ctx, call)
	}
}

// limitLines returns a reader of the lines of in. It answers a line that is over maxLine with an error,
// because mcp-go would hold a line of any size in memory.
func limitLines(in io.Reader, client *jsonrpc.Writer) io.Reader {
	r, w := io.Pipe()
	go func() {
		for lines := jsonrpc.NewReader(in, maxLine); ; {
			line, err := lines.Next()
			if tooLong, ok := errors.AsType[*jsonrpc.TooLongError](err); ok {
				client.Send(jsonrpc.Failure(tooLong.ID, jsonrpc.InvalidRequest, "%v", err))
				continue
			} else if err != nil {
				w.CloseWithError(err)
				return
			}
			_, _ = w.Write(append(line, '\n')) // nothing closes r
		}
	}()
	return r
}

var errInternal = errors.New("keygrant had an internal error")
