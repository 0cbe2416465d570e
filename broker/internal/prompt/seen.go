package prompt

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/redact"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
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
