// Package prompt writes the text of the prompts for commands and tool calls. It makes no decisions.
package prompt

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"keygrant/broker/internal/guessed"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/command/findings"
	"keygrant/internal/run/confine"
	"keygrant/secrets"
)

// excerptLines is how many lines of new and changed scripts the prompt shows directly.
const excerptLines = 12

// NoPass labels the reason that a prompt offers no pass.
const NoPass = "No pass is offered"

// Facts are all that a prompt is made from.
type Facts struct {
	Plan  *plan.Plan
	Seen  Seen
	Asker string
	// Level is how the command will be confined.
	Level confine.Level
}

// A Review holds the warnings and notes about a request.
type Review struct {
	findings.Report
	Facts
	// guessed are the secrets that a reply contained a part of.
	guessed []secrets.Entry
}

// Review finds the warnings and notes for a request, comparing it with what a person has approved before.
func (f Facts) Review() *Review {
	p := f.Plan
	v := &Review{Report: f.report(), Facts: f, guessed: guessed.Among(f.Seen.Home, p.Entries)}
	v.Findings = slices.Concat(guessWarnings(v.guessed), secretWarnings(p), protectionWarnings(p), warnings(v.Findings))
	return v
}

func (f Facts) report() findings.Report {
	p := f.Plan
	if p.Target != nil {
		return f.remoteReport()
	}
	var given []findings.GivenSecret
	for _, binding := range p.Bindings {
		entry := binding.Entry
		s := findings.GivenSecret{ID: entry.ID(), Name: entry.Name, Var: binding.Var, Version: entry.Version(), Implied: p.IsImplied}
		s.Files = p.FilesOf(binding)
		if p.IsBound(entry) {
			s.Bound = entry.Hosts
		}
		given = append(given, s)
	}
	return p.Analysis.Findings(p.Text, p.Env, given, f.Seen.State)
}

// Accept records that a person read the review and allowed it. Its scripts and hosts are then no longer shown as new, and
// its warnings about guesses are cleared.
func (v *Review) Accept() {
	v.Seen.Remember(v.ToRemember)
	v.Seen.Remember(v.Plan.Environment.Answers)
	if managers := v.managers(); managers != nil {
		_ = v.Seen.Approve(managers) // a file that could not be guarded is still checked by its hash
	}
	for _, entry := range v.guessed {
		guessed.Forget(v.Seen.Home, entry.ID())
	}
}

// warnings is a list of findings that each say that a protection does not apply.
type warnings []approval.Finding

func (w *warnings) add(format string, names ...any) {
	*w = append(*w, approval.Warning(approval.ProtectionOff, format, names...))
}

func guessWarnings(entries []secrets.Entry) (findings warnings) {
	const text = "A reply held part of %s, so the agent may be guessing it. Allow lets it guess again. If unsure, replace the secret."
	for _, entry := range entries {
		findings.add(text, entry.Name)
	}
	return findings
}

const thisRunOnly = "this run only"

// ForExec returns the prompt for a person's command.
func (v *Review) ForExec() approval.Request { return v.end(v.beginExec("it"), thisRunOnly, "") }

func (v *Review) beginExec(user string) approval.Request {
	q := v.begin(user)
	q.TakesNote = false // nobody would read it
	if v.Plan.Nested {
		q.AddFact("Started by", "a confined command")
		addChosenVariables(&q, v.Plan)
	}
	return q
}

// addChosenVariables lists the variables that confined code has set. Any of them may change what a program runs, as HOME does for git.
func addChosenVariables(q *approval.Request, p *plan.Plan) {
	own := plan.Variables(p.OwnEnv)
	var names []string
	for name, value := range p.Env {
		isRoutine := strings.HasPrefix(name, "KEYGRANT_") || slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL"}, name)
		if value != own[name] && !isRoutine {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	switch {
	case names == nil:
	case p.Confinement == plan.Waived:
		q.AddList("It has set", names)
	default:
		q.AddDetail("It has set", strings.Join(names, ", "))
	}
}

// ForAgent returns the prompt for an agent's command. An Allow creates a grant unless noGrantReason is set.
func (v *Review) ForAgent(noGrantReason string) approval.Request {
	covers := "this command, 15 minutes"
	if noGrantReason != "" {
		covers = thisRunOnly
	}
	return v.end(v.begin("it"), covers, noGrantReason)
}

// ForStore returns the prompt for an agent's command whose output will be stored as the secret with that label.
func (v *Review) ForStore(label string, warnings []string, joinsPass bool) approval.Request {
	q := v.begin("it")
	q.AddFact("Its output", "is stored as the new secret "+label+", and the agent does not see it")
	if joinsPass {
		q.AddFact("Current pass", "will cover the new secret too")
	}
	q.Warnings = append(q.Warnings, warnings...)
	q = v.end(q, thisRunOnly, "it makes a new secret")
	q.AddDetail(NoPass, "the command makes a new secret")
	return q
}

// ForServer returns the prompt for a local or remote wrapped server.
func (v *Review) ForServer() approval.Request {
	return v.end(v.begin("the MCP server "+v.Plan.Server), "this server, until it exits", "")
}

// begin starts a prompt. What is new or dangerous is shown next to the command, and the rest goes under Details.
func (v *Review) begin(user string) approval.Request {
	p := v.Plan
	q := approval.Request{Subject: p.Text, SubjectFirst: true, Danger: v.danger(), TakesNote: true, Details: slices.Clone(v.Details)}
	addQuestion(&q, p, user)
	q.AddFindings(append(v.Seen.Unapproved(v.managers()...), v.Findings...))
	if p.Analysis != nil {
		v.addScripts(&q)
	}
	addDelivery(&q, p)
	return q
}

// end adds where the request runs, what an Allow covers, and who asks.
func (v *Review) end(q approval.Request, covers, noGrantReason string) approval.Request {
	p := v.Plan
	q.AddFact("Shell", p.Shell())
	q.AddFact("Directory", p.Dir)
	if p.Confinement == plan.WherePossible || p.Confinement == plan.Required {
		addConfinement(&q, v.Level)
	}
	if noGrantReason != "" {
		q.AddDetail("It will ask again", noGrantReason)
	}
	q.AddFact("Allow covers", covers)
	q.AddFact("From now on", p.Environment.Remembers)
	addAsker(&q, v.Asker, p.Caller)
	return q
}

func (v *Review) danger() string {
	var words []string
	if v.Plan.UsesProduction() {
		words = append(words, "PRODUCTION")
	}
	if v.Destructive {
		words = append(words, "DESTRUCTIVE")
	}
	return strings.Join(words, ", ")
}

// addScripts shows short new scripts and changes directly. Details has every script and every change.
func (v *Review) addScripts(q *approval.Request) {
	room := excerptLines
	for _, fresh := range v.NewScripts {
		if fresh.Diff {
			q.Documents = append(q.Documents, fresh)
		}
		if lines := strings.Count(fresh.Text, "\n") + 1 + len(fresh.Text)/200; lines <= room {
			q.Excerpts = append(q.Excerpts, fresh)
			room -= lines
		}
	}
	for _, script := range v.Plan.Analysis.Scripts {
		if script.Text != "" {
			text := findings.HideKeys(script.Text)
			q.Documents = append(q.Documents, approval.Document{Title: "the script " + script.Label, Text: text, Optional: true})
		}
	}
}

// addConfinement adds the Confined row. It shows a level's gaps directly, and what the level blocks under Details.
func addConfinement(q *approval.Request, level confine.Level) {
	switch level {
	case "":
		q.AddFact("Confined", "no, as this system does not allow it")
		return
	case confine.NamespacesOnly:
		q.AddFact("Confined", "yes, but not from X11 windows")
		q.AddDetail("Confined", "from keygrant's files and other processes")
	default:
		q.AddFact("Confined", "yes")
		q.AddDetail("Confined", "from keygrant's files, the desktop and other processes")
	}
	q.AddDetail("Not covered", confine.NotCovered)
}

func addAsker(q *approval.Request, asker string, caller approval.Caller) {
	q.AddDetail("Asked by", asker)
	if caller.Client != "" {
		q.AddDetail("The agent claims the name", strconv.Quote(strings.Join(strings.Fields(caller.Client), " ")))
	}
	q.AddClaims(approval.Caller{Reason: caller.Reason})
}

// protectionWarnings warns of each protection that the request turns off.
func protectionWarnings(p *plan.Plan) (findings warnings) {
	if p.NoRedact {
		findings.add("Masking is off (--no-redact): whoever reads the output can read the values.")
	}
	if p.Confinement == plan.Waived {
		findings.add("It runs unconfined, so it could reach all your secrets, the desktop and other processes.")
	}
	for _, name := range p.Raw {
		findings.add("It gets the raw value of %s, and so can send it to any host.", name)
	}
	if strings.Contains(approval.Line(p.Text), "‹U+") || !utf8.ValidString(p.Text) {
		findings = append(findings, approval.Warning(approval.Minor, "The command has characters that are invisible, or look like others."))
	}
	return findings
}

// ForShell returns the prompt for a person's shell.
func (v *Review) ForShell() approval.Request {
	q := v.beginExec("this shell")
	const warning = "Whatever is typed in this shell gets these secrets. Allow it only if you just ran keygrant exec yourself."
	q.Warnings = slices.Insert(q.Warnings, 0, warning)
	return v.end(q, "this shell, until it exits", "")
}

// remoteReport says where a remote server's secrets are sent, and whether that host is new for any of them.
func (f Facts) remoteReport() findings.Report {
	p, target := f.Plan, f.Plan.Target
	report := findings.Report{ToRemember: map[string]string{}}
	for _, entry := range p.Entries {
		subject := "remote " + entry.ID() + " " + target.Host
		report.ToRemember[subject] = "approved"
		report.NewHost = report.NewHost || !p.IsBound(entry) && f.Seen.State(subject) != "approved"
	}
	where := target.Host
	if report.NewHost {
		where += " (new)"
	}
	if target.Plain {
		where += ", on this machine and without TLS"
	}
	report.Findings = []approval.Finding{approval.Note("Sent only to", where)}
	if strings.Contains(target.Host, "xn--") {
		const text = "The host %s has characters outside ASCII, which can imitate another's name."
		report.Findings = append(report.Findings, approval.Warning(approval.Impersonation, text, target.Host))
	}
	return report
}
