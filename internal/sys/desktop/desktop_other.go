//go:build !linux

package desktop

import "os"

// Recover does nothing: here the desktop and the keychain come with the session.
func Recover(bool) {}

// Inherited returns a variable.
func Inherited(name string) string { return os.Getenv(name) }

// Exposure is empty: here confinement does not depend on the kind of session.
func Exposure() string { return "" }
