package subprocess

import (
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// This is the state that Start is in when keygrant is killed just after the fork.
func TestACommandWhoseIDWasNeverToldIsEnded(t *testing.T) {
	ours, theirs, err := os.Pipe()
	must(t, err)
	defer ours.Close()
	must(t, watch(pipeName(theirs)))
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "timeout 100 sh -c 'echo >&2; exec sleep 100' &")
	cmd.Stderr, cmd.SysProcAttr = theirs, Detached()
	must(t, cmd.Run())
	defer Tree{cmd.Process.Pid}.Kill()
	must(t, theirs.Close())
	must(t, ours.SetReadDeadline(time.Now().Add(40*time.Second)))
	_, err = ours.Read(make([]byte, 1))
	must(t, err)

	must(t, watcher.pipe.Close())
	if _, err := io.ReadAll(ours); err != nil {
		t.Errorf("the command's children still hold its output: %v", err)
	}
}

func TestOnlyACommandsOwnPipeNamesIt(t *testing.T) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	must(t, err)
	defer null.Close()
	for _, shared := range []io.Writer{nil, io.Discard, os.Stdout, os.Stderr, null} {
		if name := pipeName(shared); name != "" {
			t.Errorf("%v is called %s", shared, name)
		}
	}
}
