package prompt

import (
	"maps"
	"slices"

	"keygrant/internal/approval"
	"keygrant/secrets/external"
)

// subjectOf returns the key under which a manager's approval is saved. For a command it includes HOME, which decides the
// login and the configs that the command uses.
func subjectOf(m *external.Manager) string {
	if m.Command != "" {
		return "command " + m.Command + "\n" + m.User
	}
	return "manager " + m.Path
}

// HasApproved reports whether a password manager or a command is unchanged since a person approved it. A password manager
// that has only system files needs no approval.
func (s Seen) HasApproved(m *external.Manager) bool {
	if m.Files == nil && m.Command == "" {
		return true
	}
	hash, err := m.Hash()
	return err == nil && s.State(subjectOf(m)) == hash
}

// Approve records that a person allowed these managers, with the hashes that the prompt was made from. It then guards the
// files of every stored command.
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

// Unapproved returns warnings about the unapproved files that an Allow would let keygrant run. It hashes them, and they
// run only if the hash still matches.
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

// AddCommand adds to q the warnings for storing a command as the source of the secret with that label.
func (s Seen) AddCommand(q *approval.Request, label string, m *external.Manager) error {
	hash, err := m.Hash()
	if err != nil {
		return err
	}
	level, err := m.Level()
	if err != nil {
		return err
	}
	q.AddDetail("Hash for "+label, hash) // if the hash changes while the prompt is open, keygrant asks again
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

// managers returns the plan's managers, without duplicates.
func (v *Review) managers() (managers []*external.Manager) {
	byID := v.Plan.Managers
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if !slices.Contains(managers, byID[id]) {
			managers = append(managers, byID[id])
		}
	}
	return managers
}
