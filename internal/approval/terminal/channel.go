package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"keygrant/internal/approval"
)

// Channel is the terminal's part of the block_and_wait channel.
type Channel struct{}

// Check returns an UnavailableError if there is no terminal to ask at.
func (Channel) Check() error {
	if !Exists() {
		return approval.Unavailable("%v", ErrNone)
	}
	return nil
}

// Ask implements approval.Channel.
func (Channel) Ask(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
	t, err := Open()
	if err != nil {
		return approval.Verdict{}, approval.Unavailable("%v", err)
	}
	defer t.Close()
	if p.Lock == nil && !p.Unguarded {
		return approval.Verdict{}, approval.Unavailable("a terminal approves only with a passphrase, and this home has none " +
			"(run `keygrant passphrase set` at a desktop)")
	}
	defer t.Mute()()
	t.discardTypeAhead()
	if p.Lock == nil {
		t.Show(&p.Request)
	} else if v, err := t.askPassphrase(ctx, p); !v.Allows() || p.Input == nil {
		return v, err
	}
	if p.Input == nil {
		return approval.Verdict{Outcome: approval.Allow}, nil
	}
	return t.askEntry(ctx, entry{labels: p.Input.Labels(), accept: p.Input.Take, cannotBeStray: p.Input.Twice, isReading: p.Lock != nil})
}

// An entry is hidden text to ask for, one line for each label.
type entry struct {
	labels []string
	accept func(typed []string) error
	// cannotBeStray is set if stray typing could not produce an entry that accept takes, as with a passphrase.
	cannotBeStray bool
	// isReading is set if the person has shown that they are reading the prompt.
	isReading bool
	// keys are the letters that may be typed instead of the entry.
	keys []string
}

// A keyError is returned by askEntry when one of the entry's keys is typed.
type keyError string

func (k keyError) Error() string { return string(k) }

var errStray = errors.New("that may have been stray typing, so it did not count: wait 3 seconds, or deny with Ctrl-C")

// askPassphrase shows the request, or its pass, until the person allows or denies it.
func (t *Terminal) askPassphrase(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
	e := entry{cannotBeStray: true, accept: func(typed []string) error { return p.Lock.Open(typed[0]) }}
	for r := &p.Request; ; {
		atPass := r != &p.Request
		t.Show(r)
		e.keys = t.showKeys(r, atPass)
		e.labels = []string{"Passphrase to allow (Enter denies)"}
		if atPass {
			e.labels = []string{"Passphrase to give this pass (Enter denies)"}
		}
		v, err := t.askEntry(ctx, e)
		key, _ := errors.AsType[keyError](err)
		switch key {
		case "r":
			width, _ := t.size()
			for row := range r.DocumentRows(width - 1) {
				t.Printf("%s\n", drawRow(row))
			}
		case "p":
			r, e.isReading = &p.Pass.Request, true
		case "b":
			r = &p.Request
		case "n":
			note, _ := t.ReadLine(ctx, "Denied. What should the agent know? ")
			return approval.Verdict{Note: note}, nil
		default:
			v.Pass = atPass && v.Allows()
			return v, err
		}
	}
}

// showKeys says what else can be typed, and returns those letters.
func (t *Terminal) showKeys(r *approval.Request, atPass bool) (keys []string) {
	var hints []string
	offer := func(offered bool, key, does string) {
		if offered {
			keys, hints = append(keys, key), append(hints, "["+key+"] "+does)
		}
	}
	offer(len(r.Documents)+len(r.Details) > 0, "r", "Read details")
	offer(r.TakesNote, "n", "Deny with a note…")
	offer(atPass, "b", "Back")
	if r.Pass != nil {
		offer(true, "p", r.Pass.Button)
	}
	if hints != nil {
		t.Printf("%s\n", style("2", strings.Join(hints, "  ")))
	}
	return keys
}

// askEntry asks until the entry is accepted or the person denies. While the person may still be typing something
// else, Enter and Escape do not deny, and a wrong entry does not count as a try.
func (t *Terminal) askEntry(ctx context.Context, e entry) (approval.Verdict, error) {
	for wrong := 0; ; {
		guard := approval.Guard{Shown: time.Now(), HasKeyboard: true}
		typed, err := t.readEntry(ctx, e.labels)
		deliberate := e.isReading || guard.Deliberate(time.Now())
		isKey := err == nil && slices.Contains(e.keys, typed[0])
		// A stray r only prints the details, so it may count. Every other key changes the prompt.
		couldBeTyping := !e.cannotBeStray || isKey && typed[0] != "r"
		switch {
		case !deliberate && errors.Is(err, errEscape),
			!deliberate && err == nil && couldBeTyping:
			err = errStray
		case errors.Is(err, ErrDismissed):
			return approval.Verdict{}, nil
		case err != nil:
			return approval.Verdict{}, err
		case isKey:
			return approval.Verdict{}, keyError(typed[0])
		default:
			err = e.accept(typed)
		}
		if err == nil {
			return approval.Verdict{Outcome: approval.Allow}, nil
		}
		t.Printf("%s\n", style("33", approval.Sentence(err)))
		if deliberate {
			e.isReading = true
			wrong++
		}
		if wrong == approval.Tries {
			return approval.Verdict{Why: err}, nil
		}
	}
}

// readEntry reads one hidden line for each label. An empty line counts as Escape.
func (t *Terminal) readEntry(ctx context.Context, labels []string) (typed []string, err error) {
	for _, label := range labels {
		line, err := t.ReadHidden(ctx, label+": ")
		if err != nil {
			return nil, err
		}
		if line == "" {
			return nil, errEscape
		}
		typed = append(typed, line)
	}
	return typed, nil
}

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
			return fmt.Errorf("this terminal has %d rows, and the text needs %d: make the window larger", height, needed)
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
