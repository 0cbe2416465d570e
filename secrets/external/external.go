// Package external fetches a value that keygrant does not hold, by running a program:
// a password manager's own, or a command that a person chose.
package external

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"keygrant/internal/redact"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/trusted"
)

const (
	// fetchTimeout leaves a person time to unlock the password manager.
	fetchTimeout = 2 * time.Minute
	maxOutput    = 32 << 20
	// maxReference keeps a reference short enough for a prompt to show all of it.
	maxReference = 500
)

// A Reference says where a value is.
type Reference struct {
	text string
	args []string
	// pick takes the value from the program's output. whole is set if the value is a file's content.
	pick func(output []byte, whole bool) ([]byte, error)
}

// Parse reads op://VAULT/ITEM/FIELD, bw://ITEM[/FIELD], pass://PATH or vault://PATH#FIELD, or what ForCommand returned.
func Parse(text string) (Reference, error) {
	if IsCommand(text) {
		args, err := split(strings.TrimPrefix(text, commandPrefix))
		return Reference{text: text, args: args, pick: withoutLineEnd}, err
	}
	scheme, rest, _ := strings.Cut(text, "://")
	r := Reference{text: text, pick: func(output []byte, _ bool) ([]byte, error) { return output, nil }}
	isPlain := len(text) <= maxReference && !strings.ContainsFunc(text, unicode.IsControl)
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

// passEntry returns the pick function for pass, where the first line is the password and the rest is notes. pass also
// succeeds for a folder, and then prints the folder's name on the first line.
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

// A Manager is the program that fetches a value.
type Manager struct {
	*trusted.Program
	// home is keygrant's home.
	home string

	// The rest is set only for a command. User is its HOME, and Level returns how it is confined.
	Command, User string
	Level         func() (confine.Level, error)
	// required are the configs that Guard creates if they are missing.
	configs, required []string
}

// Manager finds the program that fetches the value. env is keygrant's own environment.
func (r Reference) Manager(home string, env []string) (*Manager, error) {
	if IsCommand(r.text) {
		return r.forCommand(home, env)
	}
	needs := trusted.Needs{Name: r.args[0]}
	user, _ := os.UserHomeDir()
	switch needs.Name {
	case "op":
		needs.Variables = []string{"OP_*"}
	case "bw":
		needs.Variables = []string{"BW_*", "BITWARDENCLI_*"}
	case "vault":
		needs.Variables = []string{"VAULT_*"}
		needs.Configs = []string{cmp.Or(os.Getenv("VAULT_CONFIG_PATH"), filepath.Join(user, ".vault"))}
	case "pass":
		needs.Variables, needs.Helpers = []string{"PASSWORD_STORE_*", "GNUPGHOME", "GPG_*", "PINENTRY_USER_DATA"}, []string{"gpg"}
		gnupg := cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(user, ".gnupg"))
		// gpg also reads configs whose names end in its version.
		names, _ := fs.Glob(os.DirFS(gnupg), "*.conf*")
		for _, name := range names {
			needs.Configs = append(needs.Configs, filepath.Join(gnupg, name))
		}
	}
	program, err := trusted.Find(needs, env)
	if err != nil {
		return nil, fmt.Errorf("%s is read with %w", r.text, err)
	}
	return &Manager{Program: program, home: home}, nil
}

// Fetch runs the program and returns the value. With whole set, it returns all the lines, as a file's content.
func (r Reference) Fetch(ctx context.Context, m *Manager, whole bool) ([]byte, error) {
	value, err := r.run(ctx, m, r.args[1:]...)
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

func (r Reference) run(ctx context.Context, m *Manager, args ...string) ([]byte, error) {
	limited, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var stdout, stderr bounded
	err := m.Run(limited, m.home, args, func(cmd *exec.Cmd) error {
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
		if m.Level != nil {
			level, err := m.Level()
			if err != nil {
				return err
			}
			if level != "" {
				confine.ForSource(level, m.home).Apply(cmd)
			}
		}
		return cmd.Run()
	})
	_, hasRun := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, fmt.Errorf("%s did not answer in %v", r.args[0], fetchTimeout)
	case stdout.isFull:
		return nil, fmt.Errorf("%s printed too much", r.args[0])
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // it may leave an agent running, as gpg does
		return stdout.data, nil
	case !hasRun, len(stdout.data) > 0: // after any output, stderr could hold the value too
		return nil, err
	}
	// A script that traces itself can print a key. Mask it before the text is cut, as part of a key is not recognised.
	mask := redact.NewSet(nil, redact.NewFingerprints(nil))
	mask.WellKnownKeys = true
	message := strings.Join(strings.Fields(mask.String(string(stderr.data))), " ")
	return nil, fmt.Errorf("%s failed: %.300s", r.args[0], cmp.Or(message, err.Error()))
}

type bounded struct {
	data   []byte
	isFull bool
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.isFull = len(b.data)+len(p) > maxOutput; b.isFull {
		return 0, errors.New("it printed too much")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
