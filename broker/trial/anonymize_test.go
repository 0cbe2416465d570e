package trial

import (
	"fmt"
	"testing"

	"keygrant/internal/approval"
)

func TestAReportNamesNobody(t *testing.T) {
	for text, want := range map[string]string{
		"open /Users/ann/Secret Plans/x: permission denied":      "open (hidden): permission denied",
		`mkdir C:\Users\Ann Lee\Temp: Access is denied.`:         "mkdir (hidden): Access is denied.",
		"dial tcp 10.1.2.3:443: refused\nlookup db.corp.example": "dial tcp (hidden): refused; lookup (hidden)",
		"no bus at unix:abstract=x, [fe80::1] or ann@box":        "no bus at (hidden), (hidden) or (hidden)",
		"the display :7 does not answer":                         "the display (hidden) does not answer",
		"ANN cannot log in to anns-mac, says Émile Zola":         "(hidden) cannot log in to (hidden), says (hidden)",
		"keychain is locked: it needs Linux 6.12":                "keychain is locked: it needs Linux 6.12",
	} {
		if got := hide(text, []string{"", "anns-mac", "ann", "Émile Zola"}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := finding("ask", "", fmt.Errorf("x: %w", &approval.NoteError{Note: "my own words"})); got.Text != "denied" {
		t.Errorf("a note came out as %q", got.Text)
	}
}
