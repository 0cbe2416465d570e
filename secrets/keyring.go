//go:build !linux

package secrets

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	"github.com/zalando/go-keyring"
)

// osKeychain is the system's keychain, through go-keyring.
type osKeychain struct{}

func newKeychain(*Store) backend { return osKeychain{} }

func (osKeychain) get(ctx context.Context, home, name string) (string, error) {
	return callKeyring(ctx, func() (string, error) { return keyring.Get(service(home), name) })
}

func (osKeychain) put(ctx context.Context, home, name, text string) error {
	_, err := callKeyring(ctx, func() (string, error) { return "", keyring.Set(service(home), name, text) })
	return err
}

func (osKeychain) remove(ctx context.Context, home, name string) error {
	_, err := callKeyring(ctx, func() (string, error) { return "", keyring.Delete(service(home), name) })
	return err
}

func callKeyring(ctx context.Context, call func() (string, error)) (string, error) {
	return withTimeout(ctx, func() (string, error) {
		text, err := call()
		return text, keyringError(err)
	})
}

func keyringError(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, keyring.ErrNotFound) {
		return errAbsent
	}
	// macOS's security tool exits with the low byte of the Security framework's
	// code: interaction not allowed, authentication failed, or cancelled.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if code := exit.ExitCode(); code == 36 || code == 51 || code == 128 {
			return errLocked
		}
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}
