//go:build unix

package dialog

import (
	"errors"
	"strings"
	"testing"

	"keygrant/internal/approval"
)

func TestAnAlertRevealsUntilDoneOrCancelled(t *testing.T) {
	r := approval.Reveal{Title: "Your key", Secret: "KGABC-DEFGH", Advice: "Keep it.", Done: "I have saved it"}
	for button, want := range map[string]error{r.Done: nil, "Cancel": approval.ErrNotConfirmed} {
		m := smallMac(act{At: 4000, Click: button})
		if err := m.desktop(t).reveal(t.Context(), r); !errors.Is(err, want) || !strings.Contains(m.text(), "\n"+r.Secret+"\n") {
			t.Errorf("%s: got %v, and it showed %q", button, err, m.text())
		}
	}
}
