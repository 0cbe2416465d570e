//go:build unix

package scratch

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

const ownerName = "owner-of-directories"

func TestMain(m *testing.M) {
	Main()
	if os.Args[0] == ownerName {
		for range 2 {
			d, _ := New()
			fmt.Println(d.Path())
		}
		time.Sleep(time.Minute)
	}
	os.Exit(m.Run())
}

func TestTheSweeperRemovesAllOfAKilledProcessAndNothingElse(t *testing.T) {
	other, err := New()
	if err != nil {
		t.Fatal(err)
	}
	defer other.Remove()
	self, _ := os.Executable()
	owner := &exec.Cmd{Path: self, Args: []string{ownerName}}
	out, _ := owner.StdoutPipe()
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	var paths []string
	for lines := bufio.NewScanner(out); len(paths) < 2 && lines.Scan(); {
		paths = append(paths, lines.Text())
	}
	wereMade := len(paths) == 2 && exists(paths[0]) && exists(paths[1])
	_, _ = owner.Process.Kill(), owner.Wait()
	if !wereMade {
		t.Fatalf("it made %q", paths)
	}
	for began := time.Now(); exists(paths[0]) || exists(paths[1]); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatalf("%q are left", paths)
		}
	}
	if !exists(other.Path()) {
		t.Error("another process's directory was removed")
	}
}
