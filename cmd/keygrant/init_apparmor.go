package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"keygrant/internal/command/shell"
	"keygrant/internal/run/confine"
	"keygrant/internal/setup/apparmor"
)

// offerProfile shows the command that installs the AppArmor profile, and runs it only after a yes at a terminal.
func (c initCmd) offerProfile(ctx context.Context) (installed bool, err error) {
	words, err := apparmor.Command(confine.Helper())
	if err != nil {
		noteLine(err.Error())
		return false, nil
	}
	note("nothing can be confined here until AppArmor has a profile for keygrant. Install it with this, and run `keygrant init` again:")
	fmt.Printf("\n  %s\n\n%s\n", shell.Join(words), apparmor.Caution)
	if !mayAsk(c.Yes, c.DryRun) {
		return false, nil
	}
	if agreed, err := askYes(ctx, "Run that command now?"); !agreed {
		return false, err
	}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return false, fmt.Errorf("the profile was not installed: %w", err)
	}
	// A process gets its profile as it starts, so this one cannot go on.
	note("the profile is installed: run `keygrant init` again")
	return true, nil
}
