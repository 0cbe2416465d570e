package confine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// Strongest returns the first level that passes a test. With it comes the reason that the best of all did not, if it did not.
func Strongest(ctx context.Context, home string) (level Level, whyNotBest error) {
	for _, level := range levels {
		err := Test(ctx, home, level, For(level, home).Apply)
		if err == nil {
			return level, whyNotBest
		}
		whyNotBest = cmp.Or(whyNotBest, err)
	}
	return "", errors.Join(whyNotBest, ctx.Err())
}

// OfCommands is Strongest for an agent's single commands.
func OfCommands(ctx context.Context, home string) (level Level, whyNotBest error) {
	if !ForCommands {
		return "", nil
	}
	return Strongest(ctx, home)
}

const abstractSocket = "an abstract socket"

// Test has a helper try to reach what a level should shut, once confine has changed its command.
func Test(ctx context.Context, home string, level Level, confine func(*exec.Cmd)) error {
	// A home that is not there yet would look shut.
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	name := "test-" + rand.Text()[:8]
	file, socket, abstract := filepath.Join(home, name), filepath.Join(FileDirs()[len(FileDirs())-1], name), "@keygrant-"+name
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(file)
	_ = os.Mkdir(filepath.Dir(socket), 0o700)
	addresses := []string{socket}
	if runtime.GOOS == "linux" { // elsewhere an abstract name would make a file
		addresses = append(addresses, abstract)
	}
	for _, address := range addresses {
		if listener, err := net.Listen("unix", address); err == nil {
			defer listener.Close()
		}
	}
	// This process may be shielded, so it shows nothing.
	other := exec.CommandContext(ctx, Helper(), checkWord, "", "", "", "wait")
	input, err := other.StdinPipe()
	if err == nil {
		err = other.Start()
	}
	if err != nil {
		return err
	}
	defer func() { _, _, _ = input.Close(), other.Process.Kill(), other.Wait() }() // it may have been stopped

	text, err := runProbe(ctx, "/", confine, checkWord, file, socket, abstract, fmt.Sprint(other.Process.Pid))
	isExpected := text == "" || text == abstractSocket && level == NamespacesOnly
	if err != nil || isExpected {
		return err
	}
	return errors.New("confined code reached " + text)
}

// runProbe runs the helper confined in dir, and returns what it printed. If it fails, the error is the cause that it gave.
func runProbe(ctx context.Context, dir string, confine func(*exec.Cmd), args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, Helper(), args...)
	cmd.Dir = dir
	confine(cmd)
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil && text != "" {
		err = errors.New(strings.TrimSuffix(strings.TrimPrefix(text, failurePrefix), failureSuffix))
	}
	return text, err
}

// reached is the helper's side of Test.
func reached(args []string) (open []string) {
	file, socket, abstract, pid := args[0], args[1], args[2], args[len(args)-1]
	if pid == "wait" {
		_, _ = os.Stdin.Read(make([]byte, 1))
		return nil
	}
	note := func(what string, c io.Closer, err error) {
		if err == nil {
			_ = c.Close()
			open = append(open, what)
		}
	}
	f, err := os.Open(file)
	note("keygrant's home", f, err)
	conn, err := net.Dial("unix", socket)
	note("a socket", conn, err)
	if runtime.GOOS == "linux" {
		conn, err = net.Dial("unix", abstract)
		note(abstractSocket, conn, err)
		f, err = os.Open("/proc/" + pid + "/environ")
		note("another process", f, err)
	}
	return append(open, reachedOnMac(pid)...)
}
