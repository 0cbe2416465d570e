//go:build unix

package config

// SystemDir returns the directory of the administrator's config. No environment variable changes it.
func SystemDir() string { return "/etc/keygrant" }
