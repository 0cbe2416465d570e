package prompt

import (
	"maps"
	"slices"

	"keygrant/internal/approval"
	"keygrant/secrets/external"
)

// subjectOf has a command's HOME, as that decides which login and which configs it finds.
func subjectOf(m *external.Manager) string {
	if m.Command != "" {
		return "command " + m.Command + "\n" + m.User
	}
	return "manager " + m.Path
}

// HasApproved reports whether a password manager is all the system's, or it or a command is just as a person approved it.
func (s Seen) HasApproved(m *external.Manager) bool {
	if m.Files == nil && m.Command == "" {
		return true
	}
	hash, err := m.Hash()
	return err == nil && s.State(subjectOf(m)) == hash
}

// Approve notes that a person has allowed these, as they were when they were first hashed.
// It then guards the files of every stored command.
func (s Seen) Approve(managers []*external.Manager) error {
	for _, m := range managers {
		if hash, err := m.Hash(); err == nil && !s.HasApproved(m) {
			s.Remember(map[string]string{subjectOf(m): hash})
		}
	}
	var references []string
	for entry := range s.Catalog.All() {
		if external.IsCommand(entry.From) {
			references = append(references, entry.From)
		}
	}
	return external.Guard(s.Home, references)
}

func (v *Review) unapprovedManagers() warnings { return v.facts.Seen.Unapproved(v.managers()...) }

// Unapproved warns of the files that an Allow would let keygrant run. It takes their hash,
// which must still hold when they run.
func (s Seen) Unapproved(managers ...*external.Manager) []approval.Finding {
	var findings warnings
	for _, m := range managers {
		if s.HasApproved(m) {
			continue
		}
		hasChanged := s.State(subjectOf(m)) != ""
		text := "keygrant will use %s, unconfined, to open your password manager. Allow only if you put it there."
		switch {
		case m.Command != "" && hasChanged:
			text = "A secret's command has changed since you approved it, and can reach your keyring. Allow only if you changed one of %s."
		case m.Command != "":
			findings.add("You have not approved %s for this HOME. It can reach your keyring, so allow only if you set it.", m.Command)
			continue
		case hasChanged:
			text = "Your password manager has changed since you approved it, and runs unconfined. Allow only if you changed %s."
		}
		if m.Files == nil {
			findings.add(text, m.Path)
		}
		for _, file := range m.Files {
			findings.add(text, file)
		}
	}
	return findings
}

// AddCommand words the storing of a command as the source of the secret with that label.
func (s Seen) AddCommand(q *approval.Request, label string, m *external.Manager) error {
	hash, err := m.Hash()
	if err != nil {
		return err
	}
	level, err := m.Level()
	if err != nil {
		return err
	}
	q.AddDetail("Hash for "+label, hash) // so that a change while the person reads asks again
	warn := func(text string) {
		if !slices.Contains(q.Warnings, text) {
			q.Warnings = append(q.Warnings, text)
		}
	}
	warn("keygrant will run this command for the value. It can reach your keyring, so allow only if you chose it.")
	if before := s.State(subjectOf(m)); before != "" && before != hash {
		warn(m.Path + " or a file that it uses has changed since you approved it.")
	}
	if level == "" {
		warn("This system cannot confine it, so it can read keygrant's home, and an agent can change its files.")
		return nil
	}
	if !m.IsKnown() {
		warn("keygrant does not know where " + m.Path + " loads other code or configs from. An agent could change those.")
	}
	q.AddList("Read-only for agents", m.Guarded())
	return nil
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
