package dialog

import (
	"context"
	"slices"
	"strings"
	"time"

	"keygrant/internal/approval"
)

// A stepper shows a request and its fields in separate windows.
type stepper interface {
	// choose shows a window that has no fields.
	choose(ctx context.Context, w window) (press, error)
	// enter shows a window that has one field, and no request.
	enter(ctx context.Context, w window) (press, error)
}

// stepScreen is the room for a request, in a window that has so many rows on 1366x768 with a panel.
func stepScreen(rows, fields int) approval.Screen {
	return approval.Screen{Widths: []int{84, 110, 150}, Rows: rows - min(fields, 1), HasLarge: true}
}

// inSteps shows the request, and after an Allow asks for each field in turn.
func inSteps(ctx context.Context, w window, s stepper) (press, error) {
	if len(w.fields) == 0 {
		return s.choose(ctx, w)
	}
	request := w
	request.fields = nil
	names := approval.Shorten(strings.Join(w.fields, "; "), 64, "…") // to keep them to one row
	next := approval.Row{Kind: approval.NoteRow, Margin: "After Allow, type: ", Spans: []approval.Span{{Text: names}}}
	request.rows = append(slices.Clip(w.rows), next)
	guardNow := request.watchGuard()
	pressed, err := s.choose(ctx, request)
	if err != nil || pressed.button != allowButton {
		return pressed, err
	}
	// The fields' windows do not show the request, so this Allow must be deliberate by itself.
	if !guardNow().Deliberate(time.Now()) {
		return press{}, &retryError{errTooSoon, true}
	}
	for _, field := range w.fields {
		entered, err := s.enter(ctx, window{fields: []string{field}, attended: true})
		if err != nil || entered.button != allowButton {
			return press{}, err
		}
		pressed.typed = append(pressed.typed, entered.typed[0])
	}
	return pressed, nil
}
