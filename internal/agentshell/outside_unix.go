//go:build unix

package agentshell

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/confine/relay"
	"keygrant/internal/run/tether"
	"keygrant/internal/sys/desktop"
)

// An agent that is confined whole has its shell inside, where the fingerprints cannot be read. A keygrant outside
// masks for it, for as long as the process that asked is alive. So a helper asks, which can outlast the shell.
const relayName = "keygrant-mask-relay"

// startOutside leads this process's own output through the relay, if it is confined and has one.
func (s *session) startOutside() (err error) {
	if !confine.Inside(s.home) || desktop.Inherited(relay.Variable) == "" {
		return nil
	}
	isMerged := run.SameFile(os.Stdout, os.Stderr)
	if err := s.lead(&os.Stdout); err != nil {
		return err
	}
	if isMerged {
		os.Stderr = os.Stdout
		return nil
	}
	return s.lead(&os.Stderr)
}

// lead replaces a stream with a pipe that leads to it through a helper.
func (s *session) lead(stream **os.File) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	cmd := relayHelper(reader, *stream)
	if err := cmd.Start(); err != nil {
		return err
	}
	*stream, s.outside = writer, append(s.outside, cmd)
	return nil
}

// awaitOutside returns when the command's output has arrived. A background job keeps the helpers running.
func (s *session) awaitOutside() {
	if s.outside == nil {
		return
	}
	_, _ = os.Stdout.Close(), os.Stderr.Close()
	if s.hasJobs.Load() {
		time.Sleep(redact.WordWait + 200*time.Millisecond)
		return
	}
	for _, cmd := range s.outside {
		_ = cmd.Wait() // it has said what went wrong
	}
}

func maskedOutside(text []byte) ([]byte, error) {
	var masked bytes.Buffer
	if relayHelper(bytes.NewReader(text), &masked).Run() != nil {
		return nil, errors.New("nothing ran, as the keygrant outside this confinement could not check a marker in the command")
	}
	return masked.Bytes(), nil
}

func relayHelper(in io.Reader, out io.Writer) *exec.Cmd {
	cmd := tether.Helper(relayName)
	cmd.Stdin, cmd.Stdout, cmd.Env = in, out, []string{relay.Variable + "=" + desktop.Inherited(relay.Variable)}
	return cmd
}

// maskOutside is the helper.
func maskOutside() {
	if err := relay.Mask(os.Stdin, os.Stdout); err != nil {
		discardRest(os.Stdin, err)
		os.Exit(1)
	}
}
