package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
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
		width, height := t.size()
		if needed := rowsFor(r.Text(), width) + 2; needed > height {
			return fmt.Errorf("this terminal has %d rows, and showing it takes %d: make the window larger", height, needed)
		}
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

// rowsFor returns at least the number of rows that text takes once it is wrapped. No character is wider than its bytes.
func rowsFor(text string, width int) (rows int) {
	for line := range strings.Lines(text) {
		rows += (len(line) + 7*strings.Count(line, "\t") + width - 1) / width
	}
	return rows
}
