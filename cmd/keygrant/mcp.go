package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"keygrant/internal/run/confine/relay"
	"keygrant/mcpserver"
)

type mcpCmd struct{}

func (mcpCmd) Help() string {
	return `An agent starts this itself. For example:

	claude mcp add -s user keygrant -- keygrant mcp`
}

func (mcpCmd) Run(ctx context.Context, a *app) error {
	if a.confined {
		return a.viaRelay(relay.Request{})
	}
	if a.relayed != nil {
		if err := os.Chdir(a.relayed.Request.Dir); err != nil {
			return err
		}
	}
	if isTerminal(os.Stdin) {
		note("this is the MCP server, which an agent starts (see `keygrant mcp --help`); Ctrl-C stops it")
	}
	surviveClosedOutput()
	return mcpserver.Serve(ctx, a.broker, a.version, a.environ)
}

// surviveClosedOutput turns SIGPIPE into a failed write, so that a server can clean up.
func surviveClosedOutput() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
