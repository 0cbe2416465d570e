package run

import (
	"io"
	"os"

	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/proc"
)

const discarderName = "keygrant-discarder"

// Main runs one of this package's helpers and exits, if this process is one. A
// program that uses [Attached] calls it first.
func Main() {
	if os.Args[0] == discarderName {
		proc.NoCoreDumps()
		proc.Shield() // what it reads is not masked
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}
	leaderMain()
}

// discard has a process read the rest of a stream, which ends when the last writer
// does. Without a reader, a process left in the background would die as it printed.
func discard(_ []byte, stream *os.File, _ io.Writer) {
	cmd := subprocess.Helper(discarderName)
	cmd.Stdin = stream
	if cmd.Start() == nil {
		_ = cmd.Process.Release()
	}
}
