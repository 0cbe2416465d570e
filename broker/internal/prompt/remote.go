package prompt

import (
	"strings"

	"keygrant/internal/approval"
	"keygrant/internal/command/findings"
	"keygrant/internal/deliver/origin"
)

// ReviewRemote says where a remote server's secrets go, and whether one has never gone there.
func (f Facts) ReviewRemote(target *origin.Target) *Review {
	p := f.Plan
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
	return f.reviewOf(report)
}
