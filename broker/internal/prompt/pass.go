package prompt

import (
	"slices"
	"strings"
	"time"

	"keygrant/broker/internal/pass"
	"keygrant/internal/approval"
	"keygrant/internal/run/confine"
)

// Pass words the second prompt. It promises only what confinement and the list of secrets enforce.
func Pass(p *pass.Pass, asker string, level confine.Level) *approval.Pass {
	span := approval.Count(int(p.Life/time.Minute), "minute")
	if p.Life == time.Hour {
		span = "an hour"
	}
	q := approval.Request{Question: "Let this agent run commands for " + span + ", without asking?"}
	q.AddFact("Project", p.ProjectName+", at "+p.Root)
	envs := []string{p.Env}
	for _, e := range p.Use.Entries {
		if e.Env() != "" && !slices.Contains(envs, e.Env()) {
			envs = append(envs, e.Env())
		}
	}
	q.AddFact("Environment", strings.Join(envs, " and "))
	addPassSecrets(&q, p)
	q.AddFact("Always asks", "for any other secret")
	q.AddFact("Can write", "the project, temporary files and package caches")
	q.AddFact("Blocked", "Docker's socket, ssh-agent, ~/.ssh and ~/.aws")
	q.AddFact("Still open", confine.OpenUnderPass)
	if level == confine.NamespacesOnly {
		q.AddFact("Also open", "X11 windows, such as a terminal on XWayland")
	}
	q.AddFact("Not prevented", "harm done with these secrets; only a command that looks harmful asks")
	q.AddDetail("Starts", "now, with the command that you have just read")
	q.AddDetail("Ends", "after "+span+", on keygrant revoke, or when the agent exits")
	q.AddDetail("Given to", asker)
	return &approval.Pass{Button: "Allow for " + span + "…", Request: q}
}

func addPassSecrets(q *approval.Request, p *pass.Pass) {
	var held, bound, shared []string
	for _, e := range p.Use.Entries {
		where := e.Name + " at " + strings.Join(e.Hosts, " and ")
		switch {
		case e.Hosts == nil:
			held = append(held, e.Name)
		case e.Owner.Project == "":
			shared = append(shared, where)
		default:
			bound = append(bound, where)
		}
		if uses := limitsOf(e); uses != "" {
			q.AddDetail("Bound", e.Label()+uses)
		}
	}
	if held != nil {
		q.Warnings = []string{"Commands will hold real values, which the agent could read or send away if it tried."}
		q.AddLongList("Real values", slices.Compact(slices.Sorted(slices.Values(held))))
	}
	if bound != nil {
		q.AddList("Placeholder only", slices.Compact(slices.Sorted(slices.Values(bound))))
	}
	if shared != nil { // these reach beyond the project, so the list is never shortened
		q.AddFact("Shared, placeholder only", strings.Join(shared, ", "))
	}
}
