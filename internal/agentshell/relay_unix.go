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
	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/desktop"
)

// Under `keygrant confine`, the agent's shell cannot read the fingerprints. A keygrant outside masks for it, for as long
// as the requesting process lives. A helper makes the request, because background jobs can outlive the shell.
const relayName = "keygrant-mask-relay"

// startRelays sends this process's output through the relay, if the process is confined and has a relay.
func (s *session) startRelays() (err error) {
	if !confine.Inside(s.home) || desktop.Inherited(relay.Variable) == "" {
		return nil
	}
	isMerged := run.SameFile(os.Stdout, os.Stderr)
	if err := s.redirectToRelay(&os.Stdout); err != nil {
		return err
	}
	if isMerged {
		os.Stderr = os.Stdout
		return nil
	}
	return s.redirectToRelay(&os.Stderr)
}

// redirectToRelay replaces *stream with a pipe to a helper, which writes the masked text to the original stream.
func (s *session) redirectToRelay(stream **os.File) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	cmd := relayHelper(reader, *stream)
	if err := cmd.Start(); err != nil {
		return err
	}
	*stream, s.relays = writer, append(s.relays, cmd)
	return nil
}

// waitForRelays waits until the command's output has been written. If a background job keeps the helpers running, it waits
// a fixed time.
func (s *session) waitForRelays() {
	if s.relays == nil {
		return
	}
	_, _ = os.Stdout.Close(), os.Stderr.Close()
	if s.hasJobs.Load() {
		time.Sleep(redact.WordWait + 200*time.Millisecond)
		return
	}
	for _, cmd := range s.relays {
		_ = cmd.Wait() // it has said what went wrong
	}
}

func maskViaRelay(text []byte) ([]byte, error) {
	var masked bytes.Buffer
	if relayHelper(bytes.NewReader(text), &masked).Run() != nil {
		return nil, errors.New("nothing ran, as the keygrant outside this confinement could not check a marker in the command")
	}
	return masked.Bytes(), nil
}

func relayHelper(in io.Reader, out io.Writer) *exec.Cmd {
	cmd := subprocess.Helper(relayName)
	cmd.Stdin, cmd.Stdout, cmd.Env = in, out, []string{relay.Variable + "=" + desktop.Inherited(relay.Variable)}
	return cmd
}

// runRelayHelper is the main function of the relay helper.
func runRelayHelper() {
	if err := relay.Mask(os.Stdin, os.Stdout); err != nil {
		discardRest(os.Stdin, err)
		os.Exit(1)
	}
}
