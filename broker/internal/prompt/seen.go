package prompt

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/redact"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/external"
)

// Seen stores what a person has approved before, in one small file for each host, script or setting. Each file is signed,
// so that an agent cannot make something look approved. If one is lost or forged, its subject just looks new.
type Seen struct {
	Home    string
	Catalog *secrets.Catalog
	Keeper  *keeper.Keeper
}

func (s Seen) path(subject string) string {
	return filepath.Join(s.Home, "seen", fmt.Sprintf("%.16x", sha256.Sum256([]byte(subject))))
}

// maxState has room for the text of the largest script that is shown.
const maxState = 1 << 20

// State returns the state that subject was last approved in, or "".
func (s Seen) State(subject string) string {
	data, _ := disk.Read(s.path(subject), maxState)
	if len(data) < ed25519.SignatureSize {
		return ""
	}
	signature, state := data[:ed25519.SignatureSize], string(data[ed25519.SignatureSize:])
	if !keeper.IsSeen(s.Catalog, subject, state, signature) {
		return ""
	}
	return state
}

// Remember saves the state of each subject. The text after a state's first line may be a script, so released values are
// removed from it.
func (s Seen) Remember(approved map[string]string) {
	for subject, state := range approved {
		if first, text, found := strings.Cut(state, "\n"); found {
			state = first + "\n" + redact.Scrub(text)
		}
		signature, err := s.Keeper.SignSeen(s.Catalog, subject, state)
		if err != nil || os.MkdirAll(filepath.Join(s.Home, "seen"), 0o700) != nil {
			return
		}
		// Remove and create the file, because writing to it would follow a symlink that somebody put there.
		_ = os.Remove(s.path(subject))
		if f, err := os.OpenFile(s.path(subject), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, _ = f.Write(append(signature, state...))
			_ = f.Close()
		}
	}
}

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
