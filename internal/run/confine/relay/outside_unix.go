//go:build unix

package relay

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"keygrant/internal/deliver/scratch"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/control"
)

// relayedName is argument 0 of a relayed keygrant. After it come the connection's descriptor, Kept, "--" and the usual arguments.
const relayedName = "keygrant-relayed"

const (
	maxRequest = 16 << 20
	// gracePeriod is how long a relayed keygrant has to end once its requester has gone.
	gracePeriod = 3 * time.Second
)

// A Relay listens in a directory that is hidden from all confined code, unless its Spec keeps Dir. The token in Env
// also keeps out code that runs in another kind of sandbox.
type Relay struct {
	Dir string
	// Env is to be added to the confined program's environment.
	Env []string

	token    string
	files    *scratch.Dir
	listener *net.UnixListener
}

// Listen makes a Relay, which the caller must close.
func Listen() (*Relay, error) {
	files, err := scratch.New()
	if err != nil {
		return nil, err
	}
	r := &Relay{Dir: files.Path(), token: rand.Text(), files: files}
	path := filepath.Join(r.Dir, "relay")
	r.Env = []string{Variable + "=" + r.token + "@" + path}
	if r.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path}); err != nil {
		files.Remove()
		return nil, err
	}
	return r, nil
}

// ExplainBrowser sets BROWSER so that the person gets a hint when the program tries to open a browser. That often
// fails silently otherwise.
func (r *Relay) ExplainBrowser() {
	self, _ := os.Executable()
	if link := filepath.Join(r.Dir, browserRole); os.Symlink(self, link) == nil {
		r.Env = append(r.Env, "BROWSER="+link)
	}
}

// Close stops accepting requests. Those that have begun keep running. It does nothing for a nil Relay.
func (r *Relay) Close() {
	if r != nil {
		_ = r.listener.Close()
		r.files.Remove()
	}
}

// Serve serves requests until Close.
func (r *Relay) Serve(outside Outside) {
	for {
		conn, err := r.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		go r.serve(conn, outside)
	}
}

func (r *Relay) serve(conn *net.UnixConn, outside Outside) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second))
	header, rights := make([]byte, len(r.token)+1+maxFiles), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, rightsSize, _, _, _ := conn.ReadMsgUnix(header, rights)
	var received []*os.File
	messages, _ := unix.ParseSocketControlMessage(rights[:max(rightsSize, 0)])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			file := os.NewFile(uintptr(fd), "relayed")
			defer file.Close()
			received = append(received, file)
		}
	}
	token, role, isPassed := header[:len(r.token)], int(header[len(r.token)]), header[len(r.token)+1:]
	switch {
	case n != len(header), subtle.ConstantTimeCompare(token, []byte(r.token)) != 1:
	case role >= len(roles), bytes.Count(isPassed, []byte{1}) != len(received):
	case roles[role] == browserRole:
		confine.PrintHint("to open a browser")
	default:
		files := make([]*os.File, max(3, bytes.LastIndexByte(isPassed, 1)+1))
		for fd := range files {
			if isPassed[fd] == 1 {
				files[fd], received = received[0], received[1:]
			}
		}
		outside.start(roles[role], files, conn)
	}
}

// start starts a keygrant with files as its descriptors. It runs in a new session, so it has no terminal to prompt
// at. If it cannot start, the requester sees the connection close.
func (o Outside) start(role string, files []*os.File, conn *net.UnixConn) {
	connection, err := conn.File()
	if err != nil {
		return
	}
	defer connection.Close()
	args := slices.Concat([]string{relayedName, strconv.Itoa(len(files))}, o.Kept, []string{"--", "--home", o.Home, role})
	cmd := subprocess.Helper(args...)
	// In a nested relay, confined code chose o.AgentDir, so the inherited directory comes first.
	agentDir := cmp.Or(os.Getenv(confine.AgentDirVariable), o.AgentDir)
	cmd.Dir, cmd.Env = "", append(slices.Clip(o.Env), confine.AgentDirVariable+"="+agentDir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = files[0], files[1], files[2], append(files[3:], connection)
	if cmd.Start() == nil {
		go func() { _ = cmd.Wait() }()
	}
}

// Accept returns the Session, if this process is a relayed keygrant, and the remaining arguments. From then on the
// process gets its requester's signals, and exits when the requester does.
func Accept(args []string) (*Session, []string, error) {
	end := slices.Index(args, "--")
	if os.Args[0] != relayedName || end < 1 {
		return nil, args, nil
	}
	fd, _ := strconv.Atoi(args[0])
	file := os.NewFile(uintptr(fd), "relay")
	defer file.Close() // no command may inherit it
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, nil, err
	}
	s := &Session{Kept: args[1:end], send: gob.NewEncoder(conn).Encode}
	decoder := gob.NewDecoder(io.LimitReader(conn, maxRequest))
	if s.Requester, err = control.Peer(conn); err == nil {
		err = decoder.Decode(&s.Request)
	}
	if err != nil {
		return s, nil, fmt.Errorf("reading the request of a confined program: %w", err)
	}
	go forwardSignals(decoder)
	return s, args[end+1:], nil
}

func forwardSignals(signals *gob.Decoder) {
	const ownGroup = 0
	for sig := unix.Signal(0); signals.Decode(&sig) == nil; {
		if slices.Contains(groupSignals, os.Signal(sig)) {
			_ = unix.Kill(ownGroup, sig)
		} else if slices.Contains(processSignals, os.Signal(sig)) {
			_ = unix.Kill(os.Getpid(), sig)
		}
	}
	_ = unix.Kill(ownGroup, unix.SIGTERM)
	time.Sleep(gracePeriod)
	_ = unix.Kill(ownGroup, unix.SIGKILL)
}
