// Package trial implements `doctor --try`, which tests keygrant with a made-up secret in a scratch home. It uses the
// broker as an agent's server does, so its prompt is a real one.
package trial

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"keygrant/broker"
	"keygrant/internal/approval"
	"keygrant/internal/run"
	"keygrant/internal/setup/doctor"
)

const homeName = "home"

// Config configures a trial.
type Config struct {
	// Channels returns the ways to ask, for a home.
	Channels func(home string) broker.Channels
	Environ  []string
	// Progress is called with each progress message.
	Progress func(text string)
}

type trial struct {
	Config
	broker *broker.Broker
	// program is keygrant itself, and dir where the command runs.
	program, dir string
	value        string
	inKeychain   bool
	// exit and output are those of the approved command.
	exit   run.Exit
	output string
}

// A step is one test. try returns a description of what worked, or an error.
type step struct {
	name string
	try  func(context.Context) (string, error)
	// required is set if the later steps depend on it.
	required bool
}

// An unsupportedError is something that this system cannot do. It is reported as a warning, not a failure.
type unsupportedError string

func (l unsupportedError) Error() string { return string(l) }

// Run returns a finding for each step, with nothing private in it. It cleans up even after ctx has ended.
func Run(ctx context.Context, config Config) ([]doctor.Finding, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp("", "keygrant-try")
	if err != nil {
		return nil, fmt.Errorf("making a scratch home: %w", err)
	}
	home := filepath.Join(root, homeName)
	// The value has characters that a shell or a code page could corrupt.
	t := &trial{Config: config, program: program, dir: filepath.Join(root, "work"), value: "made-up&^%é" + rand.Text()}
	t.broker = broker.New(broker.Config{Home: home, Role: "doctor", Server: true, Channels: config.Channels(home), Environ: config.Environ})
	dispose, err := t.broker.Admin.Disposable()
	if err = errors.Join(err, os.Mkdir(t.dir, 0o700)); err != nil {
		return nil, errors.Join(err, os.RemoveAll(root))
	}

	findings := runSteps(ctx, []step{
		{"store", t.store, true}, {"ask", t.ask, true}, {"run", t.ran, false}, {"mask", t.masked, false},
		{"confine", t.confined, false}, {"grant", t.granted, true}, {"revoke", t.revoke, false},
	})
	t.broker.Close()
	err = errors.Join(dispose(context.WithoutCancel(ctx)), os.RemoveAll(root))
	return append(findings, finding("clean up", t.cleanedUp(), err)), nil
}

// cleanedUp describes the cleanup. In KeePassXC a deletion needs a prompt, so keygrant only empties its entries.
func (t *trial) cleanedUp() string {
	const text = "the scratch home and its secrets are gone"
	if t.inKeychain && runtime.GOOS == "linux" {
		return text + "; if your keychain is KeePassXC, you can delete the empty `unused` entries that remain"
	}
	return text
}

func runSteps(ctx context.Context, steps []step) (findings []doctor.Finding) {
	for _, s := range steps {
		text, err := s.try(ctx)
		if ctx.Err() != nil {
			return append(findings, finding(s.name, "", errors.New("interrupted")))
		}
		findings = append(findings, finding(s.name, text, err))
		if err != nil && s.required {
			break
		}
	}
	return findings
}

func finding(check, text string, err error) doctor.Finding {
	if err == nil {
		return doctor.Finding{Check: check, Level: doctor.OK, Text: text}
	}
	if _, isUnsupported := errors.AsType[unsupportedError](err); isUnsupported {
		return doctor.Finding{Check: check, Level: doctor.Warn, Text: anonymize(err.Error())}
	}
	if _, hasNote := errors.AsType[*approval.NoteError](err); hasNote {
		err = approval.ErrDenied // leave out the note, which may be private
	}
	return doctor.Finding{Check: check, Level: doctor.Fail, Text: anonymize(err.Error())}
}
