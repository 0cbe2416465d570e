package main

import (
	"context"
	"io"
	"os"
	"strings"

	"keygrant/broker"
	"keygrant/internal/approval"
	"keygrant/internal/approval/terminal"
	"keygrant/internal/sys/disk"
	"keygrant/internal/sys/proc"
)

// takeValue reads a value from a hidden prompt, or from standard input if that is not a terminal.
func (a *app) takeValue(ctx context.Context, name string) ([]byte, error) {
	if isTerminal(os.Stdin) {
		return a.typeValue(ctx, name)
	}
	return readValue(ctx)
}

// typeValue sets the home up first, so that nobody types a value in vain.
func (a *app) typeValue(ctx context.Context, name string) ([]byte, error) {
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

func readValue(ctx context.Context) ([]byte, error) {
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

// readInput reads at most limit bytes of standard input, unless a signal comes first.
func readInput(ctx context.Context, limit int64) ([]byte, error) {
	return proc.Await(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, limit)) })
}
