package prompt

import (
	"maps"
	"slices"
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/deliver/httpproxy/limits"
	"keygrant/secrets"
)

// addDelivery says how the values will be given.
func addDelivery(q *approval.Request, p *plan.Plan) {
	var fetched []string
	for _, entry := range p.Entries {
		if !entry.IsShared() {
			q.AddDetail("Secret", p.Place.Address(entry))
		}
		if p.IsBound(entry) {
			q.AddDetail(placeholderOnly, p.NameOf(entry)+goesOnlyTo(entry))
		}
		if m := p.Managers[entry.ID()]; m != nil && m.Command != "" {
			q.AddFact(entry.Name+" runs", m.Command)
		} else if m != nil {
			fetched = append(fetched, entry.Name+" from "+entry.From+", by "+m.Path)
		}
		if entry.File {
			q.AddDetail("As a file", entry.Name)
		}
	}
	for _, file := range p.Served {
		q.AddDetail("Filled in", file.Path+", with "+strings.Join(slices.Sorted(maps.Keys(file.Lines)), ", "))
	}
	q.AddFact("Not filled in", strings.Join(p.Unserved, "; "))
	q.AddList("Fetched", fetched) // shown directly, because that program runs with the vault unlocked
}

// goesOnlyTo describes a bound secret's hosts and limits. The text follows the secret's name.
func goesOnlyTo(entry secrets.Entry) string {
	text := " goes only to " + strings.Join(entry.Hosts, ", ")
	var words []string
	if uses := limits.Describe(entry.Allow, entry.ReadOnly); uses != "" {
		words = append(words, uses)
	}
	if entry.Body {
		words = append(words, "in bodies too")
	}
	if words == nil {
		return text
	}
	return text + " (" + strings.Join(words, "; ") + ")"
}

// originOf says where a secret is from. It returns "" if the Project and Environment rows already show that.
func originOf(b plan.Binding, p *plan.Plan, project string) string {
	switch {
	case b.Entry.IsShared() && project != "":
		return "shared"
	case !p.Place.Owns(b.Entry):
		return b.Entry.OwnerLabel()
	case b.FileOnly, slices.Contains(p.Environment.Names, b.Entry.Env()):
		return ""
	}
	return b.Entry.Env()
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// secretWarnings warns of secrets that are for production, or that belong to another project or environment.
func secretWarnings(p *plan.Plan) (findings warnings) {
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
