package broker

import (
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/deliver/served"
	"keygrant/internal/redact"
	"keygrant/internal/run"
)

// watchServed warns the caller at once of a served file that is edited, from outside or inside.
// finish says which files were not served, if the command may have needed them.
func (r *release) watchServed(mask *redact.Set) (_ *redact.Set, finish func(*run.Exit)) {
	p := r.plan
	var files []served.File
	for _, file := range p.Served {
		files = append(files, file.File)
	}
	watch := served.StartWatch(files, p.Caller.Warn)
	if files != nil {
		mask = mask.Watched(watch.Output)
	}
	return mask, func(exit *run.Exit) {
		watch.Stop()
		if p.Dropped != "" {
			exit.Notes = append(exit.Notes, p.Dropped)
		}
		hasFailed := exit.Status != 0 && !exit.Stopped
		if p.Unserved != nil && (hasFailed || p.Confinement == plan.Waived) {
			exit.Notes = append(exit.Notes, "the secrets were given as variables only. Not filled in: "+strings.Join(p.Unserved, "; "))
		}
	}
}
