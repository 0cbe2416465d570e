//go:build unix

package agentshell

import (
	"fmt"
	"io"
	"os"

	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/proc"
)

const backgroundMaskerName = "keygrant-masker"

// maskInBackground starts a helper that keeps masking what background jobs print. The helper exits when the last job does.
func (s *session) maskInBackground(unsent []byte, stream *os.File, dst io.Writer) {
	s.hasJobs.Store(true)
	cmd := subprocess.Helper(backgroundMaskerName, s.home)
	cmd.Stdout, cmd.ExtraFiles = dst, []*os.File{stream}
	if input, err := cmd.StdinPipe(); err == nil && cmd.Start() == nil {
		_, _ = input.Write(unsent)
		_ = input.Close()
	}
}

// runBackgroundMasker is the main function of that helper. It exits if its reader does, so that the job gets SIGPIPE as usual.
func runBackgroundMasker(home string) {
	proc.NoCoreDumps()
	proc.Shield() // what it reads is not masked
	stream := io.MultiReader(os.Stdin, os.NewFile(3, "stream"))
	// If the home is hidden now, it was hidden from the shell too. The shell has checked that the output is masked outside.
	mask, _, err := openMask(home, true)
	if err != nil {
		discardRest(stream, err)
		return
	}
	masked := mask.Writer(os.Stdout)
	_, _ = io.Copy(masked, stream)
	_ = masked.Close()
}

// discardRest prints why a stream cannot be shown, and drains it so that its writers do not get SIGPIPE.
func discardRest(stream io.Reader, why error) {
	fmt.Println("keygrant: further output is discarded, as it could not be masked:", why)
	_, _ = io.Copy(io.Discard, stream)
}
