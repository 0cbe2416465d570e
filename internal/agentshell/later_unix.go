//go:build unix

package agentshell

import (
	"fmt"
	"io"
	"os"

	"keygrant/internal/run/tether"
	"keygrant/internal/sys/proc"
)

const laterName = "keygrant-masker"

// later has a helper go on masking what background jobs print. It ends when the last of them does.
func (s *session) later(unsent []byte, stream *os.File, dst io.Writer) {
	s.hasJobs.Store(true)
	cmd := tether.Helper(laterName, s.home)
	cmd.Stdout, cmd.ExtraFiles = dst, []*os.File{stream}
	if input, err := cmd.StdinPipe(); err == nil && cmd.Start() == nil {
		_, _ = input.Write(unsent)
		_ = input.Close()
	}
}

// maskLater is the helper. If the reader goes it ends, and the job gets SIGPIPE as it would have from the reader.
func maskLater(home string) {
	proc.NoCoreDumps()
	proc.Shield() // what it reads is not masked
	stream := io.MultiReader(os.Stdin, os.NewFile(3, "stream"))
	// A home that is hidden now was hidden from the shell too, which has checked that this is safe.
	mask, _, err := openMask(home, true)
	if err != nil {
		discardRest(stream, err)
		return
	}
	masked := mask.Writer(os.Stdout)
	_, _ = io.Copy(masked, stream)
	_ = masked.Close()
}

// discardRest says why a stream cannot be shown, and keeps its writers from SIGPIPE.
func discardRest(stream io.Reader, why error) {
	fmt.Println("keygrant: further output is discarded, as it could not be masked:", why)
	_, _ = io.Copy(io.Discard, stream)
}
