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

// browserRole is the program name under which keygrant acts as $BROWSER.
const browserRole = "keygrant-browser"

// roles is the allowlist of what confined code can ask for.
var roles = []string{"mcp", "wrap", "exec", browserRole, MaskRole, HookRole}

// maxFiles is the most descriptors that one message can pass.
const maxFiles = 253

// These signals are forwarded. groupSignals go to the whole process group, as they do from a terminal.
var (
	groupSignals   = []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGHUP, unix.SIGWINCH}
	processSignals = []os.Signal{unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2}
)

// Main reports to the relay that a program tried to open a browser, and exits, if this process was started as $BROWSER.
func Main() {
	if filepath.Base(os.Args[0]) == browserRole {
		_, _ = connect(browserRole, inherited())
		os.Exit(1)
	}
}

// Call runs a keygrant command outside the confinement, on this process's descriptors, and waits for its reply.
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

// Mask copies in to out until in ends, through a keygrant outside that masks it. The fingerprints stay outside. If it
// returns ErrNone, nothing was read. It forwards no signals, so that an interrupted command's last output is not
// lost.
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

// inherited returns the descriptors that a child would inherit, each mapped to itself.
func inherited() map[int]int {
	fds := map[int]int{}
	for fd := range maxFiles {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds[fd] = fd
		}
	}
	return fds
}

// connect connects to the relay, and sends the descriptors with a header: the token, the role, and one byte for each
// descriptor number, which is 1 if that one is sent. fds maps the numbers outside to this process's descriptors.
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
	header := slices.Concat([]byte(token), []byte{byte(slices.Index(roles, role))}, isPassed)
	if _, _, err := conn.WriteMsgUnix(header, unix.UnixRights(passed...), nil); err != nil {
		return nil, errors.Join(fmt.Errorf("reaching the keygrant outside this confinement: %w", err), conn.Close())
	}
	return conn, nil
}
