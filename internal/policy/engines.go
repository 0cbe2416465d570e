package policy

import (
	"cmp"
	"context"
	"time"

	"keygrant/internal/policy/config"
	"keygrant/internal/policy/engine"
)

// A configuredEngine is the engine that a config names.
type configuredEngine struct {
	config *config.Config
	// mayAllow is false for an engine that can only make a decision stricter.
	mayAllow bool
}

// engines returns the engines to ask. A trusted engine still restricts calls after its config is edited.
// An untrusted engine restricts too, unless it is external: it must not be sent the call.
func (p Policy) engines() (engines []configuredEngine) {
	for _, layer := range []Layer{p.Personal, p.Project} {
		trusted, current := layer.Trusted, layer.Current
		if trusted != nil && (trusted.PDP.IsExternal() || trusted.PDP.Engine == "cedar") {
			engines = append(engines, configuredEngine{trusted, p.allTrusted()})
		}
		isCedar := current != nil && current.PDP.Engine == "cedar"
		if isCedar && (trusted == nil || trusted.PDP != current.PDP) {
			engines = append(engines, configuredEngine{current, false})
		}
	}
	return engines
}

func (e configuredEngine) evaluate(ctx context.Context, call Call, tier config.Tier) (engine.Result, error) {
	pdp := e.config.PDP
	query := engine.Query{
		Agent: cmp.Or(call.Agent, "unknown"), Server: call.Server, Tool: call.Name, Tier: string(tier), Arguments: call.Arguments,
	}
	if len(query.Arguments) == 0 || string(query.Arguments) == "null" {
		query.Arguments = []byte("{}")
	}
	if pdp.Engine == "cedar" {
		policies, err := engine.ParseCedar(e.config.CedarFile(), pdp.Text)
		if err != nil {
			return engine.Result{}, err
		}
		return policies.Evaluate(query)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(pdp.TimeoutMs, 2000))*time.Millisecond)
	defer cancel()
	token, err := e.config.Token()
	if err != nil {
		return engine.Result{}, err
	}
	if pdp.Engine == "opa" {
		return engine.OPA(ctx, pdp.URL, token, query)
	}
	return engine.AuthZEN(ctx, pdp.URL, token, query)
}
