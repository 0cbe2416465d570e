package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"keygrant/broker/admin"
)

type backupCmd struct {
	File    string   `arg:"" optional:"" name:"FILE" help:"The new file."`
	Project bool     `help:"Only this project's secrets, with the env files that refer to them."`
	Env     string   `placeholder:"NAME" help:"Only the secrets and files that this environment of the project uses."`
	To      []string `sep:"none" placeholder:"RECIPIENT" help:"Encrypt to this age or SSH public key, or to a file of such keys."`

	RecoveryKey bool `help:"Make or replace the recovery key, which restores every secret if the keychain is lost."`
}

func (backupCmd) Help() string {
	return `It needs an approval. Without --to, you choose the file's passphrase in that prompt.

Examples:

	keygrant backup --recovery-key
	keygrant backup /media/usb/keygrant.age
	keygrant backup shop.age --env development --to teammate.pub`
}

// Validate is called by kong, so that its errors count as wrong usage.
func (c backupCmd) Validate() error {
	selects := c.Project || c.Env != "" || c.To != nil
	if c.RecoveryKey && (c.File != "" || selects) {
		return errors.New("--recovery-key covers every secret and is never written to a file, so it takes no file or other option")
	}
	if !c.RecoveryKey && c.File == "" {
		return errors.New(`expected "<FILE>" or --recovery-key`)
	}
	return nil
}

func (c backupCmd) Run(ctx context.Context, a *app) error {
	if c.RecoveryKey {
		return a.makeRecoveryKey(ctx)
	}
	file, err := filepath.Abs(c.File)
	if err != nil {
		return err
	}
	n, lost, err := a.admin.Backup(ctx, file, admin.Selection{Project: c.Project || c.Env != "", Dir: ".", Env: c.Env, To: c.To})
	if err == nil {
		note("wrote %s to %s", count(n, "secret"), file)
	}
	if lost != nil {
		err = errors.Join(err, fmt.Errorf("left out, because the stored value is gone or damaged: %s; "+
			"store each again with `keygrant set`, or remove it with `keygrant rm`", strings.Join(lost, ", ")))
	}
	return err
}

func (a *app) makeRecoveryKey(ctx context.Context) error {
	return noteSuccess(a.admin.MakeRecoveryKey(ctx),
		"the recovery key covers every secret, now and later; if the keychain is lost, `keygrant restore` asks for it")
}

// offerRecoveryKey runs after an import. It returns no error, because the import has already succeeded.
func (a *app) offerRecoveryKey(ctx context.Context, interactive bool) {
	if a.supervisor.HasRecoveryKey() {
		return
	}
	if interactive {
		answer, err := askChoice(ctx, "", nil, "Make a recovery key, in case the keychain is lost? [Y/n] ")
		if err == nil && (answer == "" || isYes(answer)) {
			if err = a.makeRecoveryKey(ctx); err == nil {
				return
			}
			noteLine(err.Error())
		}
	}
	note("in case the keychain is lost, make a recovery key: `keygrant backup --recovery-key`")
}

type restoreCmd struct {
	File     string   `arg:"" optional:"" name:"FILE" help:"A file from keygrant backup. With none, you are asked for the recovery key."`
	Identity []string `sep:"none" placeholder:"FILE" help:"The age or SSH private key that opens the backup."`
}

func (restoreCmd) Help() string {
	return "It adds the secrets that are missing, and keeps stored values that are newer. " +
		"For a backup of one project, run it in your clone of that project. " +
		"Without --identity, it tries ~/.ssh/id_ed25519, ~/.ssh/id_rsa and sops's keys.txt."
}

func (c restoreCmd) Run(ctx context.Context, a *app) error {
	if c.File == "" {
		return c.recover(ctx, a)
	}
	file, err := filepath.Abs(c.File)
	if err != nil {
		return err
	}
	result, err := a.admin.Apply(ctx, admin.Restore{File: file, Keys: c.Identity})
	if err != nil {
		return err
	}
	done := result.Restored
	note("restored %s; %d already matched", count(result.Written, "secret"), done.Same)
	if done.Newer != nil {
		note("kept the newer %s; to go back to the backup's, run this again", strings.Join(done.Newer, ", "))
	}
	if len(done.Files) > 0 {
		note("added %s", strings.Join(done.Files, ", "))
	}
	for _, line := range done.Hidden {
		note("warning: %s has a plain value, which overrides the secret until you delete that line", line)
	}
	return nil
}

func (c restoreCmd) recover(ctx context.Context, a *app) error {
	if c.Identity != nil {
		return errors.New("--identity opens a backup: name its FILE")
	}
	done, err := a.admin.Recover(ctx)
	if err != nil {
		return err
	}
	if done.NothingLost {
		note("that is the right recovery key; nothing is lost, so nothing was changed")
		return nil
	}
	note("recovered %s; the recovery key still works", count(done.Secrets, "secret"))
	note("restart your agents; if you had paired a phone or trusted a policy, do that again")
	if done.Damaged != nil {
		return errors.New("left out, because the recovery copy is damaged: " + strings.Join(done.Damaged, ", "))
	}
	return nil
}
