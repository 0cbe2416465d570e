package prompt

import (
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/command/findings"
)

// remoteReport says where a remote server's secrets go, and whether one has never gone there.
func remoteReport(p *plan.Plan, seen findings.Memory) findings.Report {
	target := p.Request.Remote
	report := findings.Report{Approves: map[string]string{}}
	for _, entry := range p.Entries {
		subject := "remote " + entry.ID() + " " + target.Host
		report.Approves[subject] = "approved"
		report.NewHost = report.NewHost || !p.IsBound(entry) && seen(subject) != "approved"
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
		report.Findings = append(report.Findings, approval.Warning(approval.Imitates, "The host %s has characters outside ASCII, which can imitate another's name.", target.Host))
	}
	return report
}
