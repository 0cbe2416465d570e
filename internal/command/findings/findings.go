// Package findings tells a person about a command: which scripts it runs, which hosts it names, and what is unusual about it.
//
// It finds only what is visible in the text. It can show that a command is suspicious, but never that it is safe.
package findings

import (
	"cmp"
	"slices"

	"keygrant/internal/approval"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
)

// A GivenSecret is a secret that the command will get.
type GivenSecret struct {
	// ID distinguishes it from other secrets of the same name. Approvals are remembered under the ID.
	ID string
	// Version changes with its value.
	Name, Var, Version string
	// Implied is set if the project's env files ask for it, and the caller did not name it.
	Implied bool
	// Bound lists the hosts that it is bound to, if the command gets a placeholder.
	Bound []string
	// Files are the served files that hold it.
	Files []string
}

// A History returns the state that the person last approved for a subject, such as a script or a host, or "".
type History func(subject string) string

// A Report is what the person should know about a command.
type Report struct {
	// Findings are the facts that are new or dangerous. Details are the rest.
	Findings []approval.Finding
	Details  []approval.Fact
	// NewScripts holds the text of each script that the person has not approved, or its changes since they did.
	NewScripts []approval.Document
	// Destructive is set if the command looks destructive.
	// NewHost is set if it names a host that one of its secrets was never approved for.
	Destructive, NewHost bool
	// ToRemember holds the state of each subject, to add to the History if the person allows the command.
	ToRemember map[string]string
}

// HasWarning reports whether any finding is a warning. A command that is destructive, or was not read completely, always has one.
func (r Report) HasWarning() bool { return slices.ContainsFunc(r.Findings, approval.Finding.IsWarning) }

type reporter struct {
	*pin.Result
	report  Report
	command string
	env     map[string]string
	// usable are the secrets that the command could read.
	secrets, usable []GivenSecret
	served          []string
	history         History
	added           map[[2]string]bool
}

// Of returns the report on a command, with the most serious findings first.
func Of(command string, pinned *pin.Result, env map[string]string, secrets []GivenSecret, history History) Report {
	r := &reporter{Result: pinned, command: command, env: env, secrets: secrets, history: history, added: map[[2]string]bool{}}
	r.report.ToRemember = map[string]string{}
	for _, s := range secrets {
		r.served = append(r.served, s.Files...)
	}
	r.served = sorted(r.served)
	for _, what := range Destructive(pinned) {
		r.report.Destructive = true
		r.warn(approval.ProtectionOff, "Destructive: %s.", what)
	}
	r.checkFlows()
	r.checkCopies()
	r.checkUnused()
	r.checkHosts()
	r.checkScripts()
	r.checkPrograms()
	r.checkEnvironment()
	slices.SortStableFunc(r.report.Findings, func(a, b approval.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	return r.report
}

func (r *reporter) warn(gravity approval.Severity, format string, args ...any) {
	r.add(approval.Warning(gravity, format, args...))
}

func (r *reporter) note(label, text string) { r.add(approval.Note(label, text)) }

func (r *reporter) detail(label, text string) {
	if text != "" {
		r.report.Details = append(r.report.Details, approval.Fact{Label: label, Text: text})
	}
}

func (r *reporter) add(f approval.Finding) {
	if key := [2]string{f.Label, f.Text}; f.Text != "" && !r.added[key] {
		r.added[key] = true
		r.report.Findings = append(r.report.Findings, f)
	}
}

// wasApproved reports whether the person has approved a subject in exactly this state. It also adds the state to ToRemember.
func (r *reporter) wasApproved(subject, state string) bool {
	r.report.ToRemember[subject] = state
	return r.history(subject) == state
}

var oneOf = shell.OneOf

// sorted returns texts in order, without duplicates.
func sorted(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
