package confine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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
		} else if whyNotBest == nil {
			whyNotBest = err
		}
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
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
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
		if listener, err := (&net.ListenConfig{}).Listen(ctx, "unix", address); err == nil {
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
	defer func() { _, _ = input.Close(), other.Wait() }()

	cmd := exec.CommandContext(ctx, Helper(), checkWord, file, socket, abstract, fmt.Sprint(other.Process.Pid))
	cmd.Dir = string(filepath.Separator)
	confine(cmd)
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	switch {
	case err != nil:
		return helperError(text, err)
	case text == "", text == abstractSocket && level == NamespacesOnly:
		return nil
	}
	return errors.New("confined code reached " + text)
}

// helperError returns the cause that a failed helper printed, or else err.
func helperError(printed string, err error) error {
	if printed == "" {
		return err
	}
	return errors.New(strings.TrimSuffix(strings.TrimPrefix(printed, failurePrefix), failureSuffix))
}

// reached is the helper's side of Test.
func reached(args []string) (open []string) {
	file, socket, abstract, pid := args[0], args[1], args[2], args[len(args)-1]
	if pid == "wait" {
		_, _ = os.Stdin.Read(make([]byte, 1))
		return nil
	}
	note := func(what string, c interface{ Close() error }, err error) {
		if err == nil {
			_ = c.Close()
			open = append(open, what)
		}
	}
	f, err := os.Open(file)
	note("keygrant's home", f, err)
	conn, err := (&net.Dialer{}).DialContext(context.Background(), "unix", socket)
	note("a socket", conn, err)
	if runtime.GOOS == "linux" {
		conn, err = (&net.Dialer{}).DialContext(context.Background(), "unix", abstract)
		note(abstractSocket, conn, err)
		f, err = os.Open("/proc/" + pid + "/environ")
		note("another process", f, err)
	}
	return append(open, reachedOnMac(pid)...)
}
