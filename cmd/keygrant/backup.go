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
	Env     string   `placeholder:"NAME" help:"Only what this environment of the project reads."`
	To      []string `sep:"none" placeholder:"RECIPIENT" help:"Encrypt to an age or SSH public key, or to a file of them, and not to a passphrase."`

	RecoveryKey bool `help:"Write no file: make or replace the key that brings every secret back if the keychain is lost."`
}

func (backupCmd) Help() string {
	return `It takes an approval. Without --to, you choose the file's passphrase in that prompt.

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
		err = errors.Join(err, fmt.Errorf("left out, as the stored value is gone or damaged: %s; "+
			"store each again with `keygrant set`, or remove it with `keygrant rm`", strings.Join(lost, ", ")))
	}
	return err
}

func (a *app) makeRecoveryKey(ctx context.Context) error {
	return noteSuccess(a.admin.MakeRecoveryKey(ctx),
		"the recovery key covers every secret, now and later; if the keychain is lost, `keygrant restore` asks for it")
}

// offerRecoveryKey follows an import, which has succeeded whatever becomes of the offer.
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
