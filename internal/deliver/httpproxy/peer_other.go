//go:build !linux

package httpproxy

// isOtherUser returns false, because the owner of a socket cannot be looked up on this system.
func isOtherUser(_, _ string) bool { return false }
