package wrap

import (
	"cmp"
	"errors"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/deliver/origin"
	"keygrant/internal/policy"
	"keygrant/internal/run/confine/relay"
)

// NewRequest validates wrap's arguments, and returns the broker's request. confined is for a confined agent, whose local server is
// then confined too.
func NewRequest(asked relay.Request, confined bool) (broker.Wrapped, error) {
	switch {
	case asked.URL != "" && len(asked.Command) > 0:
		return nil, errors.New("give either --url or a command after --, not both")
	case asked.URL != "":
		target, err := origin.Parse(asked.URL, asked.Headers)
		if err != nil {
			return nil, err
		}
		name := cmp.Or(asked.Server, NameOfHost(target.Host))
		return broker.RemoteRequest{Name: name, Target: target, Dir: ".", Env: asked.Env, Names: asked.Names}, nil
	case len(asked.Headers) > 0:
		return nil, errors.New("--header is for a remote server: give its --url too")
	case len(asked.Command) == 0:
		return nil, errors.New("put the server's command after --, as in `keygrant wrap -- npx -y some-server`, or give its --url")
	}
	name := cmp.Or(asked.Server, Name(asked.Command))
	return broker.ServerRequest{Name: name, Args: asked.Command, Dir: ".", Env: asked.Env, Names: asked.Names, Confined: confined}, nil
}

// Prepare returns the Config for Serve, or the reason that the server cannot start.
// With ask, the default tiers apply even with no config.
//
// To keep start-up quick it does not read the keychain. The policy is therefore unverified: use it only for notices.
func Prepare(b *broker.Broker, request broker.Wrapped, ask bool) (Config, policy.Policy, error) {
	server, err := b.CheckServer(request)
	if err := cmp.Or(admin.CheckServerName(server.Name), err); err != nil {
		return Config{}, policy.Policy{}, err
	}
	if ask {
		b.NoPassthrough()
	}
	rules, err := b.UnverifiedPolicy(server.Dir)
	return Config{Broker: b, Request: request, Server: server}, rules, err
}
