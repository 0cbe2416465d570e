package prompt

import (
	"slices"
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
)

// The labels of the two lists of secrets, in every prompt.
const (
	realValues      = "Real values"
	placeholderOnly = "Placeholder only"
)

// addQuestion sets the question, and adds the project, the environment and the secrets.
func addQuestion(q *approval.Request, p *plan.Plan, user string) {
	project := p.Catalog.Projects()[p.Place.Project.ID].Name
	q.AddFact("Project", project)
	envs := slices.Clone(p.Environment.Names)
	for _, b := range p.Bindings {
		// The files for tests are served too, in case the command runs some.
		if env := b.Entry.Env(); b.FileOnly && env != "" && !slices.Contains(envs, env) {
			envs = append(envs, env)
		}
	}
	q.AddFact("Environment", strings.Join(envs, " and "))

	var held, bound []string
	for _, b := range p.Bindings {
		name := b.Entry.Name
		if b.Var != name {
			name += " as " + b.Var
		}
		if origin := originOf(b, p, project); origin != "" {
			name += " (" + origin + ")"
		}
		if p.IsBound(b.Entry) {
			bound = append(bound, name)
		} else {
			held = append(held, name)
		}
	}
	held, bound = distinct(held), distinct(bound)
	q.AddList(realValues, held)
	q.AddList(placeholderOnly, bound)

	switch count := len(held) + len(bound); {
	case count > 0:
		q.Question = "Allow " + user + " to use " + approval.Count(count, "secret") + "?"
	case p.Nested:
		q.Question = "Allow this command to leave its confinement?"
	default:
		q.Question = "Allow this command to make a new secret?"
	}
}
