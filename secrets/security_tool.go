//go:build unix

package secrets

import "fmt"

// securityState says what the exit status of macOS's `security show-keychain-info` means.
// It is the low byte of the Security framework's code.
func securityState(status int) error {
	const notAllowed, noDefault, noSuchKeychain, authFailed, cancelled = 36, 37, 50, 51, 128
	switch status {
	case 0:
		return nil
	case notAllowed: // a home that is made here could not open it tomorrow either
		return noKeychainError("it is locked, and this session cannot ask for its password, as over SSH: " +
			"run `security unlock-keychain`, then try again")
	case noDefault, noSuchKeychain:
		return noKeychainError("this user has no default keychain")
	case authFailed, cancelled:
		return errLocked
	}
	return fmt.Errorf("%w: `security show-keychain-info` exited with %d", ErrUnreachable, status)
}
