package main

import (
	"cmp"
	"context"
	"errors"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/deliver/origin"
	"keygrant/internal/run/confine/relay"
	"keygrant/mcpserver/wrap"
)

type wrapCmd struct {
	Names  string   `arg:"" optional:"" name:"NAMES" help:"The server's secrets, as for exec. Variables set to keygrant://NAME are resolved too."`
	Server string   `placeholder:"NAME" help:"The server's name in the policy (default: taken from its command or URL)."`
	URL    string   `placeholder:"URL" help:"A remote server, in place of a command. $$NAME in its path or query is that secret."`
	Header []string `sep:"none" placeholder:"'NAME: TEXT'" help:"A header for --url, in which $$NAME is that secret. Repeat it for more."`
	Ask    bool     `help:"Go by the default tiers even if there is no config, instead of allowing every call."`
	// Relayed is how `keygrant confine` starts it.
	Relayed bool `hidden:""`
}

func (wrapCmd) Help() string {
	return `The server's command follows --, or --url names a remote server. Put this in the agent's config in place of that server.

Examples:

	keygrant wrap GITHUB_PERSONAL_ACCESS_TOKEN=GITHUB_TOKEN --server github -- github-mcp-server stdio
	keygrant -- npx -y @modelcontextprotocol/server-filesystem ~/notes
	keygrant wrap --server github --url https://api.githubcopilot.com/mcp/ --header 'Authorization: Bearer $GITHUB_TOKEN'`
}

func (c wrapCmd) Run(ctx context.Context, a *app) error {
	asked := relay.Request{Command: a.command, Env: a.environ, Names: c.Names, Server: c.Server, Ask: c.Ask, URL: c.URL, Headers: c.Header}
	if c.Relayed {
		asked = relayed()
	}
	request, err := serverRequest(asked, c.Relayed)
	if err != nil {
		return err
	} else if a.confined {
		return viaRelay(ctx, asked)
	}
	server, err := a.broker.CheckServer(request)
	if err := admin.CheckServerName(server.Name); err != nil {
		return err
	}
	if err != nil {
		return explainRun(err)
	}
	if asked.Ask {
		a.broker.NoPassthrough()
	}
	// This reads no keychain, so that start-up stays quick. A broken config ends it here.
	rules, err := a.broker.UnverifiedPolicy(server.Dir)
	if err != nil {
		return err
	}
	if rules.Passthrough() {
		note("there is no config in %s or in keygrant's home, so %s runs as a passthrough: "+
			"its tools are recorded, and every call is allowed", server.Dir, server.Name)
	}
	noteUntrusted(rules)
	noteUnnamed(rules, server.Name)
	surviveClosedOutput()
	exit, err := wrap.Serve(ctx, wrap.Config{Broker: a.broker, Request: request, Server: server})
	if err != nil {
		return err
	}
	return finish(exit)
}

// serverRequest confines a server for an agent that is confined. A remote one runs nothing here.
func serverRequest(asked relay.Request, confined bool) (broker.Wrapped, error) {
	names := splitNames(asked.Names)
	switch {
	case asked.URL != "" && len(asked.Command) > 0:
		return nil, errors.New("give either --url or a command after --, not both")
	case asked.URL != "":
		target, err := origin.Parse(asked.URL, asked.Headers)
		if err != nil {
			return nil, err
		}
		name := cmp.Or(asked.Server, wrap.NameOfHost(target.Host))
		return broker.RemoteRequest{Name: name, Target: target, Dir: ".", Env: asked.Env, Names: names}, nil
	case len(asked.Headers) > 0:
		return nil, errors.New("--header is for a remote server: give its --url too")
	case len(asked.Command) == 0:
		return nil, errors.New("put the server's command after --, as in `keygrant wrap -- npx -y some-server`, or give its --url")
	}
	name := cmp.Or(asked.Server, wrap.Name(asked.Command))
	return broker.ServerRequest{Name: name, Args: asked.Command, Dir: ".", Env: asked.Env, Names: names, Confined: confined}, nil
}
