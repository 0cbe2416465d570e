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

// ask words the question, and adds the project, the environment and the secrets.
func ask(q *approval.Request, p *plan.Plan, user string) {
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

// originOf says where a secret is from, or returns "" if the rows for the project and the environment say it.
func originOf(b plan.Binding, p *plan.Plan, project string) string {
	switch {
	case b.Entry.IsShared() && project != "":
		return "shared"
	case !p.Place.Owns(b.Entry):
		return b.Entry.Whose()
	case b.FileOnly, slices.Contains(p.Environment.Names, b.Entry.Env()):
		return ""
	}
	return b.Entry.Env()
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// whose warns of secrets that are for production, or are not this project's.
func whose(p *plan.Plan) (findings warnings) {
	for _, b := range p.Bindings {
		if b.Production {
			findings.add("For production: %s.", b.Entry.Name)
		}
		if !p.Place.Owns(b.Entry) {
			findings.add("Another project, %s, owns %s.", b.Entry.ProjectName, b.Entry.Name)
		}
	}
	if p.Environment.Overruled != "" {
		findings.add("%s. Its other settings do not change.", p.Environment.Overruled)
	}
	known := p.Catalog.Projects()[p.Place.Project.ID]
	if slices.ContainsFunc(p.Bindings, func(b plan.Binding) bool { return b.Entry.ProjectName == known.Name }) && p.Place.IsCopy() {
		findings.add("This directory is only a copy of the project %s, which is at %s.", known.Name, known.Root)
	}
	return findings
}
