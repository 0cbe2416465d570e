package secrets

import "context"

// ready always succeeds: Windows always has a keychain, and each call reports its own errors.
func (osKeychain) ready(context.Context) error { return nil }
