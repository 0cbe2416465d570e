//go:build unix

package secrets

import "fmt"

// securityState returns the error for an exit status of macOS's `security show-keychain-info`. The status is the low
// byte of the Security framework's code.
func securityState(status int) error {
	const notAllowed, noDefault, noSuchKeychain, authFailed, cancelled = 36, 37, 50, 51, 128
	switch status {
	case 0:
		return nil
	case notAllowed: // a new home must use files, as later sessions like this one could not open the keychain either
		return noKeychainError("it is locked, and this session cannot ask for its password, as over SSH: " +
			"run `security unlock-keychain`, then try again")
	case noDefault, noSuchKeychain:
		return noKeychainError("this user has no default keychain")
	case authFailed, cancelled:
		return errLocked
	}
	return fmt.Errorf("%w: `security show-keychain-info` exited with %d", ErrUnreachable, status)
}
