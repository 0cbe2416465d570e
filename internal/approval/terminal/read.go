package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"
)

// maxEntry leaves room to say that a value of over 64 KiB is too long.
const maxEntry = 128 << 10

// ErrDismissed means that the person pressed Ctrl-C, Ctrl-D or Escape.
var ErrDismissed = errors.New("cancelled at the terminal")

// errEscape is ErrDismissed for Escape. Unlike Ctrl-C and Ctrl-D, that can come from stray typing, alone or as Alt.
var errEscape = fmt.Errorf("%w", ErrDismissed)

// errNoKey means that no key was pressed in time.
var errNoKey = errors.New("no key")

// ReadHidden reads one line without showing it.
func (t *Terminal) ReadHidden(ctx context.Context, prompt string) (string, error) {
	return t.read(ctx, prompt, &editor{})
}

// ReadLine reads one line and shows it as it is typed.
func (t *Terminal) ReadLine(ctx context.Context, prompt string) (string, error) {
	return t.read(ctx, prompt, &editor{echo: t.out})
}

// ReadValue is ReadHidden for text that may be pasted, and so have several lines.
func (t *Terminal) ReadValue(ctx context.Context, prompt string) (string, error) {
	e := &editor{wholePaste: true}
	if os.Getenv("TERM") != "dumb" {
		t.Printf("\x1b[?2004h") // have the terminal mark what is pasted
		defer t.Printf("\x1b[?2004l")
	}
	text, err := t.read(ctx, prompt, e)
	return strings.TrimSuffix(text, "\n"), err
}

// discardTypeAhead drops what was typed before a request was on screen, an unfinished line included.
func (t *Terminal) discardTypeAhead() {
	savedState, err := term.MakeRaw(int(t.in.Fd()))
	if err != nil {
		return // reading will fail too, and say why
	}
	defer func() { _ = term.Restore(int(t.in.Fd()), savedState) }()
	for n := 0; err == nil && n < maxEntry; n++ {
		_, err = t.key(time.Millisecond)
	}
}

// read uses raw mode because the system's line editor drops all past 4,095 bytes.
func (t *Terminal) read(ctx context.Context, prompt string, e *editor) (string, error) {
	savedState, err := term.MakeRaw(int(t.in.Fd()))
	if err != nil {
		return "", fmt.Errorf("reading the terminal: %w", err)
	}
	defer func() {
		_ = term.Restore(int(t.in.Fd()), savedState)
		t.Printf("\n")
	}()
	t.Printf("%s", prompt)
	e.next = func(block bool) (byte, error) {
		for {
			if err := ctx.Err(); err != nil {
				return 0, err
			}
			if key, err := t.key(50 * time.Millisecond); !errors.Is(err, errNoKey) || !block {
				return key, err
			}
		}
	}
	return e.edit()
}

// An editor turns keys into one entry.
type editor struct {
	// next returns a key. Unless block is set, it returns errNoKey if none comes soon.
	next       func(block bool) (byte, error)
	echo       io.Writer
	wholePaste bool

	text    []byte
	pasting bool
}

func (e *editor) edit() (string, error) {
	for last := byte(0); ; {
		key, err := e.next(true)
		if err != nil {
			return "", err
		}
		switch {
		case key == 0x1b:
			if err := e.readEscapeSequence(); err != nil {
				return "", err
			}
		case key == '\r' || key == '\n':
			if !e.pasting {
				return e.finish()
			}
			if key == '\r' || last != '\r' {
				e.text = append(e.text, '\n')
			}
		case key == 3, key == 4 && len(e.text) == 0: // Ctrl-C, Ctrl-D
			return "", ErrDismissed
		case key == 0x7f || key == '\b':
			e.erase()
		case key == 0x15: // Ctrl-U
			for len(e.text) > 0 {
				e.erase()
			}
		case (key >= ' ' || key == '\t') && len(e.text) < maxEntry:
			e.text = append(e.text, key)
			if e.echo != nil {
				_, _ = e.echo.Write([]byte{key})
			}
		}
		last = key
	}
}

func (e *editor) erase() {
	_, size := utf8.DecodeLastRune(e.text)
	e.text = e.text[:len(e.text)-size]
	if size > 0 && e.echo != nil {
		_, _ = io.WriteString(e.echo, "\b \b")
	}
}

// readEscapeSequence reads what follows an escape: a paste's marks, or a key to ignore.
func (e *editor) readEscapeSequence() error {
	var code []byte
	for len(code) < 2 || code[len(code)-1] < '@' && len(code) < 16 {
		key, err := e.next(false)
		if err != nil {
			return errEscape
		}
		code = append(code, key)
	}
	if string(code) == "[200~" || string(code) == "[201~" {
		e.pasting = code[3] == '0'
	}
	return nil
}

// finish returns the entry. If more lines follow in a paste that the terminal did not mark, it consumes them and
// returns an error. Otherwise the value would be cut to its first line, and the rest typed into the shell.
func (e *editor) finish() (string, error) {
	more := false
	for e.wholePaste {
		key, err := e.next(false)
		if err != nil {
			break
		}
		more = more || key != '\n' && key != '\r'
	}
	if more {
		return "", errors.New("several lines arrived, and this terminal does not mark pastes: " +
			"give the value on standard input, as in `keygrant set NAME < file`")
	}
	return string(e.text), nil
}
