//go:build unix

package agentshell

import (
	"os"
	"slices"

	"keygrant/internal/redact"
)

// checkMarkers refuses a command that holds a marker, and may write to a file where that marker stands for a real value.
func (s *session) checkMarkers(mask *redact.Set, args []string) error {
	at := slices.IndexFunc(args, redact.HasMarker)
	if at < 0 {
		return nil
	}
	here, _ := os.Getwd()
	paths := MayWrite(args[at], here)
	if s.outside != nil {
		return redact.CheckWrite(maskedOutside, args[at], paths...)
	}
	return mask.CheckWrite(args[at], paths...)
}
