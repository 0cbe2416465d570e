//go:build linux && interop

package windows

import "testing"

func TestATrialHoldsAndReportsNoPath(t *testing.T) {
	w := emptyDesk(t)
	p := w.start("doctor", "--try")
	w.allow()
	report := p.exits(0, "it went into the keychain", "you allowed it in a dialog", "byte for byte", "the output was masked",
		"nothing can be confined", "another process ended the grant", "are gone")
	lacks(t, report, `\`, "made-up&")
}
