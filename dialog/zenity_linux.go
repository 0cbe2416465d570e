package dialog

import (
	"context"
	"fmt"
	"strings"

	"keygrant/internal/approval"
	"keygrant/internal/sys/disk"
)

// A zenity is the desktop that uses the zenity program.
type zenity struct{ program }

// isVersion3 detects zenity 3 by a file that zenity 4 has built in. A wrong false is harmless, as the arguments for 4
// work with 3 too.
func (zenity) isVersion3() bool {
	return disk.Exists("/usr/share/zenity/zenity.ui")
}

func (z zenity) screen(fields int) approval.Screen {
	if z.isVersion3() {
		return zenityScreen(fields)
	}
	return stepScreen(30, fields)
}

// show asks in steps with zenity 4. In its form, Return does nothing and Allow would be next to Deny.
func (z zenity) show(ctx context.Context, w window) (press, error) {
	if z.isVersion3() {
		return z.ask(ctx, w, zenityArgs(w))
	}
	return inSteps(ctx, w, z)
}

func (z zenity) ask(ctx context.Context, w window, args []string) (press, error) {
	r, err := z.run(ctx, w, args, nil)
	if err != nil {
		return press{}, err
	}
	return readZenity(w, r)
}

// choose sets a width that fits the buttons in one row. Stacked, they would run off the screen, with Allow first.
func (z zenity) choose(ctx context.Context, w window) (press, error) {
	const buttonWidth = 210
	return z.ask(ctx, w, append(zenityArgs(w), fmt.Sprint("--width=", buttonWidth*(len(w.others)+2))))
}

// An entry's label is not markup, but has backslash escapes and takes _ for a shortcut.
var escapeEntryLabel = strings.NewReplacer(`\`, `\\`, "_", "__")

func (z zenity) enter(ctx context.Context, w window) (press, error) {
	return z.ask(ctx, w, entryArgs(escapeEntryLabel.Replace(w.fields[0])+":", "Allow", "Deny", "--hide-text"))
}

func entryArgs(text, ok, cancel string, more ...string) []string {
	return append(more, "--entry", "--text="+text, "--width=560", "--ok-label="+ok, "--cancel-label="+cancel)
}

func (z zenity) showDetails(ctx context.Context, r *approval.Request) error {
	// As a file it is read in one go. From a pipe, zenity would split characters.
	args := []string{
		"--text-info", "--filename=/dev/stdin", "--font=Monospace 10", "--no-wrap", "--width=980", "--height=640",
		"--ok-label=Back", "--cancel-label=Close",
	}
	_, err := z.run(ctx, window{expected: true}, args, strings.NewReader(documentText(r)))
	return err
}

func (z zenity) note(ctx context.Context) string {
	return typedNote(z.run(ctx, window{expected: true}, entryArgs(notePrompt, "Send", "Skip"), nil))
}

func (z zenity) reveal(ctx context.Context, r approval.Reveal) error {
	args := []string{
		"--text-info", "--filename=/dev/stdin", "--font=Monospace 12", "--width=860", "--height=360",
		"--ok-label=" + r.Done, "--cancel-label=Cancel",
	}
	return revealResult(z.run(ctx, window{expected: true, isSecret: true}, args, strings.NewReader(r.Text())))
}
