// Package prompt words what a person is asked about a command or a tool call. It decides nothing.
package prompt

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"keygrant/broker/internal/guessed"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/command/findings"
	"keygrant/internal/deliver/httpproxy/limits"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/secrets"
)

// excerptLines is how much of new and changed scripts is shown in place.
const excerptLines = 12

// A Review is all that keygrant has to say of a command.
type Review struct {
	findings.Report
	// Guessed are the secrets of which it warns that a reply held a part.
	Guessed []secrets.Entry
	plan    *plan.Plan
}

// NewReview looks at a command, in the light of what a person has approved before.
func NewReview(p *plan.Plan, seen Seen) *Review {
	v := &Review{Report: reportOn(p, seen.State), Guessed: guessed.Among(seen.Home, p.Entries), plan: p}
	v.Findings = slices.Concat(guessedAt(v.Guessed), whose(p), unguarded(p), v.Findings)
	return v
}

func guessedAt(entries []secrets.Entry) (findings []approval.Finding) {
	const text = "A reply held part of %s, so the agent may be guessing at it. Allow lets it guess more; if in doubt, replace the key."
	for _, entry := range entries {
		findings = append(findings, approval.Warning(approval.Unguards, text, entry.Name))
	}
	return findings
}

func reportOn(p *plan.Plan, seen findings.Memory) findings.Report {
	r := p.Request
	if r.Remote != nil {
		return remoteReport(p, seen)
	}
	var given []findings.Secret
	for _, binding := range p.Bindings {
		entry := binding.Entry
		s := findings.Secret{ID: entry.ID(), Name: entry.Name, Var: binding.Var, Version: entry.Version()}
		s.Implied = len(r.Names) == 0 && !r.All || r.Wrap != ""
		if p.IsBound(entry) {
			s.Bound = entry.Hosts
		}
		given = append(given, s)
	}
	return findings.Of(p.Text, p.Basis, p.Env, given, seen)
}

// Request words the prompt. Beside the command it shows what is new or dangerous, and the rest goes under Read.
func (v *Review) Request(asker string) approval.Request {
	p, r := v.plan, v.plan.Request
	q := approval.Request{Subject: p.Text, Leads: true, Danger: v.danger(), TakesNote: r.Server, Details: slices.Clone(v.Details)}
	ask(&q, p)
	q.AddFindings(v.Findings)
	if r.Remote == nil {
		v.addScripts(&q)
	}
	addDelivery(&q, p)
	if r.StoreAs != nil {
		q.AddFact("Its output", "is stored as the new secret "+p.Creates.Label+", and the agent does not see it")
		q.Warnings = append(q.Warnings, p.Creates.Warnings...)
	}
	if r.Script != "" && runtime.GOOS == "windows" { // the same text means different things in its shells
		q.AddFact("Shell", run.SystemShell().Title)
	}
	q.AddFact("Directory", p.Dir)
	if r.Confined {
		addConfinement(&q, r.Confinement)
	}
	switch {
	case r.Wrap != "":
		q.AddFact("Allow covers", "this server, until it exits")
	case r.Server && p.NoGrantReason == "":
		q.AddFact("Allow covers", "this command, 15 minutes")
	case r.Server:
		q.AddDetail("It will ask again", p.NoGrantReason)
		fallthrough
	default:
		q.AddFact("Allow covers", "this run only")
	}
	addAsker(&q, asker, r.Caller)
	return q
}

func (v *Review) danger() string {
	var words []string
	if v.plan.UsesProduction() {
		words = append(words, "PRODUCTION")
	}
	if v.Destructive {
		words = append(words, "DESTRUCTIVE")
	}
	return strings.Join(words, ", ")
}

// addScripts shows in place what is new and short. Read has every script, and every change.
func (v *Review) addScripts(q *approval.Request) {
	room := excerptLines
	for _, fresh := range v.Fresh {
		if fresh.Diff {
			q.Documents = append(q.Documents, fresh)
		}
		if lines := strings.Count(fresh.Text, "\n") + 1 + len(fresh.Text)/200; lines <= room {
			q.Excerpts = append(q.Excerpts, fresh)
			room -= lines
		}
	}
	for _, script := range v.plan.Basis.Scripts {
		if script.Text != "" {
			text := findings.Readable(script.Text)
			q.Documents = append(q.Documents, approval.Document{Title: "the script " + script.Label, Text: text, Optional: true})
		}
	}
}

// addConfinement spells a level out only if it falls short.
func addConfinement(q *approval.Request, level confine.Level) {
	brief, holds := map[confine.Level]string{confine.Namespaces: "fully", confine.Landlock: "by Landlock", confine.LandlockNoSockets: "by Landlock"}[level]
	if !holds {
		q.AddFact("Confined", level.Summary())
		return
	}
	q.AddFact("Confined", brief)
	q.AddDetail("Confined", level.Summary())
}

func addAsker(q *approval.Request, asker string, caller approval.Caller) {
	q.AddDetail("Asked by", asker)
	if caller.Client != "" {
		q.AddDetail("The agent claims the name", strconv.Quote(strings.Join(strings.Fields(caller.Client), " ")))
	}
	q.AddClaims(approval.Caller{Reason: caller.Reason})
}

// unguarded warns of each protection that the request does without.
func unguarded(p *plan.Plan) (findings []approval.Finding) {
	if p.Request.NoRedact {
		findings = append(findings, approval.Warning(approval.Unguards, "Masking is off (--no-redact): whoever reads the output can read the values."))
	}
	if p.Request.Unconfined {
		findings = append(findings, approval.Warning(approval.Unguards, "It runs unconfined, so it could reach all your secrets, the desktop and other processes."))
	}
	for _, name := range p.Raw {
		findings = append(findings, approval.Warning(approval.Unguards, "It gets the raw value of %s, and so can send it to any host.", name))
	}
	if strings.Contains(approval.Line(p.Text), "‹U+") || !utf8.ValidString(p.Text) {
		findings = append(findings, approval.Warning(approval.Minor, "The command has characters that hide, or could pass for others."))
	}
	return findings
}

// addDelivery says how the values will be given.
func addDelivery(q *approval.Request, p *plan.Plan) {
	var bound, fetched []string
	for _, entry := range p.Entries {
		if p.IsBound(entry) {
			bound = append(bound, entry.Name)
			q.AddDetail("Bound", entry.Name+" goes only to "+strings.Join(entry.Hosts, ", ")+limitsOf(entry))
		}
		if entry.From != "" {
			fetched = append(fetched, entry.Name+" from "+entry.From+", by "+p.Managers[entry.ID()])
		}
		if entry.File {
			q.AddDetail("As a file", entry.Name)
		}
	}
	if fetched != nil { // that program runs with the vault open
		q.AddList("Fetched", fetched)
	}
	if bound != nil {
		q.AddList("Bound", bound)
	}
}

// limitsOf words what a bound secret may do at its hosts, to follow their names.
func limitsOf(entry secrets.Entry) string {
	var words []string
	if uses := limits.Describe(entry.Allow, entry.ReadOnly); uses != "" {
		words = append(words, uses)
	}
	if entry.Body {
		words = append(words, "in bodies too")
	}
	if words == nil {
		return ""
	}
	return " (" + strings.Join(words, "; ") + ")"
}
