//go:build unix

package dialog

import (
	"bytes"
	"context"
	"os/exec"
	"strings"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/run/subprocess"
)

// runProgram runs a dialog program until it exits or ctx ends.
func runProgram(ctx context.Context, cmd *exec.Cmd, started func(pid int)) (reply, error) {
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = "/", &stdout, &stderr, 200*time.Millisecond
	tree, err := subprocess.Start(cmd)
	if err != nil {
		return reply{}, err
	}
	defer tree.Close()
	defer context.AfterFunc(ctx, tree.Kill)()
	if started != nil {
		go started(cmd.Process.Pid)
	}
	_ = cmd.Wait() // the status is read from ProcessState
	if !cmd.ProcessState.Exited() && ctx.Err() != nil {
		return reply{}, context.Cause(ctx)
	}
	return reply{status: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}, nil
}

// documentText returns all that is behind Details, for a window that has no styles.
func documentText(r *approval.Request) string {
	var text strings.Builder
	for row := range r.DocumentRows(110) {
		text.WriteString(row.String() + "\n")
	}
	return text.String()
}
