package backup

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"keygrant/internal/sys/disk"
	"keygrant/secrets/internal/crypt"
)

const maxRecipients = 12

// A Recipient is a public key that can open a backup.
type Recipient struct {
	// Shown is the text that a person checks with the key's owner: a whole age key, or an SSH key's fingerprint.
	Shown string
	key   age.Recipient
}

// ParseRecipients reads age and SSH public keys. Each item is a key, or a file with one on each line.
func ParseRecipients(items []string) (recipients []Recipient, err error) {
	for _, item := range items {
		text := item
		if !strings.HasPrefix(item, "age1") && !strings.Contains(item, " AAAA") && !strings.Contains(item, "-KEY-") {
			if text, err = disk.ReadText(item, 64<<10); err != nil {
				return nil, fmt.Errorf("--to takes a public key, or a file of them: %w", err)
			}
		}
		before := len(recipients)
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			recipient, ok := parseRecipient(line)
			if !ok { // the line is not quoted, as it may be a private key
				return nil, errors.New("--to takes public keys that begin with age1, ssh-ed25519 or ssh-rsa; " +
					"for an SSH key, give its .pub file")
			}
			recipients = append(recipients, recipient)
		}
		if len(recipients) == before {
			return nil, fmt.Errorf("%s holds no public key", item)
		}
	}
	if len(recipients) > maxRecipients {
		return nil, fmt.Errorf("a prompt shows at most %d public keys: make a backup for each group", maxRecipients)
	}
	return recipients, nil
}

func parseRecipient(line string) (Recipient, bool) {
	if key, err := age.ParseX25519Recipient(line); err == nil {
		return Recipient{line, key}, true
	}
	public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return Recipient{}, false
	}
	key, err := agessh.ParseRecipient(line)
	return Recipient{public.Type() + " " + ssh.FingerprintSHA256(public), key}, err == nil
}

// defaultKeyFiles returns the paths where ssh-keygen and sops keep private keys.
func defaultKeyFiles() []string {
	user, _ := os.UserHomeDir()
	config, _ := os.UserConfigDir()
	return []string{
		filepath.Join(user, ".ssh", "id_ed25519"),
		filepath.Join(user, ".ssh", "id_rsa"),
		filepath.Join(config, "sops", "age", "keys.txt"),
	}
}

var errLocked = errors.New("the key needs a passphrase")

// findKey looks for a private key that the backup was encrypted to.
func (s *Encrypted) findKey(files []string) error {
	isNamed := len(files) > 0
	if !isNamed {
		files = defaultKeyFiles()
	}
	for _, file := range files {
		text, err := disk.ReadText(file, 64<<10)
		if err != nil && isNamed {
			return err
		}
		for _, identity := range identitiesIn([]byte(text), file) {
			_, err := age.Decrypt(bytes.NewReader(s.data), identity)
			if err == nil {
				s.identity = func(string) (age.Identity, error) { return identity, nil }
				return nil
			}
			if crypt.IsWrongKey(err) {
				continue
			}
			if _, isLocked := identity.(*agessh.EncryptedSSHIdentity); !isLocked {
				return errDamaged
			}
			s.Lock = file
			s.identity = func(passphrase string) (age.Identity, error) { return unlock([]byte(text), passphrase) }
			return nil
		}
	}
	return fmt.Errorf("it is encrypted to a public key, and its private key is not in %s: give that with --identity FILE",
		strings.Join(files, ", "))
}

// identitiesIn returns the private keys in a file. A key with a passphrase is not decrypted: its identity can only tell
// whether the backup is for that key.
func identitiesIn(text []byte, file string) []age.Identity {
	identity, err := agessh.ParseIdentity(text)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if locked.PublicKey == nil {
			public, _ := disk.Read(file+".pub", 64<<10)
			locked.PublicKey, _, _, _, _ = ssh.ParseAuthorizedKey(public)
		}
		if locked.PublicKey != nil {
			identity, err = agessh.NewEncryptedSSHIdentity(locked.PublicKey, text, func() ([]byte, error) { return nil, errLocked })
		}
	}
	if err == nil {
		return []age.Identity{identity}
	}
	identities, _ := age.ParseIdentities(bytes.NewReader(text))
	return identities
}

func unlock(text []byte, passphrase string) (age.Identity, error) {
	key, err := ssh.ParseRawPrivateKeyWithPassphrase(text, []byte(passphrase))
	switch key := key.(type) {
	case *ed25519.PrivateKey:
		return agessh.NewEd25519Identity(*key)
	case *rsa.PrivateKey:
		return agessh.NewRSAIdentity(key)
	}
	return nil, cmp.Or(err, errLocked)
}
