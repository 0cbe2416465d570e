package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"keygrant/internal/run/confine/relay"
	"keygrant/mcpserver"
	"keygrant/mcpserver/wrap"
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
	catchSIGPIPE()
	return mcpserver.Serve(ctx, a.broker, a.version, a.environ)
}

// catchSIGPIPE turns SIGPIPE into a failed write, so that a server can clean up.
func catchSIGPIPE() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

type wrapCmd struct {
	Names  string   `arg:"" optional:"" name:"NAMES" help:"Secrets, as for exec. Variables set to keygrant://NAME are filled in too."`
	Server string   `placeholder:"NAME" help:"The server's name in the policy (default: taken from its command or URL)."`
	URL    string   `placeholder:"URL" help:"A remote server, in place of a command. $$NAME in its path or query becomes that secret."`
	Header []string `sep:"none" placeholder:"'NAME: TEXT'" help:"A header for --url. $$NAME becomes that secret. It may be repeated."`
	Ask    bool     `help:"Use the default tiers if there is no config. Without this, every call is then allowed."`
}

func (wrapCmd) Help() string {
	return `The server's command follows --, or --url names a remote server. Put this in the agent's config in place of that server.

Examples:

	keygrant wrap GITHUB_PERSONAL_ACCESS_TOKEN=GITHUB_TOKEN --server github -- github-mcp-server stdio
	keygrant -- npx -y @modelcontextprotocol/server-filesystem ~/notes
	keygrant wrap --server github --url https://api.githubcopilot.com/mcp/ --header 'Authorization: Bearer $GITHUB_TOKEN'`
}

func (c wrapCmd) Run(ctx context.Context, a *app) error {
	asked := relay.Request{
		Command: a.command, Env: a.environ, Names: splitNames(c.Names), Server: c.Server, Ask: c.Ask, URL: c.URL, Headers: c.Header,
	}
	if a.relayed != nil {
		asked = a.relayed.Request
		if err := os.Chdir(asked.Dir); err != nil {
			return err
		}
	}
	request, err := wrap.NewRequest(asked, a.relayed != nil)
	if err != nil {
		return err
	} else if a.confined {
		return a.viaRelay(asked)
	}
	server, rules, err := wrap.Prepare(a.broker, request, asked.Ask)
	if err != nil {
		return explainRun(err)
	}
	if rules.Passthrough() {
		note("there is no config in %s or in keygrant's home, so %s runs as a passthrough: "+
			"its tools are recorded, and every call is allowed", server.Dir, server.Name)
	}
	noteUntrusted(rules)
	noteUnknownServer(rules, server.Name)
	catchSIGPIPE()
	exit, err := wrap.Serve(ctx, server)
	if err != nil {
		return err
	}
	return finish(exit)
}
