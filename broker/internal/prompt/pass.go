package prompt

import (
	"slices"
	"strings"
	"time"

	"keygrant/broker/internal/pass"
	"keygrant/internal/approval"
	"keygrant/internal/run/confine"
)

// Pass returns the second prompt, which offers a pass. It promises only what confinement and the list of secrets enforce.
func Pass(p *pass.Pass, asker string, level confine.Level) *approval.PassOffer {
	span := approval.Count(int(p.Life/time.Minute), "minute")
	if p.Life == time.Hour {
		span = "an hour"
	}
	q := approval.Request{Question: "Let this agent run commands for " + span + ", without asking?"}
	q.AddFact("Project", p.ProjectName)
	envs := []string{p.Env}
	for _, e := range p.Use.Entries {
		if e.Env() != "" && !slices.Contains(envs, e.Env()) {
			envs = append(envs, e.Env())
		}
	}
	q.AddFact("Environment", strings.Join(envs, " and "))
	addPassSecrets(&q, p)
	q.AddFact("Directory", p.Root)
	q.AddFact("It can", "use the network, read your files, edit this project")
	q.AddFact("Blocked", "Docker, ssh-agent, ~/.ssh, ~/.aws")
	if level == confine.NamespacesOnly {
		q.AddFact("Not blocked", "X11 windows, such as a terminal on XWayland")
	}
	q.AddDetail("Can write", "the project, temporary files and package caches, and so can change code that you run later")
	q.AddDetail("Still asks", "for any other secret, and for a command that looks harmful; one that hides its purpose does not ask")
	q.AddDetail("Starts", "now, with the command that you have just read")
	q.AddDetail("Ends", "after "+span+", on keygrant revoke, or when the agent exits")
	q.AddDetail("Given to", asker)
	return &approval.PassOffer{Button: "Allow for " + span + "…", Request: q}
}

func addPassSecrets(q *approval.Request, p *pass.Pass) {
	var held, bound, shared []string
	for _, e := range p.Use.Entries {
		if e.Hosts == nil {
			held = append(held, e.Name)
			continue
		}
		q.AddDetail(placeholderOnly, e.Name+goesOnlyTo(e))
		if e.IsShared() {
			shared = append(shared, e.Name+" at "+strings.Join(e.Hosts, " and "))
		} else {
			bound = append(bound, e.Name)
		}
	}
	q.Warnings = []string{"It could misuse these secrets."}
	if held != nil {
		q.Warnings = []string{"It could misuse these secrets, and leak real values."}
	}
	q.AddLongList(realValues, distinct(held))
	q.AddList(placeholderOnly, distinct(bound))
	// Shared secrets are not limited to this project, so this list is never shortened.
	q.AddFact("Shared, placeholder only", strings.Join(shared, ", "))
}

// ExplainPass adds a first note that says why a command needs a prompt although the agent has a pass.
func ExplainPass(q *approval.Request, reason error) {
	why := approval.Fact{Label: "Why it asks", Text: "the current pass does not cover this command: " + reason.Error()}
	q.Notes = slices.Insert(q.Notes, 0, why)
}
