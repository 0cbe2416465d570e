//go:build !linux

package httpproxy

// isAnotherUsers cannot tell here whose socket is at the other end.
func isAnotherUsers(_, _ string) bool { return false }
