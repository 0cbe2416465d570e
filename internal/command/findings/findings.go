// Package findings advises a person on a command: which scripts it runs, which hosts
// it names, and what is unusual about it.
//
// It finds what is there to be seen. It can show that a command is suspect, and never that one is safe.
package findings

import (
	"cmp"
	"slices"

	"keygrant/internal/approval"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
)

// A GivenSecret is one that the command is to be given.
type GivenSecret struct {
	// ID tells it from any other secret of its name. What is remembered of it goes by that.
	ID string
	// Version changes with its value.
	Name, Var, Version string
	// Implied is set if the project's .env asks for it, rather than the caller.
	Implied bool
	// Bound lists the hosts that it is kept to, if the command gets a placeholder.
	Bound []string
	// Files are the served files that hold it.
	Files []string
}

// A History says what a person last approved for a subject, or "" if they never have.
type History func(subject string) string

// A Report is what a person should know.
type Report struct {
	// Findings are what is new or dangerous, and Details the rest.
	Findings []approval.Finding
	Details  []approval.Fact
	// NewScripts holds the text of each script that is new to the person, or how it has changed.
	NewScripts []approval.Document
	// Destructive is set if a warning says so, and NewHost if one of the secrets was never approved for a host that is named.
	Destructive, NewHost bool
	// ToRemember is what to remember, by subject, if they allow the command.
	ToRemember map[string]string
}

// HasWarning reports whether any finding is a warning. A destructive command has one, and so has one that could not be read whole.
func (r Report) HasWarning() bool { return slices.ContainsFunc(r.Findings, approval.Finding.IsWarning) }

type reporter struct {
	*pin.Result
	report  Report
	command string
	env     map[string]string
	// usable are those of the secrets that the command could read.
	secrets, usable []GivenSecret
	served          []string
	history         History
	added           map[[2]string]bool
}

// Of returns the report on a command, with its gravest findings first.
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
	r.flows()
	r.copies()
	r.unmentioned()
	r.hosts()
	r.scripts()
	r.programs()
	r.environment()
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

// familiar reports whether a person has approved a command with this very state of a subject.
func (r *reporter) familiar(subject, state string) bool {
	r.report.ToRemember[subject] = state
	return r.history(subject) == state
}

var oneOf = shell.OneOf

// sorted returns texts in order, without duplicates.
func sorted(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
