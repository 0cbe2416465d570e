// Package relay lets an agent that is confined whole start keygrant's servers outside.
//
// It goes over loopback, as one level of confinement refuses every Unix socket. The inside
// sends a request and then its standard input. The outside answers with frames.
package relay

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"
)

// Variable holds the relay's token and address.
const Variable = "KEYGRANT_RELAY"

const maxRequest = 4 << 20

// A Request asks for `keygrant mcp`, or with a Command or a URL for `keygrant wrap`. It comes from confined code.
type Request struct {
	Dir          string
	Command, Env []string
	Names        []string
	Server       string
	Ask          bool
	URL          string
	Headers      []string
}

// The kinds of frame. Each is followed by a length and that many bytes.
const (
	exit byte = iota
	stdout
	stderr
)

// Listen serves requests until ctx ends. It returns the value for Variable.
func Listen(ctx context.Context, outside Outside) (string, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	token := rand.Text()
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(50 * time.Millisecond) // out of descriptors, most likely
				continue
			}
			go outside.serve(conn, token)
		}
	}()
	return token + "@" + listener.Addr().String(), nil
}

func (o Outside) serve(conn net.Conn, token string) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second))
	offered := make([]byte, len(token))
	if _, err := io.ReadFull(conn, offered); err != nil || subtle.ConstantTimeCompare(offered, []byte(token)) != 1 {
		return
	}
	var request Request
	decoder := json.NewDecoder(io.LimitReader(conn, maxRequest))
	if decoder.Decode(&request) != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	var turn sync.Mutex
	status, err := o.run(request, io.MultiReader(decoder.Buffered(), conn), frames{stdout, conn, &turn}, frames{stderr, conn, &turn})
	if err != nil {
		fmt.Fprintln(frames{stderr, conn, &turn}, "keygrant:", err)
	}
	_, _ = frames{exit, conn, &turn}.Write([]byte{byte(status)})
}

func (o Outside) run(request Request, in io.Reader, out, errs io.Writer) (status int, err error) {
	const ownError = 125
	cmd, err := o.serverFor(request)
	if err != nil {
		return ownError, err
	}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = out, errs, time.Second
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	for _, file := range cmd.ExtraFiles {
		_ = file.Close()
	}
	if err != nil {
		return ownError, err
	}
	go func() {
		_, _ = io.Copy(input, in)
		_ = input.Close()
	}()
	_ = cmd.Wait() // the status is read from ProcessState
	return cmd.ProcessState.ExitCode(), nil
}

type frames struct {
	kind byte
	to   io.Writer
	turn *sync.Mutex
}

func (f frames) Write(p []byte) (int, error) {
	f.turn.Lock()
	defer f.turn.Unlock()
	_, err := f.to.Write(append(binary.BigEndian.AppendUint32([]byte{f.kind}, uint32(len(p))), p...))
	return len(p), err
}

// Call has the relay serve a request on this process's own streams, and returns the server's exit status.
func Call(ctx context.Context, relay string, request Request) (status int, err error) {
	token, address, _ := strings.Cut(relay, "@")
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return 0, fmt.Errorf("the `keygrant confine` around this agent does not answer: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	text, _ := json.Marshal(request) // it is plain data
	go func() {
		_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(token+string(text)), os.Stdin))
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	for replies := bufio.NewReader(conn); err == nil; {
		var head [5]byte
		if _, err = io.ReadFull(replies, head[:]); err == nil && head[0] == exit {
			status, err := replies.ReadByte()
			return int(status), err
		} else if err == nil {
			to := os.Stderr
			if head[0] == stdout {
				to = os.Stdout
			}
			_, err = io.CopyN(to, replies, int64(binary.BigEndian.Uint32(head[1:])))
		}
	}
	return 0, errors.Join(errors.New("the `keygrant confine` around this agent has gone"), ctx.Err())
}
