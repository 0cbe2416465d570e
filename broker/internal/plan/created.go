package plan

import (
	"cmp"

	"keygrant/internal/project/layers"
	"keygrant/secrets/varname"
)

// An Origin is what a command that creates a secret works with.
type Origin struct {
	// Env is the environment that was asked for, or else that of the command's secrets, if they have one.
	Env        string
	Production bool
}

// Origin returns what a secret that the command makes comes from.
func (p *Plan) Origin() Origin {
	env := ""
	for _, b := range p.Bindings {
		own := b.Entry.Env()
		if layers.IsTest(own) && b.FileOnly && own != p.Place.Env { // it is there only in case the command runs tests
			continue
		}
		if b.ViaProduction {
			own = cmp.Or(p.Place.Env, "production")
		}
		if env == "" || varname.IsProduction(own) {
			env = own
		}
	}
	return Origin{Env: cmp.Or(p.query.choice.Env, env), Production: p.UsesProduction()}
}
