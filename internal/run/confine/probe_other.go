//go:build !darwin

package confine

func reachedOnMac(string) []string { return nil }
