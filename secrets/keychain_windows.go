package secrets

import "context"

// Windows always has a keychain; each call reports its own trouble.
func (osKeychain) ready(context.Context) error { return nil }
