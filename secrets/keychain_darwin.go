package secrets

import (
	"context"
	"fmt"
	"os/exec"
	"time"
)

// ready reads the default keychain's settings, which works only if it is unlocked. At a desktop, macOS asks for the
// password of a locked keychain, and the person gets a minute to type it.
func (osKeychain) ready(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(waiting, "/usr/bin/security", "show-keychain-info")
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case waiting.Err() != nil:
		return errLocked
	case cmd.ProcessState == nil:
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return securityState(cmd.ProcessState.ExitCode())
}
