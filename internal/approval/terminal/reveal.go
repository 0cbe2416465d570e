package terminal

import (
	"context"
	"errors"
	"os"
	"time"

	"keygrant/internal/approval"
)

// Reveal implements approval.Display.
func (Channel) Reveal(ctx context.Context, r approval.Reveal) error {
	t, err := Open()
	if err != nil {
		return err
	}
	defer t.Close()
	if os.Getenv("TERM") != "dumb" {
		t.Printf("\x1b[?1049h\x1b[H") // the alternate screen has no scrollback
		defer t.Printf("\x1b[2J\x1b[?1049l")
	}
	t.discardTypeAhead()
	t.Printf("%s\n\n", approval.Draw(r.Rows(), "", drawRow))
	for guard := (approval.Guard{Shown: time.Now(), HasKeyboard: true}); ; {
		_, err := t.ReadHidden(ctx, "Enter: "+r.Done+". Ctrl-C: cancel. ")
		if errors.Is(err, ErrDismissed) {
			return approval.ErrNotConfirmed
		}
		if err != nil || guard.Deliberate(time.Now()) {
			return err
		}
	}
}
