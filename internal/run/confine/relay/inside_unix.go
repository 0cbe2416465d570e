//go:build unix

package relay

import (
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/desktop"
)

// browser is the name under which keygrant stands in for one.
const browser = "keygrant-browser"

// roles are all that can be asked for.
var roles = []string{"mcp", "wrap", "exec", browser, MaskRole, HookRole}

// maxFiles is the most descriptors that one message can pass.
const maxFiles = 253

// These signals are passed on. A terminal sends the first kind to a whole process group.
var (
	groupSignals   = []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGHUP, unix.SIGWINCH}
	processSignals = []os.Signal{unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2}
)

// Main tells the outside that a browser was wanted and exits, if this process stands in for one.
func Main() {
	if filepath.Base(os.Args[0]) == browser {
		_, _ = connect(browser, inherited())
		os.Exit(1)
	}
}

// Call has a keygrant command run outside, on this process's own descriptors, and waits for it.
func Call(role string, request Request) (reply Reply, err error) {
	if request.Dir, err = os.Getwd(); err != nil {
		return reply, err
	}
	conn, err := connect(role, inherited())
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	signals := make(chan os.Signal, 16)
	defer signal.Stop(signals)
	subprocess.Notify(signals, slices.Concat(groupSignals, processSignals)...)
	go func() {
		// Unlike JSON, gob keeps an argument that is not UTF-8.
		encoder := gob.NewEncoder(conn)
		for err := encoder.Encode(request); err == nil; {
			err = encoder.Encode(<-signals)
		}
	}()
	if gob.NewDecoder(conn).Decode(&reply) != nil {
		return reply, errNoAnswer
	}
	return reply, nil
}

var errNoAnswer = errors.New("the keygrant outside this confinement ended without an answer")

// Mask copies in to out, masked by a keygrant outside, and returns when in has ended. The fingerprints stay outside.
// With ErrNone nothing was read. It passes on no signal, so the last words of an interrupted command are not lost.
func Mask(in, out *os.File) error {
	conn, err := connect(MaskRole, map[int]int{0: int(in.Fd()), 1: int(out.Fd()), 2: unix.Stderr})
	if err != nil {
		return err
	}
	defer conn.Close()
	var reply Reply
	if gob.NewEncoder(conn).Encode(Request{}) != nil || gob.NewDecoder(conn).Decode(&reply) != nil {
		return errNoAnswer
	}
	if reply.Status != 0 {
		return errors.New("the keygrant outside this confinement could not mask the output")
	}
	return nil
}

// inherited returns the descriptors that a child would have, each under its own number.
func inherited() map[int]int {
	fds := map[int]int{}
	for fd := range maxFiles {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds[fd] = fd
		}
	}
	return fds
}

// connect sends the greeting: the token, the role, and a byte for each descriptor that is 1 if it is passed along.
// fds has this process's descriptors, under the numbers that they get outside.
func connect(role string, fds map[int]int) (*net.UnixConn, error) {
	token, path, _ := strings.Cut(desktop.Inherited(Variable), "@")
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return nil, ErrNone
	}
	var passed []int
	isPassed := make([]byte, maxFiles)
	for _, number := range slices.Sorted(maps.Keys(fds)) {
		passed, isPassed[number] = append(passed, fds[number]), 1
	}
	greeting := slices.Concat([]byte(token), []byte{byte(slices.Index(roles, role))}, isPassed)
	if _, _, err := conn.WriteMsgUnix(greeting, unix.UnixRights(passed...), nil); err != nil {
		return nil, errors.Join(fmt.Errorf("reaching the keygrant outside this confinement: %w", err), conn.Close())
	}
	return conn, nil
}
