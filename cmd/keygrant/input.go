package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"keygrant/broker"
	"keygrant/internal/approval"
	"keygrant/internal/approval/terminal"
	"keygrant/internal/sys/disk"
	"keygrant/internal/sys/proc"
)

// askChoice shows numbered choices at the terminal, and returns what is typed. It is
// never an approval: an agent can type too.
func askChoice(ctx context.Context, heading string, choices []string, prompt string) (string, error) {
	t, err := terminal.Open()
	if err != nil {
		return "", err
	}
	defer t.Close()
	if heading != "" {
		t.Printf("%s\n", heading)
	}
	for i, choice := range choices {
		t.Printf("%3d  %s\n", i+1, approval.Line(choice))
	}
	answer, err := t.ReadLine(ctx, prompt)
	if errors.Is(err, terminal.ErrDismissed) {
		return "", exitStatus(130)
	}
	return strings.TrimSpace(answer), err
}

// pickOne asks the person to pick from a list, unless it has only one item. Without a terminal, it returns an error
// that shows usage.
func pickOne(ctx context.Context, heading string, choices []string, usage string) (int, error) {
	if len(choices) > 1 && terminal.Exists() {
		answer, err := askChoice(ctx, heading, choices, "Number: ")
		n, _ := strconv.Atoi(answer)
		if err == nil && (n < 1 || n > len(choices)) {
			err = errors.New("that is not a number in the list")
		}
		return n - 1, err
	}
	fmt.Println(heading)
	for _, choice := range choices {
		fmt.Println("  " + approval.Line(choice))
	}
	if len(choices) > 1 {
		return 0, fmt.Errorf("pick one with `%s`", usage)
	}
	return 0, nil
}

// confirm asks before a change that the person has just been shown. It is not an approval, so --yes may skip it.
func confirm(ctx context.Context, question string, yes, dryRun bool) (bool, error) {
	switch {
	case dryRun:
		note("this was a dry run, and nothing was changed")
		return false, nil
	case yes:
		return true, nil
	case !terminal.Exists():
		return false, errors.New("nothing was changed, because there is no terminal to ask at: give --yes to continue")
	}
	agreed, err := askYes(ctx, question)
	if err == nil && !agreed {
		err = errors.New("nothing was changed")
	}
	return err == nil, err
}

func mayAsk(yes, dryRun bool) bool { return !yes && !dryRun && terminal.Exists() }

// askYes asks a question whose default answer is no.
func askYes(ctx context.Context, question string) (bool, error) {
	answer, err := askChoice(ctx, "", nil, approval.Line(question)+" [y/N] ")
	return err == nil && isYes(answer), err
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// splitAnswer splits an answer such as "1, 3 4".
func splitAnswer(answer string) []string { return strings.Fields(strings.ReplaceAll(answer, ",", " ")) }

// readValue reads a value from a hidden prompt, or from standard input if that is not a terminal.
func (a *app) readValue(ctx context.Context, name string) ([]byte, error) {
	if isTerminal(os.Stdin) {
		return a.promptValue(ctx, name)
	}
	data, err := readInput(ctx, 2*broker.MaxValue+8) // UTF-16 takes twice the room
	if err != nil {
		return nil, err
	}
	text, err := disk.Text(data)
	if line, ended := strings.CutSuffix(text, "\n"); ended {
		text = strings.TrimSuffix(line, "\r")
	}
	return []byte(text), err
}

// promptValue reads a value from a hidden prompt. It sets the home up first, so that the person does not type a value
// that cannot be stored.
func (a *app) promptValue(ctx context.Context, name string) ([]byte, error) {
	t, err := terminal.Open()
	if err != nil {
		return nil, err
	}
	defer t.Close()
	defer t.Mute()()
	if err := a.admin.SetUp(ctx); err != nil {
		return nil, err
	}
	value, err := t.ReadValue(ctx, "Value of "+approval.Line(name)+" (hidden): ")
	return []byte(value), err
}

// readInput reads at most limit bytes of standard input, unless a signal comes first.
func readInput(ctx context.Context, limit int64) ([]byte, error) {
	return proc.Await(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, limit)) })
}
