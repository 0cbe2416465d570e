package prompt

import (
	"slices"
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
)

// ask words the question, with each secret's project and environment.
func ask(q *approval.Request, p *plan.Plan, user string) {
	bindings := slices.Clone(p.Bindings)
	slices.SortStableFunc(bindings, func(a, b plan.Binding) int { return strings.Compare(b.Entry.Whose(), a.Entry.Whose()) })
	var names, owners []string
	for i, b := range bindings {
		name := strings.TrimSuffix(b.Entry.Name+" as "+b.Var, " as "+b.Entry.Name)
		if whose := b.Entry.Whose(); whose != "" && (i+1 == len(bindings) || bindings[i+1].Entry.Whose() != whose) {
			name += " (" + whose + ")"
			owners = append(owners, whose)
		}
		names = append(names, name)
	}
	switch list := strings.Join(names, ", "); {
	case names == nil && p.Nested:
		q.Question = "Allow this command to leave its confinement?"
	case names == nil:
		q.Question = "Allow this command to make a new secret?"
	case len(list) <= 50:
		q.Question = "Allow " + user + " to use " + list + "?"
	default:
		q.Question = "Allow " + user + " to use " + approval.Count(len(p.Entries), "secret") + "?"
		q.AddList("Secrets", names)
		if len(list) > 300 && owners != nil { // the list is cut short
			q.AddList("Belonging to", owners)
		}
	}
}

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
