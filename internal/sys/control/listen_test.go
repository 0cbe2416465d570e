package control

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAListenerIsFoundKnownAndAnswers(t *testing.T) {
	home := t.TempDir()
	stop, err := Listen(home, func(c *Conn) {
		var message Message
		if c.CheckProgram() == nil && c.Receive(t.Context(), &message) == nil {
			_ = c.Send(Reply{Process: &Process{PID: c.PID, Dir: message.Describe}})
		}
	})
	must(t, err)
	long := strings.Repeat("x", 200<<10)
	for range 3 {
		conns, err := DialAll(home)
		if err != nil || len(conns) != 1 || conns[0].PID != os.Getpid() {
			t.Fatalf("got %v, %v", conns, err)
		}
		must(t, conns[0].CheckProgram())
		reply, err := conns[0].Call(t.Context(), Message{Describe: long})
		must(t, err)
		if reply.Process.PID != os.Getpid() || reply.Process.Dir != long {
			t.Fatalf("process %d got %d bytes", reply.Process.PID, len(reply.Process.Dir))
		}
		conns[0].Close()
	}
	stop()
	must(t, Check(home))
	if left, _ := os.ReadDir(runDir(home)); len(left) > 0 {
		t.Fatalf("%v is left", left)
	}
}

func TestTheNameOfADeadProcessIsClearedAway(t *testing.T) {
	home := t.TempDir()
	listener, name, err := listenUnpublished(runDir(home))
	must(t, err)
	must(t, publish(runDir(home), name))
	must(t, listener.Close())
	conns, err := DialAll(home)
	if left, _ := os.ReadDir(runDir(home)); err != nil || len(conns)+len(left) > 0 {
		t.Fatalf("got %v and %v, and %v is left", conns, err, left)
	}
}

func TestAFailureToListenIsAnError(t *testing.T) {
	home := t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, "run"), nil, 0o600))
	if _, err := Listen(home, nil); err == nil || Check(home) == nil {
		t.Fatal("a file passed for the run directory")
	}
}
