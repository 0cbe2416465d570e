//go:build !darwin

package confine

func probeMac(string) []string { return nil }
