package prompt

import (
	"maps"
	"slices"

	"keygrant/secrets/external"
)

func subjectOf(m *external.Manager) string { return "manager " + m.Path }

// HasApproved reports whether a password manager is all the system's, or is just as a person approved it.
func (s Seen) HasApproved(m *external.Manager) bool {
	if m.Files == nil {
		return true
	}
	hash, err := m.Hash()
	return err == nil && s.State(subjectOf(m)) == hash
}

// unapprovedManagers warns of the files that an Allow would let keygrant run. It takes their hash,
// which must still hold when they run.
func (v *Review) unapprovedManagers() (findings warnings) {
	for _, m := range v.managers() {
		if v.facts.Seen.HasApproved(m) {
			continue
		}
		text := "keygrant will use %s, unconfined, to open your password manager. Allow only if you put it there."
		if v.facts.Seen.State(subjectOf(m)) != "" {
			text = "Your password manager has changed since you approved it, and runs unconfined. Allow only if you changed %s."
		}
		for _, file := range m.Files {
			findings.add(text, file)
		}
	}
	return findings
}

func (v *Review) approveManagers() {
	for _, m := range v.managers() {
		if hash, err := m.Hash(); err == nil && !v.facts.Seen.HasApproved(m) {
			v.facts.Seen.Remember(map[string]string{subjectOf(m): hash})
		}
	}
}

// managers returns each of the plan's once.
func (v *Review) managers() (managers []*external.Manager) {
	byID := v.facts.Plan.Managers
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if !slices.Contains(managers, byID[id]) {
			managers = append(managers, byID[id])
		}
	}
	return managers
}
