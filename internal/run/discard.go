package run

import (
	"io"
	"os"

	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/proc"
)

const discarderName = "keygrant-discarder"

// Main runs one of this package's helpers and exits, if this process was started as one. A program that uses
// [Attached] must call it first.
func Main() {
	if os.Args[0] == discarderName {
		proc.NoCoreDumps()
		proc.Shield() // what it reads is not masked
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}
	leaderMain()
}

// discard starts a process that reads and drops the rest of a stream, until the last writer closes it. Without a
// reader, a background process would get SIGPIPE at its next write.
func discard(_ []byte, stream *os.File, _ io.Writer) {
	cmd := subprocess.Helper(discarderName)
	cmd.Stdin = stream
	if cmd.Start() == nil {
		_ = cmd.Process.Release()
	}
}
