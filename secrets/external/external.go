// Package external fetches a value from the password manager that holds it, through
// that manager's own command-line program.
package external

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
	"unicode"
)

const (
	// patience leaves a person time to unlock the manager.
	patience  = 2 * time.Minute
	maxOutput = 32 << 20
)

// A Reference says where a value is.
type Reference struct {
	text string
	args []string
	// pick takes the value from the program's output.
	pick func(output []byte, whole bool) ([]byte, error)
}

// Parse reads op://VAULT/ITEM/FIELD, bw://ITEM[/FIELD], pass://PATH or vault://PATH#FIELD.
func Parse(text string) (Reference, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	r := Reference{text: text, pick: func(output []byte, _ bool) ([]byte, error) { return output, nil }}
	isPlain := len(text) <= 500 && !strings.ContainsFunc(text, unicode.IsControl)
	if !isPlain || rest == "" || rest[0] == '-' {
		scheme = ""
	}
	switch path, field, _ := strings.Cut(rest, "#"); {
	case scheme == "op" && strings.Count(rest, "/") >= 2:
		r.args = []string{"op", "read", "--no-newline", text}
	case scheme == "bw" && rest[0] != '/':
		item, field, _ := strings.Cut(rest, "/")
		r.args, r.pick = bitwarden(item, field)
	case scheme == "pass":
		r.args, r.pick = []string{"pass", "show", rest}, passEntry(rest)
	case scheme == "vault" && path != "" && field != "":
		r.args = []string{"vault", "kv", "get", "-field=" + field, path}
	default:
		return r, errors.New("a reference is op://VAULT/ITEM/FIELD, bw://ITEM[/FIELD], pass://PATH or vault://PATH#FIELD")
	}
	return r, nil
}

// passEntry follows pass's custom: the password, then notes. For a folder, pass
// succeeds too, and prints its name above a tree.
func passEntry(path string) func([]byte, bool) ([]byte, error) {
	return func(output []byte, whole bool) ([]byte, error) {
		first, _, _ := bytes.Cut(output, []byte("\n"))
		if string(first) == strings.TrimSuffix(path, "/") {
			return nil, errors.New("it is a folder: name one entry in it")
		}
		if whole {
			return output, nil
		}
		return first, nil
	}
}

// Program returns the manager's program. Only PATH's absolute directories count,
// so that a file in the project cannot stand in for it.
func (r Reference) Program(path string) (string, error) {
	for _, dir := range filepath.SplitList(path) {
		if file, err := exec.LookPath(filepath.Join(dir, r.args[0])); filepath.IsAbs(dir) && err == nil {
			return file, nil
		}
	}
	return "", fmt.Errorf("%s is read with the program %s, which is not on PATH", r.text, r.args[0])
}

// Fetch runs program for the value. With whole set, the value is a file's content.
func (r Reference) Fetch(ctx context.Context, program string, env []string, whole bool) ([]byte, error) {
	value, err := r.run(ctx, program, env, r.args[1:]...)
	if err == nil {
		value, err = r.pick(value, whole)
	}
	if err == nil && len(value) == 0 {
		err = errors.New("it is empty, or has no such field")
	}
	if err != nil {
		return nil, fmt.Errorf("fetching %s: %w", r.text, err)
	}
	return value, nil
}

func (r Reference) run(ctx context.Context, program string, env []string, args ...string) ([]byte, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stdout, stderr bounded
	cmd := exec.CommandContext(limited, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, &stdout, &stderr, time.Second
	cmd.Dir, _ = os.UserHomeDir()
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, fmt.Errorf("%s did not answer in %v", r.args[0], patience)
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // it may leave an agent running, as gpg does
		return stdout.data, nil
	case len(stdout.data) > 0: // with any output, the rest could hold the value
		return nil, err
	}
	return nil, fmt.Errorf("%s failed: %.300s", r.args[0], strings.Join(strings.Fields(string(stderr.data)), " "))
}

type bounded struct{ data []byte }

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxOutput {
		return 0, errors.New("it printed too much")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
