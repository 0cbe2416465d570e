//go:build unix

package relay

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"keygrant/internal/sys/desktop"
)

// browser is the name under which keygrant stands in for one.
const browser = "keygrant-browser"

// roles are all that can be asked for.
var roles = []string{"mcp", "wrap", "exec", browser}

// maxFiles is the most descriptors that one message can pass.
const maxFiles = 253

// These signals are passed on. A terminal sends the first kind to a whole process group.
var (
	groupSignals   = []unix.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGHUP, unix.SIGWINCH}
	processSignals = []unix.Signal{unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2}
)

// Main tells the outside that a browser was wanted and exits, if this process stands in for one.
func Main() {
	if filepath.Base(os.Args[0]) == browser {
		_, _ = connect(browser)
		os.Exit(1)
	}
}

// Call has a keygrant command run outside, on this process's own descriptors, and waits for it.
func Call(role string, request Request) (reply Reply, err error) {
	if request.Dir, err = os.Getwd(); err != nil {
		return reply, err
	}
	conn, err := connect(role)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	signals := make(chan os.Signal, 16)
	defer signal.Stop(signals)
	for _, sig := range slices.Concat(groupSignals, processSignals) {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	go func() {
		// Unlike JSON, gob keeps an argument that is not UTF-8.
		encoder := gob.NewEncoder(conn)
		for err := encoder.Encode(request); err == nil; {
			err = encoder.Encode(<-signals)
		}
	}()
	if gob.NewDecoder(conn).Decode(&reply) != nil {
		return reply, errors.New("the keygrant outside this confinement ended without an answer")
	}
	return reply, nil
}

// connect sends the greeting: the token, the role, and a byte for each descriptor that is 1 if it is passed along.
func connect(role string) (*net.UnixConn, error) {
	token, path, _ := strings.Cut(desktop.Inherited(Variable), "@")
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return nil, ErrNone
	}
	var inherited []int
	isPassed := make([]byte, maxFiles)
	for fd := range maxFiles {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			inherited, isPassed[fd] = append(inherited, fd), 1
		}
	}
	greeting := slices.Concat([]byte(token), []byte{byte(slices.Index(roles, role))}, isPassed)
	if _, _, err := conn.WriteMsgUnix(greeting, unix.UnixRights(inherited...), nil); err != nil {
		return nil, errors.Join(fmt.Errorf("reaching the keygrant outside this confinement: %w", err), conn.Close())
	}
	return conn, nil
}
